"""Conversion of landmark arguments to `Landmarks`."""

import reprlib
from collections.abc import Collection, Mapping, Sequence, Sized
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import get_single_value, index_by_id, validate_not_path
from shapemodel.errors import InputError, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks

type LandmarksLike = Landmarks | Mapping[str, ArrayLike] | ArrayLike

type LandmarkSets = Mapping[str, LandmarksLike] | Sequence[LandmarksLike] | Array
"""The landmarks of several specimens, by id or in the order of the specimens."""


def as_landmarks(landmarks: LandmarksLike) -> Landmarks:
    """Convert a mapping from names to positions, or a `(k, d)` array whose rows are named "1", "2", …."""
    if isinstance(landmarks, Landmarks):
        return landmarks
    validate_not_path(landmarks, "landmarks, as positions by name", "read_landmarks")
    if isinstance(landmarks, Mapping) and is_landmark_collection(landmarks):
        return as_landmarks(get_single_value(landmarks, "specimen's landmarks"))
    try:
        points = np.array(list(landmarks.values()) if isinstance(landmarks, Mapping) else landmarks, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"every landmark must have the same number of numeric coordinates; got {reprlib.repr(landmarks)}"
        ) from error
    if points.ndim != 2 or points.shape[1] not in (2, 3) or np.isinf(points).any():
        raise InputError(f"landmarks must have two or three finite coordinates each; got shape {points.shape}")
    names = landmarks if isinstance(landmarks, Mapping) else range(1, len(points) + 1)
    return Landmarks(tuple(map(str, names)), points)


def as_landmark_sets(landmarks: LandmarkSets | None, ids: Collection[str] | None = None) -> dict[str, Landmarks]:
    """Apply `as_landmarks` to each specimen. A sequence is in the order of `ids`, by default "0", "1", …."""
    if ids is None:
        validate_not_path(landmarks, "landmark sets", "read_landmarks")
        if landmarks is not None and not isinstance(landmarks, Sized):
            raise InputError(f"landmarks must be a dict or list of landmark sets; got {reprlib.repr(landmarks)}")
        ids = list(map(str, range(0 if landmarks is None else len(landmarks))))
    converted = {}
    for specimen_id, specimen_landmarks in index_by_id(landmarks, ids, "landmarks", "read_landmarks").items():
        with prefix_errors(specimen_id):
            converted[specimen_id] = as_landmarks(specimen_landmarks)
    return converted


def is_landmark_collection(specimens: object) -> TypeGuard[LandmarkSets]:
    """Return whether `specimens` is a non-empty dict or list whose values are all mappings of named points."""
    if not isinstance(specimens, Mapping | list | tuple):
        return False
    values = specimens.values() if isinstance(specimens, Mapping) else specimens
    return bool(values) and all(isinstance(value, Mapping) for value in values)
