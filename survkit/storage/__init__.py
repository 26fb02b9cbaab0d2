"""The file format of saved models. Nothing else in survkit knows how a model is stored."""
