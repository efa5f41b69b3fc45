"""Detection and exclusion of the false edge that an occluder leaves if it resembles the background.

Such an edge has a normal appearance, so only the shape model can reveal it. An occluder can only remove part of the
object. A one-sided test for an indentation therefore has more power than a Mahalanobis distance, and responds less to
an individual that differs from the examples everywhere.
"""

from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.appearance.active_shape_search import ActiveShapeSearch, SearchCandidate
from shapemodel.appearance.gaussian_approximation import GaussianApproximation, approximate_likelihood
from shapemodel.appearance.profile_points import LocalFrames
from shapemodel.geometry.arrays import Array

# In radii, by dimension: a fraction of a typical pixel or voxel, because the corners of a false edge are evidence.
_EDGE_DEVIATIONS = {2: 0.0015, 3: 0.025}
_INDENTATION_WIDTHS = np.array([0.1, 0.3, 0.9])  # standard deviations in radii: from a notch to a straight cut
_INDENTATION_DEPTH = 0.1  # the standard deviation along the normal, in radii
_MIN_MEMBER_WEIGHT = 0.1  # a point with a larger weight in the indentation belongs to the edge
_EXCLUSION_MARGIN = 0.2  # in radii: the points beside a false edge are displaced too
_MAX_EXCLUSION_COUNT = 3  # one occluder can cut several protrusions
_MIN_STATISTIC = 0.1  # keeps the logarithm finite
_MIN_VARIANCE = 1e-6  # of the statistic: an indentation of invisible points has none


class SuspectEdge(NamedTuple):
    """An indentation: the logarithm of its z statistic, and its points `(k, d)`."""

    score: float
    points: Array


def exclude_false_edges(
    search: ActiveShapeSearch, candidate: SearchCandidate, approximation: GaussianApproximation
) -> tuple[GaussianApproximation, list[SuspectEdge]]:
    """Refit the `approximation` of `candidate` without each edge whose score exceeds the cross-validated threshold.

    The shape model then predicts the boundary there. Returns the new approximation and the excluded edges.
    """
    edges: list[SuspectEdge] = []
    for _ in range(_MAX_EXCLUSION_COUNT):
        edge, estimate = find_suspect_edge(approximation), approximation.estimate
        if edge.score <= search.appearance.statistics.max_false_edge_score:
            break
        edges.append(edge)
        weights = approximation.inlier_weights
        hidden_points = np.vstack([edge.points, estimate.frames.positions[weights == 0]])
        distances = scipy.spatial.distance.cdist(estimate.frames.positions, hidden_points).min(axis=1)
        weights = weights * (distances > _EXCLUSION_MARGIN * estimate.radius)
        approximation = approximate_likelihood(search, candidate._replace(placement=approximation.placement), weights)
    return approximation, edges


def find_suspect_edge(approximation: GaussianApproximation) -> SuspectEdge:
    """Find where the visible boundary lies most significantly inside the shape that all of it predicts.

    With the whitened inward residuals r of the optimum and the hat matrix H, the score test for an indentation u has
    the statistic `z = uᵀ r / √(uᵀ (I − H) u)`.
    """
    estimate = approximation.estimate
    positions, weights = estimate.frames.positions, approximation.inlier_weights
    dimension = positions.shape[1]
    deviation = _EDGE_DEVIATIONS[dimension] * estimate.radius
    residuals, jacobian, prior_gradient = approximation.linearise_targets(
        approximation.build_targets(weights / deviation**2)
    )
    normal_jacobian = jacobian[::dimension]
    gain = np.linalg.solve(approximation.build_normal_matrix(jacobian, 1.0), normal_jacobian.T).T
    outward_signs = _compute_outward_signs(estimate.frames, approximation.profile_points.pooling)
    inward_residuals = outward_signs * (residuals[::dimension] - gain @ (residuals @ jacobian + prior_gradient))

    indentations = _build_indentations(estimate.frames, estimate.radius)
    whitened = indentations * np.sqrt(weights)
    variances = np.vecdot(whitened, whitened) - np.vecdot(whitened @ gain, whitened @ normal_jacobian)
    statistics = whitened @ inward_residuals / np.sqrt(np.maximum(variances, _MIN_VARIANCE))
    score = float(np.log(max(statistics.max(), _MIN_STATISTIC)))
    return SuspectEdge(score, positions[indentations[statistics.argmax()] > _MIN_MEMBER_WEIGHT])


def _compute_outward_signs(frames: LocalFrames, pooling: Array) -> Array:
    """Compute 1 for each point whose part has outward normals, and otherwise −1. `pooling` connects only one part."""
    part_indices = scipy.sparse.csgraph.connected_components(pooling)[1]
    is_same_part = part_indices == part_indices[:, None]
    centroids = is_same_part @ frames.positions / is_same_part.sum(axis=1, keepdims=True)
    return np.asarray(np.sign(is_same_part @ np.vecdot(frames.positions - centroids, frames.normals)))


def _build_indentations(frames: LocalFrames, radius: float) -> Array:
    """Build the normal displacements `(k, m)` of an indentation of each width at each of the m points."""
    offsets = (frames.positions - frames.positions[:, None]) / radius
    squared_depths = np.matvec(offsets, frames.normals) ** 2
    squared_lateral_distances = np.vecdot(offsets, offsets) - squared_depths
    exponents = (
        squared_depths / _INDENTATION_DEPTH**2 + squared_lateral_distances / _INDENTATION_WIDTHS[:, None, None] ** 2
    )
    return np.concatenate(np.exp(-exponents / 2) * np.maximum(frames.normals @ frames.normals.T, 0))
