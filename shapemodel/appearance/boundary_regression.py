"""Regression of the signed distance to the boundary, and its uncertainty, from the intensities around a point."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from shapemodel.appearance.neural_network import NetworkEnsemble
from shapemodel.appearance.profile_points import LocalFrames
from shapemodel.geometry.arrays import Array
from shapemodel.imaging.pyramid import Pyramid

_CENTRAL_RAY = range(-6, 7)  # offsets along the normal, in samples
_LATERAL_RAY, _LATERAL_DISTANCE = (-4, -2, -1, 0, 1, 2, 4), 2  # one ray on each side along each tangent
_DIAGONAL_RAY, _DIAGONAL_DISTANCE = (-3, 0, 3), 3  # one ray along each diagonal of the tangents
_INTENSITY_QUANTILES = np.array([0.05, 0.95])  # mapped to −2 and 2
_MAX_INTENSITY = 4.0  # normalised intensities are clipped to this magnitude


class BoundaryRegressor(NamedTuple):
    """Networks that map a point's intensity stencil and its `descriptors`, `(m, q)`, to the boundary offset."""

    descriptors: Array
    ensemble: NetworkEnsemble

    def predict_offsets(self, pyramid: Pyramid, frames: LocalFrames, spacing: float) -> tuple[Array, Array]:
        """Predict the distance to the boundary along each normal of `frames`, and its variance, each `(m,)`."""
        values = pyramid.sample_intensities(compute_stencil_points(frames, spacing), spacing)
        inputs = np.hstack([normalise_intensities(values), self.descriptors])
        offsets, scales = self.ensemble.predict_distribution(inputs)
        return spacing * offsets, 2 * (spacing * scales) ** 2


def compute_stencil_points(frames: LocalFrames, spacing: float) -> Array:
    """Compute the physical sample points `(m, s, d)` around each of the `frames`."""
    return frames.positions[:, None] + spacing * _build_stencil(frames.positions.shape[1]) @ frames.axes


def normalise_intensities(values: Array) -> Array:
    """Normalise stencil samples `(m, s, c)` to `(m, s c)` by their own percentiles, not those of the whole image."""
    ordered = np.sort(values[:, ::4], axis=None)  # several times faster than `np.quantile` at this size
    lower, upper = np.interp((len(ordered) - 1) * _INTENSITY_QUANTILES, np.arange(len(ordered)), ordered).tolist()
    normalised = (values.reshape(len(values), -1) - (lower + upper) / 2) * (4 / (upper - lower or 1))
    return np.asarray(normalised.clip(-_MAX_INTENSITY, _MAX_INTENSITY))


@cache
def _build_stencil(dimension: int) -> Array:
    """Build the sample offsets `(s, d)` in the coordinates of a local frame."""
    tangents = np.eye(dimension - 1)
    rays = [
        (_CENTRAL_RAY, np.zeros((1, dimension - 1))),
        (_LATERAL_RAY, _LATERAL_DISTANCE * np.vstack([tangents, -tangents])),
        (_DIAGONAL_RAY, _DIAGONAL_DISTANCE * np.array(list(product((1, -1), repeat=dimension - 1)))),
    ]
    return np.array([[offset, *origin] for offsets, origins in rays for origin in origins for offset in offsets])
