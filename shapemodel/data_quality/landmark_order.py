"""Detection of swapped labels from the order of landmarks along a curve.

In a diverse set with few landmarks, this finds swaps that are within the variation of the Procrustes distance.
"""

from collections.abc import Sequence

import numpy as np

from shapemodel.data_quality.configurations import MedianShape, compute_procrustes_distances
from shapemodel.data_quality.label_swaps import LabelSwap, apply_swaps
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.polyline import project_onto_curve
from shapemodel.geometry.shape import Shape

ORDER_SAMPLE_SIZE = 12  # curves that establish the order
_MIN_AGREEMENT = 0.7  # the fraction of them that must have one order
_MAX_LANDMARK_COUNT = 30  # with more, the Procrustes distance is sufficient evidence
_MAX_CURVE_DISTANCE = 0.04  # × the radius: a farther landmark has no position along the curve
_ORDER_TOLERANCE = 0.02  # × the arc length: closer landmarks may be in either order


def find_order_swaps(
    curves: Sequence[Shape], landmarks: Array, median: MedianShape, sample: Sequence[tuple[Shape, Array]]
) -> list[LabelSwap]:
    """Return, for each of `curves` whose `landmarks`, `(s, k, d)`, are out of order, the swap that restores it.

    `sample` is pairs of a curve and its landmarks. Their common order may be in either direction. Of the swaps that
    restore it, that with the smallest Procrustes distance to `median` is returned, if it reduces that distance.
    """
    closed = curves[0].closed
    if not 4 <= landmarks.shape[1] <= _MAX_LANDMARK_COUNT or any(curve.part_count > 1 for curve in curves):
        return []
    parameters = np.array([_compute_parameters(*pair) for pair in sample])
    orders = [np.argsort(row)[: np.isfinite(row).sum()] for row in parameters]
    agreements = [_is_monotonic(parameters[:, order], closed).mean() * (len(order) > 3) for order in orders]
    order = max(zip(agreements, orders, strict=True), key=lambda pair: (pair[0] >= _MIN_AGREEMENT) * len(pair[1]))[1]
    if max(agreements) < _MIN_AGREEMENT:
        return []
    pairs = np.sort(order[np.transpose(np.triu_indices(len(order), 1))], axis=1)
    distances, swaps = compute_procrustes_distances(landmarks, median.points, reflect=False), []
    for index in np.flatnonzero(distances > median.distance_scale).tolist():
        row = _compute_parameters(curves[index], landmarks[index])
        if _is_monotonic(row[None, order], closed)[0]:
            continue
        swapped = apply_swaps(landmarks[index], pairs)
        swapped_distances = compute_procrustes_distances(swapped, median.points)
        swapped_distances[~_is_monotonic(apply_swaps(row, pairs)[:, order], closed)] = np.inf
        direct_distances = compute_procrustes_distances(swapped, median.points, reflect=False)
        best = int((swapped_distances + direct_distances).argmin())  # ties between mirror images favour no reflection
        if swapped_distances[best] < distances[index]:
            swaps.append(LabelSwap(index, int(pairs[best, 0]), int(pairs[best, 1]), is_unique=True))
    return swaps


def _compute_parameters(curve: Shape, landmarks: Array) -> Array:
    """Return the arc-length parameter of each of `landmarks`, `(k, d)`; NaN if it is missing or off `curve`."""
    parameters, distances = project_onto_curve(curve, landmarks)
    return np.where(distances < _MAX_CURVE_DISTANCE * curve.radius, parameters, np.nan)


def _is_monotonic(parameters: Array, closed: bool) -> Array:
    """Return whether each row of `parameters` ascends or descends, cyclically if `closed`; NaN is ignored."""
    results = []
    for row in parameters:
        known = row[np.isfinite(row)]
        steps = np.diff(known, append=known[: int(closed)]) * np.array([[1], [-1]])
        if closed:  # the steps of an ordered sequence add up to one revolution
            results.append((((steps + _ORDER_TOLERANCE) % 1 - _ORDER_TOLERANCE).sum(axis=1) < 1.5).any())
        else:
            results.append((steps > -_ORDER_TOLERANCE).all(axis=1).any())
    return np.array(results)
