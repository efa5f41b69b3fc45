"""Initial poses from landmarks in known correspondence, observed directly or through a camera."""

import numpy as np

from shapemodel.alignment.procrustes import estimate_pose
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.pose import Pose
from shapemodel.imaging.camera import Camera
from shapemodel.registration.solver import Placement

_RANK_TOLERANCE = 1e-3  # relative to the largest singular value
_MIN_PROJECTED_COUNT = 4  # three points in an image allow up to four poses
_OUTLIER_CANDIDATE_COUNT = 3  # landmarks that are each omitted from one initial pose


def initialise_by_landmarks(
    mean: Array, observed: Array, camera: Camera | None, *, rigid: bool, robust: bool, allow_reflection: bool
) -> list[Placement]:
    """Return placements that bring the model's landmarks `mean`, `(k, d)`, close to the `observed` ones.

    If `robust`, there are also poses that each ignore a possible outlier. If `allow_reflection`, and the mirror image
    of `mean` fits better, its poses are included. Raises `InputError` if the landmarks do not determine a pose.
    """
    count, dimension = len(np.unique(mean, axis=0)), mean.shape[1]
    min_count = _MIN_PROJECTED_COUNT if camera else dimension
    if count < min_count:
        raise InputError(f"it takes {min_count} landmarks to fix the pose; got {count}")
    if min(_compute_affine_rank(mean), _compute_affine_rank(observed) + bool(camera)) < dimension - 1:
        location = "at one point" if dimension == 2 else "on one line"
        raise InputError(f"the landmarks all lie {location}, here or on the model, and so do not fix the pose")

    def compute_errors(pose: Pose) -> Array:
        return np.asarray(np.linalg.norm((camera(pose(mean)) if camera else pose(mean)) - observed, axis=1))

    def list_poses(transform: Pose) -> list[Pose]:
        poses = _estimate_poses(transform(mean), observed, camera, rigid)
        if robust and count > min_count + 1:
            for index in np.argsort(-compute_errors(poses[0] @ transform))[:_OUTLIER_CANDIDATE_COUNT]:
                poses += _estimate_poses(
                    np.delete(transform(mean), index, 0), np.delete(observed, index, 0), camera, rigid
                )
        return [pose @ transform for pose in poses]

    poses = list_poses(Pose.identity(dimension))
    if allow_reflection and count > min_count and camera is None:  # in one view, a reflection equals a depth reversal
        reflected = list_poses(Pose.reflection(dimension))
        if min(compute_errors(pose).sum() for pose in reflected) < min(compute_errors(pose).sum() for pose in poses):
            poses += reflected
    return [Placement(pose, np.zeros(0)) for pose in poses]


def _estimate_poses(mean: Array, observed: Array, camera: Camera | None, rigid: bool) -> list[Pose]:
    if camera:
        return camera.estimate_poses(mean, observed)
    # The ratio of radii, unlike the least-squares scale, does not vanish for landmarks that the model cannot match.
    scale = 1.0 if rigid else float(compute_centroid_radius(observed) / compute_centroid_radius(mean))
    pose = estimate_pose(scale * mean, observed, scaling=False)
    return [Pose(pose.rotation, pose.translation, scale)]


def _compute_affine_rank(points: Array) -> int:
    singular_values = np.linalg.svd(points - points[0], compute_uv=False)
    return int((singular_values > _RANK_TOLERANCE * singular_values[0]).sum())
