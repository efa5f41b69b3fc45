import warnings

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.alignment.aligned_set import align_specimens
from shapemodel.analysis.scores import score_examples

MEAN_POINTS = np.random.default_rng(1).normal(size=(8, 2))


@pytest.fixture
def create_scores():
    """Returns a function that scores the point sets `(mean + offsets) * sizes`, with the ids 000, 001, …"""

    def create(offsets, sizes=1.0, mean=MEAN_POINTS):
        points = (mean + offsets) * np.reshape(sizes, (-1, 1, 1))
        return score_examples(
            align_specimens([f"{index:03}" for index in range(len(points))], points, sm.Shape(mean).cells)
        )

    return create


@pytest.fixture
def sample_noise(rng):
    return lambda count, deviation=0.03: deviation * rng.normal(size=(count, *MEAN_POINTS.shape))


@pytest.fixture
def assert_uniform():
    """Asserts that the p-values of `count` calls reject at the level 0.2 within three standard errors."""

    def assert_rejection_rate(compute_p_values, count=100):
        rates = np.mean([np.asarray(compute_p_values()) <= 0.2 for _ in range(count)], axis=0)
        np.testing.assert_allclose(rates, 0.2, atol=3 * np.sqrt(0.2 * 0.8 / count))

    return assert_rejection_rate


@pytest.fixture(scope="session")
def load_study(real_data):
    """Returns a function that gives the scores, the specimen table and the directory of a public landmark set."""

    def load(name, **options):
        directory = real_data / "data" / name
        with warnings.catch_warnings(action="ignore", category=sm.ShapeWarning):
            model = sm.build_model(sm.read_landmarks(directory / "landmarks.csv"), pca=True, **options)
        table = sm.read_specimen_table(directory / "groups.csv") if (directory / "groups.csv").exists() else None
        return sm.scores(model), table, directory

    return load
