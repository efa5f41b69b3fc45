"""Point sets: ShapeWorks' `.particles`, which correspond between specimens, and `.xyz` point clouds."""

from pathlib import Path

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.shape import Shape
from shapemodel.io.coordinates import drop_zero_z, pad_to_3d
from shapemodel.io.formats import table
from shapemodel.io.record import FileContent, SpecimenRecord
from shapemodel.io.text_parsing import format_rows, parse_point_rows, read_text


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one point set. Columns after the third, such as normals and colours, are ignored."""
    text = read_text(path)
    try:
        points = parse_point_rows(text, 1)[:, :3]
    except InputError:  # it may have a header or another delimiter
        records = table.read_records(path)
        if len(records) > 1 or not isinstance(parts := records[0].shape, list):
            return records
        points = np.concatenate(parts)
    return [SpecimenRecord(shape=Shape(drop_zero_z(points)))]


def serialise(content: FileContent) -> bytes:
    """Format the vertices or landmarks of one specimen as rows of x, y and z."""
    ((specimen_id, specimen),) = (content.shapes or content.landmarks).items()
    if np.isnan(specimen.points).any():
        raise InputError(f"{specimen_id} has missing landmarks, which a particle file cannot store")
    return format_rows(pad_to_3d(specimen.points)).encode()
