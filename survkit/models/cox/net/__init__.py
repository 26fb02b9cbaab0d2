"""The Cox model with a lasso or elastic net penalty."""
