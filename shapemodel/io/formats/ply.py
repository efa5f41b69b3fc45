"""PLY meshes and point clouds, parsed by trimesh. Part labels are the face property `label`."""

import io
import re
import struct
from collections.abc import Buffer
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.io.coordinates import convert_shape_to_lps, pad_to_3d
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.format_registry import read_header
from shapemodel.io.labels import attach_cell_labels, get_part_names
from shapemodel.io.record import FileContent, SpecimenRecord
from shapemodel.mesh.triangulation import triangulate_polygons, triangulate_strips

_END_OF_HEADER = re.compile(rb"(?<=[\r\n])end_header[ \t]*")
_LABEL_COMMENT = re.compile(rb"comment label (-?\d{1,18}) (\S+)")
_DECLARATION_KEYWORDS = (b"ply", b"format", b"element", b"property")
_TYPE_NAMES = (
    b"char uchar short ushort int uint float double int8 uint8 int16 uint16 int32 uint32 float32 float64".split()
)
_STRUCT_CODES = dict(zip(_TYPE_NAMES, 2 * "bBhHiIfd", strict=True))

type _Declarations = list[list[bytes]]
"""The tokens of each header line other than comments."""


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one surface or point set, preserving the count and order of its vertices."""
    for count in re.findall(rb"element +vertex +(\d{1,18})", read_header(path)):
        validate_limit("points in a shape", int(count))
    with translate_parser_errors("a PLY mesh", include_cause=False), np.errstate(all="ignore"):
        header, body = _split_header(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        declarations = [line.split() for line in header.splitlines() if line.lstrip().startswith(_DECLARATION_KEYWORDS)]
        try:
            elements = _load_elements(declarations, body)
        except ValueError:
            if declarations[1][1] == b"ascii":
                raise
            elements = _load_elements(*_transcode_to_ascii(declarations, body))
        del body  # lowers the peak memory by the size of the file
        if "vertex" not in elements:
            return []
        names = {int(label): unquote(name.decode()) for label, name in _LABEL_COMMENT.findall(header)}
        shape = _create_shape(elements, names)
    return [SpecimenRecord(shape=convert_shape_to_lps(shape, header))]


def serialise(content: FileContent) -> bytes:
    """Encode one shape as binary PLY in double precision, which trimesh cannot write."""
    shape = content.single_shape
    value_names = [re.sub(r"\W", "_", name, flags=re.A) for name in content.vertex_values]
    if len({*"xyz", *value_names} - {""}) < 3 + len(value_names):
        raise InputError(f"the names of values must differ from each other and from x, y and z; got {value_names}")
    columns = [pad_to_3d(shape.points), *(values[:, None] for values in content.vertex_values.values())]
    vertices = np.ascontiguousarray(np.hstack(columns) if value_names else columns[0], dtype="<f8")
    header = ["ply", "format binary_little_endian 1.0"]
    header += [f"comment label {label} {quote(name)}" for label, name in get_part_names(shape).items()]
    header += [f"element vertex {len(shape)}", *(f"property double {name}" for name in [*"xyz", *value_names])]
    face_fields: list[Any] = [("count", "u1"), ("corners", "<i4", 3)]
    faces = np.zeros(len(shape.cells), dtype=face_fields + [("label", "<i4")] * (shape.cell_labels is not None))
    if len(faces):
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
        faces["count"], faces["corners"] = 3, shape.cells
    if shape.cell_labels is not None:
        header.append("property int label")
        faces["label"] = shape.cell_labels
    return b"".join(["\n".join([*header, "end_header\n"]).encode(), vertices.data, faces.data])


def _split_header(data: bytes) -> tuple[bytes, memoryview]:
    """Split a file before and after the line `end_header`, which ends like the first line."""
    end, line_ending = _END_OF_HEADER.search(data), re.match(rb"\s*ply[ \t]*(\r*\n|\r)", data)
    if not end or not line_ending:
        raise ValueError("the header is incomplete")
    body_start = end.end() + len(line_ending[1]) * data.startswith(line_ending[1], end.end())
    return data[: end.start()], memoryview(data)[body_start:]


def _load_elements(declarations: _Declarations, body: Buffer) -> dict[str, Any]:
    """Return the properties of each non-empty element, by name. A `ValueError` may mean lists of varying length."""
    from trimesh.exchange.ply import load_ply

    if declarations[1][1] == b"ascii":
        body = b"\n".join(line for line in bytes(body).splitlines() if line.strip())
    file = io.BytesIO(b"\n".join([*map(b" ".join, declarations), b"end_header", body]))
    elements = {}
    for name, element in load_ply(file, fix_texture=False, skip_materials=True)["metadata"]["_ply_raw"].items():
        if not (count := element["length"]):
            continue
        elements[name] = {key: element["data"][key] for key in element["properties"]}
        for key, values in elements[name].items():
            if values.dtype.names:  # a binary list, whose length trimesh takes from the first row
                if (values["f0"] != values["f0"][0]).any():
                    raise ValueError("the lists vary in length")
                values = values["f1"]
            elements[name][key] = values.reshape(count, -1) if count == 1 else values
            if len(elements[name][key]) != count:
                raise InputError(f"the file is truncated: its header declares {count} rows of {name}")
    return elements


def _transcode_to_ascii(declarations: _Declarations, body: Buffer) -> tuple[_Declarations, bytes]:
    """Convert a binary file to ASCII, in which trimesh accepts lists of varying length."""
    byte_order = ">" if b"big" in declarations[1][1] else "<"
    elements: list[tuple[int, list[list[str]]]] = []
    for keyword, *tokens in declarations[2:]:
        if keyword == b"element":
            elements.append((int(tokens[1]), []))
        else:
            elements[-1][1].append([_STRUCT_CODES[token] for token in tokens[:-1] if token != b"list"])
    stream, lines = io.BytesIO(body), []

    def unpack(code: str, count: int = 1) -> tuple[Any, ...]:
        return struct.unpack(f"{byte_order}{count}{code}", stream.read(count * struct.calcsize(code)))

    for row_count, properties in elements:
        for _ in range(row_count if properties else 0):
            row: list[Any] = []
            for codes in properties:
                row += unpack(codes[0])
                row += unpack(codes[1], row[-1]) if len(codes) > 1 else ()
            lines.append(" ".join(map(repr, row)))
    return [[b"ply"], [b"format", b"ascii", b"1.0"], *declarations[2:]], "\n".join(lines).encode()


def _create_shape(elements: dict[str, Any], part_names: dict[int, str]) -> Shape:
    points = np.stack([elements["vertex"][axis].ravel() for axis in "xyz"], axis=1, dtype=float)
    if "face" in elements:
        triangles, face_indices = triangulate_polygons(points, *_flatten_index_lists(elements["face"]))
        shape, labels = Shape(points, triangles), elements["face"].get("label")
        return shape if labels is None else attach_cell_labels(shape, labels.ravel()[face_indices], part_names)
    if "tristrips" in elements:
        indices, lengths = _flatten_index_lists(elements["tristrips"])
        return Shape(points, triangulate_strips(np.insert(indices, lengths.cumsum(), -1)))
    return Shape(points)


def _flatten_index_lists(properties: dict[str, Array]) -> tuple[Indices, Indices]:
    """Return the concatenated vertex indices of an element's rows, and the length of each row."""
    rows = properties["vertex_indices" if "vertex_indices" in properties else "vertex_index"]
    if rows.ndim == 2:  # NumPy converts the unaligned fields of a binary file several times faster by column
        indices = np.stack(list(rows.T), axis=1, dtype=np.intp, casting="unsafe") if len(rows) > rows.shape[1] else rows
        return indices.astype(np.intp, copy=False).ravel(), np.broadcast_to(rows.shape[1], len(rows))
    return np.concatenate(list(rows)).astype(np.intp), np.fromiter(map(len, rows), np.intp)
