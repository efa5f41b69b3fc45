"""Metropolis-Hastings with an independence proposal, whose draws can all be generated and evaluated in one batch."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shapemodel.sampling.convergence import Chains, Monitor, SamplerSettings, extend_until_converged
from shapemodel.sampling.density import Array, Gaussian, LogDensity, evaluate_in_batches
from shapemodel.sampling.diagnostics import compute_diagnostics
from shapemodel.sampling.proposals import Independence


class ProposalDistribution(Protocol):
    """A distribution that approximates the target density."""

    @property
    def name(self) -> str:
        """The key of its acceptance rate."""

    def draw_states(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return `count` states, `(count, p)`, and their unnormalised log-densities under this distribution."""


@dataclass(frozen=True)
class StudentTDistribution:
    """The distribution of the `Independence` proposal with the centre and scale of `gaussian`."""

    gaussian: Gaussian
    proposal: Independence
    name = "Independence"

    def draw_states(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        whitened = self.proposal.draw_whitened(count, len(self.gaussian.centre), rng=rng)
        return self.gaussian.unwhiten(whitened), self.proposal.compute_log_density(whitened)


def draw_weighted_states(
    log_density: LogDensity, distribution: ProposalDistribution, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return `count` draws from `distribution`, and their log importance weights under `log_density`."""
    states, proposal_log_densities = distribution.draw_states(count, rng)
    with np.errstate(all="ignore"):  # a distant proposal may overflow, and is then rejected
        return states, np.fmax(evaluate_in_batches(log_density, states) - proposal_log_densities, -np.inf)


def run_independence_sampler(
    log_density: LogDensity,
    distribution: ProposalDistribution,
    settings: SamplerSettings,
    rng: np.random.Generator,
    monitor: Monitor = np.asarray,
) -> Chains:
    """Sample `log_density` with proposals from `distribution`. Warm-up steps are discarded, and adapt nothing."""
    chain_count, acceptances = settings.chain_count, []
    current_states, current_log_weights = draw_weighted_states(log_density, distribution, chain_count, rng)

    def advance(draw_count: int, thinning: int) -> Array:
        step_count = draw_count * thinning
        proposals, log_weights = draw_weighted_states(log_density, distribution, step_count * chain_count, rng)
        log_weights = log_weights.reshape(step_count, chain_count)
        thresholds = log_weights + rng.standard_exponential(log_weights.shape)
        is_accepted = np.ones((step_count + 1, chain_count), dtype=bool)  # row 0 is the current state
        for step in range(step_count):
            np.greater(thresholds[step], current_log_weights, out=is_accepted[step + 1])
            np.copyto(current_log_weights, log_weights[step], where=is_accepted[step + 1])
        acceptances.append(is_accepted[1:])
        indices = np.maximum.accumulate(is_accepted * np.arange(is_accepted.size).reshape(-1, chain_count), axis=0)
        states = np.concatenate([current_states, proposals])[indices[thinning::thinning].T]
        current_states[:] = states[:, -1]
        return states

    warm_up_count = sum(settings.warm_up_windows)
    states = advance(warm_up_count + min(settings.initial_draw_count, settings.max_step_count), 1)[:, warm_up_count:]
    diagnostics = compute_diagnostics(monitor(states))
    states, diagnostics = extend_until_converged(advance, states, diagnostics, settings.max_step_count, monitor)
    return Chains(states, diagnostics, {distribution.name: float(np.concatenate(acceptances).mean())})
