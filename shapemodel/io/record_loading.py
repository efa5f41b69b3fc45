"""Loading of files and directories into specimen records by id, collecting the errors of all files."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.shape import Shape
from shapemodel.io.errors import NoShapeDataError
from shapemodel.io.file_discovery import list_files
from shapemodel.io.file_warnings import group_file_warnings, warn_about_file
from shapemodel.io.format_registry import IMAGE_SUFFIXES, READABLE_FORMATS, detect_format, get_specimen_id
from shapemodel.io.labels import LabelSelection, select_parts
from shapemodel.io.paths import Paths, as_existing_paths
from shapemodel.io.record import SpecimenRecord
from shapemodel.io.specimen_index import INDEX_NAMES, IndexEntry, read_index

type _FileResult = list[SpecimenRecord] | InputError


@dataclass
class RecordSet:
    """Specimen records, their source files, and the errors of unusable files and specimens, each by id."""

    records: dict[str, SpecimenRecord] = field(default_factory=dict)
    sources: dict[str, Path] = field(default_factory=dict)
    failures: dict[str, InputError] = field(default_factory=dict)

    def format_location(self, specimen_id: str) -> str:
        """Format the specimen's file, followed by its id unless that is the file's stem."""
        path = self.sources[specimen_id]
        return str(path) if get_specimen_id(path) == specimen_id else f"{path}: {specimen_id}"

    def add_failure(self, specimen_id: str, message: str) -> None:
        """Record an error, appending it to an earlier one of the same id."""
        earlier = self.failures.get(specimen_id)
        self.failures[specimen_id] = InputError(f"{earlier}; {message}" if earlier else message)

    def add_record(self, specimen_id: str, record: SpecimenRecord, path: Path) -> None:
        """Add a record. A shape and landmarks with the same id are merged; any other duplicate id is a failure."""
        if (existing := self.records.get(specimen_id)) is None:
            self.records[specimen_id], self.sources[specimen_id] = record, path
        elif existing.landmarks is None and record.shape is None:
            self.records[specimen_id] = _merge_records(existing, record)
        elif existing.shape is None and record.landmarks is None:
            self.records[specimen_id], self.sources[specimen_id] = _merge_records(record, existing), path
        elif (other_path := self.sources[specimen_id]) == path:
            self.add_failure(specimen_id, f"{path}: more than one specimen is named {specimen_id!r}")
        else:
            self.add_failure(specimen_id, f"{other_path} and {path} both contain a specimen named {specimen_id!r}")


def load_records(paths: Paths, corresponded: bool = False, labels: LabelSelection = None) -> RecordSet:
    """Read every file of `paths`, and return the records sorted by id. The parameters are those of `read_shapes`."""
    record_set, input_paths = RecordSet(), as_existing_paths(paths)
    with group_file_warnings():
        for input_path in input_paths:
            if input_path.is_dir():
                results: Iterable[tuple[Path, _FileResult]] = _read_directory(input_path, corresponded, labels)
            elif len(input_paths) > 1 and read_index(input_path) is not None:  # matched by a shell pattern
                continue
            else:
                results = [(input_path, _read_file(input_path, corresponded, labels))]
            is_among_files = len(input_paths) > 1 or input_path.is_dir()
            for path, result in results:
                if isinstance(result, InputError):
                    record_set.add_failure(get_specimen_id(path), f"{path}: {result}")
                else:
                    _add_file(record_set, path, result, is_among_files)
    for directory in dict.fromkeys(path if path.is_dir() else path.parent for path in input_paths):
        _apply_index_tables(record_set, directory)
    record_set.records = {
        specimen_id: record
        for specimen_id, record in sorted(record_set.records.items())
        if specimen_id not in record_set.failures
    }
    return record_set


def _read_directory(directory: Path, corresponded: bool, labels: LabelSelection) -> Iterator[tuple[Path, _FileResult]]:
    paths, skipped_paths = list_files(directory, READABLE_FORMATS)
    image_paths = []
    has_data = has_tracings = False
    for path in paths:
        if path.name.lower().endswith(IMAGE_SUFFIXES):
            image_paths.append(path)
        elif read_index(path) is None:
            result = _read_file(path, corresponded, labels)
            if isinstance(result, NoShapeDataError):
                skipped_paths.append(path)
                continue
            has_data = True
            has_tracings = has_tracings or isinstance(result, InputError) or any(map(_is_tracing, result))
            yield path, result
    if has_tracings:  # the images are then the traced photographs, not masks
        skipped_paths += image_paths
    else:
        yield from ((path, _read_file(path, corresponded, labels)) for path in image_paths)
    skipped_names = format_list(sorted(path.name for path in skipped_paths))
    if not has_data and not image_paths:
        details = f", only {skipped_names}" if skipped_paths else ""
        raise InputError(f"{directory}: the directory contains no shapes or landmarks{details}")
    if skipped_paths:
        emit_warning(f"{directory}: skipped {skipped_names}")


def _is_tracing(record: SpecimenRecord) -> bool:
    return record.shape is not None or record.has_unnamed_landmarks or record.y_axis is not None


def _read_file(path: Path, corresponded: bool, labels: LabelSelection) -> _FileResult:
    try:
        file_format = detect_format(path)
        if path.stat().st_size == 0:
            raise InputError("the file is empty")
        if corresponded and not file_format.preserves_vertex_order:
            name = file_format.module_name.upper()
            raise InputError(f"{name} keeps no vertex order, so its points cannot correspond; use PLY, OBJ or VTK")
        records: list[SpecimenRecord]
        if file_format.is_label_volume:
            records = file_format.load_module().read_records(path, labels)
        else:
            records = file_format.load_module().read_records(path)
            records = records if labels is None else [_select_labels(record, labels) for record in records]
        return records if any(map(_has_points, records)) else InputError("the file contains no points")
    except InputError as error:
        return error
    except OSError as error:
        return InputError(error.strerror or str(error))
    except MemoryError:
        return InputError("there is not enough memory to read the file")


def _has_points(record: SpecimenRecord) -> bool:
    return record.shape is not None or record.landmarks is not None


def _select_labels(record: SpecimenRecord, labels: tuple[str, ...]) -> SpecimenRecord:
    if record.shape is None:
        return record
    if not isinstance(record.shape, Shape) or record.shape.cell_labels is None:
        raise InputError(f"labels={','.join(labels)!r} requires a label volume or a mesh with part labels")
    return replace(record, shape=select_parts(record.shape, labels))


def _add_file(record_set: RecordSet, path: Path, records: list[SpecimenRecord], is_among_files: bool) -> None:
    """Add the records of one file, naming unnamed ones by the file's stem and their index."""
    if len(records) == 1:
        (record,) = records
        use_stem = not record.name or (is_among_files and detect_format(path).has_file_local_ids)
        ids = [get_specimen_id(path) if use_stem else record.name]
    else:
        stem, digit_count = get_specimen_id(path), len(str(len(records)))
        ids = [record.name or f"{stem}_{number:0{digit_count}}" for number, record in enumerate(records, 1)]
    empty_ids = []
    for specimen_id, record in zip(ids, records, strict=True):
        if _has_points(record):
            record_set.add_record(specimen_id, record, path)
        else:
            empty_ids.append(specimen_id)
    if empty_ids:
        warn_about_file(path, f"skipped the specimens without points: {format_list(empty_ids)}")
    validate_limit("shapes", len(record_set.records))


def _merge_records(shape_record: SpecimenRecord, landmark_record: SpecimenRecord) -> SpecimenRecord:
    return replace(
        shape_record,
        landmarks=landmark_record.landmarks,
        has_unnamed_landmarks=landmark_record.has_unnamed_landmarks,
    )


def _apply_index_tables(record_set: RecordSet, directory: Path) -> None:
    """Restore the ids and true sizes that the index tables of `directory` record for its files."""
    records, sources = record_set.records, record_set.sources
    for entry in (entry for name in INDEX_NAMES for entry in read_index(directory / name) or ()):
        path, specimen_id = directory / entry.file_name, entry.specimen_id
        if (stem_id := get_specimen_id(path)) != specimen_id and sources.get(stem_id) == path:
            record_set.add_record(specimen_id, records.pop(stem_id), sources.pop(stem_id))
        if specimen_id in records and sources[specimen_id].parent == directory:
            unit_scale = _compute_unit_scale(records[specimen_id], entry)
            records[specimen_id] = replace(records[specimen_id], unit_scale=unit_scale)


def _compute_unit_scale(record: SpecimenRecord, entry: IndexEntry) -> float:
    """Divide the specimen's true size by the size of its coordinates."""
    if entry.size is None or record.shape is None:
        return math.nan if entry.size is not None and math.isnan(entry.size) else entry.scale
    points = record.shape.points if isinstance(record.shape, Shape) else np.concatenate(record.shape)
    radius = float(compute_centroid_radius(points))
    unit_scale = entry.size / radius if radius > 0 else math.nan
    return 1.0 if math.isclose(unit_scale, 1) else unit_scale
