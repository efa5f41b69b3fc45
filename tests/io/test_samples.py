"""Files that other programs wrote."""

import h5py
import numpy as np
import pytest

from shapemodel.io.dataset import load_dataset
from shapemodel.io.format_registry import is_model_file
from shapemodel.io.models import load_model, save_model
from shapemodel.io.reading import read_landmarks, read_shape

pytestmark = pytest.mark.filterwarnings("ignore::shapemodel.errors.ShapeWarning")

EXPECTED_ERRORS = {
    "RohlfArchieWingOutlines.nts": "line 5: the header declares 25,400 numbers, but the file has 25,320",
    "allo1.tps": "line 130: it declares CURVES=4, but 3 follow",
    "allo2.tps": "line 1: it declares LM=12, but 107 points follow",
}
FORMAT_DIRECTORIES = "fcsv h5 h5-json mrk-json nts particles pts roi scalismo-json stl tps vtk"


@pytest.fixture
def sample_directory(real_data):
    return real_data / "data" / "formats"


@pytest.mark.parametrize("format_name", FORMAT_DIRECTORIES.split())
def test_every_sample_is_read_or_rejected_with_its_line(format_name, sample_directory):
    paths = [path for path in (sample_directory / format_name).iterdir() if path.suffix != ".md"]
    assert paths
    for path in paths:
        if is_model_file(path):
            assert load_model(path).rank > 0
        elif path.name in EXPECTED_ERRORS:
            assert load_dataset(path).problems == [f"{path}: {EXPECTED_ERRORS[path.name]}"]
        else:
            assert load_dataset(path).require_valid().ids


def test_slicer_formats_agree(sample_directory):
    (first,), (second,) = (read_landmarks(path).values() for path in sample_directory.glob("*/Gorilla_template_LM1.*"))
    assert first.names == second.names
    assert np.array_equal(first.points, second.points)


def test_vtk_contour_is_chained_in_order(sample_directory):
    hand = read_shape(sample_directory / "vtk" / "hand-0.vtk")
    assert (hand.closed, len(hand), hand.dimension) == (True, 1590, 2)
    assert hand.cell_measures.max() < 0.02 * hand.radius


@pytest.mark.parametrize("name", ["femur_gp_model_50-components.h5", "TetraMeshModel2.h5"])
def test_statismo_model_keeps_its_covariance_through_a_round_trip(name, sample_directory, tmp_path):
    path = sample_directory / "h5" / name
    with h5py.File(path) as file:
        expected = (file["model/pcaBasis"][()] * np.sqrt(file["model/pcaVariance"][()].astype(float)))[::7]
    save_model(tmp_path / name, load_model(path))
    for model in map(load_model, (path, tmp_path / name)):
        factor = model.process.factor.reshape(-1, model.rank)[::7]
        tolerance = 1e-6 * (expected**2).sum(axis=1).max()
        np.testing.assert_allclose(factor @ factor.T, expected @ expected.T, atol=tolerance)


def test_hippocampus_labels_are_two_parts_and_its_scan_is_rejected(real_data):
    for kind, expected_part_names in {"labels": [("1", "2")], "images": []}.items():
        dataset = load_dataset(min((real_data / "data" / "hippocampi" / kind).iterdir()))
        assert [shape.part_names for shape in dataset.shapes.values()] == expected_part_names
    assert "got intensities" in dataset.problems[0]
