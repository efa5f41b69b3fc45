"""Differences in mean shape between groups: the linear model with one factor."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.analysis.group_pairs import MAX_PAIR_COUNT, Pair, create_pairs, evaluate_group_difference, format_pairs
from shapemodel.analysis.permutation import DEFAULT_PERMUTATION_COUNT, Effect, warn_if_significance_is_impossible
from shapemodel.analysis.scores import Scores
from shapemodel.analysis.specimen_data import Column, compute_group_means, index_individuals, select_specimen_data
from shapemodel.checks.arguments import validate_integer, validate_type
from shapemodel.errors import InputError, emit_warning
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.spectrum import reduce_columns
from shapemodel.parallel import Rng, create_generator, limit_blas_threads


@dataclass(frozen=True, eq=False, repr=False)
class GroupComparison:
    """The result of `compare_groups`.

    Attributes
    ----------
    labels : dict
        The group of each specimen that was compared, by id.
    means : dict of Shape
        The mean shape of each group, in the model's frame. Each individual has the same weight.
    effect : Effect
        The test of all groups at once.
    pairs : tuple of Pair
    individual_count : int
    paired_individual_count : int
        The number of individuals that are in several groups.
    aligned : AlignedSet
        That of the scores.
    """

    labels: dict[str, str]
    means: dict[str, Shape]
    effect: Effect
    pairs: tuple[Pair, ...]
    individual_count: int
    paired_individual_count: int
    aligned: AlignedSet

    @property
    def p_value(self) -> float:
        return self.effect.p_value

    @property
    def counts(self) -> dict[str, int]:
        """The number of specimens in each group."""
        return dict(sorted(Counter(self.labels.values()).items()))

    def __repr__(self) -> str:
        return f"GroupComparison({len(self.means)} groups: {self.effect})"

    def __str__(self) -> str:
        individuals = f" of {self.individual_count:,} individuals" if self.individual_count < len(self.labels) else ""
        lines = [f"Mean shape of {len(self.means)} groups, {len(self.labels):,} specimens{individuals}: {self.effect}"]
        if self.paired_individual_count:
            lines.append(
                f"Paired design: {self.paired_individual_count:,} individuals are in several groups. "
                "If their ids restart in each group, combine columns: --individuals FILE:GROUP+INDIVIDUAL"
            )
        return "\n".join([*lines, format_pairs(self.pairs)] if self.pairs else lines)


def compare_groups(
    scores: Scores,
    groups: Column,
    *,
    individuals: Column | None = None,
    permutations: int = DEFAULT_PERMUTATION_COUNT,
    rng: Rng = 0,
) -> GroupComparison:
    """Test whether groups differ in mean shape: all at once, and each pair on its own specimens.

    Parameters
    ----------
    scores : Scores
    groups : dict or sequence
        The group of each specimen, by id or in the order of `scores.ids`. A specimen without one is excluded.
    individuals : dict or sequence, optional
        The individual of each specimen; by default as the model records. Its specimens in one group are averaged. If
        most individuals are in several groups, the groups are compared within individuals.
    permutations : int
    rng : seed or Generator

    Returns
    -------
    GroupComparison
    """
    validate_type("scores", scores, Scores)
    validate_integer("permutations", permutations, minimum=1)
    specimens, generator = select_specimen_data(scores, {"group": groups}), create_generator(rng)
    labels = specimens.get_labels("group")
    unique_labels, group_indices = np.unique(labels, return_inverse=True)
    names, response = unique_labels.tolist(), scores.procrustes_residuals[specimens.indices]
    if len(names) < 2:
        raise InputError(f"groups must hold at least two groups; every specimen is in {names[0]!r}")
    individual_names, individual_indices = index_individuals(scores, specimens.ids, individuals)
    cells, cell_indices = np.unique(individual_indices * len(names) + group_indices, return_inverse=True)
    cell_individuals, cell_groups = np.divmod(cells, len(names))
    means = compute_group_means(cell_groups, compute_group_means(cell_indices, response))

    with limit_blas_threads():
        arguments = reduce_columns(response), group_indices, individual_indices
        effect = evaluate_group_difference(*arguments, range(len(names)), permutations, generator)
        if len(names) == 2:
            pairs = create_pairs(names, means, [effect])
        elif comb(len(names), 2) <= MAX_PAIR_COUNT:
            index_pairs = combinations(range(len(names)), 2)
            effects = [evaluate_group_difference(*arguments, pair, permutations, generator) for pair in index_pairs]
            pairs = create_pairs(names, means, effects)
        else:
            emit_warning(f"{len(names)} groups form more than {MAX_PAIR_COUNT} pairs, so no pair is tested")
            warn_if_significance_is_impossible([effect.min_p_value], permutations)
            pairs = ()
    return GroupComparison(
        dict(zip(specimens.ids, labels.tolist(), strict=True)),
        dict(zip(names, map(scores.create_shape, means), strict=True)),
        effect,
        pairs,
        len(individual_names),
        int((np.bincount(cell_individuals) > 1).sum()),
        scores.aligned,
    )
