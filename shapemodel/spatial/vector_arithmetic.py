"""Arithmetic on 3D vectors for compiled loops. A vector is a tuple, which needs no allocation."""

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array

type Vector = tuple[float, float, float]


@compile_function(forceinline=True)
def get_vector(points: Array, row: int) -> Vector:
    """Return one row of `(n, 2)` or `(n, 3)` `points` as a 3-tuple."""
    return points[row, 0], points[row, 1], points[row, 2] if points.shape[1] == 3 else 0.0


@compile_function(forceinline=True)
def subtract_scaled(a: Vector, b: Vector, factor: float) -> Vector:
    """Compute `a − factor · b`."""
    return a[0] - factor * b[0], a[1] - factor * b[1], a[2] - factor * b[2]


@compile_function(forceinline=True)
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
