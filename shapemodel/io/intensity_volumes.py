"""Intensity volumes in NIfTI, NRRD, MetaImage and DICOM format, through SimpleITK."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from shapemodel.errors import InputError, format_list
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.limits import validate_limit
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.image import Volume
from shapemodel.io.dicom_discovery import is_dicom_file
from shapemodel.io.errors import require_medical_extra, translate_parser_errors
from shapemodel.io.itk_images import read_itk_header, read_itk_image

with require_medical_extra():
    import SimpleITK

_IMAGE_POSITION_TAG = "0020|0032"
_MAX_SLICE_OFFSET = 0.25  # in voxels, between the recorded position of a slice and its position on the regular grid


def read_volume(path: Path) -> Volume:
    """Read a volume file, or the only DICOM series in a directory."""
    image = _read_dicom_series(path) if path.is_dir() else read_itk_image(path)
    grid, component_count = _get_grid(image), image.GetNumberOfComponentsPerPixel()
    if grid is None:
        size = " × ".join(map(str, image.GetSize()))
        if sum(length > 1 for length in image.GetSize()) > 3:
            raise InputError(f"the image is 4D ({size}); save the one 3D volume that is to be used")
        raise InputError(
            f"the image is 2D ({size}); give the directory of a DICOM series, or save a 2D image as PNG or TIFF"
        )
    if component_count > 1:
        raise InputError(f"the image is 4D, with {component_count} values per voxel; save one scalar 3D volume")
    voxels = SimpleITK.GetArrayViewFromImage(image).reshape(grid.shape).astype(np.float32)
    return Volume(voxels, grid.spacing, grid.origin, grid.direction)


def read_grid(path: Path) -> Grid | None:
    """Read only the grid of a volume file; None if the image is not 3D."""
    return _get_grid(read_itk_header(path))


def write_nifti(path: Path, voxels: Array | Indices, grid: Grid) -> None:
    """Write `voxels` on `grid` to a `.nii.gz` file. A failed write raises `OSError`."""
    image = SimpleITK.GetImageFromArray(voxels)
    image.SetOrigin(grid.origin.tolist())
    image.SetSpacing(grid.spacing.tolist())
    image.SetDirection(grid.direction.ravel().tolist())
    try:
        with _suppress_itk_warnings():
            SimpleITK.WriteImage(image, path, imageIO="NiftiImageIO")
        with gzip.open(path) as file:  # ITK does not report every incomplete write
            if file.seek(0, os.SEEK_END) < voxels.nbytes:
                raise EOFError
    except (RuntimeError, EOFError) as error:
        with path.open("ab") as file:  # raises the operating system's own error, such as a full disk
            file.write(bytes(2**16))
        raise OSError(f"{path.name} could not be written completely") from error


def _get_grid(image: SimpleITK.Image | SimpleITK.ImageFileReader) -> Grid | None:
    size, dimension = image.GetSize(), image.GetDimension()
    if dimension < 3 or min(size[:3]) == 1 or any(length > 1 for length in size[3:]):
        return None
    axes = np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing()
    return Grid(tuple(size[2::-1]), np.array(image.GetOrigin()[:3]), axes[:3, :3])


def _read_dicom_series(directory: Path) -> SimpleITK.Image:
    reader = SimpleITK.ImageSeriesReader()
    subdirectories = sorted({path.parent for path in directory.rglob("*") if is_dicom_file(path)})
    with translate_parser_errors("a DICOM series"), _suppress_itk_warnings():
        series = [(str(path), uid) for path in subdirectories for uid in reader.GetGDCMSeriesIDs(str(path))]
        if len(series) != 1:
            raise InputError(
                f"the directory must contain one DICOM series; got {len(series)}"
                + f" ({format_list(uid for _, uid in series)}). Put each into a directory of its own" * bool(series)
            )
        file_names = reader.GetGDCMSeriesFileNames(*series[0])
        if len(file_names) == 1:  # a multi-frame file
            return read_itk_image(Path(file_names[0]))
        validate_limit("pixels", len(file_names) * int(np.prod(read_itk_header(Path(file_names[0])).GetSize())))
        reader.SetFileNames(file_names)
        reader.MetaDataDictionaryArrayUpdateOn()
        image = reader.Execute()
        positions = [reader.GetMetaData(index, _IMAGE_POSITION_TAG).split("\\") for index in range(len(file_names))]
        if (grid := _get_grid(image)) is not None:
            _validate_slice_positions(np.array(positions, dtype=float), grid)
    return image


def _validate_slice_positions(positions: Array, grid: Grid) -> None:
    """Refuse a series that ITK would place wrongly: it assumes equal, perpendicular steps between the slices."""
    expected_indices = np.arange(len(positions))[:, None] * [0, 0, 1]
    if np.abs(grid.compute_indices(positions) - expected_indices).max() > _MAX_SLICE_OFFSET:
        distances = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        raise InputError(
            f"the DICOM slices are not on a regular grid (their distances range from {distances.min():.3g} to "
            f"{distances.max():.3g} mm): slices are missing or repeated, or the gantry was tilted; resample the series"
        )


@contextmanager
def _suppress_itk_warnings() -> Iterator[None]:
    """Keep ITK from printing to standard error."""
    was_enabled = SimpleITK.ProcessObject.GetGlobalWarningDisplay()
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield
    finally:
        SimpleITK.ProcessObject.SetGlobalWarningDisplay(was_enabled)
