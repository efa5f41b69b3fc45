"""PTS landmarks in two dialects: iBUG's, between braces, and IDAV Landmark's, each after its name."""

import re
from pathlib import Path

import numpy as np

from shapemodel.errors import InputError
from shapemodel.io.formats import table
from shapemodel.io.record import SpecimenRecord, create_landmark_record
from shapemodel.io.text_parsing import parse_point_rows, read_text

_IBUG_HEADER = re.compile(r"\s*version\s*:.*\s+n_points\s*:\s*(\d{1,9})\s*\{", re.I)
_IDAV_HEADER = re.compile(r"\s*version[ \t]+\S+\s+(\d{1,9})[ \t]*$", re.I | re.M)
_LEADING_NAME = re.compile(r"^[ \t]*(\S+)", re.M)
_IDAV_MISSING_COORDINATE = 9999


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one specimen. iBUG's pixel coordinates start at 1, and are converted to start at 0."""
    text = read_text(path)
    header = _IBUG_HEADER.match(text) or _IDAV_HEADER.match(text)
    if header is None:
        return table.read_records(path)  # other programs use the suffix for plain rows of coordinates
    body, first_line_number = text[header.end() :], header[0].count("\n") + 1
    if header.re is _IBUG_HEADER:
        points, names = parse_point_rows(body.partition("}")[0], first_line_number), None
        if points.shape[1] == 2:
            points -= 1
    else:
        points, names = parse_point_rows(_LEADING_NAME.sub("", body), first_line_number), _LEADING_NAME.findall(body)
        points[(points == _IDAV_MISSING_COORDINATE).all(axis=1)] = np.nan
    if len(points) != int(header[1]) or len(names or points) != len(points):
        line_number = text.count("\n", 0, header.end(1)) + 1
        raise InputError(f"line {line_number}: it declares {header[1]} points, but {len(points)} follow")
    return [create_landmark_record("", points, names)]
