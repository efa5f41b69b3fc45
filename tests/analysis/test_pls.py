import numpy as np
import pytest

import shapemodel as sm
from shapemodel.analysis.pls import _iterate_on_cross_covariances, _iterate_on_scores


def test_axes_are_the_singular_vectors_of_the_cross_covariance(create_scores, sample_noise, rng):
    values = rng.normal(size=(12, 3))
    scores = create_scores(sample_noise(12, 0.01) + values[:, :1, None] * sample_noise(1))
    result = sm.fit_pls(scores, dict(zip("abc", values.T, strict=True)), permutations=999)
    left, singular_values, right = np.linalg.svd(np.cov(scores.procrustes_residuals.T, values.T)[:16, 16:])
    np.testing.assert_allclose(result.singular_values, singular_values)
    np.testing.assert_allclose(np.abs(list(result.loadings.values())), np.abs(right.T))
    assert result.correlations[0] == pytest.approx(
        np.corrcoef(scores.procrustes_residuals @ left[:, 0], values @ right[0])[0, 1]
    )
    assert result.p_value < 0.01


def test_standardised_result_does_not_depend_on_units(create_scores, sample_noise, rng):
    scores, (a, b) = create_scores(sample_noise(12)), rng.normal(size=(2, 12))
    first, second = (
        sm.fit_pls(scores, {"a": a, "b": unit * b}, standardise=True, permutations=99) for unit in (1, 1e6)
    )
    np.testing.assert_allclose(first.correlations, second.correlations)


def test_shapes_are_matched_by_id(create_scores, sample_noise):
    offsets = sample_noise(12)
    with pytest.warns(sm.ShapeWarning, match="only one block: 010, 011"):
        result = sm.fit_pls(create_scores(offsets), create_scores(offsets[:10]), permutations=99)
    assert result.correlations[0] == pytest.approx(1, abs=1e-3)
    assert list(result.shapes) == ["first_lowest", "first_highest", "second_lowest", "second_highest"]


def test_independent_blocks_give_uniform_p_values(create_scores, sample_noise, rng, assert_uniform):
    assert_uniform(
        lambda: (
            sm.fit_pls(
                create_scores(sample_noise(15)), create_scores(sample_noise(15)), permutations=49, rng=rng
            ).p_value
        )
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [({"a": list("abcd")}, "must be a finite number"), ({"a": [1] * 4}, "no covariance"), ({}, "at least one column")],
)
def test_invalid_table_raises_an_error_that_names_the_cause(create_scores, sample_noise, table, message):
    with pytest.raises(sm.InputError, match=message):
        sm.fit_pls(create_scores(sample_noise(4)), table)


@pytest.mark.parametrize("column_count", [1, 3, 12])
def test_both_power_iterations_give_the_same_scores(rng, column_count):
    first, second, axis = (rng.normal(size=size) for size in [(20, 8), (20, column_count), column_count])
    arguments = first, second, axis, np.argsort(rng.random((5, 20)))
    np.testing.assert_allclose(_iterate_on_cross_covariances(*arguments), _iterate_on_scores(*arguments), atol=1e-4)
