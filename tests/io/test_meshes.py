import struct
import sys

import numpy as np
import pytest
import trimesh
from vtkmodules import vtkIOLegacy, vtkIOXML

from shapemodel.errors import InputError
from shapemodel.geometry.shape import Shape
from shapemodel.io.reading import read_shape
from shapemodel.io.writing import write_shape
from shapemodel.mesh.cell_conversion import chain_segments, extract_boundary_triangles

ICOSPHERE = trimesh.creation.icosphere(1)
SPHERE = Shape(ICOSPHERE.vertices, ICOSPHERE.faces)
VERTICES = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 1], [9, 9, 9]]
VERTEX_LINES = "".join(f"{x} {y} {z}\n" for x, y, z in VERTICES)

# An L-shaped hexagon of area 3 that is not star-shaped about its first corner, a unit square and a triangle.
PLANE_VERTICES = [[2, 1, 0], [1, 1, 0], [1, 2, 0], [0, 2, 0], [0, 0, 0], [2, 0, 0], [3, 0, 0], [3, 1, 0], [4, 0, 0]]
POLYGONS = [[5, 6, 7, 0], [0, 1, 2, 3, 4, 5], [6, 8, 7]]


def format_lines(rows, prefix=""):
    return "".join(f"{prefix}{' '.join(map(str, row))}\n" for row in rows)


def encode_ply(encoding, index_lists, element="face", comment=b""):
    header = (
        f"element vertex {len(PLANE_VERTICES)}\nproperty double x\nproperty double y\nproperty double z\n"
        f"element {element} {len(index_lists)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    if encoding == "ascii":
        body = format_lines([*PLANE_VERTICES, *([len(row), *row] for row in index_lists)]).encode()
    else:
        order = ">" if "big" in encoding else "<"
        body = np.array(PLANE_VERTICES, dtype=f"{order}f8").tobytes()
        body += b"".join(struct.pack(f"{order}B{len(row)}i", len(row), *row) for row in index_lists)
    return f"ply\nformat {encoding} 1.0\n".encode() + comment + header.encode() + body


def compute_signed_areas(surface):
    first, second, third = np.moveaxis(surface.points[surface.cells], 1, 0)
    return np.cross(second - first, third - first)[:, 2] / 2


PLY_ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]
OBJ_POLYGONS = format_lines(PLANE_VERTICES, "v ") + format_lines(([i + 1 for i in row] for row in POLYGONS), "f ")
COUNTED_POLYGONS = format_lines([len(row), *row] for row in POLYGONS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.obj", OBJ_POLYGONS),
        ("a.obj", OBJ_POLYGONS.replace("3 4 5", "3 \\\n4 5").replace("\n", "\r\n")),
        ("a.off", f"OFF\n# comment\n9 3 0\n{format_lines(PLANE_VERTICES)}{COUNTED_POLYGONS}"),
        ("a.off", f"COFF 9 3 0\n{format_lines(PLANE_VERTICES)}{COUNTED_POLYGONS}".replace("\n", " 9 9 9\n")),
        *(("a.ply", encode_ply(encoding, POLYGONS)) for encoding in PLY_ENCODINGS),
        ("a.ply", encode_ply("binary_little_endian", POLYGONS, comment=b"comment M\xfcller\n") + b"\n"),
        (
            "a.vtk",
            "# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\nPOINTS 9 float\n"
            f"{format_lines(PLANE_VERTICES)}POLYGONS 3 16\n{COUNTED_POLYGONS}",
        ),
    ],
)
def test_mixed_and_concave_polygons_keep_area_and_orientation(name, content, create_file):
    surface = read_shape(create_file(name, content))
    assert surface.points.tolist() == PLANE_VERTICES
    assert surface.measure == pytest.approx(4.5)
    assert compute_signed_areas(surface).sum() == pytest.approx(4.5)


@pytest.mark.parametrize("encoding", PLY_ENCODINGS)
@pytest.mark.parametrize("strips", [[[0, 5, 7, 6, 8, -1, 3, 1, 2]], [[0, 5, 7, 6, 8], [3, 1, 2]]])
def test_ply_triangle_strips_are_consistently_oriented(encoding, strips, create_file):
    surface = read_shape(create_file("a.ply", encode_ply(encoding, strips, element="tristrips")))
    assert compute_signed_areas(surface).tolist() == [0.5] * 4


@pytest.mark.parametrize(("file_type", "trailing_bytes"), [("stl", b""), ("stl", b"\0\r\n"), ("stl_ascii", b"")])
def test_stl_corners_are_merged_and_cannot_correspond(file_type, trailing_bytes, tmp_path):
    ICOSPHERE.export(path := tmp_path / "a.stl", file_type)
    path.write_bytes(path.read_bytes() + trailing_bytes)
    shape = read_shape(path)
    assert len(shape) == len(SPHERE)
    np.testing.assert_allclose(shape.points[shape.cells], SPHERE.points[SPHERE.cells], atol=1e-6)
    with pytest.raises(InputError, match="STL keeps no vertex order"):
        read_shape(path, corresponded=True)


def test_textures_normals_and_materials_preserve_the_vertices(create_file):
    obj = (
        f"mtllib missing.mtl\n{format_lines(VERTICES, 'v ')}vt 0 0\nvt 1 1\nvn 0 0 1\n"
        "usemtl a\nf 3/1/1 2/2/1 1/1/1\nusemtl b\nf -5/2/1 -3/2/1 -2/1/1\n"
    )
    ply = (
        "ply\nformat ascii 1.0\ncomment TextureFile missing.png\nelement vertex 5\nproperty float x\nproperty float y\n"
        "property float z\nelement face 2\nproperty list uchar int vertex_indices\nproperty list uchar float texcoord\n"
        f"property int label\nend_header\n{VERTEX_LINES}3 2 1 0 6 0 0 1 1 0 1 1\n3 0 2 3 6 .5 .5 .2 .2 .1 .9 2\n"
    )
    for path in (create_file("a.obj", obj), create_file("a.ply", ply)):
        shape = read_shape(path, corresponded=True)
        assert (shape.points.tolist(), shape.cells.tolist()) == (VERTICES, [[2, 1, 0], [0, 2, 3]])
        assert shape.cell_labels is None  # labelled regions that share vertices are not parts


@pytest.mark.parametrize("suffix", ["ply", "stl", "off", "vtk", "vtp"])
@pytest.mark.parametrize("fraction", [0, 0.3, 0.6, 0.9])
def test_truncated_mesh_is_rejected_without_console_output(suffix, fraction, tmp_path, capfd):
    write_shape(path := tmp_path / f"a.{suffix}", SPHERE)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(InputError, match=f"a.{suffix}: "):
        read_shape(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", ["ply", "stl", "off", "obj", "vtk", "vtp", "nii", "nrrd", "mha"])
def test_unrelated_content_is_rejected(suffix, create_file):
    with pytest.raises(InputError, match=f"a.{suffix}: "):
        read_shape(create_file(f"a.{suffix}", "<html>Not found</html>\n" * 30))


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.ply", "ply\nformat ascii 1.0\nelement vertex 99000000000\nend_header\n"), ("a.off", "OFF 99000000000 0 0\n")],
)
def test_declared_vertex_count_above_the_limit_is_rejected(name, content, create_file):
    with pytest.raises(InputError, match="limit of 10,000,000"):
        read_shape(create_file(name, content))


def test_vtk_segments_are_chained_and_ras_becomes_lps(create_file):
    content = (
        "# vtk DataFile Version 3.0\n3D Slicer output. SPACE=RAS\nASCII\nDATASET POLYDATA\nPOINTS 4 float\n"
        "1 1 0 3 3 0 2 1 0 1 4 0\nLINES 4 12\n2 1 3\n2 2 0\n2 0 3\n2 1 2\n"
    )
    shape = read_shape(create_file("a.vtk", content))
    assert shape.closed
    assert (-shape.points).tolist() == [[1, 1], [2, 1], [3, 3], [1, 4]]


def test_chaining_is_invariant_to_segment_order(rng):
    curves = Shape.join(Shape.curve(rng.normal(size=(6, 2)), closed) for closed in (True, False, True))
    chained, order = chain_segments(curves.points, rng.permuted(rng.permutation(curves.cells), axis=1))
    assert np.array_equal(chained.cells, curves.cells)
    assert order.tolist() == list(range(18))
    with pytest.raises(InputError, match="branch at point 0"):
        chain_segments(curves.points, np.array([[0, 1], [0, 2], [0, 3]]))


def test_boundary_of_tetrahedra_encloses_volume():
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, -2.0]])
    triangles = extract_boundary_triangles(points, np.array([[0, 1, 2, 3], [0, 1, 2, 4]]))
    assert (len(triangles), np.linalg.det(points[triangles]).sum() / 6) == (6, pytest.approx(0.5))


def test_missing_extra_gives_the_install_command(create_file, monkeypatch):
    for name in ("vtk", "vtk_conversion"):
        monkeypatch.delitem(sys.modules, f"shapemodel.io.formats.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "vtkmodules", None)
    with pytest.raises(InputError, match=r'a\.vtk: .*pip install "\.\[medical\]"'):
        read_shape(create_file("a.vtk", "# vtk"))


@pytest.mark.parametrize("line_ending", [b"\r", b"\r\n"])
@pytest.mark.parametrize(
    ("suffix", "options"), [("stl", {"file_type": "stl_ascii"}), ("off", {}), ("ply", {"encoding": "ascii"})]
)
def test_ascii_mesh_is_invariant_to_line_endings(suffix, options, line_ending, tmp_path):
    ICOSPHERE.export(path := tmp_path / f"a.{suffix}", **options)
    expected = read_shape(path)
    path.write_bytes(path.read_bytes().replace(b"\n", line_ending))
    shape = read_shape(path)
    assert np.array_equal(shape.points[shape.cells], expected.points[expected.cells])


@pytest.mark.parametrize("token", [b"vertex_indices", b"end_header", b"float x", b"uchar"])
def test_corrupt_ply_header_gives_no_library_message(token, tmp_path):
    ICOSPHERE.export(path := tmp_path / "a.ply", encoding="ascii")
    path.write_bytes(path.read_bytes().replace(token, b"oops"))
    with pytest.raises(InputError, match=r"corrupt or not a PLY mesh$"):
        read_shape(path)


def test_vertex_values_are_written_as_point_data(tmp_path):
    triangle, values = Shape(np.eye(3), [[0, 1, 2]]), {"uncertainty": [1, 2, 3.5]}
    write_shape(tmp_path / "a.ply", triangle, values=values)
    vertices = trimesh.load(tmp_path / "a.ply", process=False).metadata["_ply_raw"]["vertex"]["data"]
    assert vertices["uncertainty"].tolist() == [1, 2, 3.5]
    for name, reader in {"a.vtk": vtkIOLegacy.vtkPolyDataReader(), "a.vtp": vtkIOXML.vtkXMLPolyDataReader()}.items():
        write_shape(tmp_path / name, triangle, values=values)
        reader.SetFileName(str(tmp_path / name))
        reader.Update()
        array = reader.GetOutput().GetPointData().GetArray("uncertainty")
        assert list(map(array.GetValue, range(3))) == [1, 2, 3.5]
    with pytest.raises(InputError, match=r"values\['depth'\] must be 3 numbers"):
        write_shape(tmp_path / "a.ply", triangle, values={"depth": [1, 2]})
