"""NumPy arrays: `(n, d)` for one specimen, or `(s, n, d)` for many."""

from pathlib import Path

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import validate_limit
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.record import SpecimenRecord, create_landmark_record


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read an array `(n, d)` as a curve, and an array `(s, n, d)` as the landmarks of s specimens."""
    with translate_parser_errors("a numeric NumPy array"):
        array: Array = np.lib.format.open_memmap(path, mode="r")
    if array.ndim == 3 and array.shape[1] == 1:  # OpenCV's layout of a contour
        array = array[:, 0]
    if array.dtype.kind not in "iuf" or array.ndim not in (2, 3) or array.shape[-1] not in (2, 3):
        raise InputError(f"expected numbers of shape ([specimens,] points, 2 or 3); got {array.dtype} {array.shape}")
    validate_limit("numbers in one array", array.size)
    validate_limit("points in a shape", array.shape[-2])
    validate_limit("shapes", len(array) if array.ndim == 3 else 1)
    points = np.array(array, dtype=float)
    if points.ndim == 2:
        return [SpecimenRecord(shape=[points])]
    return [create_landmark_record("", specimen_points) for specimen_points in points]
