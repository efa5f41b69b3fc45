"""Wavefront OBJ. Only vertices and faces are parsed, since mesh libraries reorder vertices by texture and material."""

import re
from pathlib import Path

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.shape import Shape
from shapemodel.io.coordinates import convert_shape_to_lps, pad_to_3d
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.format_registry import HEADER_BYTES
from shapemodel.io.record import FileContent, SpecimenRecord
from shapemodel.io.text_parsing import format_rows, read_ascii_bytes
from shapemodel.mesh.triangulation import triangulate_polygons

_VERTEX_LINE = re.compile(rb"\n[ \t]*v[ \t]([^\n]*)")
_FACE_LINE = re.compile(rb"\n[ \t]*f[ \t]([^\n#]*)")
_LINE_CONTINUATION = re.compile(rb"\\[ \t]*\n(?![ \t]*[vf][ \t])")  # a comment may end in a Windows path


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one surface or point set, preserving the count and order of its vertices."""
    data = _LINE_CONTINUATION.sub(b" ", b"\n" + read_ascii_bytes(path))
    vertex_lines, face_lines = _VERTEX_LINE.findall(data), _FACE_LINE.findall(data)
    if not vertex_lines or not all(map(bytes.strip, vertex_lines)):
        raise InputError("expected an OBJ mesh, with three coordinates on each line 'v'")
    with translate_parser_errors("an OBJ mesh"):
        points = np.loadtxt(vertex_lines, usecols=(0, 1, 2), ndmin=2, comments=None, encoding="latin-1")
        corner_counts = np.fromiter(map(len, map(bytes.split, face_lines)), np.intp)
        corners = np.fromstring(re.sub(rb"/\S*", b"", b" ".join(face_lines)), dtype=np.intp, sep=" ")
        if (corners < 0).any():  # relative to the number of vertices before the face
            vertex_offsets, face_offsets = (
                [match.start() for match in pattern.finditer(data)] for pattern in (_VERTEX_LINE, _FACE_LINE)
            )
            vertex_counts = np.searchsorted(vertex_offsets, face_offsets).repeat(corner_counts)
            corners = np.where(corners < 0, corners + vertex_counts + 1, corners)
    shape = Shape(points, triangulate_polygons(points, corners - 1, corner_counts)[0]) if face_lines else Shape(points)
    return [SpecimenRecord(shape=convert_shape_to_lps(shape, data[:HEADER_BYTES]))]


def serialise(content: FileContent) -> bytes:
    """Format one surface or point set."""
    shape = content.single_shape
    return (format_rows(pad_to_3d(shape.points), prefix="v ") + format_rows(shape.cells + 1, prefix="f ")).encode()
