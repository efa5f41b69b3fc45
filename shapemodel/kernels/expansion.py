"""The Karhunen–Loève expansion: the leading eigenfunctions of a kernel's integral operator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import validate_integer, validate_number, validate_type
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices, as_float_array
from shapemodel.geometry.limits import LIMITS, validate_limit
from shapemodel.kernels.cholesky import compute_pivoted_cholesky, evaluate_matrix_rows
from shapemodel.kernels.chunks import iterate_chunks
from shapemodel.kernels.kernel import Kernel, validate_kernel_dimension
from shapemodel.kernels.spectrum import EIGENVALUE_TOLERANCE, compute_descending_eigenpairs, count_modes_for_variance
from shapemodel.parallel import limit_blas_threads

DEFAULT_VARIANCE_RATIO = 0.99
_PIVOTS_PER_MODE = 2.5  # with the extra pivots, the retained variance is within 1% of the optimum
_EXTRA_PIVOT_COUNT = 16
_CHOLESKY_ERROR_FRACTION = 0.25  # of the variance that may be discarded, the part that the factorisation may discard


@dataclass(frozen=True, eq=False, repr=False)
class Expansion:
    """`k(x, y) ≈ Σ λᵢ φᵢ(x) φᵢ(y)ᵀ`. Calling it with points `(m, d)` evaluates the eigenfunctions at those points.

    Attributes
    ----------
    basis : (n, d, r) array, or (n, r) from `expand_scalar`
        The eigenfunctions φ at the points of the expansion, orthonormal under their weights.
    variances : (r,) array
        The eigenvalues λ, descending.
    total_variance : float
        The sum of all eigenvalues, including the discarded ones.
    """

    basis: Array
    variances: Array
    total_variance: float
    _dimension: int
    _evaluate: Callable[[Array], Array]

    @property
    def rank(self) -> int:
        return len(self.variances)

    @property
    def share(self) -> float:
        """The fraction of the kernel's variance that the expansion retains."""
        return min(float(self.variances.sum()) / self.total_variance, 1.0)

    def __call__(self, points: ArrayLike) -> Array:
        positions = as_float_array("points", points)
        if positions.shape[1:] != (self._dimension,):
            raise InputError(f"points must have shape (m, {self._dimension}); got shape {positions.shape}")
        return self._evaluate(positions)

    def __repr__(self) -> str:
        return f"Expansion(rank {self.rank} on {len(self.basis)} points, {self.share:.1%} of the variance)"


def expand(
    kernel: Kernel,
    points: ArrayLike,
    weights: Array | None = None,
    *,
    rank: int | None = None,
    share: float | None = None,
) -> Expansion:
    """Expand a kernel in vector-valued eigenfunctions, `(n, d, r)`.

    Parameters
    ----------
    kernel : Kernel
    points : (n, d) array
    weights : (n,) array, optional
        Each point's fraction of the length or area, as in `Shape.weights`. The default is uniform.
    rank, share : optional
        Truncate at `rank` modes or at the fraction `share` of the variance, whichever comes first; with neither, at
        99%. Eigenvalues below the rounding error are discarded, so a very smooth kernel may give fewer than `rank`.

    Returns
    -------
    Expansion
    """
    sites, weights = _as_weighted_points(kernel, points, weights)
    dimension = sites.shape[1]
    _validate_truncation(rank, share, sites.size)
    if (probe := kernel(sites[:1], sites[:1])).ndim != 2:
        validate_kernel_dimension(probe.shape[-1], dimension)
    scalar_kernel, matrix = kernel.factorise(dimension)
    if scalar_kernel(sites[:1], sites[:1]).ndim != 2:
        return _compute_expansion(kernel, sites, weights, rank, share)
    # The eigenpairs of a scalar kernel times a constant matrix are the products of the eigenpairs of the two.
    is_isotropic = np.array_equal(matrix, matrix[0, 0] * np.eye(dimension))
    axis_variances, axes = np.linalg.eigh(matrix)
    scalar_rank = rank and min(-(-rank // dimension) if is_isotropic else rank, len(sites))
    scalar = _compute_expansion(scalar_kernel, sites, weights, scalar_rank, share)
    variances = np.outer(scalar.variances, axis_variances).ravel()
    total_variance = _validate_total_variance(scalar.total_variance * axis_variances.sum())
    order = np.argsort(-variances, kind="stable")
    order = order[: _count_retained_modes(variances[order], total_variance, rank, share)]
    validate_limit("numbers in one array", sites.size * len(order))
    multiply = partial(_multiply_by_directions, order // dimension, axes[:, order % dimension])
    evaluate = partial(_evaluate_composition, multiply, scalar)
    return Expansion(multiply(scalar.basis), variances[order], total_variance, dimension, evaluate)


def expand_scalar(
    kernel: Kernel,
    points: ArrayLike,
    weights: Array | None = None,
    *,
    rank: int | None = None,
    share: float | None = None,
) -> Expansion:
    """Expand a scalar kernel in scalar eigenfunctions, `(n, r)`. The parameters are those of `expand`."""
    sites, weights = _as_weighted_points(kernel, points, weights)
    _validate_truncation(rank, share, len(sites))
    if kernel(sites[:1], sites[:1]).ndim != 2:
        raise InputError("kernel must be scalar; got a matrix-valued kernel")
    return _compute_expansion(kernel, sites, weights, rank, share)


def _compute_expansion(
    kernel: Kernel, points: Array, weights: Array, rank: int | None, share: float | None
) -> Expansion:
    """With `K ≈ FᵀF` and `F W Fᵀ = V Λ Vᵀ`, where W holds the `weights`, the eigenfunctions are `Fᵀ V Λ^−½`."""
    diagonal = kernel.diagonal(points)
    variances = diagonal if diagonal.ndim == 1 else np.einsum("ndd->nd", diagonal)
    rows_per_point = variances.size // len(points)
    row_weights = weights.repeat(rows_per_point)
    total_variance = _validate_total_variance(float(row_weights @ variances.ravel()))
    max_pivot_count = int(_PIVOTS_PER_MODE * rank) + _EXTRA_PIVOT_COUNT if rank else LIMITS["modes"]
    tolerance = _CHOLESKY_ERROR_FRACTION * (1 - _get_variance_ratio(rank, share)) * total_variance
    with limit_blas_threads():  # calls alternate between NumPy's and SciPy's BLAS, whose thread pools would compete
        factor, pivots = compute_pivoted_cholesky(
            kernel, points, row_weights, variances.ravel(), max_pivot_count, tolerance
        )
        gram = np.zeros((len(pivots), len(pivots)))
        for chunk in iterate_chunks(len(row_weights)):
            weighted = factor[:, chunk] * np.sqrt(row_weights[chunk])
            gram += weighted @ weighted.T
        eigenvalues, eigenvectors = compute_descending_eigenpairs(gram)
        mode_count = _count_retained_modes(eigenvalues, total_variance, rank, share)
        transform = eigenvectors[:, :mode_count] / np.sqrt(eigenvalues[:mode_count])
        loadings = scipy.linalg.solve_triangular(factor[:, pivots], transform, check_finite=False)
        basis = (factor.T @ transform).reshape(*variances.shape, mode_count)
    sources, axes = points[pivots // rows_per_point], pivots % rows_per_point
    evaluate = partial(_evaluate_nystrom_extension, kernel, sources, axes, loadings, variances.shape[1:])
    return Expansion(basis, eigenvalues[:mode_count], total_variance, points.shape[1], evaluate)


def _evaluate_nystrom_extension(
    kernel: Kernel, sources: Array, axes: Indices, loadings: Array, value_shape: tuple[int, ...], points: Array
) -> Array:
    """Evaluate the eigenfunctions at `points`, as combinations of the kernel's pivot rows with these `loadings`."""
    values = np.empty((len(points), *value_shape, loadings.shape[1]))
    for chunk in iterate_chunks(len(points)):
        rows = evaluate_matrix_rows(kernel, sources, axes, points[chunk])
        values[chunk] = (rows.T @ loadings).reshape(values[chunk].shape)
    return values


def _multiply_by_directions(columns: Indices, directions: Array, functions: Array) -> Array:
    """Return `(n, d, r)`, whose mode i is the scalar function `functions[:, columns[i]]` times `directions[:, i]`."""
    values = np.empty((len(functions), *directions.shape))
    for chunk in iterate_chunks(len(functions)):
        np.multiply(functions[chunk].take(columns, axis=1)[:, None], directions, out=values[chunk])
    return values


def _evaluate_composition(outer: Callable[[Array], Array], inner: Callable[[Array], Array], points: Array) -> Array:
    return outer(inner(points))


def _get_variance_ratio(rank: int | None, share: float | None) -> float:
    return share or (1.0 if rank else DEFAULT_VARIANCE_RATIO)


def _count_retained_modes(eigenvalues: Array, total_variance: float, rank: int | None, share: float | None) -> int:
    """Truncation by `share` never separates equal eigenvalues, because that would favour one axis."""
    last_index = count_modes_for_variance(eigenvalues, _get_variance_ratio(rank, share) * total_variance) - 1
    threshold = max(eigenvalues[last_index], EIGENVALUE_TOLERANCE * eigenvalues[0])
    return min(int((eigenvalues >= threshold).sum()), rank or len(eigenvalues))


def _as_weighted_points(kernel: Kernel, points: ArrayLike, weights: Array | None) -> tuple[Array, Array]:
    """Validate the arguments of `expand`, and return its points `(n, d)` and weights `(n,)`."""
    validate_type("kernel", kernel, Kernel)
    sites = as_float_array("points", points)
    if sites.ndim != 2 or sites.size == 0 or not np.isfinite(sites).all():
        raise InputError(f"points must be a non-empty (n, d) array of finite numbers; got shape {sites.shape}")
    values = kernel(sites[:1], sites[:2])
    if not isinstance(values, np.ndarray) or values.shape[:2] != (1, len(sites[:2])) or values.ndim not in (2, 4):
        raise InputError(
            f"a kernel must return an array of shape (n, m) or (n, m, d, d); got shape {np.shape(values)} "
            f"for n = 1 and m = {len(sites[:2])}"
        )
    if weights is None:
        return sites, np.full(len(sites), 1 / len(sites))
    weights = as_float_array("weights", weights)
    if weights.shape != (len(sites),) or not (weights >= 0).all():
        raise InputError(f"weights must be {len(sites)} non-negative numbers, one per point; got shape {weights.shape}")
    return sites, weights


def _validate_truncation(rank: int | None, share: float | None, row_count: int) -> None:
    if rank is not None:
        validate_integer("rank", rank, 1, row_count)
        validate_limit("modes", rank)
        validate_limit("numbers in one array", rank * row_count)
    if share is not None:
        validate_number("share", share)
        if not 0 < share <= 1:
            raise InputError(f"share must be above 0 and at most 1; got {share}")


def _validate_total_variance(total_variance: float) -> float:
    if not 0 < total_variance < np.inf:
        raise InputError(f"the kernel's variance on these points must be positive and finite; got {total_variance}")
    return float(total_variance)
