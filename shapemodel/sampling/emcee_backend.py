"""Chains that advance in lockstep through emcee's moves, which make the Metropolis-Hastings decision."""

from dataclasses import replace

import emcee
import numpy as np

from shapemodel.errors import InputError
from shapemodel.sampling.density import Array, Guide
from shapemodel.sampling.proposals import Mixture, ProposalLike, count_gradient_evaluations


class EmceeMoveAdapter:
    """One component of a mixture as an emcee move, with its own guide and acceptance statistics."""

    def __init__(self, proposal: ProposalLike, guide: Guide, rng: np.random.Generator) -> None:
        if isinstance(proposal, emcee.moves.DESnookerMove):
            raise InputError(
                "proposal=DESnookerMove() is not supported: emcee's implementation has a wrong Hastings term "
                "(dfm/emcee#531) and underestimates variances; use DEMove() instead"
            )
        if not hasattr(proposal, "propose"):
            raise InputError(f"proposal must have a method `propose`; got {type(proposal).__name__}")
        self.proposal, self.guide, self._rng = proposal, guide, rng
        self._move = proposal if isinstance(proposal, emcee.moves.Move) else emcee.moves.MHMove(self._propose)
        self._target_acceptance_rate = getattr(proposal, "acceptance", None)
        self.set_guide(guide)

    @property
    def min_chain_count(self) -> int:
        """An ensemble move needs two halves that each span the state space."""
        return 2 * len(self.guide.gaussian.centre) + 2 if isinstance(self._move, emcee.moves.RedBlueMove) else 1

    @property
    def acceptance_rate(self) -> float:
        return self._acceptance_sum / max(self._step_count, 1)

    def set_guide(self, guide: Guide) -> None:
        """Use `guide` with the current step size, and reset the statistics."""
        self.guide = replace(guide, step=self.guide.step)
        self._step_count, self._acceptance_sum, self.divergence_count = 0, 0.0, 0

    def take_step(self, model: emcee.model.Model, state: emcee.State, tune: bool) -> emcee.State:
        """Return the next state. If `tune`, update the step size by a Robbins-Monro step."""
        state, is_accepted = self._move.propose(model, state)
        acceptance_rate = int(np.count_nonzero(is_accepted)) / len(is_accepted)
        self._step_count += 1
        self._acceptance_sum += acceptance_rate
        if tune and self._target_acceptance_rate is not None:
            log_change = (acceptance_rate - self._target_acceptance_rate) / (self._step_count + 2) ** 0.7
            self.guide = replace(self.guide, step=self.guide.step * np.exp(log_change))
        return state

    def _propose(self, states: Array, _: object) -> tuple[Array, Array]:
        proposed_states, hastings_terms = self.proposal.propose(states, self.guide, self._rng)
        if hasattr(self.proposal, "count_gradient_evaluations"):
            self.divergence_count += int(np.count_nonzero(np.isneginf(hastings_terms)))
        return proposed_states, hastings_terms


class Ensemble:
    """The chains' current `states`, `(chain_count, p)`, and the moves that advance them."""

    def __init__(self, guide: Guide, mixture: Mixture, rng: np.random.Generator) -> None:
        self.guide, self._mixture, self._rng = guide, mixture, rng
        self.states = guide.gaussian.centre[None]
        self._adapters = [EmceeMoveAdapter(proposal, guide, rng) for proposal, _ in mixture.components]
        self._weights = [weight for _, weight in mixture.components]
        random_state = np.random.RandomState(rng.integers(2**32))
        self._model = emcee.model.Model(guide.density.log, self._compute_log_densities, map, random_state)

    @property
    def min_chain_count(self) -> int:
        return max(adapter.min_chain_count for adapter in self._adapters)

    @property
    def step_cost(self) -> float:
        """The mean number of gradient evaluations per step and chain."""
        costs = [count_gradient_evaluations(adapter.proposal, adapter.guide) for adapter in self._adapters]
        return float(np.dot(self._weights, costs))

    @property
    def acceptance_rates(self) -> dict[str, float]:
        rates = [adapter.acceptance_rate for adapter in self._adapters]
        return dict(zip(self._mixture.get_names(), rates, strict=True))

    @property
    def divergence_count(self) -> int:
        return sum(adapter.divergence_count for adapter in self._adapters)

    def set_guide(self, guide: Guide) -> None:
        """Give every move a new guide. Each keeps its step size and resets its statistics."""
        self.guide = guide
        for adapter in self._adapters:
            adapter.set_guide(guide)

    def advance(self, draw_count: int, thinning: int = 1, *, tune: bool = False) -> Array:
        """Return the next `draw_count` states, `(chain, draw, p)`, one in every `thinning` steps."""
        states = np.empty((len(self.states), draw_count, self.states.shape[1]))
        move_indices = self._rng.choice(len(self._adapters), (draw_count, thinning), p=self._weights)
        with np.errstate(all="ignore"):  # a distant proposal may overflow, and is then rejected
            state = emcee.State(self.states.copy(), log_prob=self._compute_log_densities(self.states)[0])
            for draw_index, indices in enumerate(move_indices.tolist()):
                for index in indices:
                    state = self._adapters[index].take_step(self._model, state, tune)
                states[:, draw_index] = state.coords
        self.states = state.coords
        return states

    def _compute_log_densities(self, states: Array) -> tuple[Array, None]:
        """Return the log-densities, with NaN replaced by −inf, and emcee's `blobs`."""
        return np.fmax(self.guide.density.log(states), -np.inf), None
