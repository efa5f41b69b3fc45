import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

import shapemodel as sm
from shapemodel.datasets.hands import hands

POINTS = np.array(list(hands(18, per_segment=1).values()))


def test_pipeline_separates_wide_from_narrow_hands_under_cross_validation(random_pose):
    labels = np.arange(18) % 2
    curves = [random_pose(2)(points * [1 + 0.6 * label, 1]) for points, label in zip(POINTS, labels, strict=True)]
    pipeline = make_pipeline(sm.ShapeTransformer(3, whiten=True, closed=False), LogisticRegression())
    assert cross_val_score(pipeline, curves, labels, cv=3, error_score="raise").mean() > 0.85


@pytest.mark.parametrize("whiten", [False, True])
def test_transform_gives_the_classic_scores_and_is_invertible(whiten):
    transformer = clone(sm.ShapeTransformer(corresponded=True, whiten=whiten))
    transformed, scores = transformer.fit_transform(POINTS), sm.scores(transformer.model_)
    scales = scores.coefficients.std(axis=0, ddof=1) if whiten else 1
    np.testing.assert_allclose(transformed, scores.coefficients / scales, atol=1e-6)
    np.testing.assert_allclose(
        transformer.inverse_transform(transformed), scores.pca.reconstruct_points(scores.coefficients), atol=1e-8
    )
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(transformer)).transform(POINTS[5:6]), transformed[5:6], atol=1e-9
    )


def test_variance_fraction_selects_the_minimum_component_count():
    transformer = sm.ShapeTransformer(0.9, corresponded=True).fit(POINTS)
    ratios = transformer.explained_variance_ratio_
    assert ratios[:-1].sum() < 0.9 <= ratios.sum()
    assert len(transformer.get_feature_names_out()) == len(ratios)


@pytest.mark.parametrize(("n_components", "expected_count"), [(1, 1), (1.0, 17), (2.0, 2)])
def test_float_one_selects_all_variance(n_components, expected_count):
    assert sm.ShapeTransformer(n_components, corresponded=True).fit(POINTS).n_components_ == expected_count


def test_landmark_sets_are_transformed():
    landmarks = [dict(zip("abcdef", points[::10], strict=True)) for points in POINTS]
    assert sm.ShapeTransformer(2).fit(landmarks[:12]).transform(landmarks[12:]).shape == (6, 2)


def test_input_tags_declare_three_dimensional_arrays():
    tags = get_tags(sm.ShapeTransformer()).input_tags
    assert (tags.two_d_array, tags.three_d_array) == (False, True)


def test_invalid_use_raises_an_error_that_names_the_cause():
    with pytest.raises(NotFittedError):
        sm.ShapeTransformer().transform(POINTS)
    for n_components in (30, 2.5, 0, "all"):
        with pytest.raises(sm.InputError, match="n_components must be"):
            sm.ShapeTransformer(n_components, corresponded=True).fit(POINTS)
