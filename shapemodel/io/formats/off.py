"""OFF meshes in ASCII. trimesh cannot parse those that mix polygons of different sizes."""

import itertools
import re
from pathlib import Path

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.io.coordinates import pad_to_3d
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.record import FileContent, SpecimenRecord
from shapemodel.io.text_parsing import format_rows, read_ascii_bytes
from shapemodel.mesh.triangulation import triangulate_polygons

_HEADER = re.compile(rb"\s*(?:ST)?C?N?OFF\s*(\d{1,18})\s+(\d{1,18}).*", re.I)


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one surface or point set. Colours and normals are ignored."""
    data = re.sub(rb"#.*", b"", read_ascii_bytes(path))
    if not (header := _HEADER.match(data)):
        raise InputError("expected the keyword OFF, followed by the counts of vertices and faces")
    vertex_count, face_count = int(header[1]), int(header[2])
    validate_limit("points in a shape", vertex_count)
    lines = list(filter(bytes.strip, data[header.end() :].split(b"\n")))
    if not vertex_count or len(lines) < vertex_count + face_count:
        raise InputError(f"the file is truncated: its header declares {vertex_count} vertices and {face_count} faces")
    with translate_parser_errors("an OFF mesh"):
        points = np.loadtxt(lines[:vertex_count], usecols=(0, 1, 2), ndmin=2, encoding="latin-1")
        faces = list(map(bytes.split, lines[vertex_count : vertex_count + face_count]))
        corner_counts = [int(face[0]) for face in faces]
        tokens = (face[1 : 1 + count] for face, count in zip(faces, corner_counts, strict=True))
        corners = np.fromiter(map(int, itertools.chain.from_iterable(tokens)), np.intp)
        if not faces:
            return [SpecimenRecord(shape=Shape(points))]
        triangles, _ = triangulate_polygons(points, corners, np.array(corner_counts, dtype=np.intp))
    return [SpecimenRecord(shape=Shape(points, triangles))]


def serialise(content: FileContent) -> bytes:
    """Format one surface."""
    shape = content.single_shape
    header = f"OFF\n{len(shape)} {len(shape.cells)} 0\n"
    return (header + format_rows(pad_to_3d(shape.points)) + format_rows(shape.cells, prefix="3 ")).encode()
