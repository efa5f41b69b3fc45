"""Bilateral asymmetry: the two-factor Procrustes ANOVA of individuals and sides (Klingenberg and McIntyre)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.analysis.anova_table import AnovaRow, format_anova_table, tabulate_anova_rows
from shapemodel.analysis.design import Design
from shapemodel.analysis.linear_model import LinearModel
from shapemodel.analysis.permutation import (
    DEFAULT_PERMUTATION_COUNT,
    Effect,
    PermutationScheme,
    Significance,
    compute_significance,
    create_block_sign_flip,
    iterate_permutations,
    permute_rows,
    warn_if_significance_is_impossible,
)
from shapemodel.analysis.residual_randomisation import MIN_DENOMINATOR
from shapemodel.analysis.scores import Scores, score_examples
from shapemodel.analysis.sides import LandmarkPairs, align_mirror_images, align_sides
from shapemodel.analysis.specimen_data import Column, compute_group_means, index_individuals, select_specimen_data
from shapemodel.checks.arguments import validate_integer, validate_type
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.spectrum import reduce_columns
from shapemodel.parallel import Rng, create_generator, limit_blas_threads

_MIN_INDIVIDUAL_COUNT = 2


@dataclass(frozen=True, eq=False, repr=False)
class Asymmetry:
    """The result of `analyse_asymmetry`.

    Attributes
    ----------
    effects : dict of Effect
        `individual` (symmetric variation), `side` (directional asymmetry) and, with replicates, `individual:side`
        (fluctuating asymmetry).
    rows : list of AnovaRow
        Those three, and `error`: the variation between replicates.
    side_means : dict of Shape
        The mean shape of each side, reflected to a common handedness. For object symmetry, `original` and `reflected`.
    symmetric_components : AlignedSet
        For each individual, the mean of its two sides. `sizes` holds its mean size.
    fluctuating_asymmetries : (i,) array
        For each individual, the Procrustes distance between its sides after removing directional asymmetry.
    """

    effects: Mapping[str, Effect]
    rows: list[AnovaRow]
    side_means: dict[str, Shape]
    symmetric_components: AlignedSet
    fluctuating_asymmetries: Array

    def table(self) -> dict[str, list[Any]]:
        """The columns `term`, `df`, `ss`, `ms`, `r_squared`, `f`, `z` and `p`, as `pandas.DataFrame` takes them."""
        return tabulate_anova_rows(
            self.rows, sum(row.ss if isinstance(row, Effect) else row[1] for _, row in self.rows)
        )

    def __repr__(self) -> str:
        return f"Asymmetry({len(self.symmetric_components)} individuals)"

    def __str__(self) -> str:
        lines = [
            f"Asymmetry between {' and '.join(self.side_means)}, {len(self.symmetric_components):,} individuals, "
            f"{self.effects['side'].permutations:,} permutations",
            format_anova_table(self.table()),
            "side is directional asymmetry, and individual:side is fluctuating asymmetry.",
        ]
        if "individual:side" not in self.effects:
            lines.append("Without replicates, individual:side includes measurement error and is not tested.")
        return "\n".join(lines)


def analyse_asymmetry(
    scores: Scores,
    individuals: Column | None = None,
    *,
    pairs: LandmarkPairs | None = None,
    sides: Column | None = None,
    permutations: int = DEFAULT_PERMUTATION_COUNT,
    rng: Rng = 0,
) -> Asymmetry:
    """Decompose shape variation into symmetric variation, directional and fluctuating asymmetry, and error.

    Parameters
    ----------
    scores : Scores
    individuals : dict or sequence, optional
        The individual of each specimen; by default as the model records, or else each specimen is one. Specimens of
        the same individual and side are replicates.
    pairs : sequence of (left, right), optional
        Object symmetry: the paired landmarks, by name or number. The others lie on the midline. Curves and surfaces
        need no pairs.
    sides : dict or sequence, optional
        Matching symmetry: one of two sides for each specimen.
    permutations : int
    rng : seed or Generator

    Returns
    -------
    Asymmetry
    """
    validate_type("scores", scores, Scores)
    validate_integer("permutations", permutations, minimum=1)
    if pairs is not None and sides is not None:
        raise InputError("give pairs for object symmetry or sides for matching symmetry, not both")
    generator = create_generator(rng)
    if sides is None:
        side_indices, indices = np.divmod(np.arange(2 * len(scores)), len(scores))
        side_names, aligned = ["original", "reflected"], align_mirror_images(scores, pairs, generator)
    else:
        indices, side_names, side_indices = _select_paired_specimens(scores, sides, individuals)
        aligned = align_sides(scores.aligned.select(indices), side_indices)
    names, individual_indices = index_individuals(scores, [scores.ids[index] for index in indices], individuals)
    if len(names) < _MIN_INDIVIDUAL_COUNT:
        raise InputError(f"asymmetry needs at least {_MIN_INDIVIDUAL_COUNT} individuals; got only {format_list(names)}")

    side_scores = score_examples(aligned)
    residuals, cell_indices = side_scores.procrustes_residuals, 2 * individual_indices + side_indices
    first, second = compute_group_means(cell_indices, residuals).reshape(len(names), 2, -1).swapaxes(0, 1)
    with limit_blas_threads():
        reduced = reduce_columns(residuals)
        significances = _evaluate_terms(reduced, cell_indices, permutations, generator)
        rows = _decompose_variation(reduced, individual_indices, side_indices, significances, permutations)
    warn_if_significance_is_impossible((test.min_p_value for test in significances.values()), permutations)
    representatives = np.unique(individual_indices, return_index=True)[1]
    symmetric = side_scores.create_aligned_set((first + second) / 2, representatives)
    symmetric = replace(symmetric, ids=tuple(names), individuals=None, unit_scales=None)
    sizes = compute_group_means(individual_indices, scores.sizes[indices])
    return Asymmetry(
        {name: row for name, row in rows if isinstance(row, Effect)},
        rows,
        {
            name: side_scores.create_shape(side.mean(axis=0))
            for name, side in zip(side_names, (first, second), strict=True)
        },
        replace(symmetric, unit_scales=sizes / symmetric.sizes),
        np.linalg.norm(first - second - (first - second).mean(axis=0), axis=1),
    )


def _select_paired_specimens(
    scores: Scores, sides: Column, individuals: Column | None
) -> tuple[Indices, list[str], Indices]:
    """The indices of the specimens whose individual has both sides, the sides' names, and each specimen's side."""
    specimens = select_specimen_data(scores, {"side": sides})
    side_names, side_indices = np.unique(specimens.get_labels("side"), return_inverse=True)
    if len(side_names) != 2:
        raise InputError(f"sides must have exactly two values; got {format_list(side_names)}")
    names, individual_indices = index_individuals(scores, specimens.ids, individuals)
    has_both_sides = (
        np.bincount(2 * individual_indices + side_indices, minlength=2 * len(names)).reshape(-1, 2).all(axis=1)
    )
    if not has_both_sides.any():
        raise InputError("no individual has both sides; individuals must give its left and right specimens one value")
    if not has_both_sides.all():
        emit_warning(f"excluded individuals with only one side: {format_list(np.array(names)[~has_both_sides])}")
    is_selected = has_both_sides[individual_indices]
    return specimens.indices[is_selected], side_names.tolist(), side_indices[is_selected]


def _decompose_variation(
    response: Array, individuals: Indices, sides: Indices, significances: dict[str, Significance], permutations: int
) -> list[AnovaRow]:
    """The ANOVA table. As individuals are random, both main effects are divided by the interaction's mean square."""
    design = Design({"individual": individuals, "side": sides}, [("individual",), ("side",), ("individual", "side")])
    model = LinearModel(design, response, np.arange(len(response)))
    sums = {name: (hypothesis.df, hypothesis.ss) for name, hypothesis in model.create_term_hypotheses().items()}
    error_df = model.between_stratum.residual_df
    sums["error"] = error_df, model.between_stratum.residual_ss if error_df else 0.0
    rows: dict[str, Effect | tuple[int, float]] = dict(sums)
    for name, significance in significances.items():
        (df, ss), (denominator_df, denominator_ss) = sums[name], sums["error" if ":" in name else "individual:side"]
        f = ss / df / max(denominator_ss / denominator_df, MIN_DENOMINATOR)
        rows[name] = Effect(df, ss, ss / (model.total_ss or 1), f, *significance, permutations, len(response))
    return list(rows.items())


def _evaluate_terms(
    response: Array, cell_indices: Indices, permutations: int, rng: np.random.Generator
) -> dict[str, Significance]:
    """Test each term by rearranging only what is exchangeable under its null hypothesis.

    A specimen and its own mirror image are not independent, so the rows of `response` are not exchangeable.
    """

    def evaluate_term(
        scheme: PermutationScheme, matrix: Array, compute_statistic: Callable[[Array], Array]
    ) -> Significance:
        batches = iterate_permutations(scheme, matrix, permutations, rng, response.shape[1])
        return compute_significance(np.concatenate(list(map(compute_statistic, batches))))

    means = compute_group_means(cell_indices, response)
    first, second = means[::2], means[1::2]
    # SS(individual) − SS(individual:side) is proportional to the sum of these products of centred sides.
    products = np.vecdot(first - first.mean(axis=0), second - second.mean(axis=0))
    signs, flip_signs = np.ones((len(first), 1)), create_block_sign_flip(np.arange(len(first)))
    tests = {
        "individual": evaluate_term(flip_signs, signs, lambda batch: batch[..., 0] @ products),
        "side": evaluate_term(
            flip_signs, signs, lambda batch: np.linalg.norm(batch[..., 0] @ (first - second), axis=1)
        ),
    }

    # The k-th replicates of the two sides give the k-th measurement of an individual's asymmetry.
    counts = np.bincount(cell_indices)
    replicates = np.split(response[np.argsort(cell_indices, kind="stable")], counts.cumsum()[:-1])
    replicate_counts = counts.reshape(-1, 2).min(axis=1)
    if replicate_counts.max() > 1:
        sides = zip(replicates[::2], replicates[1::2], replicate_counts, strict=True)
        differences = np.concatenate([left[:count] - right[:count] for left, right, count in sides])
        differences -= differences.mean(axis=0)
        gram, individuals = differences @ differences.T, np.arange(len(first)).repeat(replicate_counts)
        rows, columns = np.nonzero(individuals[:, None] == individuals)
        weights = 1 / replicate_counts[individuals[rows]]

        def compute_root_ss(orders: Array) -> Array:
            """The root of the sum of squares between individuals."""
            return np.asarray(np.sqrt(np.maximum(gram[orders[:, rows], orders[:, columns]] @ weights, 0)))

        tests["individual:side"] = evaluate_term(permute_rows, np.arange(len(gram)), compute_root_ss)
    return tests
