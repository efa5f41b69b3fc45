"""Permutation schemes, and the p-values and effect sizes that follow from a permutation distribution."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapemodel.errors import emit_warning
from shapemodel.geometry.arrays import Array, Indices

DEFAULT_PERMUTATION_COUNT = 9999
SIGNIFICANCE_LEVEL = 0.05

type PermutationScheme = Callable[[Array, int, np.random.Generator], Array]
"""Maps a matrix `(u, q)` and a count b to b rearrangements `(b, u, q)` that are equally likely under the null."""

_BATCH_ELEMENT_COUNT = 1_000_000  # per array; bounds memory and keeps matrix products efficient
_TIE_TOLERANCE = 1e-5  # relative; above the rounding error of statistics computed in single precision


class Significance(NamedTuple):
    """The effect size, the p-value, and the smallest p-value that the permutation distribution allows."""

    z: float
    p_value: float
    min_p_value: float


@dataclass(frozen=True)
class Effect:
    """The test of one term or contrast of a linear model.

    Attributes
    ----------
    df : int
        Degrees of freedom.
    ss : float
        Sum of squares, in Procrustes units.
    r_squared : float
        `ss` divided by the total sum of squares.
    f : float
        Goodall's F: the mean square divided by the residual mean square.
    z : float
        The effect size: the standard score of the square root of the partial R² in its permutation distribution.
    p_value : float
    min_p_value : float
        The smallest p-value that this design and permutation count allow.
    permutations : int
    unit_count : int
        The number of rows that were permuted: specimens, or means of an individual's specimens.
    """

    df: int
    ss: float
    r_squared: float
    f: float
    z: float
    p_value: float
    min_p_value: float
    permutations: int
    unit_count: int

    @property
    def ms(self) -> float:
        """The mean square, `ss / df`."""
        return self.ss / self.df

    def __str__(self) -> str:
        statistics = f"R² = {self.r_squared:.3f}, F = {self.f:.2f}, Z = {self.z:.1f}, p = {self.p_value:.2g}"
        return f"{statistics} ({self.permutations:,} permutations)"


def permute_rows(matrix: Array, count: int, rng: np.random.Generator) -> Array:
    """The `PermutationScheme` of exchangeable rows."""
    indices = np.tile(np.arange(len(matrix)), (count, 1))
    return matrix.take(rng.permuted(indices, axis=1, out=indices), axis=0)


def create_block_permutation(block_indices: Indices) -> PermutationScheme:
    """Permute rows within each block. `block_indices`, `(u,)`, must be sorted."""
    return lambda matrix, count, rng: matrix.take(np.argsort(block_indices + rng.random((count, len(matrix)))), axis=0)


def create_block_sign_flip(block_indices: Indices) -> PermutationScheme:
    """Negate whole blocks at random, which preserves any dependence between the rows of a block."""

    def flip_signs(matrix: Array, count: int, rng: np.random.Generator) -> Array:
        signs = rng.choice(np.array([-1, 1], dtype=matrix.dtype), (count, block_indices.max() + 1))
        return np.asarray(matrix * signs[:, block_indices, None])

    return flip_signs


def iterate_permutations(
    scheme: PermutationScheme, matrix: Array, count: int, rng: np.random.Generator, element_count: int = 0
) -> Iterator[Array]:
    """Yield `matrix` itself as a batch `(1, u, q)`, then `count` rearrangements in batches `(b, u, q)`.

    `element_count` is the size of the caller's largest array per rearrangement, and limits b.
    """
    yield matrix[None]
    batch_size = max(_BATCH_ELEMENT_COUNT // max(matrix.size, element_count), 1)
    for start in range(0, count, batch_size):
        yield scheme(matrix, min(batch_size, count - start), rng)


def compute_p_values(null_statistics: Array, statistics: Array) -> Array:
    """The fraction of `null_statistics`, which include the observed one, that reach each of `statistics`."""
    thresholds = statistics - _TIE_TOLERANCE * np.abs(statistics)
    return np.asarray(
        (len(null_statistics) - np.searchsorted(np.sort(null_statistics), thresholds)) / len(null_statistics)
    )


def compute_significance(statistics: Array) -> Significance:
    """Evaluate the observed statistic, `statistics[0]`, in the upper tail of the permutation distribution."""
    values = statistics.astype(float)
    is_constant = np.ptp(values) <= _TIE_TOLERANCE * np.abs(values).max()
    z = 0.0 if is_constant else float((values[0] - values.mean()) / values.std())
    return Significance(z, *compute_p_values(values, np.array([values[0], values.max()])).tolist())


def warn_if_significance_is_impossible(min_p_values: Iterable[float], permutations: int, test_count: int = 1) -> None:
    """Warn if a test cannot reach `SIGNIFICANCE_LEVEL` after correction for `test_count` tests."""
    min_p_value = min(max(min_p_values, default=0) * test_count, 1)
    if min_p_value <= SIGNIFICANCE_LEVEL:
        return
    required_count = round(test_count / SIGNIFICANCE_LEVEL) - 1
    cause = (
        f"permutations={permutations} is too few; use at least {required_count:,}"
        if permutations < required_count
        else f"the {permutations:,} permutations contain too few distinct arrangements of the specimens"
    )
    corrected = f" after correction for {test_count} tests" if test_count > 1 else ""
    emit_warning(
        f"significance at {SIGNIFICANCE_LEVEL} is impossible, as the smallest attainable p-value{corrected} "
        f"is {min_p_value:.2g}: {cause}"
    )


def adjust_holm(p_values: Array) -> Array:
    """Holm's step-down adjustment of `p_values`, which controls the family-wise error rate."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(adjusted, 1)[np.argsort(order)])
