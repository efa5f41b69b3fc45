"""The smooth boundary surface of a binary volume, enclosing the volume of its voxels."""

from pathlib import Path

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.cells import compute_area_vectors
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.io.errors import require_medical_extra
from shapemodel.io.file_warnings import warn_about_file
from shapemodel.io.formats.vtk_conversion import convert_to_shape, create_vtk_array, run_algorithm
from shapemodel.io.segmentation.thresholding import find_bounding_box

with require_medical_extra():
    from vtkmodules import vtkCommonDataModel, vtkFiltersCore

_MIN_COMPONENT_FRACTION = 0.05  # of the largest component's volume; smaller ones are segmentation noise
_PASS_BAND, _SMOOTHING_ITERATION_COUNT = 0.05, 20  # of the windowed sinc filter that removes the voxels' steps
_MIN_SMOOTHED_VOLUME_RATIO = 0.5  # a structure that loses more volume is too thin to smooth
_MAX_NEWTON_STEP_COUNT = 8
_LAST_STEP_ERROR = 0.02  # relative volume error from which one more Newton step leaves about 1e-4


def extract_surface(mask: Array, path: Path) -> Shape:
    """Return the outer surfaces of the large components of `mask` `[k, j, i]`, in voxel indices (i, j, k).

    Cavities are filled, and normals point outward. `path` is named in warnings.
    """
    box = find_bounding_box(mask)
    assert box is not None
    solid = _clean_mask(np.pad(mask[box], 1), path)
    grid = vtkCommonDataModel.vtkImageData()
    grid.SetDimensions(*solid.shape[::-1])
    grid.GetPointData().SetScalars(create_vtk_array(solid.view(np.uint8).ravel(), "mask"))
    contour_filter = vtkFiltersCore.vtkFlyingEdges3D()
    contour_filter.SetInputData(grid)
    contour_filter.SetValue(0, 0.5)
    contour_filter.ComputeNormalsOff()
    contour = run_algorithm(contour_filter)
    smoothing_filter = vtkFiltersCore.vtkWindowedSincPolyDataFilter()
    smoothing_filter.SetInputData(contour)
    smoothing_filter.SetPassBand(_PASS_BAND)
    smoothing_filter.SetNumberOfIterations(_SMOOTHING_ITERATION_COUNT)
    smoothing_filter.NormalizeCoordinatesOn()
    surface, volume = convert_to_shape(run_algorithm(smoothing_filter)), int(solid.sum())
    surface, volume_ratio = _offset_towards_volume(surface, volume)
    if volume_ratio < _MIN_SMOOTHED_VOLUME_RATIO:
        surface = convert_to_shape(contour)
    for _ in range(_MAX_NEWTON_STEP_COUNT):
        if abs(volume_ratio - 1) < _LAST_STEP_ERROR:
            break
        surface, volume_ratio = _offset_towards_volume(surface, volume)
    return surface.with_points(surface.points + [axis.start - 1 for axis in box[::-1]])


def _clean_mask(mask: Array, path: Path) -> Array:
    """Remove the small components of a zero-padded `mask`, and fill its cavities."""
    components, component_count = scipy.ndimage.label(mask)
    if component_count > 1:
        sizes = np.bincount(components[mask])
        is_large = sizes >= _MIN_COMPONENT_FRACTION * sizes.max()
        mask = is_large[components]
        if not is_large[1:].all():
            warn_about_file(path, f"removed components under {_MIN_COMPONENT_FRACTION:.0%} of their label's largest")
    spaces, space_count = scipy.ndimage.label(~mask, np.ones((3, 3, 3)))
    if space_count > 1:
        warn_about_file(path, "filled the enclosed cavities of a label")
    return np.asarray(spaces != 1)


def _offset_towards_volume(surface: Shape, volume: float) -> tuple[Shape, float]:
    """Move the vertices of a closed `surface` along their normals, by one Newton step towards enclosing `volume`.

    Returns the new surface, and the enclosed volume before the step divided by `volume`.
    """
    gradients = surface.sum_at_vertices(compute_area_vectors(surface.points, surface.cells) / 3)
    current_volume, normals = float(np.vdot(surface.points, gradients)) / 3, normalise_vectors(gradients)
    distance = (volume - current_volume) / (np.vdot(normals, gradients) or 1)
    return surface.with_points(surface.points + distance * normals), current_volume / volume
