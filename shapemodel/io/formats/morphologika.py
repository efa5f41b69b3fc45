"""Morphologika's text files: sections such as `[individuals]`, `[names]` and `[rawpoints]`."""

import re
from pathlib import Path
from typing import NamedTuple

from shapemodel.errors import InputError
from shapemodel.io.record import SpecimenRecord, create_landmark_record
from shapemodel.io.text_parsing import parse_point_rows, read_text

_SECTION_HEADER = re.compile(r"^[ \t]*\[ *([a-z]+) *\][ \t,;]*$", re.I | re.M)
_COMMENT_LINE = re.compile(r"^[ \t]*['‘’].*", re.M)
_COUNT = re.compile(r"\s*(\d{1,9})[\s,;]*", re.A)


class _Section(NamedTuple):
    body: str
    line_number: int


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read the landmarks and names of all individuals. Labels, groups and wireframes are ignored."""
    sections = _split_sections(_COMMENT_LINE.sub("", read_text(path)))
    if missing := [name for name in ("individuals", "landmarks", "dimensions", "rawpoints") if name not in sections]:
        raise InputError(f"a Morphologika file requires the section [{missing[0]}]")
    specimen_count, landmark_count, dimension = (
        _parse_count(name, sections[name]) for name in ("individuals", "landmarks", "dimensions")
    )
    points = parse_point_rows(*sections["rawpoints"])
    if points.shape != (specimen_count * landmark_count, dimension):
        raise InputError(
            f"line {sections['rawpoints'].line_number}: expected {specimen_count} × {landmark_count} points with "
            f"{dimension} coordinates; got {len(points)} with {points.shape[1]}"
        )
    names = [""] * specimen_count
    if "names" in sections:
        names = list(filter(None, map(str.strip, sections["names"].body.split("\n"))))
        if len(names) != specimen_count:
            raise InputError(f"line {sections['names'].line_number}: expected {specimen_count} names; got {len(names)}")
    return list(map(create_landmark_record, names, points.reshape(specimen_count, -1, dimension), strict=True))


def _split_sections(text: str) -> dict[str, _Section]:
    preamble, *fields = _SECTION_HEADER.split(text)
    sections, line_number = {}, preamble.count("\n") + 1
    for name, body in zip(fields[::2], fields[1::2], strict=True):
        if name.lower() in sections:
            raise InputError(f"line {line_number}: a second section [{name}]")
        sections[name.lower()] = _Section(body, line_number)
        line_number += body.count("\n")
    return sections


def _parse_count(name: str, section: _Section) -> int:
    if not (match := _COUNT.fullmatch(section.body)) or int(match[1]) == 0:
        raise InputError(
            f"line {section.line_number}: expected a positive count after [{name}]; got {section.body.strip()[:40]!r}"
        )
    return int(match[1])
