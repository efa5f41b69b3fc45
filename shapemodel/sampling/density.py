"""The target density, and the Gaussian approximation of it that preconditions the proposals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type LogDensity = Callable[[Array], Array]
type Integrator = Callable[[Gaussian, Array, Array, Array, int], None]

_MAX_BATCH_SIZE = 16_384  # state coordinates per call of a log-density


@dataclass(frozen=True)
class Density:
    """An unnormalised probability density on vectors of length p.

    Attributes
    ----------
    log : function
        Maps states, `(chain_count, p)`, to their log-densities, `(chain_count,)`.
    gradient : function, optional
        Maps states to the gradients of `log`, `(chain_count, p)`.
    curvature : function, optional
        Maps one state to a positive-definite approximation of the Hessian of `−log`, `(p, p)`.
    blocks : mapping from names to slices
        Named parts of the state.
    integrator : function, optional
        A faster equivalent of `sampling.hamiltonian.integrate_leapfrog` for this density.
    """

    log: LogDensity
    gradient: Callable[[Array], Array] | None = None
    curvature: Callable[[Array], Array] | None = None
    blocks: Mapping[str, slice] = field(default_factory=dict)
    integrator: Integrator | None = None


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The distribution of `centre + factor @ z` for a standard normal vector z, the whitened state."""

    centre: Array
    factor: Array

    @staticmethod
    def from_precision(centre: Array, precision: Array) -> Gaussian:
        return Gaussian(centre, np.linalg.inv(np.linalg.cholesky(precision)).T)

    @cached_property
    def covariance(self) -> Array:
        return np.asarray(self.factor @ self.factor.T)

    @cached_property
    def inverse_factor(self) -> Array:
        return np.linalg.inv(self.factor)

    def whiten(self, states: Array) -> Array:
        """Return the whitened form of `states`, `(..., p)`."""
        return np.asarray((states - self.centre) @ self.inverse_factor.T)

    def unwhiten(self, whitened_states: Array) -> Array:
        """Return the states whose whitened form is `whitened_states`, `(..., p)`."""
        return np.asarray(self.centre + whitened_states @ self.factor.T)


@dataclass(frozen=True)
class Guide:
    """The adaptation state that a proposal receives. Warm-up tunes it; it is constant for the retained draws.

    Attributes
    ----------
    density : Density
    gaussian : Gaussian
        An approximation of the density.
    max_standard_deviation : float
        The density's largest standard deviation along any direction, in whitened coordinates.
    step : float
        The step size, tuned separately for each proposal that has a target rate `acceptance`.
    """

    density: Density
    gaussian: Gaussian
    max_standard_deviation: float = 1.0
    step: float = 0.25


def evaluate_in_batches(log_density: LogDensity, states: Array) -> Array:
    """Return `log_density(states)`, evaluated in batches that bound the memory of a density on a large shape."""
    batch_size = max(_MAX_BATCH_SIZE // max(states.shape[1], 1), 1)
    return np.concatenate(
        [log_density(batch) for batch in np.split(states, range(batch_size, len(states), batch_size))]
    )
