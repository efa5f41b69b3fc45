"""Closest points, farthest-point sampling and curve reconstruction."""
