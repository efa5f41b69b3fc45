"""The global search for a model's pose and shape in calibrated silhouettes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.pose import Pose
from shapemodel.imaging.silhouette import Silhouette, triangulate_centroid
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.contour_matching import MeshEdges
from shapemodel.registration.decimated_mean import get_decimated_mean
from shapemodel.registration.initialisation.support_planes import estimate_support_poses
from shapemodel.registration.silhouette_objective import SilhouetteObjective, Stage
from shapemodel.registration.solver import Placement, Targets

_PIXEL_NOISE = 0.3  # the standard deviation of rounding a boundary to pixels
_RELATIVE_NOISE = 0.003  # of the model's radius: segmentation error
_MIN_LOG_SIZE_DEVIATION = 0.05  # few examples may underestimate it
_DEFAULT_LOG_SIZE_DEVIATION = 0.15  # for a model without examples

_MAX_COST_EXCESS = 10.0  # over the best candidate: the others have no posterior mass


class _SearchSettings(NamedTuple):
    """Whether the initial scale is solved for; the number of poses of each handedness, and of those to deform."""

    solves_scale: bool
    pose_count: int
    pose_stages: list[Stage]
    deformed_count: int
    shape_stages: list[Stage]


_WHOLE_SETTINGS = _SearchSettings(True, 8, [(6, 0, 3)], 4, [(3, 20, 4)])
# Support planes on one side only determine no scale, and little of the rotation.
_TRUNCATED_SETTINGS = _SearchSettings(False, 24, [(8, 0, 3), (4, 0, 4)], 8, [(3, 20, 5), (1, None, 5)])


def estimate_initial_poses(
    model: ShapeModel, silhouettes: list[Silhouette], rng: np.random.Generator, *, allow_reflection: bool
) -> list[Pose]:
    """Return poses under which the model's mean roughly matches `silhouettes`, the best proper one first."""
    is_scale_observed = silhouettes[0].camera.focal is None or triangulate_centroid(silhouettes) is not None
    settings = _get_settings(silhouettes)
    solves_scale = is_scale_observed and settings.solves_scale and not model.rigid
    scale, pose_count = None if solves_scale else estimate_scale_distribution(model)[0], settings.pose_count
    poses = [
        pose @ flip
        for flip in [Pose.identity(3), *[Pose.reflection(3)] * allow_reflection]
        for pose in estimate_support_poses(flip(model.mean.points), silhouettes, scale, pose_count, rng)
    ]
    if not poses:
        raise InputError("no pose of the model is consistent with the silhouettes; check the projection matrices")
    return poses


def build_objective(
    model: ShapeModel, silhouettes: list[Silhouette], pose: Pose, *, fixed_pose: bool
) -> SilhouetteObjective:
    """Return the objective of `silhouettes`, with the noise and the depth prior of a specimen at about `pose`."""
    mean = model.mean
    centre = pose(mean.centroid)
    variance = mean.weights @ model.process.residual[: len(mean)] + (_RELATIVE_NOISE * mean.radius) ** 2
    zooms = [pose.scale * np.linalg.norm(view.camera.compute_jacobian(centre), 2) for view in silhouettes]
    noise = np.sqrt(_PIXEL_NOISE**2 + variance * np.square(zooms))
    has_depth = fixed_pose or triangulate_centroid(silhouettes) is not None
    prior_targets = None if has_depth else _build_depth_prior(model, silhouettes[0], pose)
    return SilhouetteObjective(silhouettes, MeshEdges.from_cells(mean.cells), noise, prior_targets)


def search_placements(
    model: ShapeModel, objective: SilhouetteObjective, poses: list[Pose], **constraints: bool
) -> list[Placement]:
    """Optimise the pose from each of `poses`, then the leading modes too, and return the plausible placements."""
    vertex_indices, coarse_mean = get_decimated_mean(model)
    process, settings = model.process[vertex_indices], _get_settings(objective.silhouettes)
    coarse = replace(objective, mesh=MeshEdges.from_cells(coarse_mean.cells))
    if (prior := objective.prior_targets) is not None:
        distances = np.linalg.norm(process.mean - model.mean.points[prior.vertices[0, 0]], axis=1)
        coarse = replace(
            coarse, prior_targets=prior._replace(vertices=np.full_like(prior.vertices, distances.argmin()))
        )
    posed = [
        coarse.minimise_cost(process, Placement(pose, np.zeros(0)), settings.pose_stages, **constraints)
        for pose in poses
    ]
    posed.sort(key=lambda iterate: iterate.cost)
    deformed = [
        coarse.minimise_cost(process, iterate.placement, settings.shape_stages, **constraints)
        for iterate in posed[: settings.deformed_count]
    ]
    deformed.sort(key=lambda iterate: iterate.cost)
    if not np.isfinite(deformed[0].cost):
        raise InputError("the model is not visible in every view at any pose; check the projection matrices")
    return [iterate.placement for iterate in deformed if iterate.cost < deformed[0].cost + _MAX_COST_EXCESS]


def _get_settings(silhouettes: list[Silhouette]) -> _SearchSettings:
    return _TRUNCATED_SETTINGS if any(len(view.border_points) for view in silhouettes) else _WHOLE_SETTINGS


def _build_depth_prior(model: ShapeModel, silhouette: Silhouette, pose: Pose) -> Targets | None:
    """Return the prior on the depth of the most central vertex, for views that all have the same direction.

    Under perspective, depth is proportional to size, so it has the relative deviation of the examples' sizes, and a
    rigid model needs no prior. Under orthographic projection the deviation is the radius.
    """
    mean, camera = model.mean, silhouette.camera
    if model.rigid and camera.focal is not None:
        return None
    vertex_index = np.linalg.norm(mean.points - mean.centroid, axis=1).argmin(keepdims=True)
    point = pose(mean.points[vertex_index])
    depth = camera.pose(point)[0, 2] / camera.pose.scale
    deviation = pose.scale * mean.radius if camera.focal is None else depth * estimate_scale_distribution(model)[1]
    return Targets(*BarycentricPoints.from_vertices(vertex_index), point, camera.pose.rotation[None, 2:] / deviation)


def estimate_scale_distribution(model: ShapeModel) -> tuple[float, float]:
    """Return the geometric mean of the scales of the examples' poses, and the standard deviation of their logs."""
    if model.examples is None or model.rigid:
        return 1.0, _DEFAULT_LOG_SIZE_DEVIATION
    log_scales = np.log([pose.scale for pose in model.examples.poses])
    return float(np.exp(log_scales.mean())), max(float(log_scales.std(ddof=1)), _MIN_LOG_SIZE_DEVIATION)
