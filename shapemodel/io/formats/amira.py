"""Landmark sets of Amira and Avizo in ASCII, such as `.landmarkAscii`."""

import re
from pathlib import Path

from shapemodel.errors import InputError
from shapemodel.io.formats import table
from shapemodel.io.record import SpecimenRecord, create_landmark_record
from shapemodel.io.text_parsing import parse_point_rows, read_text

_SIGNATURE = re.compile(r"\s*# *(?:AmiraMesh|Avizo|HyperMesh) (.*)", re.I)
_MARKER_COUNT = re.compile(r"(?:define\s+|\bn)Markers\s+(\d{1,9})", re.I | re.A)
_COORDINATE_FIELD = re.compile(r"Markers\s*\{\s*(?:float|double)\[3\]\s+Coordinates\d*\s*\}[\s=]*(@\d+)", re.I)
_COMMENT = re.compile(r"#.*")


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one specimen per landmark set. The format has no landmark names."""
    text = read_text(path)
    if not (signature := _SIGNATURE.match(text)):
        return table.read_records(path)  # other programs use the suffixes for plain rows of coordinates
    if "BINARY" in signature[1].upper():
        raise InputError("binary Amira files are not supported; save the landmarks as Landmark Ascii")
    text = _COMMENT.sub("", text)
    count, section_names = _MARKER_COUNT.search(text), _COORDINATE_FIELD.findall(text)
    if not count or not section_names:
        raise InputError("expected a landmark set, with the lines 'define Markers' and 'Markers { float[3] … }'")
    return [_parse_section(text, name, int(count[1])) for name in section_names]


def _parse_section(text: str, name: str, landmark_count: int) -> SpecimenRecord:
    if not (section := re.search(rf"^[ \t]*{name}[ \t]*$([^@]*)", text, re.M)):
        raise InputError(f"the file is truncated: the data section {name} is missing")
    line_number = text.count("\n", 0, section.start()) + 1
    points = parse_point_rows(section[1], line_number)
    if points.shape != (landmark_count, 3):
        raise InputError(
            f"line {line_number}: expected {landmark_count} points with 3 coordinates; "
            f"got {len(points)} with {points.shape[1]}"
        )
    return create_landmark_record("", points)
