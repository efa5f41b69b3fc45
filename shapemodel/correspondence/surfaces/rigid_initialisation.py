"""Rigid alignment of two sampled surfaces by multi-start ICP."""

from functools import cache

import numpy as np
import scipy

from shapemodel.alignment.pose_prior import compute_rotation_angles
from shapemodel.correspondence.surfaces.nearest_neighbours import match_posed_samples
from shapemodel.correspondence.surfaces.nonrigid_icp import Registration
from shapemodel.correspondence.surfaces.oriented_samples import SampledSurface
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.pose import Pose
from shapemodel.registration.rigid_icp import IcpStage, Matches, PoseBatch, run_multi_start_icp

RIGID_SAMPLE_COUNT = 256
MIN_POSE_SEPARATION = np.radians(25)  # closer rotations converge to the same registration
_STAGES = (IcpStage(64, 4, 10), IcpStage(RIGID_SAMPLE_COUNT, 5, 8))
_LANDMARK_WEIGHT = 0.1  # of one landmark, as a fraction of the samples, so that a few landmarks determine the pose


def find_rigid_candidates(
    source: SampledSurface, target: SampledSurface, handedness: int, starts: Array | None = None
) -> list[Registration]:
    """Find the best distinct rigid poses of `source` on `target`, in ascending cost.

    The poses are reflections if `handedness` is −1. `starts` `(c, 3, 3)` are initial orthogonal matrices of that
    handedness; by default they cover all rotations.
    """
    rotations = _get_icosahedral_rotations() if starts is None else handedness * starts
    orientations = np.repeat([1, -1] if source.is_open or target.is_open else [1], len(rotations))
    names = [name for name in source.landmarks.names if name in target.landmarks.names]
    source_landmarks = handedness * source.landmarks.select(names).points
    target_landmarks = target.landmarks.select(names).points

    def match_samples(poses: PoseBatch, count: int) -> Matches:
        moving, fixed = handedness * source.samples[:count], target.samples[:count]
        posed = _transform_by_batch(moving, poses, orientations[poses.start_indices])
        rows, columns, costs = match_posed_samples(posed, fixed)
        source_points, target_points = moving[:, :3].take(rows, axis=0), fixed[:, :3].take(columns, axis=0)
        if not names:
            return Matches(source_points, target_points, costs)
        repeat_count = round(_LANDMARK_WEIGHT * count)
        offsets = source_landmarks @ poses.rotations.mT + poses.translations[:, None] - target_landmarks
        return Matches(
            _append_points(source_points, source_landmarks.repeat(repeat_count, axis=0)),
            _append_points(target_points, target_landmarks.repeat(repeat_count, axis=0)),
            costs + (offsets**2).sum(axis=(1, 2)) * repeat_count / (2 * count),
        )

    def is_duplicate(poses: PoseBatch, index: int, others: Indices) -> Array:
        signs = orientations[poses.start_indices]
        is_close = compute_rotation_angles(poses.rotations[others], poses.rotations[index]) < MIN_POSE_SEPARATION
        return np.asarray(is_close & (signs[others] == signs[index]))

    count = len(orientations)
    initial = PoseBatch(np.resize(rotations, (count, 3, 3)), np.zeros((count, 3)), np.ones(count), np.arange(count))
    poses, costs = run_multi_start_icp(initial, _STAGES, match_samples, is_duplicate)
    # Identical meshes have identical samples. Two independent samplings of a surface differ by about this much.
    costs = np.maximum(costs, target.compute_spacing(RIGID_SAMPLE_COUNT) ** 2 / 6)
    return [
        Registration(Pose(handedness * rotation, translation), int(orientations[index]), float(cost))
        for rotation, translation, _, index, cost in zip(*poses, costs, strict=True)
    ]


def find_best_rigid_pose(source: SampledSurface, target: SampledSurface) -> Registration:
    """Find the best rigid pose of `source` on `target`, of either handedness."""
    candidates = (find_rigid_candidates(source, target, handedness)[0] for handedness in (1, -1))
    return min(candidates, key=lambda candidate: candidate.cost)


@cache
def _get_icosahedral_rotations() -> Array:
    """Return the 60 rotations of the icosahedron. Every rotation is within 45° of one of them."""
    return np.asarray(scipy.spatial.transform.Rotation.create_group("I").as_matrix())


def _transform_by_batch(samples: Array, poses: PoseBatch, normal_orientations: Indices) -> Array:
    """Apply each of c `poses` to the oriented points `samples` `(m, 6)`, giving `(c, m, 6)`."""
    matrices = np.zeros((len(normal_orientations), 7, 6))
    matrices[:, :3, :3], matrices[:, 6, :3] = poses.rotations.mT, poses.translations
    matrices[:, 3:6, 3:] = normal_orientations[:, None, None] * poses.rotations.mT
    return np.asarray(np.column_stack([samples, np.ones(len(samples))]) @ matrices)


def _append_points(batch: Array, points: Array) -> Array:
    return np.concatenate([batch, np.broadcast_to(points, (len(batch), *points.shape))], axis=1)
