import pickle

import numpy as np
import pytest
from arviz_stats.base import array_stats

import shapemodel as sm
from shapemodel.geometry.measures import compute_area, compute_volume
from shapemodel.spatial.closest_points import find_closest_points


@pytest.fixture
def posterior(leaf, specimen):
    landmarks = specimen(leaf)[1]
    return sm.fit(leaf, sm.LandmarkLikelihood({name: landmarks[name] for name in "abd"}), rng=0)


def compute_distances(posterior, count):
    mean = posterior.mean
    return np.array([find_closest_points(mean.with_points(x), mean.points).distances for x in posterior.draws(count)])


def test_mean_equals_mean_of_all_draws(posterior):
    np.testing.assert_allclose(posterior.draws(posterior.chains.scale.size).mean(axis=0), posterior.mean.points)


def test_curve_bands_have_nominal_coverage_of_draws(posterior):
    distances = compute_distances(posterior, 1001)
    for level in (0.5, 0.9):
        assert (distances <= posterior.band(level).half_width).mean() == pytest.approx(level, abs=0.04)
    is_covered = (distances <= posterior.band(0.9, simultaneous=True).half_width).all(axis=1)
    assert is_covered.mean() == pytest.approx(0.9, abs=0.04)


def test_surface_band_and_volume_interval_have_nominal_coverage_of_draws(pebble, specimen):
    posterior = sm.fit(pebble, sm.LandmarkLikelihood(specimen(pebble)[1]), rng=0)
    assert (compute_distances(posterior, 201) <= posterior.band().half_width).mean() == pytest.approx(0.9, abs=0.03)
    assert posterior.summary()["volume_interval"] == pytest.approx(posterior.interval(compute_volume))


def test_interval_covers_its_level_of_any_measure(posterior):
    lower, upper = posterior.interval("area", 0.8)
    areas = np.array([compute_area(posterior.mean.with_points(points)) for points in posterior.draws(1001)])
    assert ((lower < areas) & (areas < upper)).mean() == pytest.approx(0.8, abs=0.05)
    assert posterior.interval(lambda shape: shape.measure) == posterior.interval("length")
    assert "volume_interval" not in posterior.summary()


def test_arviz_export_has_raw_chains(posterior):
    exported = posterior.to_arviz()["posterior"]
    assert exported["coefficients"].dims == ("chain", "draw", "mode")
    assert array_stats.rhat(exported["scale"].values) < 1.01


def test_pickled_posterior_can_be_updated(posterior):
    observation, restored = (
        sm.LandmarkLikelihood({"e": posterior.landmarks["e"]}),
        pickle.loads(pickle.dumps(posterior)),
    )
    np.testing.assert_array_equal(restored.update(observation).mean, posterior.update(observation).mean)


def test_unconverged_chains_are_reported_in_warning_summary_and_text(leaf, specimen):
    with pytest.warns(sm.ConvergenceWarning, match="R-hat"):
        posterior = sm.fit(leaf, sm.LandmarkLikelihood(specimen(leaf)[1]), budget=10, rng=0)
    assert not posterior.converged
    assert posterior.summary()["converged"] is False
    assert "NOT CONVERGED" in str(posterior)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.interval("lenght"), "nearest is 'length'"),
        (lambda p: p.interval(3), "measure"),
        (lambda p: p.band(90), "level"),
        (lambda p: p.draws(2.5), "count"),
        (lambda p: p.to_arviz(1), "placement"),
        (lambda p: sm.fit(p.observation, p.model), "model"),
        (lambda p: sm.fit(p.model, p.observed), "observation must be a likelihood"),
        (lambda p: sm.fit(p.model, p.observation, pose=np.eye(3)), "pose"),
        (lambda p: sm.fit(p.model, p.observation, start=sm.Pose.identity(3)), "start is 3D"),
        (lambda p: sm.fit(p.model, p.observation, budget=4), "budget"),
        (lambda p: sm.fit(p.model, p.observation, prior={"scale": 1}), "prior"),
        (lambda p: sm.fit(p.model, p.observation, rng="seed"), "rng"),
        (lambda p: sm.fit_each(p.model, p.observation), "observations"),
        (lambda p: sm.fit_each(p.model, [p.observation], buget=10), "buget"),
        (lambda p: sm.Prior(scale_spread=None), "scale_spread"),
        (lambda p: sm.SynthesisLikelihood(np.sum, [1, 2], [1, 2, 3]), "noise"),
    ],
)
def test_invalid_argument_raises_input_error(posterior, call, message):
    with pytest.raises(sm.InputError, match=message):
        call(posterior)
