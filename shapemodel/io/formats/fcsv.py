"""3D Slicer's legacy point lists, `.fcsv`."""

import csv
import re
from pathlib import Path

import numpy as np

from shapemodel.errors import InputError
from shapemodel.io.coordinates import convert_to_lps
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.formats import table
from shapemodel.io.record import SpecimenRecord, create_landmark_record
from shapemodel.io.slicer_labels import infer_landmark_names
from shapemodel.io.text_parsing import parse_numbers, read_text

_SETTING = re.compile(r"^#\s*(\w+)\s*=(.*)", re.M)
_COORDINATE_SYSTEMS = {"0": "RAS", "1": "LPS"}
_DEFAULT_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
# Slicer can leave a carriage return before the last two fields of a row. The line count is preserved.
_DETACHED_FIELDS = re.compile(r"\n(,\d,\d)$", re.M)
_STATUS_INDEX = 14  # of the position status, which the header does not list
_UNDEFINED_STATUSES = ("0", "1", "3")  # undefined, preview and skipped; 2 is defined


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one specimen, in LPS coordinates. Points whose position is not defined are missing."""
    text = _DETACHED_FIELDS.sub(r"\1\n", read_text(path))
    settings = {key.lower(): value.strip(" ,") for key, value in _SETTING.findall(text)}
    if not settings.keys() & {"coordinatesystem", "columns"} and "vtkMRML" not in text:
        return table.read_records(path)  # Statismo uses the suffix for plain rows of coordinates
    column_names = settings.get("columns", _DEFAULT_COLUMNS).lower().replace(" ", "").split(",")
    cells, line_numbers, labels, is_missing = [], [], [], []
    for line_number, line in enumerate(text.split("\n"), 1):
        if line.strip(" ,") and not line.startswith("#"):
            with translate_parser_errors("a 3D Slicer point list"):
                row = [cell.strip() for cell in next(csv.reader([line]))]
            fields = dict(zip(column_names, row, strict=False))
            if not fields.keys() >= set("xyz"):
                raise InputError(f"line {line_number}: expected {','.join(column_names[:4])}; got {line[:40]!r}")
            cells += [fields[axis] for axis in "xyz"]
            line_numbers.append(line_number)
            labels.append(fields.get("label", ""))
            is_missing.append(len(row) > _STATUS_INDEX and row[_STATUS_INDEX] in _UNDEFINED_STATUSES)
    points = parse_numbers(cells, lambda index: line_numbers[index // 3]).reshape(-1, 3)
    points[np.array(is_missing, dtype=bool)] = np.nan
    coordinate_system = settings.get("coordinatesystem", "RAS").upper()
    points = convert_to_lps(points, _COORDINATE_SYSTEMS.get(coordinate_system, coordinate_system))
    return [create_landmark_record("", points, infer_landmark_names(labels, path))]
