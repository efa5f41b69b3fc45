"""The Hamiltonian Monte Carlo proposal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapemodel.errors import InputError
from shapemodel.sampling.density import Array, Gaussian, Guide

_TRAJECTORY_LENGTH = 1.9  # a Gaussian decorrelates after π/2; much longer, and its squares correlate again
_MAX_LEAPFROG_STEP_COUNT = 40  # bounds the cost of a step if the Gaussian approximation is poor
_DIVERGENT_ENERGY = 1000.0  # Stan's threshold


@dataclass(frozen=True)
class Hamiltonian:
    """Leapfrog integration, with the precision of the guide's Gaussian as the mass matrix. Needs a gradient."""

    acceptance: float = 0.75

    def propose(self, states: Array, guide: Guide, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the ends of the trajectories and their Hastings terms, which are −inf for divergent ones."""
        density, gaussian = guide.density, guide.gaussian
        if density.gradient is None:
            raise InputError("proposal=Hamiltonian() needs a likelihood with a method `gradient`")
        # Random lengths avoid resonance, and an occasional small step lets a chain leave a region of high curvature.
        step_count = int(np.ceil(self.count_gradient_evaluations(guide) * rng.uniform(0.7, 1.3)))
        step_size = min(guide.step, _TRAJECTORY_LENGTH * guide.max_standard_deviation)
        step_sizes = step_size * rng.uniform(0.4, 1.4, len(states))
        positions, momenta = gaussian.whiten(states), rng.standard_normal(states.shape)
        initial_energies = np.vecdot(momenta, momenta) / 2
        integrate = density.integrator or partial(integrate_leapfrog, density.gradient)
        integrate(gaussian, positions, momenta, step_sizes, step_count)
        energy_changes = np.vecdot(momenta, momenta) / 2 - initial_energies
        is_stable = energy_changes < _DIVERGENT_ENERGY
        proposed_states = np.where(is_stable[:, None], gaussian.unwhiten(positions), states)
        return proposed_states, np.where(is_stable, -energy_changes, -np.inf)

    def count_gradient_evaluations(self, guide: Guide) -> float:
        """Return the mean number of leapfrog steps in a trajectory."""
        return min(_TRAJECTORY_LENGTH * guide.max_standard_deviation / guide.step, _MAX_LEAPFROG_STEP_COUNT)


def integrate_leapfrog(
    compute_gradient: Callable[[Array], Array],
    gaussian: Gaussian,
    positions: Array,
    momenta: Array,
    step_sizes: Array,
    step_count: int,
) -> None:
    """Advance whitened `positions` and `momenta`, `(chain_count, p)`, in place by `step_count` leapfrog steps."""
    for step in range(step_count + 1):
        momentum_fraction = 1 if 0 < step < step_count else 0.5
        gradients = compute_gradient(gaussian.unwhiten(positions)) @ gaussian.factor
        momenta += momentum_fraction * step_sizes[:, None] * gradients
        if step < step_count:
            positions += step_sizes[:, None] * momenta
