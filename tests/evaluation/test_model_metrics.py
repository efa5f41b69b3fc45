import numpy as np
import pytest

import shapemodel as sm
from shapemodel.evaluation import model_metrics
from shapemodel.evaluation.result import select_mode_count

POINT_COUNT = 8


@pytest.fixture
def examples(rng):
    point_sets = rng.normal(size=(POINT_COUNT, 2)) + 0.03 * rng.normal(size=(9, POINT_COUNT, 2))
    return sm.correspond(list(map(sm.Shape, point_sets)), corresponded=True).aligned


def convert_to_percent(distances, pca):
    return 100 * distances / sm.Shape(pca.mean).radius / np.sqrt(POINT_COUNT)


def test_reconstruction_errors_match_explicit_reconstructions(examples, rng):
    pca = sm.principal_components(examples)
    points = pca.mean + 0.03 * rng.normal(size=(2, POINT_COUNT, 2))
    errors = model_metrics.compute_reconstruction_errors(pca, points)
    for mode_count in (0, 3):
        residuals = (
            pca.mean
            + pca.compute_deviations(points)
            - pca.reconstruct_points(pca.compute_scores(points)[:, :mode_count])
        )
        np.testing.assert_allclose(
            errors[:, mode_count], convert_to_percent(np.linalg.norm(residuals, axis=(1, 2)), pca)
        )


def test_explained_ratios_of_the_training_set_equal_compactness(examples):
    pca = sm.principal_components(examples)
    errors = model_metrics.compute_reconstruction_errors(pca, examples.points)
    np.testing.assert_allclose(
        model_metrics.compute_explained_ratios(errors), model_metrics.compute_compactness(pca), atol=1e-3
    )


def test_specificity_matches_a_brute_force_search(examples):
    pca = sm.principal_components(examples)
    instances = pca.reconstruct_points(
        np.random.default_rng(0).standard_normal((250, 8))[:, :3] * np.sqrt(pca.variances[:3])
    )
    distances = np.linalg.norm(instances[:, None] - pca.reconstruct_points(pca.scores), axis=(2, 3)).min(axis=1)
    specificity = model_metrics.compute_specificity(pca, np.random.default_rng(0))
    assert specificity[2] == pytest.approx(convert_to_percent(distances.mean(), pca))


@pytest.mark.parametrize(("ratios", "expected_count"), [([], 0), ([0.5, 0.94, 0.96, 1], 3), ([0.3, 0.58, 0.6], 2)])
def test_mode_count_reaches_95_percent_of_the_final_ratio(ratios, expected_count):
    assert select_mode_count(np.array(ratios)) == expected_count
