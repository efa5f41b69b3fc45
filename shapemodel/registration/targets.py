"""Constructors of `Targets`: point-to-point, point-to-plane, and the concatenation of several."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.cells import compute_area_vectors
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.registration.solver import Targets

if TYPE_CHECKING:
    from shapemodel.spatial.closest_points import ClosestPoints


def build_point_targets(vertices: Indices, weights: Array, target_points: Array, deviation: float) -> Targets:
    """Return point-to-point targets with the isotropic standard deviation `deviation`."""
    dimension = target_points.shape[1]
    whitening = np.broadcast_to(np.eye(dimension) / deviation, (*target_points.shape, dimension))
    return Targets(vertices, weights, target_points, whitening)


def build_closest_point_targets(
    shape_points: Array, closest: ClosestPoints, observed: Array, inverse_deviations: Array
) -> Targets:
    """Return point-to-plane targets from the `closest` points of a shape to the `observed` points, `(m, d)`.

    A closest point is unconstrained along its cell. On the boundary of its cell it cannot slide toward the observed
    point, so it is constrained in that direction too. `inverse_deviations` has shape `(m,)`.
    """
    residuals, dimension, weights = observed - closest.points, observed.shape[1], closest.barycentric_weights
    is_on_boundary = (weights == 0).any(axis=1, keepdims=True)
    if weights.shape[1] == dimension:  # a plane curve or a surface: there is one normal
        normals = compute_area_vectors(shape_points, closest.vertices)
        directions = np.where(is_on_boundary & residuals.any(axis=1, keepdims=True), residuals, normals)
        whitening = normalise_vectors(directions)[:, None]
    else:
        whitening = np.broadcast_to(np.eye(dimension), (*residuals.shape, dimension))
        corners = shape_points[closest.vertices.T]
        for edge in corners[1:] - corners[0]:  # Gram-Schmidt, to the projector onto the cell's normal space
            tangents = normalise_vectors(np.vecdot(whitening, edge[:, None]))
            whitening = whitening - tangents[:, :, None] * tangents[:, None]
        overshoots = normalise_vectors((residuals - np.vecdot(whitening, residuals[:, None])) * is_on_boundary)
        whitening = whitening + overshoots[:, :, None] * overshoots[:, None]
    return Targets(closest.vertices, weights, observed, inverse_deviations[:, None, None] * whitening)


def concatenate_targets(target_sets: Sequence[Targets]) -> Targets:
    """Return `target_sets` as one problem, padded with zero barycentric weights and zero whitening rows."""
    if len(target_sets) == 1:
        return target_sets[0]
    return Targets(*map(_concatenate_padded, zip(*target_sets, strict=True)))


def _concatenate_padded(arrays: Sequence[Array]) -> Array:
    """Concatenate `arrays` along the first axis, after zero-padding the second axis to its maximum length."""
    width = max(array.shape[1] for array in arrays)
    result, start = np.zeros((sum(map(len, arrays)), width, *arrays[0].shape[2:]), arrays[0].dtype), 0
    for array in arrays:
        result[start : start + len(array), : array.shape[1]] = array
        start += len(array)
    return result
