"""Initial placements of a model on points without correspondence."""
