"""VTK's meshes, contours and point sets: `.vtk`, `.vtp` and `.vtu`."""

import re
from pathlib import Path

from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.io.coordinates import convert_shape_to_lps, drop_zero_z
from shapemodel.io.errors import require_medical_extra
from shapemodel.io.file_warnings import warn_about_file
from shapemodel.io.format_registry import read_header
from shapemodel.io.formats.vtk_conversion import convert_to_polydata, convert_to_shape, get_field_strings, run_algorithm
from shapemodel.io.record import FileContent, SpecimenRecord
from shapemodel.mesh.cell_conversion import chain_segments
from shapemodel.mesh.welding import weld_vertices

with require_medical_extra():
    from vtkmodules import vtkIOLegacy, vtkIOXML

_POINT_COUNT = re.compile(rb'(?:\nPOINTS +|NumberOfPoints=")(\d{1,18})')
_LEGACY_VERSION = 42  # 4.2, the last that Scalismo and ITK read


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one surface, curve or point set. Line segments are chained into polylines."""
    header = read_header(path)
    for count in _POINT_COUNT.findall(header):
        validate_limit("points in a shape", int(count))
    is_legacy = path.suffix.lower() == ".vtk"
    reader = vtkIOLegacy.vtkDataSetReader() if is_legacy else vtkIOXML.vtkXMLGenericDataObjectReader()
    reader.SetFileName(str(path))
    data = run_algorithm(reader)
    shape = convert_to_shape(data)
    if data.GetMaxSpatialDimension() == 3 and not data.IsA("vtkPolyData"):
        warn_about_file(path, "read the boundary surface of a volume mesh")
    if spaces := get_field_strings(data, "SPACE"):
        header = f"SPACE={spaces[0]}".encode()
    shape = convert_shape_to_lps(shape, header)
    if shape.kind == "curve":
        if len(shape) == 2 * len(shape.cells):  # no two segments share a vertex
            shape = weld_vertices(shape)
        shape = chain_segments(shape.points, shape.cells)[0]
    return [SpecimenRecord(shape=shape if shape.kind == "surface" else shape.with_points(drop_zero_z(shape.points)))]


def parse_legacy_bytes(data: bytes) -> Shape:
    """Parse the points and cells of a legacy file in memory, in their stored order."""
    reader = vtkIOLegacy.vtkPolyDataReader()
    reader.ReadFromInputStringOn()
    reader.SetBinaryInputString(data, len(data))
    return convert_to_shape(run_algorithm(reader))


def serialise(content: FileContent) -> bytes:
    """Encode one shape, with its vertex values and part labels, in double precision."""
    if content.suffix == ".vtp":
        writer = vtkIOXML.vtkXMLPolyDataWriter()
    else:
        writer = vtkIOLegacy.vtkPolyDataWriter()
        writer.SetFileTypeToBinary()
        writer.SetFileVersion(_LEGACY_VERSION)
    writer.SetInputData(convert_to_polydata(content.single_shape, content.vertex_values))
    writer.WriteToOutputStringOn()
    writer.Write()
    output = writer.GetOutputString() if content.suffix == ".vtp" else writer.GetOutputStdString()
    return output.encode() if isinstance(output, str) else bytes(output)  # VTK decodes whatever is valid UTF-8
