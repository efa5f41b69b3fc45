"""Imputation of missing landmarks from the nearest corresponding point, which needs no model."""

from dataclasses import replace
from itertools import compress

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.geometry.arrays import Array


def impute_landmarks_by_offset(examples: AlignedSet) -> AlignedSet:
    """Impute each missing landmark at its mean offset from the nearest point; drop those that no example has."""
    is_missing: Array = np.isnan(examples.landmarks.sum(axis=2))
    if not is_missing.any():
        return examples
    landmarks, is_observed = examples.landmarks.copy(), np.asarray(~is_missing.all(axis=0))
    for landmark_index in np.flatnonzero(is_missing.any(axis=0) & is_observed):
        is_absent, positions = is_missing[:, landmark_index], landmarks[:, landmark_index]
        squared_distances = sum(
            ((examples.points[index] - positions[index]) ** 2).sum(axis=1) for index in np.flatnonzero(~is_absent)
        )
        nearest_points = examples.points[:, np.argmin(squared_distances)]
        positions[is_absent] = nearest_points[is_absent] + (positions - nearest_points)[~is_absent].mean(axis=0)
    return replace(examples, names=tuple(compress(examples.names, is_observed)), landmarks=landmarks[:, is_observed])
