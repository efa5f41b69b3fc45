"""Conversions between the coordinate conventions of file formats."""

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape

_MAX_RELATIVE_ROUNDING = 1e-4  # of a shape's extent; larger rounding errors are visible

SINGLE_PRECISION_WARNING = "the format stores single precision, which visibly rounds a shape this far from the origin"


def pad_to_3d(points: Array) -> Array:
    """Append z = 0 to `points` `(n, 2)`; points `(n, 3)` are unchanged."""
    return points if points.shape[1] == 3 else np.column_stack([points, np.zeros(len(points))])


def drop_zero_z(points: Array) -> Array:
    """Remove the z column of `points` `(n, d)` if it is zero or NaN in every row."""
    return points if np.nan_to_num(points[:, 2:]).any() else points[:, :2]


def convert_to_lps(points: Array, coordinate_system: str) -> Array:
    """Convert `points` `(n, 3)` from `coordinate_system`, "LPS" or "RAS", to LPS."""
    if coordinate_system not in ("LPS", "RAS"):
        raise InputError(f"the coordinate system must be LPS or RAS; got {coordinate_system!r}")
    if coordinate_system == "LPS":
        return points
    return np.asarray(points * [-1, -1, 1][: points.shape[1]] + 0.0)  # adding 0.0 turns -0.0 into 0.0


def convert_shape_to_lps(shape: Shape, header: bytes) -> Shape:
    """Convert `shape` to LPS if the `header` of its file declares `SPACE=RAS`, as 3D Slicer does."""
    return shape.with_points(convert_to_lps(shape.points, "RAS")) if b"SPACE=RAS" in header else shape


def exceeds_single_precision(points: Array) -> bool:
    """Return whether rounding `points` `(n, d)` to 32-bit floats visibly changes the shape."""
    rounding_error = np.abs(points).max() * np.finfo(np.float32).eps
    return bool(rounding_error > _MAX_RELATIVE_ROUNDING * np.ptp(points, axis=0).max())
