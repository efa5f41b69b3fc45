"""Credible bands: the distance from the posterior mean within which the true shape lies."""

from typing import NamedTuple

import numpy as np

from shapemodel.calibration.band_scaling import CALIBRATION_LEVEL, BandCalibration
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape


class Band(NamedTuple):
    """With probability `level`, the true shape passes within `half_width[i]` of point i of `centre`."""

    centre: Shape
    half_width: Array
    level: float

    @property
    def edges(self) -> tuple[Shape, Shape]:
        """The centre, offset by the half-width to either side along its normals. For plane curves and surfaces."""
        centre, offsets = self.centre, self.half_width[:, None] * self.centre.normals
        return centre.with_points(centre.points - offsets), centre.with_points(centre.points + offsets)


def compute_pointwise_half_widths(distances: Array, level: float, calibration: BandCalibration) -> Array:
    """Return the half-widths, `(n,)`, that each hold at one point, from the `distances` of the draws, `(k, n)`.

    The draws are calibrated for one level; the ratio of the scale factors converts them to `level`.
    """
    quantiles = np.quantile(np.sort(distances.T), level, axis=1)  # a vectorised sort is faster than selection
    if level == CALIBRATION_LEVEL:
        return np.asarray(quantiles)
    return np.asarray(
        quantiles * (calibration.compute_site_factors(level) / calibration.site_factors)[: len(quantiles)]
    )


def compute_simultaneous_half_widths(distances: Array, level: float, calibration: BandCalibration) -> Array:
    """Return the half-widths, `(n,)`, that hold at all points at once."""
    deviations = np.sqrt((distances**2).mean(axis=0))
    sampled_quantile = np.quantile((distances / np.where(deviations > 0, deviations, 1)).max(axis=1), level)
    held_out_quantile = calibration.compute_simultaneous_quantile(level) / calibration.scale_factor
    half_widths = deviations * max(sampled_quantile, held_out_quantile)
    return np.asarray(np.maximum(half_widths, compute_pointwise_half_widths(distances, level, calibration)))
