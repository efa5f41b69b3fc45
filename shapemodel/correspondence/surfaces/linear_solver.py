"""The least-squares step of non-rigid ICP, solved by preconditioned conjugate gradients.

The step δ minimises `½ Σᵢ uᵢᵀ Hᵢ uᵢ + Σᵢ gᵢᵀ uᵢ + ½ |α + δ|²`, where `uᵢ` is the displacement of site i by δ and α are
the current coefficients. The site Hessians H have shape `(3, 3, n)` and the site gradients g have shape `(3, n)`.
"""

import numpy as np
import scipy

from shapemodel.correspondence.surfaces.deformation_prior import DeformationPrior
from shapemodel.geometry.arrays import Array

_TOLERANCE = 0.1  # relative residual of a step: the matches change before a more exact solution would matter
_MAX_ITERATION_COUNT = 30  # about five are typical
_DAMPING = 1e-4  # of the diagonal: keeps the single-precision matrix positive definite


def factorise_hessian(prior: DeformationPrior, site_hessians: Array) -> Array:
    """Compute the lower Cholesky factor `(rank, rank)` of the Hessian in the coefficients, in single precision."""
    hessians, functions, mode_count = site_hessians.astype(np.float32), prior.eigenfunctions, len(prior.modes)
    weighted_modes = (prior.modes.transpose(1, 0, 2) @ hessians.T).transpose(1, 2, 0)
    matrix = np.zeros((prior.rank, prior.rank), dtype=np.float32, order="F")
    matrix[:mode_count, :mode_count] = np.tensordot(prior.modes, weighted_modes, ((1, 2), (2, 1)))
    for first in range(3):
        rows = matrix[mode_count + first :: 3]
        rows[:, :mode_count] = functions.T @ weighted_modes[:, first].T
        for second in range(first + 1):
            block = functions.T @ (hessians[first, second, :, None] * functions)
            rows[:, mode_count + second :: 3] = matrix[mode_count + second :: 3, mode_count + first :: 3] = block
    np.fill_diagonal(matrix, (1 + _DAMPING) * matrix.diagonal() + 1)
    return np.asarray(scipy.linalg.cholesky(matrix, lower=True, overwrite_a=True, check_finite=False))


def solve_step(
    prior: DeformationPrior, coefficients: Array, site_hessians: Array, site_gradients: Array, preconditioner: Array
) -> Array:
    """Return the coefficients after one step. `preconditioner` is `factorise_hessian` of a similar problem."""
    hessians = site_hessians.astype(np.float32)

    def solve_factor(vector: Array, *, transposed: bool = False) -> Array:
        return np.asarray(scipy.linalg.blas.strsv(preconditioner, vector, lower=True, trans=transposed))

    # `scipy.sparse.linalg.cg` is slower: a step has few iterations on small arrays, so its overhead matters.
    residual = solve_factor(prior.apply_transpose(site_gradients) + coefficients)
    direction, squared_norm = residual, float(residual @ residual)
    threshold = _TOLERANCE**2 * squared_norm
    for _ in range(_MAX_ITERATION_COUNT):
        if squared_norm <= threshold:
            break
        step = solve_factor(direction, transposed=True)
        point_gradient = np.einsum("abn,bn->an", hessians, prior.compute_displacements(step))
        product = solve_factor(prior.apply_transpose(point_gradient) + step)
        step_size = squared_norm / float(direction @ product)
        coefficients, residual = coefficients - step_size * step, residual - step_size * product
        previous_norm, squared_norm = squared_norm, float(residual @ residual)
        direction = residual + squared_norm / previous_norm * direction
    return coefficients
