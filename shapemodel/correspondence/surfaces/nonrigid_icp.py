"""Coarse-to-fine non-rigid ICP of a template to one surface.

The sites of the template's prior are its landmarks, followed by its samples. All distances are in radii.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapemodel.compilation import compile_function
from shapemodel.correspondence.surfaces.deformation_prior import DeformationPrior
from shapemodel.correspondence.surfaces.linear_solver import factorise_hessian, solve_step
from shapemodel.correspondence.surfaces.nearest_neighbours import (
    match_nearest_neighbours,
    stack_oriented_points,
    transform_oriented_points,
)
from shapemodel.correspondence.surfaces.normal_transport import NormalTransport
from shapemodel.correspondence.surfaces.oriented_samples import SampledSurface
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.pose import Pose
from shapemodel.spatial.vector_arithmetic import dot, get_vector, subtract_scaled


class Stage(NamedTuple):
    """Eigenfunctions per axis, samples per surface, weight of the prior relative to the mean squared distance."""

    function_count: int
    sample_count: int
    stiffness: float
    step_count: int


SCHEDULE = (
    Stage(20, 400, 4e-4, 4),
    Stage(40, 600, 8e-5, 3),
    Stage(80, 1000, 1.5e-5, 2),
    Stage(140, 1500, 2e-6, 2),
    Stage(220, 2000, 3.6e-7, 2),
    Stage(400, 3000, 7e-8, 3),
)
_MIN_STAGE_COUNT = 4
_STIFFNESS_PER_RESIDUAL = 1 / 200  # lower bound of the stiffness, so that detail without a counterpart is not fitted
_TANGENTIAL_WEIGHT = 0.035  # of the point-to-point distance, relative to the point-to-plane distance
_NORMAL_WEIGHT = 0.05  # of the normals' difference in the cost: it separates poses with similar distances
_CAUCHY_SCALE = 15.0  # in median distances; with a smaller one, long processes are treated as outliers
_LANDMARK_WEIGHT = 0.005  # of one landmark, as a fraction of the surface
_PRECONDITIONER_SAMPLES_PER_FUNCTION = 5
_MIN_SQUARED_DISTANCE = 1e-12  # rounding error


class PreparedStage(NamedTuple):
    """A stage with the normal transport and the preconditioner of one template."""

    stage: Stage
    transport: NormalTransport
    preconditioner: Array


class Registration(NamedTuple):
    """A template registered to a surface: its sites lie at `pose(prior(coefficients))`.

    Attributes
    ----------
    pose : Pose
        Rigid, and possibly a reflection.
    normal_orientation : 1 or −1
        −1 if the normals of an open surface are opposite to those of the template.
    cost : float
        Comparable between registrations of the same two surfaces at the same stage.
    coefficients : array
    residual : float
        The mean squared distance in the last step.
    """

    pose: Pose
    normal_orientation: int
    cost: float
    coefficients: Array = np.empty(0)
    residual: float = 0.0


def count_stages(vertex_count: float) -> int:
    """Count the stages for inputs with `vertex_count` vertices: more samples than vertices add no detail."""
    return max(sum(stage.sample_count <= vertex_count for stage in SCHEDULE), _MIN_STAGE_COUNT)


def prepare_stage(
    stage: Stage, transport: NormalTransport, prior: DeformationPrior, landmark_count: int, residual: float
) -> PreparedStage:
    """Bound the stiffness by the set's `residual`, and factorise the Hessian of the template's match with itself."""
    stage = stage._replace(stiffness=max(stage.stiffness, _STIFFNESS_PER_RESIDUAL * residual))
    count = min(stage.sample_count, _PRECONDITIONER_SAMPLES_PER_FUNCTION * stage.function_count)
    normals = transport(prior.mean[landmark_count : landmark_count + stage.sample_count])[:count].T
    hessians = (normals[:, None] * normals + _TANGENTIAL_WEIGHT * np.eye(3)[..., None]) / count
    hessians = np.dstack([_LANDMARK_WEIGHT * np.eye(3)[..., None].repeat(landmark_count, axis=2), hessians])
    stage_prior = prior.select_sites(slice(landmark_count + count), stage.function_count)
    return PreparedStage(stage, transport, factorise_hessian(stage_prior, hessians / stage.stiffness))


def register_nonrigid(
    start: Registration,
    source: SampledSurface,
    prior: DeformationPrior,
    target: SampledSurface,
    stages: Sequence[PreparedStage],
) -> Registration:
    """Continue the registration `start` of the template, with samples `source`, through `stages`. The pose is fixed."""
    pose, normal_orientation, cost, coefficients, residual = start
    inverse, landmark_count = pose.inverse(), len(source.landmarks)
    samples = transform_oriented_points(target.samples, inverse, normal_orientation)
    landmarks = inverse(target.landmarks.select(source.landmarks.names).points)
    landmark_hessians = _LANDMARK_WEIGHT * np.eye(3)[..., None] * ~np.isnan(landmarks[:, 0])
    for (function_count, count, stiffness, step_count), transport, preconditioner in stages:
        stage_prior = prior.select_sites(slice(landmark_count + count), function_count)
        boundaries = source.find_boundary_samples(count), target.find_boundary_samples(count)
        patch_radius = target.compute_spacing(count) / 2
        coefficients = np.concatenate([coefficients, np.zeros(stage_prior.rank - len(coefficients))])
        for _ in range(step_count):
            sites = stage_prior(coefficients)
            deformed = stack_oriented_points(sites[landmark_count:], transport(sites[landmark_count:]))
            residual, normal_cost, hessians, gradients = _linearise_distances(
                deformed, samples[:count], boundaries, patch_radius
            )
            landmark_offsets = np.nan_to_num(sites[:landmark_count] - landmarks)
            cost = residual + _NORMAL_WEIGHT * normal_cost + stiffness * float(coefficients @ coefficients)
            cost += _LANDMARK_WEIGHT * float((landmark_offsets**2).sum())
            hessians = np.concatenate([landmark_hessians, hessians], axis=2) / stiffness
            gradients = np.concatenate([_LANDMARK_WEIGHT * landmark_offsets.T, gradients], axis=1) / stiffness
            coefficients = solve_step(stage_prior, coefficients, hessians, gradients, preconditioner)
    return Registration(pose, normal_orientation, cost, coefficients, residual)


def _linearise_distances(
    source: Array, target: Array, boundaries: tuple[Array, Array], patch_radius: float
) -> tuple[float, float, Array, Array]:
    """Match two sets of oriented points `(m, 6)`, whose boundary masks are `boundaries`, in both directions.

    Returns the mean squared distance, the mean squared difference of the scaled normals, and the Hessians `(3, 3, m)`
    and gradients `(3, m)` of half the Cauchy-weighted mean squared distance at the source points.
    """
    (rows,), (columns,) = match_nearest_neighbours(source[None], target)
    (source_boundary, target_boundary), count = boundaries, len(source)
    # An interior point whose nearest neighbour is on the other boundary lies in a hole, and has no counterpart.
    is_valid = np.concatenate(
        [source_boundary >= target_boundary[columns[:count]], target_boundary >= source_boundary[rows[count:]]]
    )
    rows, columns = rows[is_valid], columns[is_valid]
    normals, offsets = np.empty((2, len(rows), 3))
    squared_distances = np.empty(len(rows))
    normal_cost = _measure_pairs(source, target, rows, columns, patch_radius, normals, offsets, squared_distances)
    median = np.partition(squared_distances, len(rows) // 2)[len(rows) // 2]
    weights = 1 / (1 + squared_distances / (_CAUCHY_SCALE**2 * median + _MIN_SQUARED_DISTANCE)) / len(rows)
    hessians, gradients = np.zeros((3, 3, count)), np.zeros((3, count))
    _accumulate_pairs(rows, normals, offsets, weights, hessians, gradients)
    return float(squared_distances.mean()), normal_cost, hessians, gradients


@compile_function(error_model="numpy")
def _measure_pairs(
    source: Array,
    target: Array,
    rows: Indices,
    columns: Indices,
    patch_radius: float,
    normals: Array,
    offsets: Array,
    squared_distances: Array,
) -> float:
    """Fill each pair's mean normal, offset and weighted squared distance; return the normals' mean squared difference.

    A target sample represents a disc of `patch_radius`, and the offset is measured from that disc's closest point.
    """
    source_normals, target_normals, total = source[:, 3:], target[:, 3:], 0.0
    source_points, target_points = source[:, :3], target[:, :3]
    for pair in range(len(rows)):
        first, second = get_vector(source_normals, rows[pair]), get_vector(target_normals, columns[pair])
        normal, difference = subtract_scaled(first, second, -1.0), subtract_scaled(first, second, 1.0)
        inverse_length = 1 / np.sqrt(dot(normal, normal) + _MIN_SQUARED_DISTANCE)
        normal = normal[0] * inverse_length, normal[1] * inverse_length, normal[2] * inverse_length
        offset = subtract_scaled(get_vector(source_points, rows[pair]), get_vector(target_points, columns[pair]), 1.0)
        height = dot(offset, normal)
        tangential = subtract_scaled(offset, normal, height)
        offset = subtract_scaled(offset, tangential, min(1.0, patch_radius / np.sqrt(dot(tangential, tangential))))
        for axis in range(3):
            normals[pair, axis], offsets[pair, axis] = normal[axis], offset[axis]
        squared_distances[pair] = height * height + _TANGENTIAL_WEIGHT * dot(offset, offset)
        total += dot(difference, difference)
    return total / len(rows)


@compile_function()
def _accumulate_pairs(
    rows: Indices, normals: Array, offsets: Array, weights: Array, hessians: Array, gradients: Array
) -> None:
    """Add each pair's `H = weight · (n nᵀ + _TANGENTIAL_WEIGHT · I)` and `H · offset` to its source point."""
    for pair in range(len(rows)):
        for a in range(3):
            for b in range(3):
                entry = weights[pair] * (normals[pair, a] * normals[pair, b] + _TANGENTIAL_WEIGHT * (a == b))
                hessians[a, b, rows[pair]] += entry
                gradients[a, rows[pair]] += entry * offsets[pair, b]
