"""Cox models with Firth's penalty, whose estimates are always finite."""
