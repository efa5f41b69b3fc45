"""Tests of linear hypotheses by randomising the residuals of the reduced model (RRPP; Collyer and Adams)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapemodel.analysis.permutation import Effect, PermutationScheme, compute_significance, iterate_permutations
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.kernels.spectrum import reduce_columns
from shapemodel.parallel import limit_blas_threads

RANK_TOLERANCE = 1e-8  # on the singular values of design columns of unit norm
MIN_DENOMINATOR = 1e-30  # keeps ratios finite where the response does not vary


@dataclass(frozen=True, eq=False)
class Stratum:
    """An ordinary least-squares problem on u rows that `scheme` may rearrange under the null hypothesis.

    Attributes
    ----------
    name : str
    columns : (u, 1 + p) array
        The intercept, which is zero if the rows are centred, and the columns of the design.
    response : (u, D) array
    df : int
        The total degrees of freedom, after the mean or the individuals' means.
    ss_factor : float
        Converts sums of squares of `response` to those that are reported.
    scheme : PermutationScheme
    """

    name: str
    columns: Array
    response: Array
    df: int
    ss_factor: float
    scheme: PermutationScheme

    @cached_property
    def basis(self) -> Array:
        """An orthonormal basis of the model's column space, `(u, q)`."""
        return compute_basis(self.columns)

    @cached_property
    def residual_df(self) -> int:
        return self.df + len(compute_basis(self.columns[:, :1]).T) - len(self.basis.T)

    @cached_property
    def residual_ss(self) -> float:
        return self.ss_factor * float((remove_span(self.response, self.basis) ** 2).sum())

    @cached_property
    def total_ss(self) -> float:
        return self.ss_factor * float((remove_span(self.response, compute_basis(self.columns[:, :1])) ** 2).sum())


class Hypothesis(NamedTuple):
    """The null hypothesis that the span of `tested`, `(u, df)`, adds nothing to that of `reduced`, `(u, r)`.

    Both are orthonormal, orthogonal to each other, and within the span of the stratum's basis.
    """

    stratum: Stratum
    tested: Array
    reduced: Array

    @property
    def df(self) -> int:
        return int(self.tested.shape[1])

    @property
    def ss(self) -> float:
        return self.stratum.ss_factor * float(((self.tested.T @ self.stratum.response) ** 2).sum())


def compute_basis(columns: Array) -> Array:
    """An orthonormal basis of the span of `columns`, `(u, p)`, whose norms are of order one or else zero."""
    vectors, singular_values, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(vectors[:, singular_values > RANK_TOLERANCE])


def remove_span(values: Array, basis: Array) -> Array:
    """The residuals of `values`, `(u, D)`, after projection onto the orthonormal `basis`, `(u, r)`."""
    return np.asarray(values - basis @ (basis.T @ values))


def evaluate_hypotheses(
    hypotheses: Sequence[Hypothesis], total_ss: float, permutations: int, rng: np.random.Generator
) -> list[Effect]:
    """Test each hypothesis on all columns of the response at once. Those of one stratum share their permutations."""
    effects = {}
    for stratum in dict.fromkeys(hypothesis.stratum for hypothesis in hypotheses):
        if stratum.residual_df < 1:
            raise InputError(
                f"no residual degrees of freedom remain, as the terms use all {stratum.df} {stratum.name}; "
                "expected fewer terms or levels, or more specimens or individuals"
            )
        selected = {index: hypothesis for index, hypothesis in enumerate(hypotheses) if hypothesis.stratum is stratum}
        with limit_blas_threads():
            response = reduce_columns(stratum.response)[..., None]
            batches = list(iterate_partial_r_squared(list(selected.values()), response, permutations, rng))
        residual_ms = max(stratum.residual_ss / stratum.residual_df, MIN_DENOMINATOR)
        for (index, hypothesis), statistics in zip(selected.items(), np.hstack(batches)[..., 0], strict=True):
            df, ss = hypothesis.df, hypothesis.ss
            ratios = ss / max(total_ss, MIN_DENOMINATOR), ss / df / residual_ms
            effects[index] = Effect(
                df, ss, *ratios, *compute_significance(np.sqrt(statistics)), permutations, len(response)
            )
    return [effects[index] for index in range(len(hypotheses))]


def iterate_partial_r_squared(
    hypotheses: Sequence[Hypothesis], response: Array, permutations: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield `SS / (SS + residual SS)` for h hypotheses of one stratum, in batches `(h, b, m)`; the observed one first.

    `response`, `(u, c, m)`, holds m separate responses of c columns each. With Q the stratum's basis and P a
    permutation, the reduced model's residuals are `E + Q B`, where E are those of the first hypothesis. The one
    large product per permutation, `Qᵀ P E`, is therefore shared.
    """
    stratum = hypotheses[0].stratum
    flat_response = response.reshape(len(response), -1) / (np.linalg.norm(response) or 1)
    first_residuals = remove_span(flat_response, hypotheses[0].reduced)
    shared_coefficients = stratum.basis.T @ first_residuals
    shared_residuals, basis = first_residuals.astype(np.float32), stratum.basis.astype(np.float32)

    def sum_squares(values: Array) -> Array:
        by_response = values.reshape(len(values), -1, response.shape[2])
        return np.asarray(np.einsum("bkm,bkm->bm", by_response, by_response))

    terms = []
    for hypothesis in hypotheses:
        residuals = remove_span(flat_response, hypothesis.reduced)
        offset, projection = stratum.basis.T @ residuals - shared_coefficients, hypothesis.tested.T @ stratum.basis
        terms.append([array.astype(np.float32) for array in (offset, projection, sum_squares(residuals[None]))])

    element_count = shared_coefficients.size
    for bases in iterate_permutations(stratum.scheme, basis, permutations, rng, element_count):
        rows = bases.mT.reshape(-1, len(basis))
        shared_effects, overlaps = rows @ shared_residuals, rows @ basis
        ratios = []
        for offset, projection, reduced_ss in terms:
            effects = shared_effects + overlaps @ offset if offset.any() else shared_effects
            effects = effects.reshape(len(bases), *offset.shape)
            model_ss = sum_squares(effects)
            term_ss = model_ss if len(projection) == len(offset) else sum_squares(projection @ effects)
            ratios.append(term_ss / np.maximum(reduced_ss - model_ss + term_ss, MIN_DENOMINATOR))
        yield np.array(ratios)
