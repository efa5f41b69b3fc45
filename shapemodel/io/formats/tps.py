"""TPS, the format of tpsDig and geomorph: for each specimen its landmarks, curves, id and scale."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from shapemodel.checks.closed_curve_detection import detect_closed_curves
from shapemodel.checks.shapes import RawShape
from shapemodel.errors import InputError, format_list, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.io.file_warnings import warn_about_file
from shapemodel.io.record import FileContent, SpecimenRecord, create_landmarks
from shapemodel.io.text_parsing import format_rows, is_number, parse_numbers, parse_point_rows, read_text

_KEYWORD_LINE = re.compile(r"\n[ \t]*([A-Za-z][A-Za-z3]*)[ \t]*=(.*)")
_COUNT = re.compile(r"(\d{1,9})(?:\s+(.*))?", re.A)
_CURVE_GROUP_KEYWORDS = ("CURVES", "OUTLINES")
_UNSUPPORTED_KEYWORDS = ("CHAIN", "RADII", "RADIIXY")
_MISSING_COORDINATE = -1.0
_OPEN_CURVES_COMMENT = "open curves"  # TPS can declare only closed ones
_MIN_PIXEL_EXTENT = 30  # no specimen is digitised at a smaller size
_SAMPLE_RECORD_COUNT = 100


class _Entry(NamedTuple):
    """A line `KEYWORD=value`, and the text up to the next such line."""

    keyword: str
    value: str
    body: str
    line_number: int


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read the specimens of a TPS file, with `SCALE` applied."""
    entry_groups: list[list[_Entry]] = []
    for entry in _split_entries(read_text(path)):
        if entry.keyword in ("LM", "LM3"):
            entry_groups.append([])
        elif not entry_groups:
            raise InputError(f"line {entry.line_number}: {entry.keyword}= comes before any LM=")
        entry_groups[-1].append(entry)
    if not entry_groups:
        raise InputError("expected a line LM=, which starts each specimen of a TPS file")
    with np.errstate(over="ignore"):
        records = list(map(_parse_record, entry_groups))
        if _is_scaled_twice(records):
            warn_about_file(
                path,
                "SCALE was applied, but the coordinates are too small for pixels. If they already include it, shapes "
                "are correct but sizes are not: in a copy of the file, replace all SCALE= with COMMENT=",
            )
    return _assign_unique_names(records, path)


def serialise(content: FileContent) -> bytes:
    """Format each specimen's landmarks, or point set, and curves. Closed curves are `OUTLINES`."""
    landmark_count = max(map(len, content.landmarks.values()), default=0)
    unit_scales, blocks = content.unit_scales, []
    for specimen_id in content.ids:
        shape = content.shapes.get(specimen_id)
        if specimen_id in content.landmarks:
            points = content.landmarks[specimen_id].points.copy()
        elif shape is not None and shape.kind == "points":
            points = shape.points.copy()
        else:
            points = np.full((landmark_count, content.dimension), np.nan)
        # A true position of (-1, -1) is moved by one rounding step, so that it is not read as missing.
        points[(points == _MISSING_COORDINATE).all(axis=1), 0] = np.nextafter(_MISSING_COORDINATE, 0)
        points[np.isnan(points)] = _MISSING_COORDINATE
        blocks += [f"{'LM3' if content.dimension == 3 else 'LM'}={len(points)}\n", format_rows(points)]
        if shape is not None and shape.kind == "curve":
            blocks += _format_curves(shape)
        blocks.append(f"ID={' '.join(specimen_id.splitlines())}\n")
        if unit_scales and not math.isnan(unit_scales[specimen_id]):
            blocks.append(f"SCALE={float(unit_scales[specimen_id])!r}\n")
    return "".join(blocks).encode(errors="replace")


def _format_curves(curve: Shape) -> Iterator[str]:
    parts = curve.parts() if curve.part_count > 1 else [curve]
    yield f"{'OUTLINES' if curve.closed else 'CURVES'}={len(parts)}\n"
    for part in parts:
        points = np.vstack([part.points, part.points[:1]]) if part.closed and not curve.closed else part.points
        yield f"POINTS={len(points)}\n{format_rows(points)}"
    if not any(part.closed for part in parts) and any(detect_closed_curves([part.points])[0] for part in parts):
        yield f"COMMENT={_OPEN_CURVES_COMMENT}\n"


def _split_entries(text: str) -> Iterator[_Entry]:
    preamble, *fields = _KEYWORD_LINE.split("\n" + text)
    line_number = preamble.count("\n") + 1
    if fields and len(tokens := preamble.split()[-2:]) == 2 and all(map(is_number, tokens)):
        raise InputError(f"line {line_number}: there are coordinates before the first LM=")
    for keyword, value, body in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        yield _Entry(keyword.upper(), value.strip(), body, line_number)
        line_number += 1 + body.count("\n")


def _parse_record(entries: list[_Entry]) -> SpecimenRecord:
    header = entries[0]
    points, attributes = _parse_points(header), _collect_attributes(entries)
    if "-1" in header.body:
        points[(points == _MISSING_COORDINATE).all(axis=1)] = np.nan
    scale = _parse_scale(attributes["SCALE"]) if "SCALE" in attributes else None
    values = {keyword: entry.value for keyword, entry in attributes.items()}
    shape = _parse_curves(entries, scale or 1, is_open=values.get("COMMENT") == _OPEN_CURVES_COMMENT)
    with prefix_errors(f"line {header.line_number}"):
        landmarks = create_landmarks(points * (scale or 1)) if len(points) else None
    return SpecimenRecord(
        name=values.get("ID") or "".join(header.value.split(maxsplit=1)[1:]),
        shape=shape,
        landmarks=landmarks,
        has_unnamed_landmarks=True,
        y_axis="up_from_bottom",
        scale=scale,
        image_stem=PureWindowsPath(values["IMAGE"]).stem if "IMAGE" in values else "",
    )


def _collect_attributes(entries: list[_Entry]) -> dict[str, _Entry]:
    """Validate the entries of one specimen that have no coordinates, and return them by keyword."""
    attributes: dict[str, _Entry] = {}
    for entry in entries[1:]:
        location = f"line {entry.line_number}"
        if entry.keyword == "POINTS":
            continue
        if entry.keyword in _UNSUPPORTED_KEYWORDS:
            raise InputError(f"{location}: {entry.keyword}= is not supported; save the outline as coordinates")
        if entry.keyword in ("ID", "SCALE", "IMAGE") and entry.keyword in attributes:
            raise InputError(f"{location}: a second {entry.keyword}= in the specimen of line {entries[0].line_number}")
        if entry.keyword not in ("COMMENT", "VARIABLES") and any(map(is_number, entry.body.split()[:1])):
            raise InputError(f"{location}: coordinates follow {entry.keyword}=, without LM= or POINTS=")
        attributes[entry.keyword] = entry
    return attributes


def _parse_curves(entries: list[_Entry], scale: float, is_open: bool) -> RawShape | None:
    """Parse the `POINTS` blocks of one specimen. More blocks than declared are read; fewer indicate truncation."""
    groups: list[tuple[_Entry | None, list[Array]]] = [(None, [])]
    for entry in entries:
        if entry.keyword in _CURVE_GROUP_KEYWORDS:
            groups.append((entry, []))
        elif entry.keyword == "POINTS":
            groups[-1][1].append(_parse_points(entry) * scale)
    for header, curves in groups:
        if header is not None and len(curves) < _parse_count(header):
            raise InputError(
                f"line {header.line_number}: it declares {header.keyword}={header.value}, but {len(curves)} follow"
            )
    polylines = [points for _, curves in groups for points in curves]
    is_closed = all(header is not None and header.keyword == "OUTLINES" for header, curves in groups if curves)
    if (is_closed or is_open) and len({points.shape[1] for points in polylines}) == 1 and min(map(len, polylines)) > 1:
        parts = [Shape.curve(points, is_closed) for points in polylines]
        return Shape.join(parts) if len(parts) > 1 else parts[0]
    return polylines or None


def _parse_count(entry: _Entry) -> int:
    if not (match := _COUNT.fullmatch(entry.value)):
        raise InputError(f"line {entry.line_number}: expected a count after {entry.keyword}=; got {entry.value[:40]!r}")
    return int(match[1])


def _parse_points(entry: _Entry) -> Array:
    count, points = _parse_count(entry), parse_point_rows(entry.body, entry.line_number)
    if len(points) != count:
        raise InputError(
            f"line {entry.line_number}: it declares {entry.keyword}={count}, but {len(points)} points follow"
        )
    if points.shape[1] not in (2, 3):
        raise InputError(f"line {entry.line_number + 1}: expected 2 or 3 coordinates; got {points.shape[1]}")
    return points


def _parse_scale(entry: _Entry) -> float | None:
    (scale,) = parse_numbers([entry.value], lambda _: entry.line_number).tolist()
    if scale <= 0 or scale == math.inf:
        raise InputError(f"line {entry.line_number}: SCALE must be a positive number; got {entry.value}")
    return None if math.isnan(scale) else float(scale)


def _is_scaled_twice(records: list[SpecimenRecord]) -> bool:
    """Return whether the stored coordinates seem to include their `SCALE` already, as some programs write them."""
    pixel_extents = [
        np.ptp(points, axis=0).max() / record.scale
        for record in records[:_SAMPLE_RECORD_COUNT]
        if record.landmarks and record.scale and record.scale < 1
        if len(points := record.landmarks.drop_missing().points) > 2
    ]
    return bool(pixel_extents) and bool(np.median(pixel_extents) < _MIN_PIXEL_EXTENT)


def _assign_unique_names(records: list[SpecimenRecord], path: Path) -> list[SpecimenRecord]:
    """Name records by their ids; if ids repeat, by their images, or else by id and position in the file."""
    names = [record.name or record.image_stem for record in records]
    duplicates = {name: count for name, count in Counter(names).items() if name and count > 1}
    image_stems = [record.image_stem for record in records]
    if duplicates and all(image_stems) and len(set(image_stems)) == len(records):
        warn_about_file(path, f"the ids {format_list(duplicates)} are repeated; specimens are named by their images")
        names = image_stems
    elif duplicates:
        warn_about_file(path, f"the ids {format_list(duplicates)} are repeated; each gets its position, such as #2")
        names = [f"{name}#{number}" if name in duplicates else name for number, name in enumerate(names, 1)]
    return [
        record if record.name == name else replace(record, name=name)
        for record, name in zip(records, names, strict=True)
    ]
