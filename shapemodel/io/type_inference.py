"""Inference of whether bare point lists are landmarks or curves, from the data and the user's options."""

from dataclasses import replace

import numpy as np

from shapemodel.checks.shapes import RawShape
from shapemodel.errors import InputError
from shapemodel.geometry.shape import Shape
from shapemodel.io.record import SpecimenRecord, create_landmarks
from shapemodel.io.record_loading import RecordSet


def infer_record_types(record_set: RecordSet, closed: bool | None, corresponded: bool) -> None:
    """Convert incomplete corresponding points to landmarks, and numbered landmarks to curves if `closed` is set."""
    if corresponded and closed is None and any(map(_has_missing_points, record_set.records.values())):
        convert_points_to_landmarks(record_set)
    records = record_set.records
    if closed is not None and all(map(_has_only_numbered_points, records.values())):
        landmark_sets = [record.landmarks for record in records.values() if record.landmarks]
        is_incomplete = corresponded and any(
            landmarks.missing.any() or landmarks.names != landmark_sets[0].names for landmarks in landmark_sets
        )
        if not is_incomplete:
            record_set.records = {key: _convert_to_curve(record, corresponded) for key, record in records.items()}


def convert_points_to_landmarks(record_set: RecordSet) -> None:
    """If no record has landmarks, convert the points of each to landmarks numbered from 1."""
    if any(record.landmarks is not None for record in record_set.records.values()):
        return
    for specimen_id, record in record_set.records.items():
        shape = record.shape
        try:
            if shape is None or (isinstance(shape, Shape) and shape.kind == "surface"):
                raise InputError("expected landmarks; got a surface")
            landmarks = create_landmarks(shape.points if isinstance(shape, Shape) else np.concatenate(shape))
        except ValueError as error:
            record_set.add_failure(specimen_id, f"{record_set.format_location(specimen_id)}: {error}")
        else:
            record_set.records[specimen_id] = replace(
                record, shape=None, landmarks=landmarks, has_unnamed_landmarks=True
            )


def discard_declared_closure(raw_shape: RawShape, closed: bool | None) -> RawShape:
    """Reduce a curve to its point lists if `closed` is set, so that it overrides what the file declares."""
    if closed is not None and isinstance(raw_shape, Shape) and raw_shape.kind == "curve":
        return [part.points for part in raw_shape.parts()]
    return raw_shape


def _has_missing_points(record: SpecimenRecord) -> bool:
    return isinstance(record.shape, list) and any(np.isnan(points).any() for points in record.shape)


def _has_only_numbered_points(record: SpecimenRecord) -> bool:
    """Return whether the record could be an outline from a wide table or an NTS file."""
    return record.shape is None and "".join(record.landmarks or ()).isdecimal()


def _convert_to_curve(record: SpecimenRecord, corresponded: bool) -> SpecimenRecord:
    assert record.landmarks is not None
    points = record.landmarks.points
    if corresponded:
        return replace(record, shape=[points])
    point_count = len(np.trim_zeros(~record.landmarks.missing, "b"))  # a wide table pads its shorter rows
    return replace(record, shape=[points[:point_count]], landmarks=None)
