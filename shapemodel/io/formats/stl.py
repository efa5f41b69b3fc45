"""STL meshes, binary and ASCII, through trimesh."""

import io
from pathlib import Path

import numpy as np
import trimesh

from shapemodel.errors import InputError
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.io.coordinates import convert_shape_to_lps, pad_to_3d
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.format_registry import HEADER_BYTES, read_header
from shapemodel.io.record import FileContent, SpecimenRecord
from shapemodel.io.text_parsing import read_ascii_bytes
from shapemodel.mesh.welding import weld_vertices

_BINARY_HEADER_BYTES, _FACET_BYTES = 84, 50


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one surface, merging equal corners. Bytes after the declared facets of a binary file are ignored."""
    header = read_header(path)
    # In an ASCII file these four bytes give a count that would require gigabytes.
    facet_count = int.from_bytes(header[_BINARY_HEADER_BYTES - 4 : _BINARY_HEADER_BYTES], "little")
    binary_size = _BINARY_HEADER_BYTES + _FACET_BYTES * facet_count
    if binary_size <= path.stat().st_size:
        validate_limit("points in a shape", facet_count // 2)
        with path.open("rb") as file:
            data = file.read(binary_size)
    else:
        data = read_ascii_bytes(path)
        if b"endsolid" not in data[-HEADER_BYTES:].lower():
            raise InputError("the file is truncated or not an STL mesh")
    with translate_parser_errors("an STL mesh", include_cause=False), np.errstate(all="ignore"):
        loaded = trimesh.exchange.stl.load_stl(io.BytesIO(data))
        solids = [Shape(solid["vertices"], solid["faces"]) for solid in loaded.get("geometry", {"": loaded}).values()]
    if not solids:
        return []
    surface = Shape.join(solids) if len(solids) > 1 else solids[0]
    return [SpecimenRecord(shape=convert_shape_to_lps(weld_vertices(surface), header))]


def serialise(content: FileContent) -> bytes:
    """Encode one surface as binary STL."""
    shape = content.single_shape
    return bytes(trimesh.exchange.stl.export_stl(trimesh.Trimesh(pad_to_3d(shape.points), shape.cells, process=False)))
