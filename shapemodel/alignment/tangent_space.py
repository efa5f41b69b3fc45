"""Orthogonal projection of aligned shapes onto the tangent space of shape space."""

import numpy as np

from shapemodel.geometry.arrays import Array


def project_to_tangent_space(points: Array, pole: Array) -> Array:
    """Scale shapes `(..., n, d)` to the centroid size of `pole`, `(n, d)`, and project them onto its tangent space.

    The shapes must be aligned to `pole`. Their differences are then orthogonal to it, so that they span `2 n − 4`
    dimensions in the plane and `3 n − 7` in space.
    """
    centroid = pole.mean(axis=0)
    centred_pole, centred = pole - centroid, points - centroid
    squared_size = (centred_pole**2).sum()
    centred *= np.sqrt(squared_size / np.einsum("...nd,...nd->...", centred, centred))[..., None, None]
    cosines = np.tensordot(centred, centred_pole) / squared_size
    centred += (1 - cosines)[..., None, None] * centred_pole
    return np.asarray(centred + centroid)
