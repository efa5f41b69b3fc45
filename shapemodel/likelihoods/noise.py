"""Noise distributions, as functions of the squared Mahalanobis length of a residual."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shapemodel.checks.arguments import validate_number
from shapemodel.geometry.arrays import Array


class NoiseDistribution(Protocol):
    def log_density(self, squared_residuals: Array, dimension: int) -> Array:
        """Return the log-density of standardised residuals in `dimension` dimensions, up to a constant."""
        ...

    def compute_weights(self, squared_residuals: Array, dimension: int) -> Array:
        """Return `−2 ∂ log_density / ∂ squared_residuals`, the weights of iteratively reweighted least squares."""
        ...


@dataclass(frozen=True)
class Normal:
    def log_density(self, squared_residuals: Array, dimension: int) -> Array:
        return -squared_residuals / 2

    def compute_weights(self, squared_residuals: Array, dimension: int) -> Array:
        return np.ones_like(squared_residuals)


@dataclass(frozen=True)
class StudentT:
    """Heavy-tailed noise. With four degrees of freedom, it tolerates outliers in a fifth of the observations."""

    degrees_of_freedom: float = 4.0

    def log_density(self, squared_residuals: Array, dimension: int) -> Array:
        exponent = (self.degrees_of_freedom + dimension) / 2
        return np.asarray(-exponent * np.log1p(squared_residuals / self.degrees_of_freedom))

    def compute_weights(self, squared_residuals: Array, dimension: int) -> Array:
        return (self.degrees_of_freedom + dimension) / (self.degrees_of_freedom + squared_residuals)


def validate_standard_deviation(noise: float) -> float:
    """Return a user's `noise` as a float, or raise `InputError` unless it is positive and finite."""
    validate_number("noise", noise, minimum=0, exclusive=True)
    return float(noise)
