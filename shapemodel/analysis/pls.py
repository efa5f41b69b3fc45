"""Two-block partial least squares: the covariation of shape with another shape, or with a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapemodel.analysis.permutation import (
    DEFAULT_PERMUTATION_COUNT,
    compute_significance,
    iterate_permutations,
    permute_rows,
    warn_if_significance_is_impossible,
)
from shapemodel.analysis.scores import Scores
from shapemodel.analysis.specimen_data import (
    Column,
    Table,
    compute_group_means,
    index_individuals,
    select_specimen_data,
    select_table_columns,
)
from shapemodel.checks.arguments import validate_integer, validate_type
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.formatting import format_table
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.kernels.spectrum import compute_canonical_signs, reduce_columns
from shapemodel.parallel import Rng, create_generator, limit_blas_threads

_MIN_INDIVIDUAL_COUNT = 3  # two points always have a correlation of one
_POWER_ITERATION_COUNT = 10  # the observed data go through the same iterations, so the test is exact for any count
_SINGULAR_VALUE_TOLERANCE = 1e-7  # relative to the largest; above the rounding error of `reduce_columns`
_MAX_PRINTED_AXES = 5


@dataclass(frozen=True, eq=False, repr=False)
class PartialLeastSquares:
    """The result of `fit_pls`: r pairs of axes, in descending order of covariance.

    Attributes
    ----------
    ids : tuple of s strings
        The specimens, or the individuals whose means were analysed.
    first_scores, second_scores : (s, r) arrays
        The projections of the two blocks onto their axes.
    loadings : dict of (r,) arrays
        The axes of a table, by variable. Empty if the second block is a shape.
    shapes : dict of Shape
        For each block that is a shape, the shapes at its lowest and highest score on the first axis, under the keys
        `first_lowest`, `first_highest`, `second_lowest` and `second_highest`.
    singular_values : (r,) array
        The covariance of each pair of scores.
    z, p_value : float
        Of the first pair's correlation, against the null hypothesis that the blocks are independent.
    permutations : int
    """

    ids: tuple[str, ...]
    first_scores: Array
    second_scores: Array
    loadings: dict[str, Array]
    shapes: dict[str, Shape]
    singular_values: Array
    z: float
    p_value: float
    permutations: int

    @property
    def correlations(self) -> Array:
        """The correlation of each pair of scores, `(r,)`."""
        return _correlate_rows(self.first_scores.T, self.second_scores.T)

    def table(self) -> dict[str, list[Any]]:
        """A row for each pair of axes, as columns by name. Only the first pair is tested."""
        squares, untested = self.singular_values**2, [None] * (len(self.singular_values) - 1)
        return {
            "axis": list(range(1, len(squares) + 1)),
            "singular_value": self.singular_values.tolist(),
            "squared_covariance_ratio": (squares / squares.sum()).tolist(),
            "r": self.correlations.tolist(),
            "z": [self.z, *untested],
            "p": [self.p_value, *untested],
        }

    def __repr__(self) -> str:
        return f"PartialLeastSquares(r = {self.correlations[0]:.4f}, p = {self.p_value:.2g})"

    def __str__(self) -> str:
        table = self.table()
        axes = zip(table["axis"][:_MAX_PRINTED_AXES], table["squared_covariance_ratio"], table["r"], strict=False)
        rows = [("Axis", "Squared covariance", "r"), *((axis, f"{ratio:.1%}", f"{r:.4f}") for axis, ratio, r in axes)]
        return (
            f"Two-block PLS, {len(self.ids):,} observations: r = {self.correlations[0]:.4f}, Z = {self.z:.1f}, "
            f"p = {self.p_value:.2g} ({self.permutations:,} permutations)\n{format_table(rows)}"
        )


def fit_pls(
    scores: Scores,
    other: Scores | Table,
    *,
    standardise: bool = False,
    individuals: Column | None = None,
    permutations: int = DEFAULT_PERMUTATION_COUNT,
    rng: Rng = 0,
) -> PartialLeastSquares:
    """Decompose the cross-covariance of two blocks, and test the correlation of the first pair of axes.

    Parameters
    ----------
    scores : Scores
    other : Scores, dict of columns, or DataFrame
        Another shape of the same specimens, matched by id, or numeric variables as for `fit_linear_model`.
    standardise : bool
        Scale each variable of a table to unit variance, as variables in different units require.
    individuals : dict or sequence, optional
        The individual of each specimen, by default as the model records. Its specimens are averaged.
    permutations : int
    rng : seed or Generator

    Returns
    -------
    PartialLeastSquares
    """
    validate_type("scores", scores, Scores)
    validate_integer("permutations", permutations, minimum=1)
    if isinstance(other, Scores):
        if standardise:
            raise InputError("standardise=True applies to the columns of a table, but the second block is a shape")
        indices, values, variable_names = *_match_shapes(scores, other), list[str]()
    else:
        indices, values, variable_names = _match_table(scores, other, standardise)
    ids, individual_indices = index_individuals(scores, [scores.ids[index] for index in indices], individuals)
    if len(ids) < _MIN_INDIVIDUAL_COUNT:
        raise InputError(
            f"PLS needs at least {_MIN_INDIVIDUAL_COUNT} specimens or individuals in both blocks; got {len(ids)}"
        )
    blocks = [
        compute_group_means(individual_indices, block) for block in (scores.procrustes_residuals[indices], values)
    ]
    first, second = (block - block.mean(axis=0) for block in blocks)
    with limit_blas_threads():
        reduced_first, reduced_second = reduce_columns(first), reduce_columns(second)
        left, singular_values, right = np.linalg.svd(reduced_first.T @ reduced_second, full_matrices=False)
        is_kept = singular_values > _SINGULAR_VALUE_TOLERANCE * singular_values[0]
        if not is_kept.any():
            raise InputError("the two blocks have no covariance: one of them does not vary")
        first_scores, second_scores = reduced_first @ left[:, is_kept], reduced_second @ right[is_kept].T
        signs = compute_canonical_signs(first_scores.T)
        first_scores, second_scores = signs * first_scores, signs * second_scores
        correlations = _sample_correlations(reduced_first, reduced_second, permutations, create_generator(rng))
    z, p_value, min_p_value = compute_significance(correlations)
    warn_if_significance_is_impossible([min_p_value], permutations)
    first_axes, second_axes = normalise_vectors(second_scores.T @ first), normalise_vectors(first_scores.T @ second)
    loadings = dict(zip(variable_names, second_axes.T, strict=False))
    shapes = _create_extreme_shapes("first", scores, blocks[0], first_axes[0])
    if isinstance(other, Scores):
        shapes |= _create_extreme_shapes("second", other, blocks[1], second_axes[0])
    covariances = singular_values[is_kept] / (len(ids) - 1)
    return PartialLeastSquares(
        tuple(ids), first_scores, second_scores, loadings, shapes, covariances, z, p_value, permutations
    )


def _match_shapes(scores: Scores, other: Scores) -> tuple[Indices, Array]:
    """The indices in `scores` of the specimens that `other` has too, and their rows of `other`."""
    other_indices = {specimen_id: index for index, specimen_id in enumerate(other.ids)}
    is_shared = np.isin(scores.ids, other.ids)
    if not is_shared.any():
        raise InputError(
            f"the two blocks share no id: the first has {format_list(scores.ids)}, the second {format_list(other.ids)}"
        )
    if unmatched_ids := sorted(set(scores.ids).symmetric_difference(other.ids)):
        emit_warning(f"excluded specimens that are in only one block: {format_list(unmatched_ids)}")
    indices = np.flatnonzero(is_shared)
    return indices, other.procrustes_residuals[[other_indices[scores.ids[index]] for index in indices]]


def _match_table(scores: Scores, table: Table, standardise: bool) -> tuple[Indices, Array, list[str]]:
    """The indices in `scores` of the specimens that have every variable, their values, and the variables' names."""
    specimens = select_specimen_data(scores, select_table_columns(scores, table))
    if not specimens.columns:
        raise InputError("the second block must have at least one column of numbers; got none")
    values = np.column_stack(list(map(specimens.get_numbers, specimens.columns)))
    if standardise:
        values /= np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, ddof=1), 1)
    return specimens.indices, values, list(specimens.columns)


def _create_extreme_shapes(block_name: str, scores: Scores, residuals: Array, axis: Array) -> dict[str, Shape]:
    mean = residuals.mean(axis=0)
    projections = (residuals - mean) @ axis
    extremes = {"lowest": projections.min(), "highest": projections.max()}
    return {f"{block_name}_{name}": scores.create_shape(mean + value * axis) for name, value in extremes.items()}


def _sample_correlations(first: Array, second: Array, permutations: int, rng: np.random.Generator) -> Array:
    """The correlation of the first pair of scores, for the observed blocks and after each permutation of `second`."""
    initial_axis = np.linalg.svd(second, full_matrices=False)[2][0].astype(np.float32)
    first, second = ((block / np.linalg.norm(block)).astype(np.float32) for block in (first, second))
    # A cross-covariance costs one product with `first` for each column of `second`, and a step without it costs two.
    is_narrow = second.shape[1] < 2 * _POWER_ITERATION_COUNT
    find_scores = _iterate_on_cross_covariances if is_narrow else _iterate_on_scores
    element_count = len(first) * (8 + is_narrow * second.shape[1])
    batches = iterate_permutations(permute_rows, np.arange(len(first)), permutations, rng, element_count)
    return np.concatenate([_correlate_rows(*find_scores(first, second, initial_axis, orders)) for orders in batches])


def _iterate_on_cross_covariances(first: Array, second: Array, axis: Array, orders: Indices) -> tuple[Array, Array]:
    """The first pair of scores, each `(b, u)`, for each of the `orders` of `second`, by power iteration from `axis`."""
    permuted = second[orders]
    cross_covariances = (permuted.mT.reshape(-1, len(first)) @ first).reshape(len(orders), -1, first.shape[1])
    for _ in range(_POWER_ITERATION_COUNT):
        first_axes = normalise_vectors(np.vecmat(axis, cross_covariances))
        axis = normalise_vectors(np.matvec(cross_covariances, first_axes))
    return first_axes @ first.T, np.matvec(permuted, axis)


def _iterate_on_scores(first: Array, second: Array, axis: Array, orders: Indices) -> tuple[Array, Array]:
    """As `_iterate_on_cross_covariances`, without forming those matrices."""
    flat_orders = orders + len(first) * np.arange(len(orders))[:, None]
    second_scores, unpermuted = (second @ axis)[orders], np.empty(orders.shape, dtype=np.float32)
    for _ in range(_POWER_ITERATION_COUNT):
        first_scores = normalise_vectors(second_scores @ first) @ first.T
        unpermuted.put(flat_orders, first_scores)
        second_scores = (normalise_vectors(unpermuted @ second) @ second.T).take(flat_orders)
    return first_scores, second_scores


def _correlate_rows(first: Array, second: Array) -> Array:
    """The correlation of corresponding rows, which must be centred."""
    return np.asarray(np.vecdot(normalise_vectors(first), normalise_vectors(second)))
