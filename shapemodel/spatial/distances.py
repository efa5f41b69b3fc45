"""Distances from points to a shape of any kind."""

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.polyline import project_onto_curve
from shapemodel.geometry.shape import Shape


def compute_distances_to_shape(shape: Shape, points: Array) -> Array:
    """The distance `(k,)` from each of `points`, `(k, d)`, to the closest point of a point set, curve or surface."""
    if shape.kind == "points":
        return np.array([np.linalg.norm(shape.points - point, axis=1).min() for point in points])
    if shape.kind == "curve":
        return np.asarray(np.min([project_onto_curve(part, points)[1] for part in shape.parts()], axis=0))
    from shapemodel.spatial.closest_points import find_closest_points  # imports numba, which only surfaces need

    return find_closest_points(shape, points).distances
