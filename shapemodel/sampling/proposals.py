"""Proposals that need no gradient, and mixtures of any proposals."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from shapemodel.errors import InputError, create_unknown_name_error
from shapemodel.sampling.density import Array, Guide

if TYPE_CHECKING:
    from emcee.moves import Move

type ProposalLike = Proposal | Move


class Proposal(Protocol):
    """A proposal distribution for the chains' next states.

    Two members are optional. With `acceptance`, warm-up tunes `guide.step` to that rate.
    With `count_gradient_evaluations(guide)`, the proposal states its cost per step, which limits the length of a run.
    """

    def propose(self, states: Array, guide: Guide, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return new states, `(chain_count, p)`, and the Hastings terms `log q(old | new) − log q(new | old)`."""
        ...


def count_gradient_evaluations(proposal: ProposalLike, guide: Guide) -> float:
    """Return the number of gradient evaluations that `proposal` reports for one step, or 0."""
    return proposal.count_gradient_evaluations(guide) if hasattr(proposal, "count_gradient_evaluations") else 0.0


@dataclass(frozen=True)
class RandomWalk:
    """A Gaussian step in the whole state, or in one named `block` of it. `fit` names "pose", "shape" and "noise"."""

    block: str | None = None
    acceptance: float = 0.25

    def propose(self, states: Array, guide: Guide, rng: np.random.Generator) -> tuple[Array, Array]:
        whitened_steps = guide.step * rng.standard_normal(states.shape)
        if self.block is None:
            return states + whitened_steps @ guide.gaussian.factor.T, np.zeros(len(states))
        if self.block not in guide.density.blocks:
            raise create_unknown_name_error("block of the state", self.block, guide.density.blocks)
        # An orthogonal projection in whitened space gives the block's covariance conditional on the other blocks.
        block = guide.density.blocks[self.block]
        basis, proposed_states = guide.gaussian.inverse_factor[:, block], states.copy()
        proposed_states[:, block] += np.linalg.solve(basis.T @ basis, basis.T @ whitened_steps.T).T
        return proposed_states, np.zeros(len(states))


@dataclass(frozen=True)
class Independence:
    """An independent draw from a Student-t with the centre and scale of the guide's Gaussian."""

    degrees_of_freedom: float = 4.0

    def propose(self, states: Array, guide: Guide, rng: np.random.Generator) -> tuple[Array, Array]:
        whitened = self.draw_whitened(*states.shape, rng=rng)
        hastings_terms = self.compute_log_density(guide.gaussian.whiten(states)) - self.compute_log_density(whitened)
        return guide.gaussian.unwhiten(whitened), hastings_terms

    def draw_whitened(self, count: int, dimension: int, *, rng: np.random.Generator) -> Array:
        """Return `count` draws from the standard multivariate Student-t, `(count, dimension)`."""
        variances = self.degrees_of_freedom / rng.chisquare(self.degrees_of_freedom, (count, 1))
        return np.asarray(rng.standard_normal((count, dimension)) * np.sqrt(variances))

    def compute_log_density(self, whitened: Array) -> Array:
        """Return the unnormalised log-density of the draws `whitened`, `(count, dimension)`."""
        exponent = (self.degrees_of_freedom + whitened.shape[1]) / 2
        return np.asarray(-exponent * np.log1p(np.vecdot(whitened, whitened) / self.degrees_of_freedom))


@dataclass(frozen=True)
class CrankNicolson:
    """The preconditioned Crank-Nicolson proposal, which leaves the guide's Gaussian invariant in any dimension."""

    acceptance: float = 0.3

    def propose(self, states: Array, guide: Guide, rng: np.random.Generator) -> tuple[Array, Array]:
        current = guide.gaussian.whiten(states)
        proposed = (current + guide.step * rng.standard_normal(states.shape)) / np.hypot(1, guide.step)
        return guide.gaussian.unwhiten(proposed), (np.vecdot(proposed, proposed) - np.vecdot(current, current)) / 2


@dataclass(frozen=True, init=False)
class Mixture:
    """At each step, one of several proposals, selected independently of the state and with its own Hastings term.

    Parameters
    ----------
    *components : proposals, emcee moves or mixtures, each alone or in a pair with its weight
    """

    components: tuple[tuple[ProposalLike, float], ...]

    def __init__(self, *components: ProposalLike | Mixture | tuple[ProposalLike | Mixture, float]) -> None:
        pairs = [component if isinstance(component, tuple) else (component, 1.0) for component in components]
        weights = [weight for _, weight in pairs]
        if not weights or not all(weight > 0 for weight in weights):
            raise InputError(f"a Mixture needs at least one proposal, and positive weights; got weights {weights}")
        flattened = [
            (proposal, inner_weight * weight / sum(weights))
            for component, weight in pairs
            for proposal, inner_weight in (component.components if isinstance(component, Mixture) else [(component, 1)])
        ]
        object.__setattr__(self, "components", tuple(flattened))

    @property
    def gradient_fraction(self) -> float:
        """The fraction of the steps that evaluate gradients."""
        return sum(weight for proposal, weight in self.components if hasattr(proposal, "count_gradient_evaluations"))

    def get_names(self) -> list[str]:
        """Return a distinct label for each component."""
        names: list[str] = []
        for proposal, _ in self.components:
            block = getattr(proposal, "block", None)
            name = type(proposal).__name__ + (f"({block})" if block else "")
            names.append(f"{name} {len(names) + 1}" if name in names else name)
        return names
