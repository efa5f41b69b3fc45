"""Models of every released format version load completely. The files in `fixtures` must never be regenerated."""

from pathlib import Path

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.alignment.pose_prior import KEEP_POSE_KEY
from shapemodel.correspondence.surfaces.recorded_state import is_clipped

FIXTURES = Path(__file__).parent / "fixtures"
VERSION_1 = FIXTURES / "version_1.npz"


def test_version_1_model_loads_completely():
    model, profiles = sm.load_model(VERSION_1), sm.load_profiles(VERSION_1)
    assert (len(model.mean), model.mean.closed, model.rank, model.rigid) == (57, False, 8, False)
    np.testing.assert_allclose(model.instance([1, -2]).points[28], [-11.1958117885, 10.7177386891])
    np.testing.assert_allclose(model.landmarks["tip"], [-11.1383429181, 11.2450419946])
    np.testing.assert_allclose(model.examples.originals()["hand3"].points[5], [25.5360459079, 27.9684275786])
    assert model.examples.individuals == tuple("aabbcc")
    assert (model.share_kept, model.hyperparameters.length) == pytest.approx((0.7072156151, 10.8732172409))
    variance_factor = profiles.appearances[1].statistics.variance_factor
    assert (profiles.min_radius, variance_factor) == pytest.approx((11.7794811546, 7.5783039263))


def test_version_1_model_is_fitted_with_its_band_calibration():
    model = sm.load_model(VERSION_1)
    posterior = sm.fit(model, sm.LandmarkLikelihood(model.landmarks), rng=0)
    assert posterior.converged
    assert len(posterior.placements[0].band_calibration.errors) == 6


def test_version_2_surface_model_keeps_parts_sizes_and_correspondence_state():
    model = sm.load_model(FIXTURES / "version_2_surfaces.npz")
    examples = model.examples
    for shape in (model.mean, examples.mean):
        assert (len(shape), shape.part_labels.tolist(), shape.part_names) == (120, [1, 3], ("femur", "hip"))
    np.testing.assert_allclose(model.instance([1, -2]).points[28], [-27.2681293024, -12.9574739488, 7.2895590761])
    np.testing.assert_allclose(examples.sizes[1:3], [35.4020623581, np.nan])
    assert examples.correspondence_state[KEEP_POSE_KEY]
    assert is_clipped(examples)


def test_version_2_curve_model_keeps_links_and_its_boundary_regressor():
    path = FIXTURES / "version_2_curves.npz"
    model, profiles = sm.load_model(path), sm.load_profiles(path)
    assert (len(model.mean), model.rank, model.examples.links) == (30, 4, (("tip", "base"),))
    np.testing.assert_allclose(model.instance([1, -2]).points[28], [26.8339218009, 5.3121979613])
    weight_norms = [np.abs(layer).sum() for layer in profiles.appearances[1].regressor.ensemble.layers]
    np.testing.assert_allclose([profiles.min_radius, *weight_norms], [17.71198, 2483.476, 1590.410, 45.78713], 1e-5)


@pytest.mark.parametrize("name", ["version_1.npz", "version_2_curves.npz", "version_2_surfaces.npz"])
def test_conversion_to_the_current_version_keeps_every_array(name, run, tmp_path):
    assert run("convert", FIXTURES / name, "-o", tmp_path / name).status == 0
    with np.load(FIXTURES / name) as expected, np.load(tmp_path / name) as actual:
        for key in expected.keys() - {"shapemodel"}:
            np.testing.assert_array_equal(actual[key], expected[key], err_msg=key)
