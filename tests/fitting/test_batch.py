from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shapemodel as sm


def extract_landmarks(shape):
    return dict(zip("abcde", shape.points[::13], strict=True))


@pytest.fixture(scope="module")
def batch(leaf):
    """A model with examples, targets of each kind, and the draws of each target when it is fitted alone."""
    shapes = leaf.sample(9, rng=0)
    examples = {str(index): shape for index, shape in enumerate(shapes[:6])}
    landmarks = {key: extract_landmarks(shape) for key, shape in examples.items()}
    model = sm.build_model(examples, corresponded=True, landmarks=landmarks)
    targets = {
        "first": sm.LandmarkLikelihood(extract_landmarks(shapes[6])),
        "second": sm.LandmarkLikelihood(extract_landmarks(shapes[7])),
        "fragment": sm.PointLikelihood(shapes[8].points[:45]),
        "invalid": sm.LandmarkLikelihood({"a": (0, 0)}),
    }
    return model, targets, {key: fit_targets(model, {key: target})[key] for key, target in targets.items()}


def fit_targets(model, targets, jobs=1):
    """Return each target's draws, or its error message. A copy of `model` starts with empty caches."""
    results = sm.fit_each(replace(model), targets, rng=3, jobs=jobs, budget=16)
    return {key: str(result) if isinstance(result, sm.InputError) else result.draws(5) for key, result in results}


@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")
@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(["first", "second", "fragment", "invalid"]), min_size=2, unique=True))
def test_fit_does_not_depend_on_batch(batch, keys):
    model, targets, expected = batch
    np.testing.assert_equal(fit_targets(model, {key: targets[key] for key in keys}), {k: expected[k] for k in keys})


@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")
def test_fit_does_not_depend_on_jobs_and_error_stops_only_its_target(batch):
    model, targets, expected = batch
    np.testing.assert_equal(fit_targets(model, targets, jobs=2), expected)
    assert [key for key, result in expected.items() if isinstance(result, str)] == ["invalid"]
