import numpy as np
import pytest

import shapemodel as sm
from shapemodel.calibration.band_scaling import BandCalibration
from shapemodel.geometry.measures import compute_volume
from shapemodel.spatial.closest_points import find_closest_points


@pytest.fixture(scope="module")
def shapes(leaf):
    """Shapes with more modes of variation than a dozen examples can span."""
    return sm.prior_model(leaf.reference, sm.kernels.Gaussian(4, 0.5), rank=40).sample(52, rng=0)


@pytest.fixture(scope="module")
def pca_model(shapes):
    return build_pca_model(shapes[:12], extract_landmarks)


def extract_landmarks(shape):
    return dict(zip("abcde", shape.points[:: len(shape) // 5 + 1], strict=True))


def build_pca_model(shapes, get_landmarks):
    examples = {f"{index:02}": shape for index, shape in enumerate(shapes)}
    landmarks = {key: get_landmarks(shape) for key, shape in examples.items()}
    return sm.build_model(examples, corresponded=True, pca=True, landmarks=landmarks)


@pytest.mark.parametrize(
    ("observe", "count"),
    [
        (lambda shape: sm.LandmarkLikelihood(extract_landmarks(shape)), 30),
        (lambda shape: sm.PointLikelihood(shape.points[:40]), 6),
    ],
    ids=["landmarks", "fragment"],
)
@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")  # the chains are short, and the model is misspecified
def test_cross_validation_restores_coverage_of_overconfident_model(shapes, pca_model, observe, count):
    def compute_relative_errors(truth, widen):
        band = sm.fit(pca_model, observe(truth), widen=widen, mirror=False, budget=40, rng=0).band()
        return find_closest_points(truth, band.centre.points).distances / band.half_width

    # The factor that would give each band a coverage of exactly 90%. A fold has only nine of the twelve examples, so
    # cross-validation overestimates the errors somewhat.
    raw, calibrated = (
        np.quantile([compute_relative_errors(truth, widen) for truth in shapes[-count:]], 0.9)
        for widen in (False, True)
    )
    assert raw > 1.3
    assert 0.55 < calibrated < 1.1


def test_scale_factor_does_not_inflate_observed_landmarks(shapes, pca_model):
    posterior = sm.fit(pca_model, sm.LandmarkLikelihood(extract_landmarks(shapes[20]), noise=0.01), rng=0)
    assert posterior.summary()["widening"] > 2
    assert np.sqrt(np.einsum("kdd->kd", posterior.landmarks.covariances)).max() < 0.013


@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")
def test_volume_interval_covers_volumes_that_model_cannot_predict(pebble):
    surfaces = sm.prior_model(pebble.reference, sm.kernels.Gaussian(8, 1.0), rank=60).sample(36, rng=0)
    model, relative_errors = build_pca_model(surfaces[:12], extract_landmarks), []
    for truth in surfaces[12:]:
        posterior = sm.fit(model, sm.LandmarkLikelihood(extract_landmarks(truth)), budget=32, rng=0)
        lower, upper = np.log(posterior.summary()["volume_interval"])
        relative_errors.append(abs(2 * np.log(compute_volume(truth)) - lower - upper) / (upper - lower))
    assert 0.4 < np.quantile(relative_errors, 0.9) < 1.1


def test_band_narrows_only_on_firm_evidence(rng):
    errors = 0.6 * np.abs(rng.normal(size=(40, 100)))
    assert 0.6 < BandCalibration(errors).scale_factor < 0.75
    assert BandCalibration(errors[:4]).scale_factor == 1
    assert BandCalibration(errors, noise_variance_fraction=0.7).scale_factor == 1
    assert BandCalibration(errors * 5).scale_factor == pytest.approx(3, rel=0.05)


def test_no_calibration_without_examples_or_for_user_likelihood(leaf, pca_model):
    assert sm.fit(leaf, sm.LandmarkLikelihood(leaf.landmarks), rng=0).summary()["widening"] == 1
    posterior = sm.fit(pca_model, lambda points: -(points[0, 0] ** 2), pose=sm.Pose.identity(2), rng=0)
    assert posterior.summary()["widening"] == 1


def test_observed_and_unobserved_landmarks_are_calibrated_separately(shapes):
    specimens = [dict(zip("abcdefgh", shape.points[::8], strict=True)) for shape in shapes]
    model = sm.build_model({f"{index:02}": landmarks for index, landmarks in enumerate(specimens[:12])})
    posterior = sm.fit(model, sm.LandmarkLikelihood({name: specimens[20][name] for name in "abcdef"}), rng=0)
    calibration = posterior.placements[0].band_calibration
    assert calibration.errors.shape == (12, 2 * 2)
    assert calibration.unobserved_weights[:8].tolist() == [0] * 6 + [1] * 2
