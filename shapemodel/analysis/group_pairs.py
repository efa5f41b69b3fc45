"""Tests between pairs of groups, with Holm's correction for all pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from shapemodel.analysis.design import Design
from shapemodel.analysis.linear_model import LinearModel
from shapemodel.analysis.permutation import Effect, adjust_holm, warn_if_significance_is_impossible
from shapemodel.analysis.residual_randomisation import evaluate_hypotheses
from shapemodel.formatting import format_table
from shapemodel.geometry.arrays import Array, Indices

MAX_PAIR_COUNT = 300  # 25 groups; with more, Holm's correction leaves the default permutation count no power
_MAX_PRINTED_PAIRS = 28


@dataclass(frozen=True)
class Pair:
    """The comparison of two groups.

    Attributes
    ----------
    first, second : str
    distance : float
        The norm of the difference between their mean shapes, slopes or variances, in Procrustes units.
    effect : Effect
    adjusted_p : float
        The p-value after Holm's correction for all pairs.
    """

    first: str
    second: str
    distance: float
    effect: Effect
    adjusted_p: float


def evaluate_group_difference(
    response: Array,
    group_indices: Indices,
    individual_indices: Indices,
    groups: Iterable[int],
    permutations: int,
    rng: np.random.Generator,
) -> Effect:
    """Test whether the mean of `response`, `(s, D)`, differs among `groups`, on the specimens of those groups alone."""
    is_selected = np.isin(group_indices, list(groups))
    individuals = np.unique(individual_indices[is_selected], return_inverse=True)[1]
    model = LinearModel(Design({"group": group_indices[is_selected]}, [("group",)]), response[is_selected], individuals)
    effects = evaluate_hypotheses(list(model.create_term_hypotheses().values()), model.total_ss, permutations, rng)
    effect = min(effects, key=lambda effect: effect.p_value)
    # Bonferroni's correction, if the groups are tested in both strata.
    p_value, min_p_value = effect.p_value, min(effect.min_p_value for effect in effects)
    return replace(effect, p_value=min(p_value * len(effects), 1), min_p_value=min(min_p_value * len(effects), 1))


def create_pairs(names: Sequence[str], estimates: Array, effects: Sequence[Effect]) -> tuple[Pair, ...]:
    """Combine the groups' `estimates`, `(g, ...)`, with one effect for each pair, in the order of `combinations`."""
    warn_if_significance_is_impossible(
        [min(effect.min_p_value for effect in effects)], effects[0].permutations, len(effects)
    )
    adjusted_p_values = adjust_holm(np.array([effect.p_value for effect in effects])).tolist()
    index_pairs = combinations(range(len(names)), 2)
    return tuple(
        Pair(names[first], names[second], float(np.linalg.norm(estimates[first] - estimates[second])), effect, p_value)
        for (first, second), effect, p_value in zip(index_pairs, effects, adjusted_p_values, strict=True)
    )


def format_pairs(pairs: Sequence[Pair]) -> str:
    """A text table of the pairs with the largest effect sizes."""
    rows = [
        (
            f"{pair.first} / {pair.second}",
            f"{pair.distance:.4g}",
            f"{pair.effect.z:.1f}",
            f"{pair.effect.p_value:.2g}",
            f"{pair.adjusted_p:.2g}",
        )
        for pair in sorted(pairs, key=lambda pair: -pair.effect.z)[:_MAX_PRINTED_PAIRS]
    ]
    table = format_table([("Pair", "Distance", "Z", "p", "p (Holm)"), *rows])
    return table if len(rows) == len(pairs) else f"{table}\nand {len(pairs) - len(rows)} pairs with smaller Z"
