"""Procrustes analysis, aligned sets, reflection and the pose prior."""
