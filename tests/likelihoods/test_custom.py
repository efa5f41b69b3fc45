from dataclasses import replace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.calibration.band_scaling import BandCalibration
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.likelihoods.gaussian_targets import build_gaussian_term
from shapemodel.likelihoods.product import Observation
from shapemodel.likelihoods.protocol import Placement
from shapemodel.registration.targets import build_point_targets

IDENTITY = sm.Pose.identity(2)
OFFSET = np.array([1.0, -0.5])


class VertexObservation(Observation):
    """Vertex 5, observed at `OFFSET` from its mean with standard deviation `deviation`."""

    def __init__(self, deviation, **term_fields):
        self.deviation, self.term_fields = deviation, term_fields

    def bind(self, model, context):
        sites = BarycentricPoints.from_vertices(np.array([5]))
        targets = build_point_targets(*sites, model.mean.points[[5]] + OFFSET, self.deviation)
        return [build_gaussian_term(targets, **self.term_fields)]


def test_function_synthesis_class_and_weighted_term_give_closed_form(leaf):
    target = leaf.mean.points[5] + OFFSET

    def compute_log_density(points):
        return -(((points[..., 5, :] - target) / 0.3) ** 2).sum(axis=-1) / 2

    class UserLikelihood:
        observed = radius = residual = complaints = joined = on = "undocumented attributes have no effect"

        def log_density(self, instances):
            return compute_log_density(instances.points)

    covariance = leaf.pointwise_covariance[5]
    gain = covariance @ np.linalg.inv(covariance + 0.09 * np.eye(2))
    synthesis = sm.SynthesisLikelihood(lambda points: points[5], target, 0.3)
    for observation in (
        UserLikelihood(),
        compute_log_density,
        synthesis,
        VertexObservation(0.15, likelihood_weight=0.25),
    ):
        posterior = sm.fit(leaf, observation, pose=IDENTITY, rng=0)
        assert posterior.converged
        assert not posterior.poor
        np.testing.assert_allclose(posterior.mean.points[5], leaf.mean.points[5] + gain @ OFFSET, atol=0.04)
        np.testing.assert_allclose(np.cov(posterior.draws(4000)[:, 5].T), 0.09 * gain, atol=0.012)


def test_pose_is_inferred_from_start_and_required_without_it(leaf):
    pose = sm.Pose(np.array([[0.96, -0.28], [0.28, 0.96]]), np.array([3.0, 1.0]), 1.1)
    observation = sm.SynthesisLikelihood(lambda points: points[::8], pose(leaf.mean.points[::8]), 0.1)
    posterior = sm.fit(leaf, observation, start=IDENTITY, rng=0)
    np.testing.assert_allclose(posterior.pose.rotation, pose.rotation, atol=0.03)
    with pytest.raises(sm.InputError, match="give `pose=`"):
        sm.fit(leaf, observation)


@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")
@pytest.mark.parametrize(("log_ratio", "expected_weights"), [(-200, [1]), (np.log(1 / 3), [0.75, 0.25])])
def test_guesses_without_targets_are_weighted_by_posterior_mass(leaf, log_ratio, expected_weights):
    model, poses = leaf.truncate(2), [replace(IDENTITY, translation=[100.0, 0]), IDENTITY]

    class Bimodal:
        def log_density(self, instances):
            minor, major = (-((instances.points - pose(model.mean.points)) ** 2).sum(axis=(1, 2)) for pose in poses)
            return np.logaddexp(minor + log_ratio, major)

        def guesses(self, rng):
            return [Placement(pose, np.zeros(0)) for pose in poses]

    posterior = sm.fit(model, Bimodal(), rng=0)
    assert [mode.weight for mode in posterior.placements] == pytest.approx(expected_weights, abs=0.02)
    np.testing.assert_allclose(posterior.pose.translation, 0, atol=0.5)


def test_term_supplies_warnings_detection_calibration_and_metadata(leaf):
    fields = {
        "fit_warnings": ("occluded",),
        "is_detected": False,
        "metadata": {"grid": (4, 4)},
        "calibrate_band": lambda _: BandCalibration(np.full((5, 3), 2 * 1.6448536)),
    }
    with pytest.warns(sm.ShapeWarning, match="poor fit: occluded"):
        posterior = sm.fit(leaf, VertexObservation(0.3, **fields), pose=IDENTITY, rng=0)
    uncalibrated = sm.fit(leaf, VertexObservation(0.3), pose=IDENTITY, rng=0)
    assert not posterior.converged
    assert posterior.metadata == {"grid": (4, 4)}
    np.testing.assert_allclose(posterior.draws().std(axis=0), 2 * uncalibrated.draws().std(axis=0), rtol=1e-6)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"targets": np.zeros(3)}, "targets must be a method"),
        ({"sites": [0, 999]}, "sites must be a list of integers"),
        ({"log_density": lambda self, instances: 0.0}, "one number for each shape"),
    ],
)
def test_malformed_likelihood_raises_input_error(leaf, members, message):
    likelihood = type("UserLikelihood", (), {"log_density": lambda self, instances: 0 * instances.scale} | members)()
    with pytest.raises(sm.InputError, match=message):
        sm.fit(leaf, likelihood, pose=IDENTITY)
