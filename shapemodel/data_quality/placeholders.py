"""Detection of coordinates that encode a missing landmark, such as (0, 0), (−1, −1) or (999, 999, 999)."""

from collections.abc import Sequence

import numpy as np

from shapemodel.data_quality.configurations import MedianShape, align_configurations
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.shape import Shape

_SENTINELS = [0, 1, *(10**digit_count - 1 for digit_count in range(2, 10))]
_MIN_RESIDUAL_RATIO = 4  # × the landmark's typical residual: a true position is this far with probability 2⁻¹⁶
_MIN_SENTINEL_RESIDUAL = 0.1  # × the radius
_MIN_OTHER_RESIDUAL = 1.0  # × the radius: integer pixel coordinates are often equal by chance
_ORIGIN_TOLERANCE = 1e-10  # × the largest coordinate: the rounding error of an alignment and its inverse
_MAX_BASELINE_DISTANCE = 1.0  # × the radius of the other landmarks, to the nearest of them
_MIN_ISOLATION = 5  # × the radius of the other points: sufficient evidence without a comparison between specimens
_MIN_SHAPE_DISTANCE = 0.25  # × the radius, in excess of twice the landmark's largest distance in other specimens
_MAX_SAMPLE_SIZE = 20  # specimens in which that distance is measured


def find_placeholder_candidates(configurations: Array) -> Array:
    """Return the mask `(s, k)` of the points whose coordinates all have one magnitude.

    This property of a placeholder survives the scale factors and axis flips that a file format applies.
    """
    magnitudes = np.abs(configurations)
    return np.asarray((magnitudes[..., 1:] == magnitudes[..., :1]).all(axis=2))


def detect_baseline_points(configurations: Array, reference: Array) -> Array:
    """Return the mask `(s, k)` of the landmarks that are at the origin by construction, as in Bookstein's frame.

    Such a landmark is at the origin in most of the `reference` configurations, `(r, k, d)`, and is near the other
    landmarks unless every configuration has one at the origin.
    """
    magnitudes = np.nan_to_num(np.abs(reference).max(axis=2), nan=np.inf)
    is_reference_origin = magnitudes <= _ORIGIN_TOLERANCE * np.nan_to_num(np.abs(reference)).max(axis=(1, 2))[:, None]
    max_distance = _MIN_ISOLATION if is_reference_origin.any(axis=1).all() else _MAX_BASELINE_DISTANCE
    is_origin = (configurations == 0).all(axis=2)
    is_baseline: Array = np.zeros_like(is_origin)
    for landmark_index in np.flatnonzero(is_reference_origin.mean(axis=0) > 0.5).tolist():
        index = is_reference_origin[:, landmark_index].argmax()
        others = reference[index, np.isfinite(magnitudes[index]) & ~is_reference_origin[index]]
        if len(others) < 3 or _compute_relative_distance(reference[index, landmark_index], others) < max_distance:
            is_baseline[:, landmark_index] = is_origin[:, landmark_index]
            is_baseline |= is_origin & ~is_origin[:, landmark_index, None]  # it has another label in these specimens
    return is_baseline


def detect_placeholders(configurations: Array, is_candidate: Array, median: MedianShape) -> Array:
    """Return the mask `(s, k)` of the points in `is_candidate` that are far from their position in `median`."""
    is_placeholder = np.zeros_like(is_candidate)
    indices = np.flatnonzero(is_candidate.any(axis=1))
    points, is_candidate = configurations[indices], is_candidate[indices]
    is_sentinel = is_candidate & np.isin(np.abs(points[..., 0]), _SENTINELS)
    residuals = np.linalg.norm(align_configurations(points, median.points, is_candidate) - median.points, axis=2)
    min_residuals = np.where(is_sentinel, _MIN_SENTINEL_RESIDUAL, _MIN_OTHER_RESIDUAL)
    is_placeholder[indices] = is_candidate & (
        residuals > np.fmax(_MIN_RESIDUAL_RATIO * median.point_scales, min_residuals)
    )
    for row, landmark_index in np.argwhere(is_sentinel & np.isnan(residuals)).tolist():  # no comparison was possible
        point, others = points[row, landmark_index], points[row, ~is_candidate[row] & np.isfinite(points[row, :, 0])]
        is_repeated = (points[row] == point).all(axis=1).sum() > 1 and np.isfinite(median.points[landmark_index, 0])
        is_isolated = len(others) > 2 and _compute_relative_distance(point, others) > _MIN_ISOLATION
        is_placeholder[indices[row], landmark_index] = is_repeated or is_isolated
    return is_placeholder


def detect_placeholders_off_shapes(
    landmarks: Array, shapes: Sequence[Shape], reference_landmarks: Array, reference_shapes: Sequence[Shape]
) -> Array:
    """Return the mask `(s, k)` of the sentinel `landmarks` that are unusually far from their `shapes`.

    This needs no Procrustes alignment, so it applies to any number of landmarks.
    """
    is_placeholder = find_placeholder_candidates(landmarks) & np.isin(np.abs(landmarks[..., 0]), _SENTINELS)
    is_reference = np.isfinite(reference_landmarks[..., 0]) & ~find_placeholder_candidates(reference_landmarks)
    for landmark_index in np.flatnonzero(is_placeholder.any(axis=0)).tolist():
        reference_distances = [
            _compute_relative_distance(reference_landmarks[index, landmark_index], reference_shapes[index].points)
            for index in np.flatnonzero(is_reference[:, landmark_index])[:_MAX_SAMPLE_SIZE].tolist()
        ]
        threshold = 2 * max(reference_distances) + _MIN_SHAPE_DISTANCE if reference_distances else _MIN_ISOLATION
        for index in np.flatnonzero(is_placeholder[:, landmark_index]).tolist():
            distance = _compute_relative_distance(landmarks[index, landmark_index], shapes[index].points)
            is_placeholder[index, landmark_index] = distance > threshold
    return np.asarray(is_placeholder)


def _compute_relative_distance(point: Array, points: Array) -> float:
    """Return the distance from `point` to the nearest of `points`, `(n, d)`, divided by their RMS radius."""
    return float(np.linalg.norm(points - point, axis=1).min() / (compute_centroid_radius(points) or np.inf))
