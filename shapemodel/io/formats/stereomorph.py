"""StereoMorph's shape files: landmarks and curves between tags that resemble XML, but have unquoted attributes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.io.record import SpecimenRecord, create_landmarks
from shapemodel.io.text_parsing import parse_numbers, parse_point_rows, read_text

_START_TAG = re.compile(r"<([^\s<>/]+)[^<>]*>")


class _Element(NamedTuple):
    body: str
    line_number: int


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one specimen: its 3D reconstruction if it has one, else its scaled coordinates, else its pixels.

    The curves are the parts of its shape, in the alphabetical order of their names.
    """
    root = _split_elements(_Element(read_text(path), 1)).get("shapes")
    elements = {} if root is None else _split_elements(root)
    if (reconstruction := _parse_record(elements, "")) is not None:
        return [reconstruction]
    scaled, pixels = _parse_record(elements, ".scaled"), _parse_record(elements, ".pixel")
    if scaled is None:
        return [] if pixels is None else [replace(pixels, y_axis="down")]
    return [scaled if pixels is None else _recover_scale(scaled, pixels)]


def _recover_scale(scaled: SpecimenRecord, pixels: SpecimenRecord) -> SpecimenRecord:
    """Record the factor and the direction of y that relate the `scaled` coordinates to the `pixels`."""
    scaled_points, pixel_points = _get_first_points(scaled), _get_first_points(pixels)
    if scaled_points.shape != pixel_points.shape or pixel_points.shape[1] != 2:
        return scaled
    with np.errstate(all="ignore"):
        x_scale, y_scale = np.nansum(scaled_points * pixel_points, axis=0) / np.nansum(pixel_points**2, axis=0)
    if not 0 < x_scale < np.inf:
        return scaled
    return replace(scaled, y_axis="up_from_top" if y_scale < 0 else "down", scale=float(x_scale))


def _split_elements(parent: _Element) -> dict[str, _Element]:
    """Return the non-empty children of `parent` by tag name."""
    text, elements, position, line_number = parent.body, {}, 0, parent.line_number
    while tag := _START_TAG.search(text, position):
        line_number += text.count("\n", position, tag.end())
        position = text.find(f"</{tag[1]}>", tag.end())
        if position < 0:
            raise InputError(f"line {line_number}: the file is truncated: <{tag[1][:40]}> has no end tag")
        if (body := text[tag.end() : position]).strip():
            elements[tag[1]] = _Element(body, line_number)
        line_number += body.count("\n")
    return elements


def _parse_record(elements: dict[str, _Element], tag_suffix: str) -> SpecimenRecord | None:
    """Parse the elements `landmarks` and `curves` with `tag_suffix`; return None if neither exists."""
    landmarks = curves = None
    if element := elements.get("landmarks" + tag_suffix):
        landmarks = create_landmarks(*_parse_named_points(element))
    if element := elements.get("curves" + tag_suffix):
        curves = [parse_point_rows(*curve) for _, curve in sorted(_split_elements(element).items())] or None
    return None if landmarks is None and curves is None else SpecimenRecord("", curves, landmarks)


def _parse_named_points(element: _Element) -> tuple[Array, list[str]]:
    """Parse rows of a name and coordinates. Names may contain spaces if the cells are separated by tabs."""
    lines = {number: line.strip() for number, line in enumerate(element.body.split("\n"), element.line_number)}
    rows = {number: line.split("\t" if "\t" in line else None) for number, line in lines.items() if line}
    line_numbers, width = list(rows), len(next(iter(rows.values())))
    for line_number, row in rows.items():
        if len(row) != width or width not in (3, 4):
            raise InputError(f"line {line_number}: expected a name and coordinates; got {lines[line_number][:40]!r}")
    cells = [cell for row in rows.values() for cell in row[1:]]
    points = parse_numbers(cells, lambda index: line_numbers[index // (width - 1)])
    return points.reshape(len(rows), -1), [row[0].strip() for row in rows.values()]


def _get_first_points(record: SpecimenRecord) -> Array:
    """Return the landmarks or, without any, the first curve."""
    if record.landmarks is not None:
        return record.landmarks.points
    assert isinstance(record.shape, list)
    return record.shape[0]
