import numpy as np
import pytest
from matplotlib.figure import Figure

import shapemodel as sm

GROUPS = np.resize(["$a", "b", "c"], 18)


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module", params=["points", "curve", "surface"])
def scores(request, leaf, pebble):
    """Specimens in which the group `c` is displaced along the first mode."""
    model = pebble if request.param == "surface" else leaf
    coefficients = np.random.default_rng(0).normal(0, 0.3, (18, 12)) + np.outer(GROUPS == "c", np.eye(12)[0] * 3)
    shapes = [
        sm.Shape(shape.points[::8]) if request.param == "points" else shape
        for shape in map(model.instance, coefficients)
    ]
    return sm.scores(sm.build_model(shapes, corresponded=True, pca=True))


def test_linear_model_figures_show_the_statistics(scores):
    anova = sm.fit_linear_model(scores, "g", {"g": GROUPS}, permutations=199)
    comparison, effect_map = sm.compare_means(anova, "g"), sm.map_effect(anova, "g")
    bars, matrix, shape = Figure().subplots(3)
    widths = [bar.get_width() for bar in sm.plot.anova(anova, ax=bars).patches]
    np.testing.assert_allclose(widths, anova.table()["r_squared"][:2])
    distances = sm.plot.pairwise(comparison, ax=matrix).images[0].get_array().compressed()
    np.testing.assert_allclose(distances, [pair.distance for pair in comparison.pairs])
    colours = max(
        (collection.get_facecolor() for collection in sm.plot.effect_map(effect_map, ax=shape).collections), key=len
    )
    np.testing.assert_array_equal(np.ptp(colours[:, :3], axis=1) > 0, effect_map.is_significant)
    bars.figure.draw_without_rendering()


@pytest.mark.parametrize("groups", [GROUPS, GROUPS == "c"])
def test_classification_figures_show_every_specimen(scores, groups):
    classification, (scatter, matrix) = sm.classify(scores, groups, folds=3), Figure().subplots(2)
    sm.plot.canonical_scores(classification, ax=scatter)
    assert (
        sum(len(points.get_offsets()) for points in scatter.collections)
        + sum(bar.get_height() for bar in scatter.patches)
        == 18
    )
    assert sum(int(text.get_text()) for text in sm.plot.confusion(classification, ax=matrix).texts) == 18
    scatter.figure.draw_without_rendering()


def test_pls_figure_shows_the_first_pair_of_scores(scores, ax):
    result = sm.fit_pls(scores, {"x": GROUPS == "c"}, permutations=99)
    positions = sm.plot.pls(result, ax=ax).collections[0].get_offsets()
    assert np.corrcoef(positions.T)[0, 1] == pytest.approx(result.correlations[0])


def test_asymmetry_figure_draws_half_the_difference_between_the_sides(scores, ax):
    result = sm.analyse_asymmetry(scores, np.arange(18) // 2, sides=np.arange(18) % 2, permutations=999)
    arrows = sm.plot.asymmetry(result, magnify=2, ax=ax).collections[-1]
    differences = np.linalg.norm(result.side_means["0"].points - result.side_means["1"].points, axis=1)
    assert 0.3 * differences.max() < np.hypot(arrows.U, arrows.V).max() < 1.001 * differences.max()
