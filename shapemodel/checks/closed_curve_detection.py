"""Classification of point sequences as open or closed curves, by the distance between their end points."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array

_MAX_CLOSING_SEGMENT = 1.5  # × the longest segment: an end-point distance up to this is one more segment
_MIN_OPEN_SEGMENT_RATIO = 3  # × the longest segment: uneven sampling does not explain a larger end-point distance
_TRACING_TOLERANCE = 0.03  # × the bounding-box diagonal: a manually traced outline ends this near its start
_DECISIVE_DISTANCE = 0.15  # × the diagonal: a curve is certainly closed only below it, and open only above it
_MIN_ARC_CHORD = 0.75  # × the arc length: a curve with a larger end-point distance is open
_REPEATED_POINT_TOLERANCE = 1e-9  # × the diameter: the rounding error between the ends of a computed closed curve


class _Closure(NamedTuple):
    is_closed: bool
    is_certain: bool


def detect_closed_curves(curves: Sequence[Array]) -> list[bool]:
    """Return whether each of `curves`, `(n, d)`, is closed. An ambiguous curve takes the majority's value."""
    closures = [_classify_closure(points) for points in curves]
    is_majority_closed = 2 * sum(closure.is_closed for closure in closures) > len(closures)
    return [closure.is_closed if closure.is_certain else is_majority_closed for closure in closures]


def remove_repeated_start_points(closed_curves: Sequence[Array]) -> list[Array]:
    """Remove the trailing points of each curve that repeat its first.

    Nothing is removed if that would make equal point counts unequal, because the points may correspond.
    """
    trimmed_curves = [_trim_repeated_start(points) for points in closed_curves]
    would_break_correspondence = len(set(map(len, closed_curves))) == 1 < len(set(map(len, trimmed_curves)))
    return list(closed_curves) if would_break_correspondence else trimmed_curves


def _classify_closure(points: Array) -> _Closure:
    edges = points[1:] - points[:-1]
    segment_lengths = np.sqrt(np.einsum("md,md->m", edges, edges))
    coordinates = points.T.copy()  # NumPy is slow to reduce along the long axis of a narrow array
    diagonal = math.dist(coordinates.max(axis=1).tolist(), coordinates.min(axis=1).tolist())
    end_distance, max_length = math.dist(points[0].tolist(), points[-1].tolist()), float(segment_lengths.max())
    if len(points) < 3 or end_distance > _MIN_ARC_CHORD * segment_lengths.sum():
        return _Closure(is_closed=False, is_certain=True)
    if end_distance <= _MAX_CLOSING_SEGMENT * max_length:
        return _Closure(is_closed=True, is_certain=end_distance <= _DECISIVE_DISTANCE * diagonal)
    return _Closure(
        is_closed=end_distance <= _TRACING_TOLERANCE * diagonal,
        is_certain=end_distance > max(_MIN_OPEN_SEGMENT_RATIO * max_length, _DECISIVE_DISTANCE * diagonal),
    )


def _trim_repeated_start(points: Array) -> Array:
    count, start = len(points), points[0].tolist()
    tolerance = _REPEATED_POINT_TOLERANCE * math.dist(start, points[count // 2].tolist())
    while count > 3 and math.dist(start, points[count - 1].tolist()) <= tolerance:
        count -= 1
    return points[:count]
