"""The length of a run: its settings, and its extension until the chains converge."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shapemodel.sampling.density import Array
from shapemodel.sampling.diagnostics import MIN_ESS, Diagnostics, compute_diagnostics

type Monitor = Callable[[Array], Array]
"""Maps states, `(chain, draw, p)`, to the quantities whose convergence is diagnosed, `(chain, draw, q)`."""

_MAX_STORED_DRAW_COUNT = 4096  # per chain; a longer run is thinned
_MIN_PROGRESS = 0.1  # of the maximum step count, before the final effective sample size is extrapolated


class SamplerSettings(NamedTuple):
    """The length of a run. It is counted in steps per chain, so that a seed gives one result on any machine.

    After the `warm_up_windows`, `initial_draw_count` draws are retained. The run then grows by half at a time until
    it converges, or reaches `max_step_count` steps or `max_gradient_count` gradient evaluations per chain.
    An initial run whose effective sample size is below the next of `restart_thresholds` becomes further warm-up.
    """

    chain_count: int = 16
    warm_up_windows: tuple[int, ...] = (100, 200, 400, 800, 400)
    initial_draw_count: int = 1024
    max_step_count: int = 100_000
    max_gradient_count: float = np.inf
    restart_thresholds: tuple[float, ...] = (120, 25, 25)

    def with_step_limit(self, max_step_count: int | None) -> SamplerSettings:
        """Return the settings with `max_step_count`, if given, as the only limit."""
        if max_step_count is None:
            return self
        draw_count = min(self.initial_draw_count, max_step_count)
        return self._replace(initial_draw_count=draw_count, max_step_count=max_step_count, max_gradient_count=np.inf)


class Chains(NamedTuple):
    """The result of a run.

    Attributes
    ----------
    states : (chain, draw, p) array
    diagnostics : Diagnostics
    acceptance : dict
        The acceptance rate of each proposal, by name.
    divergence_count : int
        The number of Hamiltonian trajectories after warm-up whose energy diverged.
    """

    states: Array
    diagnostics: Diagnostics
    acceptance: dict[str, float]
    divergence_count: int = 0


def extend_until_converged(
    advance: Callable[[int, int], Array], states: Array, diagnostics: Diagnostics, max_step_count: int, monitor: Monitor
) -> tuple[Array, Diagnostics]:
    """Return `states` and their `diagnostics`, extended until they converge or clearly cannot within the limit.

    `advance(draw_count, thinning)` returns the chains' next `draw_count` states, one in every `thinning` steps.
    """
    thinning = 1
    while not diagnostics.converged and max_step_count // thinning > states.shape[1] + 1:
        progress = thinning * states.shape[1] / max_step_count
        if progress >= _MIN_PROGRESS and diagnostics.ess / progress < MIN_ESS:
            break
        if states.shape[1] > _MAX_STORED_DRAW_COUNT:
            states, thinning = states[:, 1::2], 2 * thinning
        draw_count = min(states.shape[1] // 2, max_step_count // thinning - states.shape[1])
        states = np.concatenate([states, advance(draw_count, thinning)], axis=1)
        diagnostics = compute_diagnostics(monitor(states))
    return states, diagnostics
