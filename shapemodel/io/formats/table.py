"""Tables of coordinates in CSV, text and Excel files: long (a row per point) or wide (a row per specimen)."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapemodel.errors import InputError, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import collect_landmark_names
from shapemodel.geometry.shape import Shape
from shapemodel.io.errors import NoShapeDataError
from shapemodel.io.file_warnings import warn_about_file
from shapemodel.io.record import FileContent, SpecimenRecord
from shapemodel.io.tabular.fast_path import read_plain_curve
from shapemodel.io.tabular.header_detection import detect_layout
from shapemodel.io.tabular.sheets import format_csv, get_delimiter, read_sheets
from shapemodel.io.tabular.specimen_rows import extract_records
from shapemodel.io.text_parsing import format_rows, is_number

# A closing segment this many times longer than every other would be read as the gap of an open curve.
_LONG_CLOSING_SEGMENT_RATIO = 3


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read a table, or each sheet of a workbook that has coordinates."""
    if (points := read_plain_curve(path)) is not None:
        return [SpecimenRecord(shape=[points])]
    sheets = read_sheets(path)
    tables, errors = [], []
    for sheet in sheets:
        try:
            tables.append((sheet, detect_layout(sheet)))
        except InputError as error:
            errors.append(error)
    if not tables:
        if path.suffix.lower() == ".txt" and not any(is_number(row[-1]) for row in sheets[0].rows):
            raise NoShapeDataError("expected rows of coordinates; got only text")
        raise errors[0]
    if len(sheets) == 1:
        return extract_records(*tables[0], path)
    records = []
    for sheet, layout in tables:
        with prefix_errors(f"sheet {sheet.name}"):
            default_name = sheet.name if len(tables) > 1 else ""
            records += [
                replace(record, name=record.name or default_name) for record in extract_records(sheet, layout, path)
            ]
    if errors:
        warn_about_file(path, "skipped the sheets without coordinates")
    return records


def serialise(content: FileContent) -> bytes:
    """Format the shapes or, without any, the landmarks as a long table. A single shape has no column `shape`."""
    format_lines = _format_shapes if content.shapes else _format_landmarks
    return "".join(format_lines(content, get_delimiter(content.suffix))).encode(errors="replace")


def _format_shapes(content: FileContent, delimiter: str) -> Iterator[str]:
    polylines = {specimen_id: _split_polylines(shape) for specimen_id, shape in content.shapes.items()}
    has_ids, has_parts = len(polylines) > 1, any(len(parts) > 1 for parts in polylines.values())
    unit_scales = content.unit_scales if has_ids else {}
    header = ["shape"] * has_ids + list("xyz"[: content.dimension])
    yield delimiter.join(header + ["part"] * has_parts + ["unit_scale"] * bool(unit_scales)) + "\n"
    for specimen_id, parts in polylines.items():
        prefix = _format_prefix(specimen_id, delimiter) if has_ids else ""
        line_end = _format_line_end(unit_scales.get(specimen_id), delimiter)
        for number, points in enumerate(parts, 1):
            yield format_rows(points, delimiter, prefix, f"{delimiter}{number}" * has_parts + line_end)


def _format_landmarks(content: FileContent, delimiter: str) -> Iterator[str]:
    unit_scales = content.unit_scales
    yield delimiter.join(["shape", "landmark", *"xyz"[: content.dimension], *["unit_scale"] * bool(unit_scales)]) + "\n"
    name_cells = {name: _format_prefix(name, delimiter) for name in collect_landmark_names(content.landmarks.values())}
    for specimen_id, landmarks in content.landmarks.items():
        prefix = _format_prefix(specimen_id, delimiter)
        line_end = _format_line_end(unit_scales.get(specimen_id), delimiter)
        rows = format_rows(landmarks.points, delimiter).replace("NaN", "").splitlines()
        yield from (prefix + name_cells[name] + row + line_end for name, row in zip(landmarks.names, rows, strict=True))


def _format_prefix(text: str, delimiter: str) -> str:
    """Format `text` as an escaped cell, followed by the delimiter."""
    return format_csv([[text, ""]], delimiter).removesuffix("\n")


def _format_line_end(unit_scale: float | None, delimiter: str) -> str:
    return "\n" if unit_scale is None else format_csv([["", unit_scale]], delimiter)


def _split_polylines(shape: Shape) -> list[Array]:
    """Return the points of each part, repeating the first point of a closed one that would be read as open."""
    if shape.kind != "curve":
        return [shape.points]
    polylines = []
    for part in shape.parts() if shape.part_count > 1 else [shape]:
        points = part.points
        polylines.append(
            np.vstack([points, points[:1]]) if part.closed and _has_long_closing_segment(points) else points
        )
    return polylines


def _has_long_closing_segment(points: Array) -> bool:
    first, second, last = points[[0, 1 % len(points), -1]].tolist()
    max_length = math.dist(first, last) / _LONG_CLOSING_SEGMENT_RATIO
    if math.dist(first, second) >= max_length:  # the usual case, decided without the other segments
        return False
    return bool(np.linalg.norm(np.diff(points, axis=0), axis=1).max() < max_length)
