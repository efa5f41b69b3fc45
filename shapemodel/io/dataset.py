"""The validated content of an input, together with all its errors."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shapemodel.checks.arguments import raise_problems
from shapemodel.checks.shapes import RawShape, find_mixed_kinds, resolve_raw_shapes, validate_raw_shape
from shapemodel.errors import InputError, format_list
from shapemodel.geometry.landmarks import Landmarks, collect_landmark_names
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.image import ImageData
from shapemodel.io.image_coordinates import convert_to_image_coordinates, mark_unknown_sizes
from shapemodel.io.images import validate_label_grids
from shapemodel.io.labels import LabelsLike, parse_label_selection
from shapemodel.io.landmark_consistency import find_landmark_conflicts
from shapemodel.io.paths import Paths
from shapemodel.io.record_loading import RecordSet, load_records
from shapemodel.io.type_inference import convert_points_to_landmarks, discard_declared_closure, infer_record_types

if TYPE_CHECKING:
    from shapemodel.data_quality.findings import Finding


@dataclass(frozen=True, eq=False)
class Dataset:
    """The specimens of an input. Each mapping is keyed and sorted by id.

    Attributes
    ----------
    shapes, landmarks : dict
        The valid ones. `shapes` is empty if the input has only landmarks.
    sources : dict of paths
    scales : dict of floats
        The factor by which the coordinates were multiplied, where a file declares one.
    failures : dict of InputError
        The errors of unusable files and specimens.
    conflicts : list of str
        Inconsistencies between specimens, such as open curves beside closed ones.
    is_closure_inferred : bool
        Whether curves were classified as open or closed by the distance between their endpoints.
    warnings : list of str
        The warnings emitted while reading, if the caller has recorded them.
    findings : list of Finding
        The results of the data-quality checks, if the caller has run them.
    """

    shapes: dict[str, Shape] = field(default_factory=dict)
    landmarks: dict[str, Landmarks] = field(default_factory=dict)
    sources: dict[str, Path] = field(default_factory=dict)
    scales: dict[str, float] = field(default_factory=dict)
    failures: dict[str, InputError] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    is_closure_inferred: bool = False
    warnings: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def ids(self) -> list[str]:
        """The ids of the specimens that have a shape or landmarks."""
        return list(dict.fromkeys([*self.shapes, *self.landmarks]))

    @property
    def problems(self) -> list[str]:
        """The messages of all failures, conflicts and unrepaired findings."""
        unrepaired = (finding for finding in self.findings if not finding.repaired)
        return [*map(str, self.failures.values()), *self.conflicts, *map(str, unrepaired)]

    def require_valid(self) -> Dataset:
        """Return the dataset, or raise one `InputError` that lists all its problems."""
        raise_problems(self.problems)
        return self


def load_dataset(
    paths: Paths,
    *,
    closed: bool | None = None,
    corresponded: bool = False,
    labels: LabelsLike | None = None,
    landmarks: Paths | None = None,
    images: Mapping[str, ImageData] | None = None,
) -> Dataset:
    """Read shapes with the landmarks in the same input, or those in `landmarks`. See `read_shapes`."""
    record_set = load_records(paths, corresponded, parse_label_selection(labels))
    if images is not None:
        validate_label_grids({key: record_set.sources[key] for key in record_set.records}, images)
    _resolve_coordinates(record_set, images)
    infer_record_types(record_set, closed, corresponded)
    raw_shapes = _validate_shapes(record_set, closed)
    shapes = resolve_raw_shapes(raw_shapes, closed)
    conflicts = _find_shape_conflicts(shapes, record_set)
    dataset = _create_dataset(record_set, include_landmarks=landmarks is None or not shapes)
    shapes = {key: _finalise_shape(shape, record_set.records[key].unit_scale) for key, shape in shapes.items()}
    dataset = replace(
        dataset,
        shapes=shapes,
        conflicts=conflicts + dataset.conflicts,
        is_closure_inferred=closed is None and any(isinstance(shape, list) for shape in raw_shapes.values()),
    )
    if landmarks is None:
        return dataset
    landmark_dataset = load_landmark_dataset(landmarks, images)
    return replace(
        dataset,
        shapes=shapes or convert_landmarks_to_point_sets(dataset),
        landmarks=landmark_dataset.landmarks,
        conflicts=dataset.conflicts + landmark_dataset.problems,
    )


def load_landmark_dataset(paths: Paths, images: Mapping[str, ImageData] | None = None) -> Dataset:
    """Read landmarks. If the input has none, its point lists are landmarks numbered from 1."""
    record_set = load_records(paths)
    _resolve_coordinates(record_set, images)
    convert_points_to_landmarks(record_set)
    return _create_dataset(record_set, include_landmarks=True)


def convert_landmarks_to_point_sets(dataset: Dataset) -> dict[str, Shape]:
    """Convert each specimen's landmarks to a point set, with the same point order in all specimens."""
    names = collect_landmark_names(dataset.landmarks.values())
    landmark_sets = {specimen_id: landmarks.select(names) for specimen_id, landmarks in dataset.landmarks.items()}
    raise_problems(
        [
            f"{dataset.sources[specimen_id]}: {specimen_id} lacks the landmarks "
            f"{format_list(np.array(names)[landmarks.missing])}; `read_landmarks` accepts missing landmarks"
            for specimen_id, landmarks in landmark_sets.items()
            if landmarks.missing.any()
        ]
    )
    return {key: Shape(landmarks.points, unit_scale=landmarks.unit_scale) for key, landmarks in landmark_sets.items()}


def _resolve_coordinates(record_set: RecordSet, images: Mapping[str, ImageData] | None) -> None:
    if images is not None:
        convert_to_image_coordinates(record_set, images)
    mark_unknown_sizes(record_set)


def _validate_shapes(record_set: RecordSet, closed: bool | None) -> dict[str, RawShape]:
    """Return the valid shapes by id, and add a failure to `record_set` for each invalid one."""
    raw_shapes = {}
    for specimen_id, record in record_set.records.items():
        try:
            if record.shape is not None:
                raw_shapes[specimen_id] = discard_declared_closure(validate_raw_shape(record.shape), closed)
        except InputError as error:
            record_set.add_failure(specimen_id, f"{record_set.format_location(specimen_id)}: {error}")
    return raw_shapes


def _finalise_shape(shape: Shape, unit_scale: float) -> Shape:
    """Set `unit_scale`, and remove the label of a single part, since a binary mask may use any value."""
    if len(shape.part_names) == 1:
        shape = Shape(shape.points, shape.cells)
    return shape if unit_scale == 1 else replace(shape, unit_scale=unit_scale)


def _find_shape_conflicts(shapes: dict[str, Shape], record_set: RecordSet) -> list[str]:
    locate = record_set.format_location
    conflicts = _find_missing_parts(shapes, record_set)
    if not conflicts and find_mixed_kinds(shapes.items()):  # locations are formatted only if they are needed
        conflicts = find_mixed_kinds((locate(specimen_id), shape) for specimen_id, shape in shapes.items())
    if shapes and (shapeless_ids := [key for key, record in record_set.records.items() if record.shape is None]):
        conflicts.append(f"{format_list(map(locate, shapeless_ids))}: only landmarks, but other specimens have a shape")
    return conflicts


def _find_missing_parts(shapes: dict[str, Shape], record_set: RecordSet) -> list[str]:
    """Describe each part that only some specimens have, naming the smaller of the two groups of specimens."""
    if all(len(shape.part_names) < 2 for shape in shapes.values()):
        return []
    ids_by_part = defaultdict(set)
    for specimen_id, shape in shapes.items():
        for name in shape.part_names:
            ids_by_part[name].add(specimen_id)
    conflicts = []
    for name, ids in ids_by_part.items():
        if other_ids := shapes.keys() - ids:
            is_missing = len(other_ids) <= len(ids)
            locations = format_list(map(record_set.format_location, sorted(other_ids if is_missing else ids)))
            cause = f"lacks the part {name!r}" if is_missing else f"has a part {name!r} that the other specimens lack"
            conflicts.append(f"{locations}: {cause}; --labels selects or merges parts")
    return conflicts


def _create_dataset(record_set: RecordSet, include_landmarks: bool) -> Dataset:
    """Create a dataset with everything but the shapes."""
    records = {key: record for key, record in record_set.records.items() if key not in record_set.failures}
    landmark_sets = {
        key: record.landmarks if record.unit_scale == 1 else replace(record.landmarks, unit_scale=record.unit_scale)
        for key, record in records.items()
        if include_landmarks and record.landmarks
    }
    return Dataset(
        landmarks=landmark_sets,
        sources=record_set.sources,
        scales={key: record.scale for key, record in records.items() if record.scale is not None},
        failures=dict(sorted(record_set.failures.items())),
        conflicts=find_landmark_conflicts(landmark_sets, record_set),
    )
