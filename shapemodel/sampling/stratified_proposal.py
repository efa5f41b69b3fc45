"""An independence proposal for a funnel: a density whose width depends on its last coordinate."""

from dataclasses import dataclass

import numpy as np

from shapemodel.sampling.density import Array, Gaussian, LogDensity
from shapemodel.sampling.laplace import fit_laplace_batch
from shapemodel.sampling.proposals import Independence

_STRATUM_COUNT = 40
_MAX_OFFSET = 20.0  # of the last coordinate from its mode; it is a logarithm, so the mass beyond is negligible
_MAX_ITERATION_COUNT = 5  # of Newton's method: strata that need more have little mass
_UNIFORM_FRACTION = 0.02  # of the proposals are spread over all strata, in case Laplace underestimates one
_STUDENT_T = Independence(degrees_of_freedom=5)


@dataclass(frozen=True, eq=False)
class StratifiedDistribution:
    """The last coordinate is uniform within one of b strata, and the others follow that stratum's Student-t.

    Attributes
    ----------
    edges : (b + 1,) array
    probabilities : (b,) array
    centres, factors : (b, p − 1) and (b, p − 1, p − 1) arrays
    log_volumes : (b,) array
        The log of each stratum's width times the determinant of its factor.
    """

    edges: Array
    probabilities: Array
    centres: Array
    factors: Array
    log_volumes: Array
    name = "StratifiedIndependence"

    @staticmethod
    def from_density(log_density: LogDensity, mode: Gaussian) -> StratifiedDistribution:
        """Fit a Laplace approximation in each stratum. The strata are narrow near `mode` and widen away from it."""
        deviation = min(np.sqrt(mode.covariance[-1, -1]), 1)
        offsets = deviation * np.sinh(np.linspace(-1, 1, _STRATUM_COUNT + 1) * np.arcsinh(_MAX_OFFSET / deviation))
        edges = mode.centre[-1] + offsets
        midpoints = (edges[1:] + edges[:-1]) / 2

        def evaluate_strata(leading: Array) -> Array:
            states = np.empty((*leading.shape[:2], len(mode.centre)))
            states[..., :-1], states[..., -1] = leading, midpoints[:, None]
            return log_density(states.reshape(-1, states.shape[2])).reshape(states.shape[:2])

        centres = np.tile(mode.centre[:-1], (_STRATUM_COUNT, 1))
        factors = np.tile(np.linalg.cholesky(mode.covariance[:-1, :-1]), (_STRATUM_COUNT, 1, 1))
        with np.errstate(all="ignore"):
            centres, factors, peaks = fit_laplace_batch(evaluate_strata, centres, factors, _MAX_ITERATION_COUNT)
        log_volumes = np.log(np.diff(edges)) + np.linalg.slogdet(factors)[1]
        masses = np.exp(peaks + log_volumes - (peaks + log_volumes).max())
        probabilities = (1 - _UNIFORM_FRACTION) * masses / masses.sum() + _UNIFORM_FRACTION / _STRATUM_COUNT
        return StratifiedDistribution(edges, probabilities, centres, factors, log_volumes)

    def draw_states(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        strata = rng.choice(_STRATUM_COUNT, count, p=self.probabilities)
        whitened = _STUDENT_T.draw_whitened(count, self.centres.shape[1], rng=rng)
        leading = self.centres[strata] + np.einsum("spq,sq->sp", self.factors[strata], whitened)
        states = np.column_stack([leading, rng.uniform(self.edges[strata], self.edges[strata + 1])])
        return states, (np.log(self.probabilities) - self.log_volumes)[strata] + _STUDENT_T.compute_log_density(
            whitened
        )
