"""One Gauss-Newton step on pose and coefficients.

The cost is `½ Σᵢ |Wᵢ (pose(xᵢ(α)) − yᵢ)|² + ½ |α|²`, for barycentric points xᵢ of the shape, target points yᵢ and
whitening matrices Wᵢ. A step is the vector `[rotation, log scale, translation, coefficients]`.
"""

from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.pose import ROTATION_GENERATORS, Pose, compute_cayley_rotations
from shapemodel.model.process import GaussianProcess

_RIDGE = 1e-9  # relative to the mean diagonal: keeps the step finite along an unconstrained pose direction


class Placement(NamedTuple):
    """A shape of the model in an observation's frame: its `pose` and its `coefficients`, `(rank,)`."""

    pose: Pose
    coefficients: Array

    def compute_sites(self, process: GaussianProcess) -> Array:
        """Return the sites of `process` in the observation's frame, `(site_count, dimension)`."""
        return self.pose(process(self.coefficients))

    def with_rank(self, rank: int) -> Placement:
        """Return the placement with its coefficients truncated or zero-padded to length `rank`."""
        coefficients = np.zeros(rank)
        coefficients[: len(self.coefficients)] = self.coefficients[:rank]
        return Placement(self.pose, coefficients)


class Targets(NamedTuple):
    """A weighted least-squares problem on m barycentric points of a shape, in the observation's frame.

    Attributes
    ----------
    vertices, shares : (m, k) arrays
        The site indices and the barycentric weights of each point.
    points : (m, d) array
        The target positions.
    whitening : (m, q, d) array
        For each point, q directions, each divided by the standard deviation along it.
    """

    vertices: Indices
    shares: Array
    points: Array
    whitening: Array


def count_pose_parameters(dimension: int) -> int:
    """Return the number of rotation, log-scale and translation parameters in a step."""
    return len(ROTATION_GENERATORS[dimension]) + 1 + dimension


def select_free_parameters(process: GaussianProcess, *, rigid: bool = False, fixed_pose: bool = False) -> Indices:
    """Return the indices of a step's free parameters: no scale if `rigid`, and only coefficients if `fixed_pose`."""
    dimension = process.mean.shape[1]
    indices = np.arange(count_pose_parameters(dimension) + process.rank)
    if fixed_pose:
        return indices[count_pose_parameters(dimension) :]
    return np.delete(indices, len(ROTATION_GENERATORS[dimension])) if rigid else indices


def apply_step(placement: Placement, step: Array) -> Placement:
    """Return `placement` after `step`, whose pose increment acts in the model's frame."""
    dimension = len(placement.pose.translation)
    scale_index, pose_size = len(ROTATION_GENERATORS[dimension]), count_pose_parameters(dimension)
    rotation = compute_cayley_rotations(step[:scale_index])
    increment = Pose(rotation, step[scale_index + 1 : pose_size], float(np.exp(step[scale_index])))
    return Placement(placement.pose @ increment, placement.coefficients + step[pose_size:])


def linearise(process: GaussianProcess, placement: Placement, targets: Targets) -> tuple[Array, Array]:
    """Return the whitened residuals, `(m q,)`, and their Jacobian with respect to a step."""
    pose, coefficients = placement
    point_count, corner_count = targets.vertices.shape
    weights, deviations = targets.shares[:, None], np.sqrt(process.variances)
    corner_bases = process.basis[targets.vertices].reshape(point_count, corner_count, -1)
    basis = (weights @ corner_bases).reshape(*targets.points.shape, process.rank)
    points = (weights @ process.mean[targets.vertices])[:, 0] + basis @ (deviations * coefficients)
    residuals = np.vecdot(targets.whitening, (pose(points) - targets.points)[:, None])
    whitening = targets.whitening @ (pose.scale * pose.rotation)
    jacobian = np.concatenate([whitening @ _compute_pose_jacobian(points), whitening @ basis * deviations], axis=2)
    return residuals.ravel(), jacobian.reshape(residuals.size, -1)


def build_normal_equations(process: GaussianProcess, placement: Placement, targets: Targets) -> tuple[Array, Array]:
    """Return the Gauss-Newton matrix and the gradient of the cost with respect to a step."""
    residuals, jacobian = linearise(process, placement, targets)
    matrix, gradient = jacobian.T @ jacobian, residuals @ jacobian
    pose_size = len(gradient) - process.rank
    np.einsum("ii->i", matrix)[pose_size:] += 1
    gradient[pose_size:] += placement.coefficients
    return matrix, gradient


def solve_gauss_newton_step(
    process: GaussianProcess, placement: Placement, targets: Targets, free_indices: Indices
) -> Array:
    """Return the step that minimises the cost linearised at `placement`; it is zero outside `free_indices`."""
    matrix, gradient = build_normal_equations(process, placement, targets)
    step = np.zeros_like(gradient)
    if len(free_indices):
        matrix = matrix if len(free_indices) == len(step) else matrix[free_indices[:, None], free_indices]
        step[free_indices] = -_solve_with_ridge(matrix, gradient[free_indices])
    return step


def take_gauss_newton_step(
    process: GaussianProcess, placement: Placement, targets: Targets, *, rigid: bool = False, fixed_pose: bool = False
) -> Placement:
    """Return the placement that minimises the cost linearised at `placement`."""
    free_indices = select_free_parameters(process, rigid=rigid, fixed_pose=fixed_pose)
    return apply_step(placement, solve_gauss_newton_step(process, placement, targets, free_indices))


def _compute_pose_jacobian(points: Array) -> Array:
    """Return the derivative of `points`, `(m, d)`, with respect to a step's pose parameters, `(m, d, p)`."""
    point_count, dimension = points.shape
    generators = ROTATION_GENERATORS[dimension]
    scale_index = len(generators)
    jacobian = np.empty((point_count, dimension, count_pose_parameters(dimension)))
    jacobian[..., :scale_index] = (points @ generators.T.reshape(dimension, -1)).reshape(point_count, dimension, -1)
    jacobian[..., scale_index], jacobian[..., scale_index + 1 :] = points, np.eye(dimension)
    return jacobian


def _solve_with_ridge(matrix: Array, vector: Array) -> Array:
    """Return `matrix⁻¹ vector` for a Gauss-Newton matrix, which is overwritten."""
    matrix.flat[:: len(matrix) + 1] += _RIDGE * matrix.trace() / len(matrix)
    _, solution, status = scipy.linalg.lapack.dposv(matrix.T, vector, lower=True, overwrite_a=True)
    if status:
        raise np.linalg.LinAlgError("the Gauss-Newton matrix is not positive definite")
    return np.asarray(solution)
