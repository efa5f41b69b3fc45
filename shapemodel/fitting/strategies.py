"""The sampler for one mode, selected by what the likelihood terms offer."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from shapemodel.fitting.collapsed_density import CollapsedDensity
from shapemodel.fitting.joint_density import JointDensity
from shapemodel.fitting.mode_search import refine_mode
from shapemodel.fitting.problem import Candidate, Problem
from shapemodel.fitting.state_space import Draws, StateSpace
from shapemodel.geometry.arrays import Array
from shapemodel.likelihoods.term import LikelihoodTerm
from shapemodel.sampling.convergence import Chains, SamplerSettings
from shapemodel.sampling.density import Gaussian
from shapemodel.sampling.diagnostics import Diagnostics, compute_diagnostics
from shapemodel.sampling.hamiltonian import Hamiltonian
from shapemodel.sampling.independence_sampler import (
    ProposalDistribution,
    StudentTDistribution,
    draw_weighted_states,
    run_independence_sampler,
)
from shapemodel.sampling.laplace import fit_laplace
from shapemodel.sampling.metropolis import metropolis_hastings
from shapemodel.sampling.proposals import CrankNicolson, Independence, Mixture, ProposalLike, RandomWalk
from shapemodel.sampling.stratified_proposal import StratifiedDistribution

# R-hat needs about a hundred independent draws in each half of a chain.
_INDEPENDENCE_SETTINGS = SamplerSettings(
    chain_count=8, warm_up_windows=(16,), initial_draw_count=256, max_step_count=8192
)
_COLLAPSED_SETTINGS = _INDEPENDENCE_SETTINGS._replace(chain_count=4)  # its proposals are nearly all accepted
_COMPILED_SETTINGS = SamplerSettings(4, (15, 30, 40, 15), 250, max_step_count=20_000, max_gradient_count=250_000)
_RESTRICTABLE_SETTINGS = _COMPILED_SETTINGS._replace(
    warm_up_windows=(15, 30, 15),
    initial_draw_count=48,
    max_step_count=2000,
    max_gradient_count=10_000,
    restart_thresholds=(),
)
_HAMILTONIAN_SETTINGS = SamplerSettings(4, (20, 40, 60, 30), 300, max_step_count=20_000, max_gradient_count=120_000)
_GRADIENT_FREE_SETTINGS = SamplerSettings()
_INITIAL_POSE_DEVIATION = 0.05  # of the rotation and the log scale, for Newton's method
_PILOT_DRAW_COUNT = 128
_MIN_PILOT_EFFICIENCY = 0.2  # the effective fraction of importance-weighted draws that justifies independence proposals


class ModeSample(NamedTuple):
    """The `draws` around one mode, as `(chain, draw, …)`, its `optimum`, and the statistics of the run.

    `is_restricted` says whether the term was replaced by the result of its `restrict`.
    """

    draws: Draws
    optimum: Candidate
    diagnostics: Diagnostics
    acceptance: dict[str, float]
    divergence_count: int
    is_restricted: bool = False

    @property
    def centre(self) -> Candidate:
        """The mean placement of the draws, with their median noise."""
        return Candidate(self.draws.compute_mean_placement(), np.median(self.draws.noise, axis=(0, 1)))


class Strategy(Protocol):
    def sample_mode(
        self, problem: Problem, candidate: Candidate, max_step_count: int | None, rng: np.random.Generator
    ) -> ModeSample:
        """Sample `problem` around `candidate`, with at most `max_step_count` steps per chain after warm-up."""


def select_strategy(terms: list[LikelihoodTerm], proposal: ProposalLike | Mixture | None) -> Strategy:
    """Return the strategy with the user's `proposal` or, if that is None, the fastest one that `terms` allow."""
    is_compiled = len(terms) == 1 and terms[0].kernel_data is not None
    if proposal is not None:
        is_hamiltonian = Mixture(proposal).gradient_fraction >= 0.5
        return JointStrategy(
            proposal, _HAMILTONIAN_SETTINGS if is_hamiltonian else _GRADIENT_FREE_SETTINGS, is_compiled
        )
    if len(terms) == 1 and terms[0].is_linear_gaussian and terms[0].likelihood_weight == 1:
        return CollapsedStrategy()
    if is_compiled:
        return CompiledStrategy()
    if all(term.gradient for term in terms):
        return JointStrategy(Hamiltonian(), _HAMILTONIAN_SETTINGS, tries_independence=True)
    return JointStrategy(
        Mixture((CrankNicolson(), 3), (RandomWalk(), 1)), _GRADIENT_FREE_SETTINGS, tries_independence=True
    )


class CollapsedStrategy:
    """Independence proposals on rotation, scale and noise, and exact draws of translation and coefficients."""

    def sample_mode(
        self, problem: Problem, candidate: Candidate, max_step_count: int | None, rng: np.random.Generator
    ) -> ModeSample:
        space = StateSpace(problem, candidate.placement.pose, problem.process.mean.mean(axis=0))
        density, settings = CollapsedDensity(space), _COLLAPSED_SETTINGS.with_step_limit(max_step_count)
        states = np.empty(0)

        def monitor(collapsed_states: Array) -> Array:
            nonlocal states
            states = density.complete_states(np.concatenate(collapsed_states), rng).reshape(
                *collapsed_states.shape[:2], -1
            )
            return space.select_monitored(states)

        if density.size == 0:  # pose and noise are known, so every draw is exact
            optimum, empty_states = np.empty(0), np.empty((settings.chain_count, settings.initial_draw_count, 0))
            chains = Chains(empty_states, compute_diagnostics(monitor(empty_states)), {})
        else:
            deviations = np.where(np.arange(density.size) < space.parameterisation.size, _INITIAL_POSE_DEVIATION, 1.0)
            gaussian = fit_laplace(density.log_density, Gaussian(np.zeros(density.size), np.diag(deviations)))
            distribution: ProposalDistribution = StudentTDistribution(gaussian, Independence())
            if problem.infers_noise[0]:  # the pose's uncertainty grows with the noise: a funnel
                distribution = StratifiedDistribution.from_density(density.log_density, gaussian)
            optimum, chains = (
                gaussian.centre,
                run_independence_sampler(density.log_density, distribution, settings, rng, monitor),
            )
        return _decode_sample(space, chains._replace(states=states), density.complete_states(optimum[None], None)[0])


@dataclass(frozen=True)
class JointStrategy:
    """Pose, coefficients and noise sampled together by `proposal`.

    If `is_compiled`, the density and Hamiltonian trajectories run in compiled code. If `tries_independence`, a nearly
    Gaussian posterior is sampled by independence proposals from its Laplace approximation instead.
    """

    proposal: ProposalLike | Mixture
    settings: SamplerSettings
    is_compiled: bool = False
    tries_independence: bool = False

    def sample_mode(
        self, problem: Problem, candidate: Candidate, max_step_count: int | None, rng: np.random.Generator
    ) -> ModeSample:
        candidate = refine_mode(problem, candidate)
        joint = JointDensity.around(problem, candidate)
        density, gaussian, monitor = joint.to_density(), joint.fit_gaussian(candidate), joint.space.select_monitored
        if self.tries_independence:
            # With this many degrees of freedom, the tails are heavier than a Gaussian's at little loss of efficiency.
            distribution = StudentTDistribution(gaussian, Independence(degrees_of_freedom=4 + 4 * joint.space.size))
            if (
                _measure_efficiency(draw_weighted_states(density.log, distribution, _PILOT_DRAW_COUNT, rng)[1])
                > _MIN_PILOT_EFFICIENCY
            ):
                settings = _INDEPENDENCE_SETTINGS.with_step_limit(max_step_count)
                chains = run_independence_sampler(density.log, distribution, settings, rng, monitor)
                if chains.diagnostics.converged:
                    return _decode_sample(joint.space, chains, gaussian.centre)
        if self.is_compiled:
            from shapemodel.fitting.compiled_trajectory import CompiledDensity

            compiled = CompiledDensity(joint)
            density = replace(density, log=compiled.log_density, integrator=compiled.integrate_leapfrog)
        settings = self.settings.with_step_limit(max_step_count)
        chains = metropolis_hastings(density, gaussian, self.proposal, settings, rng=rng, monitor=monitor)
        return _decode_sample(joint.space, chains, gaussian.centre)


class CompiledStrategy:
    """Compiled Hamiltonian trajectories on one term. If the chains do not converge, the term may restrict itself."""

    def sample_mode(
        self, problem: Problem, candidate: Candidate, max_step_count: int | None, rng: np.random.Generator
    ) -> ModeSample:
        (term,) = problem.terms
        restrict = term.restrict if max_step_count is None else None
        strategy = JointStrategy(
            Hamiltonian(), _RESTRICTABLE_SETTINGS if restrict else _COMPILED_SETTINGS, is_compiled=True
        )
        sample = strategy.sample_mode(problem, candidate, max_step_count, rng)
        if sample.diagnostics.converged or restrict is None:
            return sample
        centre = sample.centre
        restricted = replace(problem, terms=[restrict(problem.instantiate(centre.placement, centre.noise)[0])])
        return self.sample_mode(restricted, centre, None, rng)._replace(is_restricted=True)


def _measure_efficiency(log_weights: Array) -> float:
    """Return Kish's effective sample size of importance weights, as a fraction of their number."""
    if not np.isfinite(log_weights.max()):
        return 0.0
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.mean() ** 2 / (weights**2).mean())


def _decode_sample(space: StateSpace, chains: Chains, optimal_state: Array) -> ModeSample:
    optimum = space.decode(optimal_state[None])
    return ModeSample(space.decode(chains.states), Candidate(optimum.get_placement(0), optimum.noise[0]), *chains[1:])
