"""Blocked, randomly pivoted Cholesky factorisation of a kernel matrix, which is never formed in full.

The matrix has one row per point if the kernel is scalar, and otherwise one per axis of each point.
"""

import numpy as np
import scipy

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.limits import validate_limit
from shapemodel.kernels.chunks import iterate_chunks
from shapemodel.kernels.kernel import Kernel
from shapemodel.kernels.spectrum import EIGENVALUE_TOLERANCE

_BLOCK_SIZE = 32  # pivots per pass over the points: enough for efficient matrix products
_CANDIDATE_COUNT = 4 * _BLOCK_SIZE  # greedy pivoting among these random rows is nearly as accurate as among all rows
_INDEFINITENESS_TOLERANCE = 1e-4  # × the largest variance: a more negative residual is not rounding error


def evaluate_matrix_rows(kernel: Kernel, sources: Array, axes: Indices, points: Array) -> Array:
    """Return the rows for axis `axes[i]` of each of p `sources` at n `points`: `(p, n)` if scalar, else `(p, n d)`."""
    values = kernel(sources, points)
    return values if values.ndim == 2 else values[np.arange(len(axes)), :, axes].reshape(len(axes), -1)


def compute_pivoted_cholesky(
    kernel: Kernel, points: Array, weights: Array, variances: Array, max_pivot_count: int, trace_tolerance: float
) -> tuple[Array, Indices]:
    """Return a factor F, `(p, row_count)`, with `FᵀF` close to the kernel matrix, and the p pivot rows.

    `weights` and the diagonal `variances` have one entry per row. The factorisation stops at `max_pivot_count`, or
    when the weighted trace of the residual is below `trace_tolerance`.
    """
    rows_per_point = len(variances) // len(points)
    rng = np.random.default_rng(0)  # a fixed seed makes the result a function of the input alone
    residuals, min_variance = variances.copy(), EIGENVALUE_TOLERANCE * variances.max()
    factor, pivots = np.empty((0, len(residuals))), np.empty(0, dtype=np.intp)
    while len(pivots) < max_pivot_count:
        sampling_weights = np.where(residuals > min_variance, weights * residuals, 0)
        if not (residual_trace := sampling_weights.sum()) > trace_tolerance:
            break
        quantiles = rng.random(_CANDIDATE_COUNT) * residual_trace
        candidates = np.unique(np.searchsorted(sampling_weights.cumsum(), quantiles))
        sources, axes = points[candidates // rows_per_point], candidates % rows_per_point
        block = evaluate_matrix_rows(kernel, sources, axes, sources)[:, np.arange(len(axes)) * rows_per_point + axes]
        previous = factor[:, candidates]
        schur_complement = block - previous.T @ previous
        triangle, order, rank, _ = scipy.linalg.lapack.dpstrf(schur_complement, tol=min_variance, lower=True)
        selected = order[: min(rank, _BLOCK_SIZE, max_pivot_count - len(pivots))] - 1
        if len(selected) == 0:
            break
        triangle = np.asfortranarray(triangle[: len(selected), : len(selected)])
        sources, axes, previous, start = sources[selected], axes[selected], previous[:, selected].T, len(pivots)
        pivots = np.concatenate([pivots, candidates[selected]])
        validate_limit("numbers in one array", len(pivots) * len(residuals))
        factor.resize((len(pivots), len(residuals)), refcheck=False)  # in place: a copy would double the peak memory
        for chunk in iterate_chunks(len(points)):
            columns = slice(chunk.start * rows_per_point, chunk.stop * rows_per_point)
            rows = evaluate_matrix_rows(kernel, sources, axes, points[chunk]) - previous @ factor[:start, columns]
            rows = scipy.linalg.blas.dtrsm(1.0, triangle, rows.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
            factor[start:, columns] = rows
            residuals[columns] -= np.einsum("pn,pn->n", rows, rows)
        if not residuals.min() > -_INDEFINITENESS_TOLERANCE * variances.max():
            raise InputError("the kernel is not positive semi-definite, so it is not a covariance function")
    return factor, pivots
