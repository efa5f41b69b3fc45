"""Goodness-of-fit checks of a search result against the statistics of held-out examples."""

import numpy as np

from shapemodel.appearance.active_shape_search import ActiveShapeSearch, SearchCandidate
from shapemodel.appearance.false_edges import SuspectEdge
from shapemodel.appearance.gaussian_approximation import GaussianApproximation
from shapemodel.geometry.arrays import Array

# Visibility is the visible fraction of the boundary, relative to the median of the held-out examples.
MIN_DETECTED_VISIBILITY = 0.5  # below it, the visible points are more probably clutter
MIN_UNOCCLUDED_VISIBILITY = 0.85
_MAX_MAHALANOBIS_RATIO = 2.5  # of the squared distance to that of the held-out examples
_MIN_SECOND_OBJECT_RATIO = 0.7  # of the best log posterior: a second object that reaches it makes the result ambiguous

NOT_DETECTED_WARNING = (
    "the object was not found: it may be absent, mostly occluded, mirrored, much smaller than the examples or imaged "
    "differently; landmarks or `start=` can locate it"
)


def collect_fit_warnings(
    search: ActiveShapeSearch,
    approximation: GaussianApproximation,
    candidates: list[SearchCandidate],
    visible_fraction: float,
    false_edges: list[SuspectEdge],
) -> list[str]:
    """List the reasons to distrust a detected object. `candidates` are the search's optima in descending order."""
    fit_warnings, statistics = [], search.appearance.statistics
    grid = search.pyramid.grid
    outside_fraction = 1 - grid.contains_points(approximation.estimate.frames.positions, grid.spacing.max()).mean()
    visibility = visible_fraction / statistics.visible_fraction
    if outside_fraction:
        fit_warnings.append(f"{max(outside_fraction, 0.01):.0%} of the boundary is outside the image")
    if visibility + outside_fraction < MIN_UNOCCLUDED_VISIBILITY:
        occluded_fraction = 1 - visible_fraction - outside_fraction
        fit_warnings.append(f"{occluded_fraction:.0%} of the boundary is occluded or differs from the examples")
    squared_distance = np.sum(approximation.placement.coefficients**2)
    if false_edges:
        position = _format_position(false_edges[0].points.mean(axis=0))
        fit_warnings.append(f"the edge near {position} is improbably far inward, and was ignored as an occluder's")
    elif squared_distance > _MAX_MAHALANOBIS_RATIO * statistics.squared_mahalanobis_distance:
        fit_warnings.append("the shape is an outlier among the examples, and may follow the edge of an occluder")
    for other in filter(candidates[0].is_distinct_object, candidates):
        if other.log_posterior > _MIN_SECOND_OBJECT_RATIO * candidates[0].log_posterior:
            position = _format_position(other.centre)
            fit_warnings.append(f"another object at {position} fits nearly as well; a landmark can select one")
            break
    return fit_warnings


def _format_position(point: Array) -> str:
    return f"({', '.join(f'{coordinate:.0f}' for coordinate in point)})"
