"""Detection of gross errors in corresponding points: one far point, or points in another order."""

import numpy as np

from shapemodel.data_quality.configurations import (
    MedianShape,
    align_configurations,
    compute_procrustes_distances,
    compute_rms_distances,
)
from shapemodel.geometry.arrays import Array

# These errors stop a build, so the thresholds are above the variation between species. `scores` lists smaller outliers.
_MIN_POINT_RESIDUAL, _CERTAIN_POINT_RESIDUAL = 2.0, 5.0  # × the radius; the tip of a spine can vary by 4
_MIN_POINT_RATIO = 30  # × that point's typical residual
_MIN_SCREENED_RESIDUAL = 0.5  # × the radius: lower, because the far point attracts the alignment and inflates the size
_MAX_REMAINING_FRACTION = 0.5  # of the Procrustes distance, after an error that explains it is removed
_CANDIDATE_COUNT = 8  # points; the one that is far need not have the largest residual, because it biases the alignment
_MIN_DISTANCE = 0.9  # × the radius; a random permutation has about 1.3
_MIN_DISTANCE_RATIO = 4  # × the typical Procrustes distance


def find_far_points(configurations: Array, median: MedianShape) -> dict[int, tuple[int, float]]:
    """Return, by index in `configurations`, `(s, k, d)`, the index of a far point and its residual in radii."""
    aligned = align_configurations(configurations, median.points)
    distances, residuals = (
        compute_rms_distances(aligned, median.points),
        np.linalg.norm(aligned - median.points, axis=2),
    )
    thresholds = np.clip(_MIN_POINT_RATIO * median.point_scales, _MIN_POINT_RESIDUAL, _CERTAIN_POINT_RESIDUAL)
    far_points = {}
    for index in np.flatnonzero((residuals > _MIN_SCREENED_RESIDUAL).any(axis=1)).tolist():
        candidates = np.argsort(-residuals[index])[:_CANDIDATE_COUNT]
        is_excluded = candidates[:, None] == np.arange(len(thresholds))
        copies = np.broadcast_to(configurations[index], (len(candidates), *median.points.shape))
        realigned = align_configurations(copies, median.points, is_excluded)
        remaining = compute_rms_distances(np.where(is_excluded[..., None], np.nan, realigned), median.points)
        best = int(np.nan_to_num(remaining, nan=np.inf).argmin())
        point_index = int(candidates[best])
        residual = float(np.linalg.norm(realigned[best, point_index] - median.points[point_index]))
        if residual > thresholds[point_index] and remaining[best] < _MAX_REMAINING_FRACTION * distances[index]:
            far_points[index] = point_index, residual
    return far_points


def find_mismatched_configurations(configurations: Array, median: MedianShape) -> list[int]:
    """Return the indices of the `configurations`, `(s, k, d)`, that have no resemblance to `median`."""
    threshold = max(_MIN_DISTANCE, _MIN_DISTANCE_RATIO * median.distance_scale)
    return [
        int(index) for index in np.flatnonzero(compute_procrustes_distances(configurations, median.points) > threshold)
    ]
