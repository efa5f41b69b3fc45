"""Normalised intensity profiles, and their densities on and off the boundary."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shapemodel.geometry.arrays import Array
from shapemodel.imaging.pyramid import Pyramid

CONTRAST_FLOOR = 0.05  # relative to the image's contrast: weaker variation is mostly noise, and is not amplified
_HALF_LENGTH = 6  # samples on each side of a profile's centre
_DEGREES_OF_FREEDOM = 5.0  # of the Student-t densities: real profiles have heavy tails


def sample_profiles(pyramid: Pyramid, positions: Array, normals: Array, spacing: float, max_offset: int) -> Array:
    """Sample profiles of zero mean and unit variance along `normals` through `positions`, both `(m, d)`.

    Returns `(m, 2 max_offset + 1, p)`: one profile for each centre from `-max_offset` to `max_offset` samples.
    """
    distances = spacing * np.arange(-_HALF_LENGTH - max_offset, _HALF_LENGTH + max_offset + 1)
    rays = pyramid.sample_intensities(positions[:, None] + distances[:, None] * normals[:, None], spacing)
    length = (2 * _HALF_LENGTH + 1) * pyramid.channel_count
    profiles = sliding_window_view(rays.reshape(len(positions), -1), length, axis=1)[:, :: pyramid.channel_count].copy()
    profiles -= (profiles @ np.full(length, 1 / length, np.float32))[..., None]
    variances = np.einsum("...p,...p->...", profiles, profiles) / length
    profiles /= np.sqrt(variances + (CONTRAST_FLOOR * pyramid.contrast) ** 2)[..., None]
    return profiles


class ProfileDensities(NamedTuple):
    """Three Student-t densities of profiles at one resolution: on the boundary, near it, and in the background.

    Attributes
    ----------
    whitening : (3, p, p) array
        Lower triangular. `profile @ whitening[i]` has identity covariance under density i.
    means : (3, m, p) array
        The whitened mean at each profile point.
    """

    whitening: Array
    means: Array

    def compute_log_ratios(self, profiles: Array) -> Array:
        """Compute `log(boundary / max(near, background))`, `(m, k)`, for `profiles`, `(m, k, p)`."""
        length = profiles.shape[2]
        residuals = (profiles.reshape(-1, length) @ self.whitening).reshape(3, *profiles.shape)
        residuals -= self.means[:, :, None]
        log_determinants = np.log(np.diagonal(self.whitening, axis1=1, axis2=2)).sum(axis=1)[:, None, None]
        log_kernels = np.log1p(np.einsum("...p,...p->...", residuals, residuals) / _DEGREES_OF_FREEDOM)
        boundary, near, background = log_determinants - (_DEGREES_OF_FREEDOM + length) / 2 * log_kernels
        return np.asarray(boundary - np.maximum(near, background), dtype=float)
