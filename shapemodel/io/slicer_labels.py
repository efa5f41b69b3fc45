"""Landmark names from the point labels of 3D Slicer's markups, point lists and tables."""

import re
from collections.abc import Sequence
from pathlib import Path

from shapemodel.io.file_warnings import warn_about_file
from shapemodel.io.record import create_numeric_names, select_valid_names

_AUTOMATIC_LABEL = re.compile(r"(.+)-(\d+)")


def infer_landmark_names(labels: Sequence[str], path: Path) -> Sequence[str] | None:
    """Return the `labels` of the file `path` as landmark names, or None if only their order identifies the points.

    Slicer's automatic labels consist of the list's name, which differs between specimens, and a counter.
    """
    matches = [match for label in labels if (match := _AUTOMATIC_LABEL.fullmatch(label))]
    if len(matches) < len(labels) or len({match[1] for match in matches}) != 1:
        return select_valid_names(labels)
    if tuple(match[2] for match in matches) != create_numeric_names(len(labels)):
        warn_about_file(path, "Slicer's labels skip numbers or are out of order; the points are numbered in file order")
    return None
