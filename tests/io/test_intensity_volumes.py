import resource

import numpy as np
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation

from shapemodel.errors import InputError
from shapemodel.imaging.grid import Grid
from shapemodel.io.images import read_image, read_images
from shapemodel.io.intensity_volumes import write_nifti

VOXELS = np.arange(-100, 20, dtype=np.int16).reshape(4, 5, 6)
ROTATION = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix()
SPACING, ORIGIN = np.array([0.5, 0.75, 2.0]), np.array([-10.0, 20, 5])


def write_dicom_series(directory, slice_indices=range(4), series_number=1, shear=0.0):
    """Write slices of VOXELS without a suffix, with names in the reverse order of their positions."""
    directory.mkdir(parents=True, exist_ok=True)
    writer = SimpleITK.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    for index in slice_indices:
        image = SimpleITK.GetImageFromArray(VOXELS[index])
        image.SetSpacing(SPACING[:2].tolist())
        position = ORIGIN + index * ROTATION @ [0, shear, SPACING[2]]
        tags = {
            "0008|0060": "CT",
            "0020|000e": f"1.2.826.0.1.3680043.2.1125.{series_number}",
            "0020|0032": "\\".join(f"{value:.6f}" for value in position),
            "0020|0037": "\\".join(f"{value:.8f}" for value in ROTATION.T[:2].ravel()),
        }
        for tag, value in tags.items():
            image.SetMetaData(tag, value)
        writer.SetFileName(str(directory / f"IM{series_number}{9 - index}"))
        writer.Execute(image)
    return directory


def assert_volume_equal(volume, direction):
    np.testing.assert_array_equal(volume.voxels, VOXELS)
    np.testing.assert_allclose(volume.grid.origin, ORIGIN, atol=1e-4)
    np.testing.assert_allclose(volume.grid.axes, direction * SPACING, atol=1e-4)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"])
def test_an_oblique_left_handed_volume_is_read_in_physical_coordinates(suffix, tmp_path):
    direction, image = ROTATION * [1, -1, 1], SimpleITK.GetImageFromArray(VOXELS)
    image.SetSpacing(SPACING.tolist())
    image.SetOrigin(ORIGIN.tolist())
    image.SetDirection(direction.ravel().tolist())
    SimpleITK.WriteImage(image, tmp_path / f"scan{suffix}")
    assert_volume_equal(read_images(tmp_path)["scan"], direction)


def test_written_nifti_keeps_its_grid(tmp_path):
    write_nifti(tmp_path / "a.nii.gz", VOXELS, Grid(VOXELS.shape, ORIGIN, ROTATION * [1, -1, 1] * SPACING))
    assert_volume_equal(read_image(tmp_path / "a.nii.gz"), ROTATION * [1, -1, 1])


def test_a_failed_nifti_write_raises_its_cause(tmp_path, rng):
    limits, voxels = resource.getrlimit(resource.RLIMIT_FSIZE), rng.random((90, 90, 90), dtype=np.float32)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            write_nifti(tmp_path / "a.nii.gz", voxels, Grid.from_shape(voxels.shape))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_dicom_series_are_named_by_directory_and_sorted_by_position(tmp_path):
    write_dicom_series(tmp_path / "patient.1")
    write_dicom_series(tmp_path / "patient 2" / "study" / "series")
    images = read_images(tmp_path)
    assert list(images) == ["patient 2", "patient.1"]
    assert list(read_images(tmp_path / "patient.1")) == ["patient.1"]
    for volume in images.values():
        assert_volume_equal(volume, ROTATION)


def test_irregular_or_ambiguous_dicom_series_are_rejected(tmp_path):
    with pytest.raises(InputError, match=r"missing: .* from 2 to 4 mm\): slices are missing"):
        read_image(write_dicom_series(tmp_path / "missing", [0, 1, 3]))
    with pytest.raises(InputError, match="gantry was tilted"):
        read_image(write_dicom_series(tmp_path / "tilted", shear=0.5))
    with pytest.raises(InputError, match="must contain one DICOM series; got 2"):
        read_image(write_dicom_series(write_dicom_series(tmp_path / "two"), series_number=2))
    with pytest.raises(InputError, match=r"2D .* give the directory of a DICOM series"):
        read_image(tmp_path / "two" / "IM19")


@pytest.mark.parametrize("is_vector", [False, True])
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_a_4d_image_is_rejected(is_vector, suffix, tmp_path):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(np.zeros((2, 4, 5, 6)), is_vector), tmp_path / f"series{suffix}")
    with pytest.raises(InputError, match=rf"series{suffix}: the image is 4D"):
        read_image(tmp_path / f"series{suffix}")
