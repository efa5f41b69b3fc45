"""Cross-validation and model metrics."""
