"""Least-squares alignment of corresponding points."""

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.pose import ROTATION_GENERATORS, Pose, compute_nearest_rotation

_MAX_ITERATION_COUNT = 100  # real data sets converge in fewer than ten
_CONVERGENCE_TOLERANCE = 1e-10  # displacement of the mean in one iteration, relative to its radius


def estimate_similarity_transforms(source: Array, target: Array, *, scaling: bool = True) -> tuple[Array, Array, Array]:
    """Least-squares rotations `(..., d, d)`, translations `(..., d)` and scales `(...)` from `source` to `target`.

    Both have shape `(..., n, d)`. The rotations are proper, and the scales are 1 if `scaling` is false.
    """
    weights = np.full((1, source.shape[-2]), 1 / source.shape[-2])  # a product is faster than a mean over this axis
    source_centroid, target_centroid = weights @ source, weights @ target
    centred = source - source_centroid
    cross_covariance = (target - target_centroid).mT @ centred
    rotation = compute_nearest_rotation(cross_covariance)
    scale = np.ones(rotation.shape[:-2])
    if scaling:
        scale = (rotation * cross_covariance).sum(axis=(-2, -1)) / np.einsum("...nd,...nd->...", centred, centred)
    translation = target_centroid - scale[..., None, None] * source_centroid @ rotation.mT
    return rotation, translation[..., 0, :], scale


def estimate_pose(source: Array, target: Array, *, scaling: bool = True) -> Pose:
    """The least-squares pose from `source` to `target`, both `(n, d)`."""
    rotation, translation, scale = estimate_similarity_transforms(source, target, scaling=scaling)
    return Pose(rotation, translation, float(scale))


def align_points(source: Array, target: Array, *, scaling: bool = True) -> Array:
    """Apply the least-squares pose from `source` to `target`, both `(..., n, d)`, to `source`."""
    rotation, translation, scale = estimate_similarity_transforms(source, target, scaling=scaling)
    return np.asarray(source @ (scale[..., None, None] * rotation.mT) + translation[..., None, :])


def compute_procrustes_mean(points: Array, *, scaling: bool = True) -> Array:
    """The generalised Procrustes mean `(n, d)` of `points` `(s, n, d)`.

    It is centred at the origin, and has the specimens' median radius and mean orientation.
    """
    centred = points - points.mean(axis=1, keepdims=True)
    radii = compute_centroid_radius(centred)
    median_radius = np.median(radii)  # robust to a specimen in other units
    if scaling:  # equal weight for specimens of any size
        centred *= (median_radius / radii)[:, None, None]
    mean = centred[0]
    for _ in range(_MAX_ITERATION_COUNT):
        previous, mean = mean, align_points(centred, mean, scaling=scaling).mean(axis=0)
        mean -= mean.mean(axis=0)  # rescaling would otherwise amplify the rounding error of the centroid
        if scaling:
            mean *= median_radius / compute_centroid_radius(mean)
        if np.abs(mean - previous).max() < _CONVERGENCE_TOLERANCE * median_radius:
            break
    rotations = estimate_similarity_transforms(mean, centred)[0]
    return np.asarray(mean @ compute_nearest_rotation(rotations.mean(axis=0)).T)


def compute_pose_jacobian(points: Array, rigid: bool) -> Array:
    """Derivatives `(p, n d)` of `points` `(n, d)` with respect to the pose parameters.

    The rows are the rotation angles, the translation in units of the radius and, unless `rigid`, the log-scale.
    """
    centred, dimension = points - points.mean(axis=0), points.shape[1]
    translation_rows = np.tile(compute_centroid_radius(points) * np.eye(dimension), len(points))
    rotation_rows = (centred @ ROTATION_GENERATORS[dimension]).reshape(-1, points.size)
    return np.vstack([rotation_rows, translation_rows, *([] if rigid else [centred.ravel()])])
