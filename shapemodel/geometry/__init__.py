"""Shapes, landmarks and poses; barycentric coordinates, polylines, measures and input limits."""
