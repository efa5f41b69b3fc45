"""Minimum description length (MDL) for surfaces: corresponding vertices slide along their specimens.

Each iteration minimises the description length over smooth displacements in the tangent planes, and projects the
result back onto the surfaces. Distances are in radii of the mean.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.procrustes import align_points, compute_procrustes_mean, estimate_similarity_transforms
from shapemodel.correspondence.description_length import FixedCovariance, compute_log_determinant
from shapemodel.correspondence.optimisers import minimise_cost
from shapemodel.correspondence.surfaces.mesh_transfer import TransferResult
from shapemodel.correspondence.surfaces.specimen import PartMeshes
from shapemodel.correspondence.surfaces.surface_projection import ProjectionTarget
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.shape import Shape
from shapemodel.kernels import Gaussian, expand_scalar
from shapemodel.mesh.topology import find_boundary_vertices
from shapemodel.parallel import Progress, track_progress
from shapemodel.spatial.closest_points import find_closest_points
from shapemodel.spatial.farthest_point_sampling import select_farthest_points

_ITERATION_COUNT = 15
_KERNEL = Gaussian(0.5) + Gaussian(0.25, 0.5) + Gaussian(0.125, 0.25)
_FUNCTION_COUNT = 30  # per axis
_SAMPLE_COUNT = 500  # vertices at which the description length is evaluated
_NOISE = 0.003  # the standard deviation below which a mode costs nothing
_MAX_DISPLACEMENT = 0.02  # per iteration: the tangent plane approximates the surface within this distance
_OPTIMISER_ITERATION_COUNT = 6
_DAMPING = 700.0  # of the squared coefficients in one iteration, which keeps the displacements smooth
_BOUNDARY_WIDTH = 0.3  # displacements decrease to zero over this distance from a boundary

type _Objective = Callable[[Array], tuple[float, Array]]


class _Basis(NamedTuple):
    """The unit-radius `mean` `(n, 3)`, the `samples` among its vertices, and smooth `functions` `(n, r)` on it."""

    mean: Array
    samples: Indices
    functions: Array


def refine_training_set(
    results: Mapping[str, TransferResult], meshes: PartMeshes, mirror: bool, progress: Progress
) -> tuple[dict[str, TransferResult], Array]:
    """Slide the vertices of `results` along the input `meshes`, to minimise the description length of each part.

    Returns the results, and the total description length at the start and after each iteration.
    """
    ids = sorted(results)
    targets = {key: list(map(ProjectionTarget, meshes[key])) for key in ids}
    reflections = _get_reflections([results[key] for key in ids], mirror)
    parts, total_costs = {key: list(results[key].parts) for key in ids}, np.zeros(_ITERATION_COUNT + 1)
    part_count = len(targets[ids[0]])
    with track_progress(progress, "Minimising the description length", part_count * _ITERATION_COUNT) as advance:
        for index in range(part_count):
            starts, part_targets = [parts[key][index] for key in ids], [targets[key][index] for key in ids]
            mean = compute_procrustes_mean(reflections * np.array([mesh.points for mesh in starts]))
            basis = _build_basis(starts[0].with_points(mean))
            refined, costs = _slide_vertices(starts, part_targets, reflections, basis, _compute_set_objective, advance)
            total_costs += costs
            for key, mesh in zip(ids, refined, strict=True):
                parts[key][index] = mesh
    return {key: results[key]._replace(parts=parts[key]).measure_quality(targets[key]) for key in results}, total_costs


def refine_new_specimen(
    examples: AlignedSet, mirror: bool, item: tuple[TransferResult, Sequence[Shape]]
) -> TransferResult:
    """Slide the vertices of a result along its input meshes, to minimise what it adds to the length of `examples`."""
    result, meshes = item
    targets, reflections, parts = list(map(ProjectionTarget, meshes)), _get_reflections([result], mirror), []
    for start, target, vertices in zip(result.parts, targets, examples.mean.part_vertex_indices, strict=True):
        points = examples.points[:, vertices]
        basis = _build_basis(start.with_points(compute_procrustes_mean(points)))
        objective = _build_added_objective(_compute_features(align_points(points, basis.mean)[:, basis.samples]))
        parts += _slide_vertices([start], [target], reflections, basis, objective, lambda: None)[0]
    return result._replace(parts=parts).measure_quality(targets)


def _get_reflections(results: Sequence[TransferResult], mirror: bool) -> Array:
    """Return the factor of each result's points, `(s, 1, 1)`: −1 for a mirror image that is to be reflected."""
    return np.where([mirror and result.is_mirror_image for result in results], -1, 1)[:, None, None]


def _build_basis(mean: Shape) -> _Basis:
    points = (mean.points - mean.points.mean(axis=0)) / compute_centroid_radius(mean.points)
    samples = select_farthest_points(points, _SAMPLE_COUNT)
    expansion = expand_scalar(_KERNEL, points[samples], rank=min(_FUNCTION_COUNT, len(samples)))
    functions = expansion(points) * np.sqrt(expansion.variances)
    if (is_boundary := find_boundary_vertices(mean)).any():
        distances = find_closest_points(Shape(points[is_boundary]), points).distances
        functions *= np.minimum(distances / _BOUNDARY_WIDTH, 1)[:, None]
    return _Basis(points, samples, functions)


def _compute_features(samples: Array) -> Array:
    """Flatten `samples` `(s, m, 3)` into rows whose squared norm is the mean over the samples."""
    return np.asarray(samples.reshape(len(samples), -1) / np.sqrt(samples.shape[1]))


def _compute_set_objective(features: Array) -> tuple[float, Array]:
    scale = np.sqrt(len(features))
    cost, gradient = compute_log_determinant((features - features.mean(axis=0)) / scale, _NOISE)
    return cost, gradient / scale


def _build_added_objective(example_features: Array) -> _Objective:
    """Return the description length that one feature row adds to that of `example_features`."""
    centre, scale = example_features.mean(axis=0), np.sqrt(len(example_features))
    covariance = FixedCovariance.from_deviations((example_features - centre) / scale, _NOISE)

    def compute_objective(row: Array) -> tuple[float, Array]:
        costs, gradient = covariance((row - centre) / scale)
        return float(costs[0]), gradient / scale

    return compute_objective


def _slide_vertices(
    meshes: Sequence[Shape],
    targets: Sequence[ProjectionTarget],
    reflections: Array,
    basis: _Basis,
    objective: _Objective,
    on_iteration: Callable[[], None],
) -> tuple[list[Shape], Array]:
    """Minimise `objective`, a function of the specimens' feature rows; `reflections` is −1 for a mirror image."""
    meshes, costs = list(meshes), []
    for iteration in range(_ITERATION_COUNT + 1):
        points = reflections * np.array([mesh.points for mesh in meshes])
        rotations, translations, scales = estimate_similarity_transforms(points, basis.mean)
        linear_maps = scales[:, None, None] * rotations.mT
        samples = points[:, basis.samples] @ linear_maps + translations[:, None]
        costs.append(objective(_compute_features(samples))[0])
        if iteration == _ITERATION_COUNT:
            break
        normals = np.array([mesh.normals for mesh in meshes]) @ rotations.mT
        compute_cost = partial(
            _compute_cost, objective, samples, normals[:, basis.samples], basis.functions[basis.samples]
        )
        start = np.zeros((len(meshes), basis.functions.shape[1], 3))
        coefficients, _ = minimise_cost(compute_cost, None, start, lambda: None, "l-bfgs", _OPTIMISER_ITERATION_COUNT)
        displacements = _project_onto_tangent_planes(basis.functions @ coefficients, normals)
        lengths = np.linalg.norm(displacements, axis=2).max(axis=1)
        displacements *= (_MAX_DISPLACEMENT / np.maximum(lengths, _MAX_DISPLACEMENT))[:, None, None]
        points = reflections * (points + displacements @ np.linalg.inv(linear_maps))
        for index, target in enumerate(targets):
            meshes[index] = target.project(meshes[index].with_points(points[index]), (2,), (0,))
        on_iteration()
    return meshes, np.array(costs)


def _compute_cost(
    objective: _Objective, samples: Array, normals: Array, functions: Array, coefficients: Array
) -> tuple[float, Array]:
    """Compute the damped objective and its gradient for the `coefficients` `(s, r, 3)` of tangential displacements."""
    displaced = samples + _project_onto_tangent_planes(functions @ coefficients, normals)
    cost, feature_gradient = objective(_compute_features(displaced))
    point_gradient = feature_gradient.reshape(samples.shape) / np.sqrt(samples.shape[1])
    gradient = functions.T @ _project_onto_tangent_planes(point_gradient, normals)
    if len(samples) > 1:  # a displacement that all specimens share would only crowd the vertices where they vary least
        gradient -= gradient.mean(axis=0)
    damping = _DAMPING / max(len(samples), 10)
    return cost + damping * float((coefficients**2).sum()) / 2, gradient + damping * coefficients


def _project_onto_tangent_planes(vectors: Array, normals: Array) -> Array:
    return np.asarray(vectors - np.vecdot(vectors, normals)[..., None] * normals)
