"""MeshLab's picked points, `.pp`."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from shapemodel.errors import InputError
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.record import SpecimenRecord, create_landmark_record, select_valid_names
from shapemodel.io.text_parsing import parse_numbers, read_text


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one specimen. Inactive points are missing."""
    text = read_text(path).strip()
    with translate_parser_errors("XML"):
        root = ElementTree.fromstring(text)
    elements = root.findall("point")
    if root.tag != "PickedPoints" or not elements:
        raise InputError(f"expected <point> elements in <PickedPoints>; got {len(elements)} in <{root.tag[:40]}>")
    cells = [element.get(axis, "") for element in elements for axis in "xyz"]
    line_numbers = [number for number, line in enumerate(text.split("\n"), 1) for _ in range(line.count("<point"))]
    points = parse_numbers(cells, lambda index: line_numbers[min(index // 3, len(line_numbers) - 1)]).reshape(-1, 3)
    points[[element.get("active") == "0" for element in elements]] = np.nan
    names = select_valid_names([element.get("name", "").strip() for element in elements])
    return [create_landmark_record("", points, names)]
