"""Cross-validation on a model's own examples: of its hyperparameters, and of the width of its bands."""
