import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK

import shapemodel as sm
from shapemodel.cli.app import main
from shapemodel.datasets.synthetic_volumes import render_volumes
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.segmentation import rasterise_draws
from shapemodel.io.intensity_volumes import write_nifti

SIZE = (40, 40, 40)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A model built from eight label volumes with the adjacent labels 2 and 5, and an unseen volume with its labels."""
    directory = tmp_path_factory.mktemp("volumes")
    surfaces, volumes = render_volumes(sm.datasets.knobbed_surfaces(9, resolution=400), SIZE)
    labels = {}
    for name, surface in surfaces.items():
        grid = volumes[name].grid
        is_anterior = np.arange(SIZE[2]) * grid.mean_spacing > surface.centroid[0]
        labels[name] = rasterise_draws(surface, surface.points[None], grid).mask * np.uint8(np.where(is_anterior, 2, 5))
    name, expected_labels = labels.popitem()
    for subdirectory, arrays in {"labels": labels, "images": {key: volumes[key].voxels for key in labels}}.items():
        (directory / subdirectory).mkdir()
        for key, values in arrays.items():
            write_nifti(directory / subdirectory / f"{key}.nii.gz", values, grid)
    options = "--images", directory / "images", "--n-points", 400, "--rank", 40, "-o", directory / "model.npz"
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, ["build", directory / "labels", *options])))
    return SimpleNamespace(directory=directory, volume=volumes[name], expected_labels=expected_labels)


def test_fit_writes_a_label_mask_on_the_input_grid_and_flags_an_absent_structure(run, study, tmp_path, rng):
    (targets := tmp_path / "targets").mkdir()
    grid = study.volume.grid
    flipped_grid = Grid(grid.shape, grid.compute_points(np.array([0, SIZE[1] - 1, 0])) + 70, grid.axes * [1, -1, 1])
    write_nifti(targets / "present.nii.gz", study.volume.voxels[:, ::-1], flipped_grid)
    write_nifti(targets / "absent.nii.gz", rng.normal(size=SIZE), grid)
    result = run("fit", study.directory / "model.npz", "--image", targets, "-o", tmp_path / "fits")
    assert result.status == 3 and "not found" in result.err

    mask, probability = (sm.read_image(tmp_path / f"fits/present/{stem}.nii.gz") for stem in ("mask", "probability"))
    np.testing.assert_allclose(mask.grid.axes, flipped_grid.axes, atol=1e-5)
    assert mask.grid.matches_grid(flipped_grid) and probability.grid.matches_grid(flipped_grid)
    np.testing.assert_array_equal(mask.voxels > 0, probability.voxels > 0.5)
    for label in (2, 5):
        actual, expected = mask.voxels[:, ::-1] == label, study.expected_labels == label
        assert 2 * (actual & expected).sum() / (actual.sum() + expected.sum()) > 0.85
    present, absent = (
        json.loads((tmp_path / f"fits/{name}/summary.json").read_text()) for name in ("present", "absent")
    )
    lower, upper = present["volume_interval"]
    assert present["converged"] and lower < np.count_nonzero(study.expected_labels) * grid.spacing.prod() < upper
    assert absent["poor"] and not absent["converged"]


def test_build_rejects_a_label_volume_on_another_grid(run, study, tmp_path):
    labels = shutil.copytree(study.directory / "labels", tmp_path / "labels")
    image = SimpleITK.ReadImage(labels / "pebble_3.nii.gz")
    image.SetOrigin((3, 0, 0))
    SimpleITK.WriteImage(image, labels / "pebble_3.nii.gz")
    result = run("build", labels, "--images", study.directory / "images", "-o", tmp_path / "model.npz")
    assert result.status == 2 and "pebble_3.nii.gz" in result.err and "different grids" in result.err
    assert not (tmp_path / "model.npz").exists()
