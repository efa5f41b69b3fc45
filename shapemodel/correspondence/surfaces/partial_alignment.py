"""Similarity alignment of open surfaces that overlap only in part, such as shafts cut at different heights."""

import numpy as np

from shapemodel.correspondence.surfaces.nearest_neighbours import (
    NORMAL_SCALE,
    match_nearest_neighbours,
    transform_oriented_points,
)
from shapemodel.correspondence.surfaces.oriented_samples import SampledSurface, compute_principal_axes, sample_surface
from shapemodel.correspondence.surfaces.rigid_initialisation import RIGID_SAMPLE_COUNT, find_rigid_candidates
from shapemodel.geometry.pose import Pose, compute_cayley_rotations
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.mesh.clipping import Plane, clip_mesh
from shapemodel.registration.rigid_icp import IcpStage

_SAMPLE_COUNT = 1500
_STAGES = (IcpStage(400, 8, 3), IcpStage(_SAMPLE_COUNT, 12, 1))
_STARTS_PER_WINDOW = 3  # for each handedness
_WINDOW_LENGTH_RATIO = 1.25  # a mesh that is longer than the other by more is also searched from each of its ends
_DAMPING = 1e-3  # keeps a featureless shaft from sliding along its axis


def align_partially(source: Shape, target: Shape) -> Pose:
    """Find the similarity transform, possibly a reflection, that best maps `source` onto `target` where both exist."""
    source_surface, target_surface = (sample_surface(mesh, count=_SAMPLE_COUNT) for mesh in (source, target))
    source_length, target_length = _measure_length(source), _measure_length(target)
    pairs = [(source_surface, target_surface)]
    pairs += [(window, target_surface) for window in _sample_end_windows(source, target_length)]
    pairs += [(source_surface, window) for window in _sample_end_windows(target, source_length)]
    poses = [
        target_surface.frame.inverse() @ fixed.frame @ start.pose @ moving.frame.inverse() @ source_surface.frame
        for moving, fixed in (map(_ignore_boundary, pair) for pair in pairs)
        for handedness in (1, -1)
        for start in find_rigid_candidates(moving, fixed, handedness)[:_STARTS_PER_WINDOW]
    ]
    for sample_count, step_count, retained_count in _STAGES:
        results = [_refine_pose(source_surface, target_surface, pose, sample_count, step_count) for pose in poses]
        poses = [pose for _, pose in sorted(results, key=lambda result: result[0])[:retained_count]]
    return target_surface.frame @ poses[0] @ source_surface.frame.inverse()


def _measure_length(mesh: Shape) -> float:
    return float(np.ptp(mesh.points @ compute_principal_axes(mesh)[:, 2]))


def _sample_end_windows(mesh: Shape, length: float) -> list[SampledSurface]:
    """Sample the two ends of `mesh` that have the given `length` along its major axis, if it is much longer."""
    if _measure_length(mesh) < _WINDOW_LENGTH_RATIO * length:
        return []
    axis = compute_principal_axes(mesh)[:, 2]
    planes = [Plane(mesh.points[(mesh.points @ normal).argmin()], normal).shift(length) for normal in (axis, -axis)]
    return [sample_surface(clip_mesh(mesh, plane), count=RIGID_SAMPLE_COUNT) for plane in planes]


def _ignore_boundary(surface: SampledSurface) -> SampledSurface:
    """Mark `surface` as closed: the outside of a shaft is known, so the opposite normals need not be tried."""
    return surface._replace(boundary_distances=np.full(len(surface.samples), np.inf))


def _refine_pose(
    source: SampledSurface, target: SampledSurface, pose: Pose, sample_count: int, step_count: int
) -> tuple[float, Pose]:
    """Run point-to-plane ICP without the pairs on either boundary.

    Returns the pose and its cost: the mean squared distance, divided by the larger of the two overlapping fractions.
    """
    moving, fixed = source.samples[:sample_count], target.samples[:sample_count]
    source_boundary, target_boundary = (surface.find_boundary_samples(sample_count) for surface in (source, target))
    for _ in range(step_count):
        posed = transform_oriented_points(moving, pose)
        (rows,), (columns,) = match_nearest_neighbours(posed[None], fixed)
        is_valid = ~source_boundary[rows] & ~target_boundary[columns]
        if not is_valid.any():
            return np.inf, pose
        first, second = posed[rows[is_valid]], fixed[columns[is_valid]]
        centre, normals = first[:, :3].mean(axis=0), normalise_vectors(first[:, 3:] + second[:, 3:])
        points, residuals = first[:, :3] - centre, np.vecdot(second[:, :3] - first[:, :3], normals)
        jacobian = np.column_stack([np.cross(points, normals), np.vecdot(points, normals), normals])
        step = np.linalg.solve(jacobian.T @ jacobian + _DAMPING * len(points) * np.eye(7), residuals @ jacobian)
        update = Pose(compute_cayley_rotations(step[:3]), centre + step[4:], float(np.exp(step[3])))
        pose = update @ Pose(np.eye(3), -centre) @ pose
    normal_cost = ((first[:, 3:] - second[:, 3:]) ** 2).sum(axis=1).mean()
    cost = (residuals**2).mean() / (points**2).sum(axis=1).mean() + NORMAL_SCALE * normal_cost
    return float(cost / is_valid.reshape(2, -1).mean(axis=1).max()), pose
