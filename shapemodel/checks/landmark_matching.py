"""Matching of landmark sets to the ids and the coordinate frames of shapes."""

import difflib
from collections.abc import Collection

import numpy as np

from shapemodel.checks.landmarks import LandmarkSets, as_landmark_sets
from shapemodel.errors import InputError, create_unknown_name_error, emit_warning, format_list
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.shape import Shape

_MAX_BOX_DISTANCE = 0.25  # × a shape's diagonal: at least one of its landmarks is nearer to its bounding box
_MIN_LANDMARK_RADIUS = 0.005  # × the diagonal: three or more landmarks with a smaller radius are in other units
_MIN_ID_SIMILARITY = 0.8  # difflib's ratio above which one id may be a misspelling of another
_MAX_SUGGESTION_COUNT = 20  # specimens without landmarks; each is compared with every unmatched id


def match_landmarks_to_ids(landmarks: LandmarkSets | None, ids: Collection[str]) -> dict[str, Landmarks]:
    """Return the `landmarks` of the specimens `ids`, by id. Other ids give a warning, or an error if none matches."""
    all_landmarks = as_landmark_sets(landmarks, ids)
    matched = {specimen_id: points for specimen_id, points in all_landmarks.items() if specimen_id in ids}
    if unmatched_ids := [specimen_id for specimen_id in all_landmarks if specimen_id not in ids]:
        if not matched:
            cause = create_unknown_name_error("specimen", unmatched_ids[0], ids)
            raise InputError(f"the landmarks do not match the shapes: {cause}")
        emit_warning(f"ignored the landmarks of specimens that have no shape: {format_list(unmatched_ids)}")
        ids_without_landmarks = [specimen_id for specimen_id in ids if specimen_id not in all_landmarks]
        if suggestions := [
            f"{similar_id!r} for {specimen_id!r}"
            for specimen_id in ids_without_landmarks[:_MAX_SUGGESTION_COUNT]
            for similar_id in difflib.get_close_matches(specimen_id, unmatched_ids, 1, _MIN_ID_SIMILARITY)
        ]:
            emit_warning(
                f"some shapes have no landmarks, and the landmarks' ids may be misspelt: {format_list(suggestions)}"
            )
    return matched


def match_landmarks_to_shapes(landmarks: LandmarkSets | None, shapes: dict[str, Shape]) -> dict[str, Landmarks]:
    """Return `match_landmarks_to_ids`, after checking that each set is in the coordinate frame of its shape."""
    matched = match_landmarks_to_ids(landmarks, shapes)
    for specimen_id, specimen_landmarks in matched.items():
        dimension, expected = specimen_landmarks.points.shape[1], shapes[specimen_id].dimension
        if dimension != expected:
            raise InputError(f"{specimen_id}: its landmarks are in {dimension}D, but its shape is in {expected}D")
    if mismatched_ids := [
        specimen_id
        for specimen_id, specimen_landmarks in matched.items()
        if _is_in_another_frame(specimen_landmarks.points[~specimen_landmarks.missing], shapes[specimen_id])
    ]:
        raise InputError(
            f"the landmarks of {format_list(mismatched_ids)} are not in the coordinate frame of their shapes; "
            "both must have the same units, origin and axes"
        )
    return matched


def _is_in_another_frame(points: Array, shape: Shape) -> bool:
    """Return whether all `points` are far outside the bounding box of `shape`, or negligible in size beside it."""
    lower, upper = shape.points.min(axis=0), shape.points.max(axis=0)
    diagonal = np.linalg.norm(upper - lower)
    is_outside = np.linalg.norm(points - points.clip(lower, upper), axis=1) > _MAX_BOX_DISTANCE * diagonal
    is_too_small = len(points) > 2 and compute_centroid_radius(points) < _MIN_LANDMARK_RADIUS * diagonal
    return bool(len(points) and (is_outside.all() or is_too_small))
