"""Conversion between VTK data sets and shapes, and execution of VTK algorithms with errors as exceptions."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape
from shapemodel.io.coordinates import pad_to_3d
from shapemodel.io.errors import require_medical_extra, translate_parser_errors
from shapemodel.io.labels import attach_cell_labels

with require_medical_extra():
    from vtkmodules import vtkCommonCore, vtkCommonDataModel, vtkFiltersCore
    from vtkmodules.util import numpy_support

_LABEL_ARRAY, _PART_NAME_ARRAY = "label", "part_names"


def run_algorithm(algorithm: Any) -> Any:
    """Update a VTK reader or filter and return its point set, raising any message as an `InputError`."""
    with translate_parser_errors("a VTK file"), _capture_messages() as messages:
        algorithm.Update()
        data = algorithm.GetOutputDataObject(0)
        if message := re.search(r"line \d+\s+(?:\w+ \(\w+\): )?(.*)", messages.GetOutput()):
            raise ValueError(message[1])
    if data is None or not data.IsA("vtkPointSet") or not data.GetNumberOfPoints():
        raise InputError("the file contains no points")
    return data


def convert_to_shape(data: Any) -> Shape:
    """Convert a VTK point set to triangles, else unchained segments, else points. Volume cells give their boundary."""
    if not data.IsA("vtkPolyData"):
        from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter

        _validate_cells(data, [data.GetCells()] if data.IsA("vtkUnstructuredGrid") else [])
        boundary_filter = vtkGeometryFilter()
        boundary_filter.SetInputData(data)
        boundary_filter.MergingOff()
        data = run_algorithm(boundary_filter)
    _validate_cells(data, [data.GetVerts(), data.GetLines(), data.GetPolys(), data.GetStrips()])
    if data.GetNumberOfLines() or data.GetNumberOfStrips() or data.GetPolys().IsHomogeneous() not in (0, 3):
        triangle_filter = vtkFiltersCore.vtkTriangleFilter()
        triangle_filter.SetInputData(data)
        data = run_algorithm(triangle_filter)
    points = numpy_support.vtk_to_numpy(data.GetPoints().GetData()).astype(float)
    if data.GetNumberOfPolys():
        return _attach_labels(Shape(points, _get_cell_indices(data.GetPolys()).reshape(-1, 3)), data)
    if data.GetNumberOfLines():
        return Shape(points, _get_cell_indices(data.GetLines()).reshape(-1, 2))
    return Shape(points)


def convert_to_polydata(shape: Shape, vertex_values: Mapping[str, Array]) -> Any:
    """Convert `shape` to a `vtkPolyData`, with `vertex_values` as point data and part labels as cell data."""
    points, cells, data = vtkCommonCore.vtkPoints(), vtkCommonDataModel.vtkCellArray(), vtkCommonDataModel.vtkPolyData()
    points.SetData(create_vtk_array(pad_to_3d(shape.points), "Points"))
    indices = shape.cells if len(shape.cells) else np.arange(len(shape))[:, None]
    cells.SetData(indices.shape[1], create_vtk_array(indices.astype(np.int64).ravel(), "connectivity"))
    data.SetPoints(points)
    {"points": data.SetVerts, "curve": data.SetLines, "surface": data.SetPolys}[shape.kind](cells)
    for name, values in vertex_values.items():
        data.GetPointData().AddArray(create_vtk_array(values, name))
    if shape.cell_labels is not None:
        data.GetCellData().AddArray(create_vtk_array(shape.cell_labels.astype(np.int32), _LABEL_ARRAY))
        names = vtkCommonCore.vtkStringArray()
        names.SetName(_PART_NAME_ARRAY)
        for name in shape.part_names:
            names.InsertNextValue(name)
        data.GetFieldData().AddArray(names)
    return data


def create_vtk_array(values: Array, name: str) -> Any:
    """Copy `values` into a named VTK array."""
    array = numpy_support.numpy_to_vtk(values, deep=True)
    array.SetName(name)
    return array


def get_field_strings(data: Any, name: str) -> list[str]:
    """Return the values of the field-data array `name` as strings; empty if there is none."""
    array = data.GetFieldData().GetAbstractArray(name)
    return [] if array is None else [str(array.GetVariantValue(i).ToString()) for i in range(array.GetNumberOfValues())]


def _attach_labels(surface: Shape, data: Any) -> Shape:
    array = data.GetCellData().GetArray(_LABEL_ARRAY)
    if array is None or array.GetNumberOfValues() != data.GetNumberOfCells():
        return surface
    labels = numpy_support.vtk_to_numpy(array)[-len(surface.cells) :]  # vertex and line cells come first
    distinct_labels, names = np.unique(labels).tolist(), get_field_strings(data, _PART_NAME_ARRAY)
    names_by_label = dict(zip(distinct_labels, names, strict=True)) if len(names) == len(distinct_labels) else {}
    return attach_cell_labels(surface, labels, names_by_label)


def _validate_cells(data: Any, cell_arrays: list[Any]) -> None:
    """Refuse indices outside the points of `data`, on which VTK's filters would crash."""
    point_count = data.GetNumberOfPoints()
    for cells in cell_arrays:
        indices = _get_cell_indices(cells)
        if not cells.IsValid() or ((indices < 0) | (indices >= point_count)).any():
            raise InputError(f"a cell refers to a vertex that is not among the {point_count} vertices")


def _get_cell_indices(cells: Any) -> Indices:
    return np.array(numpy_support.vtk_to_numpy(cells.GetConnectivityArray()), dtype=np.intp)


@contextmanager
def _capture_messages() -> Iterator[Any]:
    """Yield an output window that collects the errors and warnings which VTK would print."""
    window_class, logger = vtkCommonCore.vtkOutputWindow, vtkCommonCore.vtkLogger
    previous_window, previous_verbosity = window_class.GetInstance(), logger.GetCurrentVerbosityCutoff()
    window_class.SetInstance(window := vtkCommonCore.vtkStringOutputWindow())
    logger.SetStderrVerbosity(logger.VERBOSITY_OFF)
    try:
        yield window
    finally:
        window_class.SetInstance(previous_window)
        logger.SetStderrVerbosity(previous_verbosity)
