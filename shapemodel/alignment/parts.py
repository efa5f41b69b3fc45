"""Separate alignment of each part of a multi-part shape, which removes the relative pose of the parts."""

from dataclasses import replace

import numpy as np
import scipy

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.procrustes import compute_procrustes_mean, estimate_pose
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array

PARTS_ALIGNED_KEY = "surfaces/parts_aligned"  # in `AlignedSet.correspondence_state`


def align_parts(aligned: AlignedSet, target_points: Array | None = None) -> AlignedSet:
    """Superimpose each part of each specimen on the mean of that part, or on that part of `target_points` `(n, d)`.

    Unless the set keeps size, the relative size of the parts is removed too. A landmark moves with the closest part.
    The poses are unchanged, so `originals()` gives the specimens with their parts in the mean relative pose.
    """
    mean = aligned.mean
    if mean.part_count < 2:
        raise InputError("align_parts (--align-parts) requires shapes with at least 2 parts; these have 1")
    points, landmarks, scaling = aligned.points.copy(), aligned.landmarks.copy(), not aligned.keep_size
    landmark_parts = np.zeros(landmarks.shape[:2], dtype=np.intp)
    for index in range(len(aligned) if aligned.names else 0):
        nearest = scipy.spatial.distance.cdist(np.nan_to_num(landmarks[index]), points[index]).argmin(axis=1)
        landmark_parts[index] = mean.vertex_part_indices[nearest]
    for part, vertices in enumerate(mean.part_vertex_indices):
        if target_points is None:
            target = compute_procrustes_mean(points[:, vertices], scaling=scaling)
            target = estimate_pose(target, mean.points[vertices], scaling=False)(target)
        else:
            target = target_points[vertices]
        for index, is_attached in enumerate(landmark_parts == part):
            pose = estimate_pose(points[index, vertices], target, scaling=scaling)
            points[index, vertices] = pose(points[index, vertices])
            landmarks[index, is_attached] = pose(landmarks[index, is_attached])
    return replace(aligned, points=points, landmarks=landmarks).with_state({PARTS_ALIGNED_KEY: np.array(True)})
