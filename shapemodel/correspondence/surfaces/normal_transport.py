"""Normals of deformed samples, computed without a mesh from the least-squares gradient of the displacements."""

from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.vectors import normalise_vectors

_NEIGHBOUR_COUNT = 12
_RIDGE = 0.01  # of the neighbours' total variance: a flat neighbourhood does not determine the normal derivative


class NormalTransport(NamedTuple):
    """The map from displaced samples to the normals `(t₁ + D₁ u) × (t₂ + D₂ u)`, for displacements u.

    Attributes
    ----------
    derivatives : (2 m, m) sparse array
        The directional derivatives D₁ and D₂ along each sample's two tangents t₁ and t₂.
    offsets : (2 m, 3) array
        `tᵢ − Dᵢ x`, for the undisplaced samples x.
    """

    derivatives: scipy.sparse.csr_array
    offsets: Array

    def __call__(self, points: Array) -> Array:
        """Compute the unit normals `(m, 3)` for the samples at `points` `(m, 3)`."""
        tangents = self.offsets + self.derivatives @ points
        (x, y, z), (u, v, w) = tangents[: len(points)].T, tangents[len(points) :].T
        normals = np.array([y * w - z * v, z * u - x * w, x * v - y * u])  # faster than `np.cross`
        return np.asarray(normals / np.sqrt((normals**2).sum(axis=0) + np.finfo(float).tiny)).T


def build_normal_transport(samples: Array) -> NormalTransport:
    """Build the transport of the oriented points `samples` `(m, 6)`."""
    points, normals = samples[:, :3], normalise_vectors(samples[:, 3:])
    first = normalise_vectors(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    tangents = np.stack([first, np.cross(normals, first)], axis=-1)
    neighbours = scipy.spatial.KDTree(points).query(points, _NEIGHBOUR_COUNT)[1]
    centred = points[neighbours] - points[neighbours].mean(axis=1, keepdims=True)
    scatter = centred.mT @ centred
    scatter += _RIDGE * np.linalg.trace(scatter)[:, None, None] * np.eye(3)
    weights = (centred @ np.linalg.solve(scatter, tangents)).transpose(2, 0, 1)
    row_offsets = np.arange(0, weights.size + 1, _NEIGHBOUR_COUNT)
    derivatives = scipy.sparse.csr_array(
        (weights.ravel(), np.tile(neighbours.ravel(), 2), row_offsets), shape=(2 * len(points), len(points))
    )
    return NormalTransport(derivatives, tangents.transpose(2, 0, 1).reshape(-1, 3) - derivatives @ points)
