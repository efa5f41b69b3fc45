"""Inference of whether rows of interleaved coordinates (x1, y1, x2, ...) are 2D or 3D."""

import numpy as np

from shapemodel.alignment.procrustes import align_points
from shapemodel.geometry.arrays import Array

_MIN_SPECIMEN_COUNT, _MAX_SPECIMEN_COUNT = 3, 100
_MIN_VARIANCE_RATIO = 4  # between the residuals of the rejected and the accepted dimension
_CENTROID_TOLERANCE = 1e-3  # of the root-mean-square coordinate; allows for rounding
_PLACEHOLDERS = (999, 9999)  # common codes for missing coordinates
_MAX_COORDINATE = 1e60  # excludes NaN, and values whose products would overflow


def infer_dimension(rows: Array) -> int | None:
    """Return the dimension of the points in `rows` `(specimens, columns)`, or None if it is ambiguous.

    If the column count allows both 2 and 3, the dimension is the one in which all specimens are centred, as Procrustes
    coordinates are, or else the one in which superimposition removes far more of their differences.
    """
    column_count = rows.shape[1]
    dimensions = [dimension for dimension in (2, 3) if column_count % dimension == 0 and column_count >= 3 * dimension]
    if column_count % 6:
        return dimensions[0] if dimensions else None
    rows = rows[(np.abs(rows) < _MAX_COORDINATE).all(axis=1) & ~np.isin(np.abs(rows), _PLACEHOLDERS).any(axis=1)]
    if len(dimensions) < 2 or len(rows) < _MIN_SPECIMEN_COUNT:
        return None
    rows = rows[:_MAX_SPECIMEN_COUNT]
    point_sets = {dimension: rows.reshape(len(rows), -1, dimension) for dimension in dimensions}
    tolerance = _CENTROID_TOLERANCE * np.sqrt((rows**2).mean())
    centred = [dimension for dimension, points in point_sets.items() if np.abs(points.mean(axis=1)).max() < tolerance]
    if len(centred) == 1:
        return centred[0]
    if any((np.ptp(points, axis=1).max(axis=1) == 0).any() for points in point_sets.values()):
        return None
    (low, dimension), (high, _) = sorted((_compute_residual_variance(point_sets[d]), d) for d in dimensions)
    return dimension if high > _MIN_VARIANCE_RATIO * low and np.ptp(rows, axis=0).any() else None


def _compute_residual_variance(points: Array) -> float:
    """Superimpose `points` `(s, n, d)` on the first specimen; return the median residual per degree of freedom."""
    _, point_count, dimension = points.shape
    residuals = align_points(points[1:], points[0]) - points[0]
    degrees_of_freedom = (point_count - 1) * dimension - dimension * (dimension - 1) // 2 - 1
    return float(np.median((residuals**2).sum(axis=(1, 2))) / degrees_of_freedom)
