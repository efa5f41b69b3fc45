"""Selection of a fixed number of evenly spaced points from those that were recorded.

Dense points are not independent evidence, so subsampling keeps the band from narrowing with the density of a trace.
Points are never interpolated: that would add evidence that was not recorded.
"""

from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.spatial.curve_reconstruction import order_along_curve
from shapemodel.spatial.farthest_point_sampling import sample_even_points, select_farthest_points

_OUTLIER_SPACING_RATIO = 4.0  # to the typical spacing: random spacing is rarely this wide
_NEIGHBOUR_RANK = 3  # spacing is the distance to this nearest neighbour, which a pair of outliers does not shorten
_MIN_DENSE_COUNT = 30  # with fewer points, a long segment is the side of a polygon, not a gap or an outlier
_SHUFFLED_STEP_RATIO = 2.0  # of the median segment length to the median neighbour distance
_MAX_ORDERED_COUNT = 600  # points that are put in order; more add time but no detail
_MEASURED_POINT_COUNT = 160  # at which a trace is measured: with more, its noise would add to its length
_MIN_GAP_LENGTH = 0.15  # relative to the radius


class Trace(NamedTuple):
    """The `length` of a dense trace without its gaps, and the number of its points that were measured."""

    length: float
    point_count: int


class PointSample(NamedTuple):
    """The selected `points`, `(m, d)`.

    Attributes
    ----------
    parameters : (m,) array
        On a curve, the points are ordered, and these are their normalised arc lengths.
    is_order_known : bool
        Whether that order was given, as opposed to estimated.
    trace : Trace, optional
        The denser trace from which the points were selected, if there is one.
    """

    points: Array
    parameters: Array = np.empty(0)
    is_order_known: bool = False
    trace: Trace | None = None


def subsample_surface(shape: Shape, count: int) -> PointSample:
    """Return at most `count` points of a mesh, curve or point cloud, such that every prefix is evenly spread."""
    source = shape if shape.kind == "surface" else Shape(_remove_outliers(shape.points))
    return PointSample(sample_even_points(source, count))


def subsample_curve(shape: Shape, count: int, closed: bool) -> PointSample:
    """Return at most `count` evenly spaced points of a curve, whose points may be unordered, with gaps and outliers."""
    points = shape.points[np.sort(np.unique(shape.points, axis=0, return_index=True)[1])]
    is_order_known = shape.kind == "curve" and len(shape.parts()) == 1 and not _is_shuffled(points)
    if not is_order_known:
        points = _remove_outliers(points)
        points = points[select_farthest_points(points, _MAX_ORDERED_COUNT)]
        points = points[order_along_curve(points)]
    if len(points) > count:
        is_gap = find_gaps(points, closed=False)
        is_isolated = np.append(True, is_gap) & np.append(is_gap, True)
        points = points[~is_isolated] if is_gap.mean() < 0.5 else points
    segment_lengths = Shape.curve(points, closed).cell_measures
    parameters = np.append(0, segment_lengths.cumsum()) / (segment_lengths.sum() or 1)
    if len(points) <= count:
        return PointSample(points, parameters[: len(points)], is_order_known)
    is_gap = find_gaps(points, closed)
    traced_lengths = np.append(0, (segment_lengths * ~is_gap).cumsum())

    def select_indices(max_count: int) -> Indices:
        even_lengths = np.linspace(0, traced_lengths[-1], max_count, endpoint=not closed)
        fractional_indices = np.interp(even_lengths, traced_lengths, np.arange(len(traced_lengths)))
        return np.unique(np.rint(fractional_indices).astype(np.intp) % len(points))

    indices, measured_indices = select_indices(count), select_indices(_MEASURED_POINT_COUNT)
    spans_gap = np.diff(np.append(0, is_gap.cumsum())[measured_indices]) > 0
    traced_length = Shape.curve(points[measured_indices], False).cell_measures[~spans_gap].sum()
    trace = Trace(float(traced_length), len(measured_indices))
    return PointSample(points[indices], parameters[indices], is_order_known, trace)


def find_gaps(points: Array, closed: bool) -> Array:
    """Return whether each segment of a densely traced curve spans a part that was not observed."""
    lengths = Shape.curve(points, closed).cell_measures
    max_length = max(
        _OUTLIER_SPACING_RATIO * np.quantile(lengths, 0.75), _MIN_GAP_LENGTH * compute_centroid_radius(points)
    )
    return np.asarray((lengths > max_length) & (len(points) >= _MIN_DENSE_COUNT))


def _is_shuffled(points: Array) -> bool:
    """Return whether successive points are much farther apart than neighbours, by medians that ignore outliers."""
    subset = points[select_even_indices(len(points), _MAX_ORDERED_COUNT)]
    if len(subset) < 3:
        return False
    neighbour_distances = scipy.spatial.KDTree(subset).query(subset, k=3)[0][:, 2]
    median_length = np.median(Shape.curve(subset, False).cell_measures)
    return bool(median_length > _SHUFFLED_STEP_RATIO * np.median(neighbour_distances))


def _remove_outliers(points: Array) -> Array:
    if len(points) < _MIN_DENSE_COUNT:
        return points
    spacings = scipy.spatial.KDTree(points).query(points, k=[_NEIGHBOUR_RANK + 1])[0][:, 0]
    return np.asarray(points[spacings <= _OUTLIER_SPACING_RATIO * np.median(spacings[spacings > 0])])
