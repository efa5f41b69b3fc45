"""The public functions that write shapes and landmarks, in the format that a suffix selects."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.landmarks import LandmarksLike, as_landmark_sets
from shapemodel.checks.shapes import ShapeLike, ShapesLike, as_shape, as_shapes
from shapemodel.errors import InputError, emit_warning, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks, collect_landmark_names
from shapemodel.geometry.shape import Shape
from shapemodel.io.atomic import open_transaction, stage_file
from shapemodel.io.coordinates import SINGLE_PRECISION_WARNING, exceeds_single_precision
from shapemodel.io.file_warnings import warn_about_file
from shapemodel.io.filenames import assign_file_stems, decode_file_stem
from shapemodel.io.format_registry import READABLE_FORMATS, WRITABLE_FORMATS, Format, get_specimen_id, get_suffix
from shapemodel.io.paths import PathLike, as_path
from shapemodel.io.record import FileContent, create_numeric_names
from shapemodel.io.specimen_index import INDEX_NAME, IndexEntry, update_index

_LANDMARK_TABLE_NAME = "landmarks.csv"
_KIND_NAMES = {"curve": "curves", "surface": "surfaces", "points": "point sets", "landmarks": "landmarks"}


def get_default_suffix(shape: Shape) -> str:
    """Return `.ply` for a surface, and otherwise `.csv`."""
    return ".ply" if shape.kind == "surface" else ".csv"


def write_shape(path: PathLike, shape: ShapeLike, *, values: Mapping[str, ArrayLike] | None = None) -> None:
    """Write one shape to a file.

    Parameters
    ----------
    path : path
    shape : Shape or (n, d) array
    values : mapping of (n,) arrays, optional
        Named values at the vertices. PLY and VTK files store them as point data; other formats omit them.
    """
    output_path = as_path(path)
    shape = shape if isinstance(shape, Shape) else as_shape(shape)
    vertex_values = {str(name): _as_vertex_values(name, array, len(shape)) for name, array in (values or {}).items()}
    _write_file(output_path, {get_specimen_id(output_path): shape}, {}, vertex_values)


def write_shapes(path: PathLike, shapes: ShapesLike, *, suffix: str | None = None) -> list[Path]:
    """Write shapes to a directory, with one file each, or to one file. Return the paths of the written files.

    Parameters
    ----------
    path : path
        A directory, unless it has the suffix of a format. CSV, TSV and TPS files store many shapes, and the others one.
    shapes : dict or list of shapes or (n, d) arrays
    suffix : str, optional
        The format of the files in a directory; by default `.ply` for surfaces and otherwise `.csv`.
    """
    output_path = as_path(path)
    if isinstance(shapes, Mapping) and all(isinstance(shape, Shape) for shape in shapes.values()):
        shapes_by_id = {str(key): shape for key, shape in shapes.items() if isinstance(shape, Shape)}  # of any kinds
    else:
        shapes_by_id = as_shapes(shapes)
    return write_specimens(output_path, shapes_by_id, {}, suffix)


def write_landmarks(path: PathLike, landmarks: Mapping[str, LandmarksLike], *, suffix: str | None = None) -> list[Path]:
    """Write landmarks by specimen id, as `write_shapes` does. In a directory, CSV is the one table `landmarks.csv`."""
    return write_specimens(as_path(path), {}, as_landmark_sets(landmarks), suffix)


def write_specimens(
    path: Path, shapes: Mapping[str, Shape], landmarks: Mapping[str, Landmarks], suffix: str | None = None
) -> list[Path]:
    """Write shapes with their landmarks in one transaction; see `write_shapes`."""
    if not shapes and not landmarks:
        raise InputError(f"{path}: there are no shapes or landmarks to write")
    if any(len({value.points.shape[1] for value in values.values()}) > 1 for values in (shapes, landmarks)):
        raise InputError(f"{path}: the specimens must have one dimension; got both 2D and 3D")
    with open_transaction("write_shapes", [path]):
        if get_suffix(path) in READABLE_FORMATS and not path.is_dir():
            return [_write_file(path, shapes, landmarks)]
        return write_directory(path, shapes, landmarks, suffix and normalise_suffix(suffix))


def normalise_suffix(suffix: str) -> str:
    """Convert a format name such as "PLY" or ".ply" to a lower-case suffix."""
    return "." + str(suffix).lower().lstrip(".")


def write_directory(
    directory: Path, shapes: Mapping[str, Shape], landmarks: Mapping[str, Landmarks], suffix: str | None = None
) -> list[Path]:
    """Stage a file per specimen, and if needed a landmark table and an index table, in the open transaction."""
    if landmarks and not shapes and suffix in (None, ".csv"):
        return [_write_file(directory / _LANDMARK_TABLE_NAME, {}, landmarks)]
    file_format = WRITABLE_FORMATS.get(suffix or "")
    has_landmark_table = bool(shapes and landmarks) and not (file_format and file_format.stores_landmarks_with_shape)
    content = FileContent("", shapes, {} if has_landmark_table else _order_landmarks(landmarks, file_format))
    reserved_names = [INDEX_NAME, *[_LANDMARK_TABLE_NAME] * has_landmark_table]
    stems = assign_file_stems(content.ids, (Path(name).stem for name in reserved_names))
    paths = [
        _write_file(
            directory / (stem + (suffix or get_default_suffix(shapes[specimen_id]))),
            _select_specimen(shapes, specimen_id),
            _select_specimen(content.landmarks, specimen_id),
        )
        for specimen_id, stem in stems.items()
    ]
    unit_scales = content.unit_scales
    entries = [IndexEntry(key, path.name, unit_scales.get(key, 1.0)) for key, path in zip(stems, paths, strict=True)]
    needs_index = bool(unit_scales) or any(decode_file_stem(stem) != key for key, stem in stems.items())
    update_index(directory, entries, is_required=needs_index)
    if has_landmark_table:
        paths.append(_write_file(directory / _LANDMARK_TABLE_NAME, {}, landmarks))
    return paths


def _select_specimen[T](values: Mapping[str, T], specimen_id: str) -> dict[str, T]:
    return {specimen_id: values[specimen_id]} if specimen_id in values else {}


def _order_landmarks(landmark_sets: Mapping[str, Landmarks], file_format: Format | None) -> Mapping[str, Landmarks]:
    """Give all specimens the same landmarks in the same order, if `file_format` identifies them by order alone."""
    if file_format is None or file_format.stores_landmark_names:
        return landmark_sets
    names = collect_landmark_names(landmark_sets.values())
    return {specimen_id: landmarks.select(names) for specimen_id, landmarks in landmark_sets.items()}


def _write_file(
    path: Path,
    shapes: Mapping[str, Shape],
    landmarks: Mapping[str, Landmarks],
    vertex_values: Mapping[str, Array] | None = None,
) -> Path:
    suffix = get_suffix(path)
    with prefix_errors(path):
        file_format = _get_writable_format(suffix, {shape.kind for shape in shapes.values()} or {"landmarks"})
        content = FileContent(suffix, shapes, _order_landmarks(landmarks, file_format), vertex_values or {})
        if shapes and landmarks and not file_format.stores_landmarks_with_shape:
            emit_warning(f"{path}: omitted the landmarks, which this format cannot store; write a directory instead")
            content = replace(content, landmarks={})
        if (count := len(content.ids)) > 1 and not file_format.stores_multiple_specimens:
            raise InputError(f"the format stores one specimen; got {count}. Use a directory and --format {suffix[1:]}")
        _warn_about_losses(path, content, file_format)
        data = file_format.load_module().serialise(content)
    with stage_file(path) as temporary_path:
        temporary_path.write_bytes(data)
    return path


def _get_writable_format(suffix: str, kinds: set[str]) -> Format:
    for kind in kinds:
        if suffix not in WRITABLE_FORMATS or kind not in WRITABLE_FORMATS[suffix].writable_kinds:
            suffixes = " ".join(key for key, value in WRITABLE_FORMATS.items() if kind in value.writable_kinds)
            raise InputError(f"{_KIND_NAMES[kind]} are written as {suffixes}; got {suffix or 'no suffix'}")
    return WRITABLE_FORMATS[suffix]


def _warn_about_losses(path: Path, content: FileContent, file_format: Format) -> None:
    """Warn if `file_format` loses the precision, part labels or landmark names of `content`."""
    shapes = content.shapes.values()
    if file_format.is_single_precision and any(exceeds_single_precision(shape.points) for shape in shapes):
        warn_about_file(path, SINGLE_PRECISION_WARNING)
    if not file_format.stores_part_labels and any(shape.kind == "surface" and shape.part_names for shape in shapes):
        warn_about_file(path, "the format cannot store part labels; PLY and VTK can")
    if not file_format.stores_landmark_names:
        names = collect_landmark_names(content.landmarks.values())
        if names != create_numeric_names(len(names)):
            order = ", ".join(f"{number}={name}" for number, name in enumerate(names, 1))
            warn_about_file(path, f"the format has no names for landmarks, which are written in the order {order}")


def _as_vertex_values(name: str, values: ArrayLike, vertex_count: int) -> Array:
    array = np.asarray(values)
    if array.shape != (vertex_count,) or array.dtype.kind not in "biuf":
        raise InputError(f"values[{name!r}] must be {vertex_count} numbers; got {array.dtype} of shape {array.shape}")
    return array.astype(float)
