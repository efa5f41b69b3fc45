"""The prior of scale and noise. The rotation is uniform and the translation flat."""

from dataclasses import dataclass

import numpy as np

from shapemodel.checks.arguments import validate_number
from shapemodel.geometry.arrays import Array

TYPICAL_NOISE = 0.01  # relative to the shape's radius: the digitising error of a landmark on a photograph
NOISE_FLOOR = 0.35  # relative to the typical noise: exact data would otherwise drive it to zero and stall the chains


@dataclass(frozen=True)
class Prior:
    """Log-normal priors, each given by its median and the standard deviation of its logarithm.

    Parameters
    ----------
    scale : float, optional
        Of the pose. By default, the scale of the best initial placement.
    scale_spread : float
    noise : float, optional
        In the observation's units. By default, a hundredth of the shape's radius in those units.
        The standard deviation of the noise is `noise · √(e²ᵘ + 0.35²)`, with u normal.
    noise_spread : float
    """

    scale: float | None = None
    scale_spread: float = 1.0
    noise: float | None = None
    noise_spread: float = 1.5

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None or name.endswith("spread"):
                validate_number(name, value, minimum=0, exclusive=True)


def compute_noise_multipliers(coordinates: Array) -> Array:
    """Return the noise, as a multiple of the typical noise, for each of the `coordinates` u."""
    return np.asarray(np.hypot(np.exp(coordinates), NOISE_FLOOR))
