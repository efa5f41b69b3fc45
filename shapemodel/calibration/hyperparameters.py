"""Selection of a model's covariance hyperparameters by leave-one-out cross-validation.

The covariance is `a S + Matérn(ℓ, b) + τ² I`. Leaving specimens out is a low-rank update of the sample covariance S,
so the Woodbury identity gives every held-out density, and its gradient, from one matrix inverse.
"""

from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.procrustes import compute_pose_jacobian
from shapemodel.calibration.folds import group_by_individual
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.model.empirical_covariance import Hyperparameters

_MAX_POINT_COUNT = 44  # closer points would measure the smoothness of the resampling, not of the shapes
_DEGREES_OF_FREEDOM = 4  # of the Student-t density, which limits the influence of an outlier
_MAX_GROUP_COUNT = 128  # held-out specimens or individuals: enough to estimate four values
_MAX_GROUP_SIZE = 16  # evaluated specimens per individual
_MIN_NOISE = 3e-4  # × the radius: below the measurement error of shapes, and enough to keep fits well conditioned
_MAX_INFLATION = 2.0  # more would exaggerate the leading modes in every sample in order to widen the weakest
_PRIOR_MEAN = np.log([1.0, 0.03, 0.5, 0.004])  # of the logarithms of a, b, ℓ and τ, at unit radius
_PRIOR_PRECISION = 0.1  # weak: it matters only for two or three examples
_BOUNDS = np.log([(0.1, _MAX_INFLATION), (1e-4, 1.0), (0.05, 5.0), (_MIN_NOISE, 0.3)])
_CONVERGENCE_TOLERANCE = 1e-7  # relative decrease of the cost in one iteration
_LENGTH_STEP = 1e-6  # of the finite difference of the kernel in log ℓ


class LeaveOutBatch(NamedTuple):
    """g groups of specimens of equal size, each held out in turn, in D coordinates.

    Attributes
    ----------
    downdates : (g, q, D) array
        Without a group, the scatter matrix decreases by `downdatesᵀ downdates`.
    residuals : (g, m, D) array
        The group's deviations from the mean of the other specimens.
    divisor : int
        Converts the remaining scatter matrix to a covariance.
    """

    downdates: Array
    residuals: Array
    divisor: int


class LeaveOutDensity(NamedTuple):
    """The `log_densities` `(g, m)` of a batch, and the derivatives of their sum."""

    log_densities: Array
    gradient_wrt_log_inflation: float
    gradient_wrt_added_covariance: Array


def select_hyperparameters(examples: AlignedSet) -> Hyperparameters:
    """Return the hyperparameters that maximise the density of each specimen, or individual, given the others."""
    mean = examples.mean
    indices = select_representative_indices(mean.points)
    points, part_indices = mean.points[indices] / mean.radius, mean.vertex_part_indices[indices]
    basis = np.eye(points.size)
    if len(indices) == len(mean):  # alignment leaves no variance in the pose directions, which would drive b and τ to 0
        basis = scipy.linalg.null_space(compute_pose_jacobian(points, examples.keep_size))
    deviations = (examples.points[:, indices] / mean.radius - points).reshape(len(examples), -1) @ basis
    scatter, batches = deviations.T @ deviations, build_leave_out_batches(deviations, group_by_individual(examples))
    axis_bases = basis.reshape(len(points), mean.dimension, -1).swapaxes(0, 1).copy()

    def compute_scalar_covariance(logs: Array) -> Array:
        return Hyperparameters(*np.exp(logs)).compute_added_covariance(points, part_indices)

    def compute_cost(logs: Array) -> tuple[float, Array]:
        """Return the negative log-posterior of the logarithms of a, b, ℓ and τ, and its gradient."""
        scalar_covariance = compute_scalar_covariance(logs)
        added_covariance = (axis_bases.mT @ scalar_covariance @ axis_bases).sum(axis=0)
        densities = [compute_leave_out_density(scatter, added_covariance, np.exp(logs[0]), batch) for batch in batches]
        matrix_gradient = sum(density.gradient_wrt_added_covariance for density in densities)
        scalar_gradient = (axis_bases @ matrix_gradient @ axis_bases.mT).sum(axis=0)
        noise_gradient = 2 * np.exp(2 * logs[3]) * scalar_gradient.trace()
        length_derivative = compute_scalar_covariance(logs + np.array([0, 0, _LENGTH_STEP, 0])) - scalar_covariance
        gradient = [
            sum(density.gradient_wrt_log_inflation for density in densities),
            2 * np.vdot(scalar_gradient, scalar_covariance) - noise_gradient,
            np.vdot(scalar_gradient, length_derivative) / _LENGTH_STEP,
            noise_gradient,
        ]
        log_likelihood, offsets = sum(density.log_densities.sum() for density in densities), logs - _PRIOR_MEAN
        return float(_PRIOR_PRECISION / 2 * offsets @ offsets - log_likelihood), _PRIOR_PRECISION * offsets - gradient

    logs = _PRIOR_MEAN
    if basis.size:
        options = {"ftol": _CONVERGENCE_TOLERANCE}
        logs = scipy.optimize.minimize(compute_cost, _PRIOR_MEAN, jac=True, bounds=_BOUNDS, options=options).x
    inflation, *lengths = np.exp(logs).tolist()
    return Hyperparameters(inflation, *(length * mean.radius for length in lengths))


def select_representative_indices(points: Array) -> Indices:
    """Return the indices of a few dozen well-separated `points`, `(n, d)`."""
    if len(points) <= _MAX_POINT_COUNT:
        return np.arange(len(points))
    from shapemodel.spatial.farthest_point_sampling import select_farthest_points

    return select_farthest_points(points, _MAX_POINT_COUNT)


def build_leave_out_batches(deviations: Array, groups: list[Indices]) -> list[LeaveOutBatch]:
    """Return one batch for each size of `groups`, which are row indices of the centred `deviations`, `(s, D)`."""
    sample = [groups[index] for index in select_even_indices(len(groups), _MAX_GROUP_COUNT)]
    batches = []
    for size in sorted(set(map(len, sample))):
        members = deviations[np.array([indices for indices in sample if len(indices) == size])]
        remaining_count, total = len(deviations) - size, members.sum(axis=1, keepdims=True)
        downdates = members + total * (np.sqrt(1 + size / remaining_count) - 1) / size
        if size > deviations.shape[1]:
            downdates = np.linalg.qr(downdates, mode="r")
        residuals = (members + total / remaining_count)[:, select_even_indices(size, _MAX_GROUP_SIZE)]
        batches.append(LeaveOutBatch(downdates, residuals, max(remaining_count - 1, 1)))
    return batches


def compute_leave_out_density(
    scatter: Array, added_covariance: Array, inflation: float, batch: LeaveOutBatch
) -> LeaveOutDensity:
    """Return the Student-t log-densities of `batch`, up to a constant, under `inflation · S + added_covariance`.

    S is the covariance of the other specimens; `scatter` and `added_covariance` are `(D, D)`. Each Mahalanobis distance
    is its expectation with the minimum noise added. Without that, noiseless examples would have no variance in most
    directions, and the heavy tails would compensate with an excessive `inflation`.
    """
    weight, size = inflation / batch.divisor, len(scatter)
    root = scipy.linalg.cholesky(weight * scatter + added_covariance, check_finite=False)
    whitening = scipy.linalg.lapack.dtrtri(root)[0]
    downdates, residuals = (np.tensordot(rows, whitening, 1) for rows in (batch.downdates, batch.residuals))
    # In whitened coordinates, the precision without a group is I + downdatesᵀ corrections.
    capacitance = np.eye(downdates.shape[1]) - weight * downdates @ downdates.mT
    corrections = weight * np.linalg.inv(capacitance) @ downdates
    solved = residuals + (residuals @ downdates.mT) @ corrections
    distances = np.vecdot(residuals, solved) + _MIN_NOISE**2 * np.vdot(whitening, whitening)
    log_determinants = 2 * np.log(root.diagonal()).sum() + np.linalg.slogdet(capacitance)[1]
    exponent = _DEGREES_OF_FREEDOM + size
    log_densities = -(log_determinants[:, None] + exponent * np.log1p(distances / _DEGREES_OF_FREEDOM)) / 2

    # For one specimen, the gradient with respect to its covariance C is (κ C⁻¹ r rᵀ C⁻¹ − C⁻¹) / 2.
    kappas = exponent / (_DEGREES_OF_FREEDOM + distances)
    whitened_gradient = (
        (kappas[..., None] * solved).reshape(-1, size).T @ solved.reshape(-1, size)
        + _MIN_NOISE**2 * kappas.sum() * whitening.T @ whitening
        - distances.shape[1] * downdates.reshape(-1, size).T @ corrections.reshape(-1, size)
        - distances.size * np.eye(size)
    )
    matrix_gradient = whitening @ whitened_gradient @ whitening.T / 2
    scale_gradient = (np.vdot(kappas, distances) - distances.size * size) / 2  # for a factor on the whole of C
    return LeaveOutDensity(log_densities, scale_gradient - np.vdot(matrix_gradient, added_covariance), matrix_gradient)
