import numpy as np
import pandas as pd
import pytest

import shapemodel as sm

COUNT = 30


@pytest.fixture
def study(create_scores, sample_noise, rng):
    """Scores and a table with the unbalanced crossed factors a and b, and the covariate x."""
    table = {"a": rng.choice(list("pqr"), COUNT), "b": np.resize(list("uv"), COUNT), "x": rng.uniform(1, 5, COUNT)}
    return create_scores(sample_noise(COUNT), rng.uniform(1, 3, COUNT)), table


def compute_residual_ss(scores, *blocks):
    matrix, response = np.column_stack([np.ones(len(scores)), *blocks]), scores.procrustes_residuals
    return ((response - matrix @ np.linalg.lstsq(matrix, response)[0]) ** 2).sum()


def encode_sum_contrasts(labels):
    levels = np.unique(labels)
    return (labels[:, None] == levels[:-1]).astype(float) - (labels == levels[-1])[:, None]


@pytest.mark.parametrize(
    ("ss_type", "reduced_models"),
    [("I", ["", "a", "ab"]), ("II", ["b", "a", "ab"]), ("III", ["bi", "ai", "ab"])],
)
def test_sums_of_squares_are_differences_between_nested_models(study, ss_type, reduced_models):
    scores, table = study
    blocks = {name: encode_sum_contrasts(table[name]) for name in "ab"}
    blocks["i"] = blocks["a"] * blocks["b"]
    expected = [
        compute_residual_ss(scores, *map(blocks.get, reduced))
        - compute_residual_ss(scores, *map(blocks.get, reduced + term))
        for term, reduced in zip("abi", reduced_models, strict=True)
    ]
    result = sm.fit_linear_model(scores, "a * b", table, ss_type=ss_type, permutations=99).table()
    assert result["term"] == ["a", "b", "a:b", "residual", "total"]
    assert result["df"] == [2, 1, 2, 24, 29]
    np.testing.assert_allclose(
        result["ss"], [*expected, compute_residual_ss(scores, *blocks.values()), compute_residual_ss(scores)]
    )
    np.testing.assert_allclose(result["f"][:3], np.divide(result["ms"][:3], result["ms"][3]))


def test_type_iii_is_invariant_to_the_origin_and_unit_of_a_covariate(study):
    scores, table = study
    first, second = (
        sm.fit_linear_model(scores, "a * x", table | {"x": values}, ss_type="III", permutations=99).table()["ss"]
        for values in (table["x"], 1e6 * (table["x"] + 2000))
    )
    np.testing.assert_allclose(first, second)


def test_nested_factor_gives_the_same_table_with_unique_or_restarting_labels(study):
    scores, table = study
    unique = table | {"b": np.char.add(table["a"], table["b"])}
    first, second = (
        sm.fit_linear_model(scores, "a / b", data, ss_type="III", permutations=99) for data in (table, unique)
    )
    assert first.table()["df"] == second.table()["df"] == [2, 3, 24, 29]
    np.testing.assert_allclose(first.table()["ss"], second.table()["ss"])


@pytest.mark.parametrize(
    ("formula", "compute_column"),
    [
        ("shape ~ I(x^2 + 1)", lambda x: x**2),
        ("log(`body mass`)", np.log),
        ("sqrt(body.mass / 2)", np.sqrt),
        ("exp(-x)", lambda x: np.exp(-x)),
        ("factor(year)", lambda x: encode_sum_contrasts(np.ceil(x))),
    ],
)
def test_formula_functions_follow_r(study, formula, compute_column):
    scores, x = study[0], study[1]["x"]
    table = {"x": x, "body mass": x, "body.mass": list(map(str, x)), "year": np.ceil(x)}
    residual_ss = sm.fit_linear_model(scores, formula, table, permutations=99).table()["ss"][1]
    assert residual_ss == pytest.approx(compute_residual_ss(scores, compute_column(x)))


def test_dataframe_rows_are_matched_by_id(study):
    scores, table = study
    frame = pd.DataFrame({"shape": scores.ids, **table}).iloc[::-1]
    tables = [
        sm.fit_linear_model(scores, "a + x", data, permutations=99).table()
        for data in (table, frame, frame.set_index("shape"))
    ]
    assert tables[0] == tables[1] == tables[2]


@pytest.mark.parametrize("template", ["{}", "I({})", "{{{}}}", "log(x, {})", "a + `{}`", "I([{} for _ in x])"])
def test_formula_cannot_run_code(study, tmp_path, template):
    marker = tmp_path / "marker"
    with pytest.raises(sm.InputError):
        sm.fit_linear_model(study[0], template.format(f"open('{marker}', 'w')"), study[1])
    assert not marker.exists()


@pytest.mark.parametrize(
    ("formula", "extra_columns", "message"),
    [
        ("a + lenght", {"length": range(COUNT)}, "no column is named 'lenght'; the nearest is 'length'"),
        ("x + y", {}, "no column is named 'y'"),
        ("x + I(2 * x)", {}, r"I\(2 \* x\) is aliased.* x;"),
        ("c", {"c": ["k"] * COUNT}, "c must vary"),
        ("factor(c)", {"c": range(COUNT)}, "no residual degrees of freedom"),
        ("c", {"c": [*range(COUNT - 1), "1O"]}, r"029 \('1O'\)"),
        ("c", {"c": {"000": 1}}, "no row for 001"),
        ("log(x - 3)", {}, "must be finite"),
        ("log(a)", {}, "a must be a finite number"),
        ("0 + a", {}, "keep the intercept"),
        ("a +", {}, "cannot parse"),
        ("a + (1 | b)", {}, "cannot parse"),
        ("x ~ a", {}, "only terms"),
        ("", {}, "at least one term"),
    ],
)
def test_invalid_model_raises_an_error_that_names_the_cause(study, formula, extra_columns, message):
    with pytest.raises(sm.InputError, match=message):
        sm.fit_linear_model(study[0], formula, study[1] | extra_columns)


def test_removing_an_effect_keeps_the_other_effects(create_scores, sample_noise, rng):
    groups = np.arange(COUNT) % 2
    log_sizes = groups + rng.normal(size=COUNT)
    offsets = sample_noise(COUNT, 1e-4) + groups[:, None, None] * sample_noise(1, 0.01)
    scores = create_scores(offsets + log_sizes[:, None, None] * sample_noise(1, 0.01), np.exp(log_sizes))
    anova = sm.fit_linear_model(scores, "log(size) + factor(g)", {"g": groups}, permutations=99)
    corrected, expected = anova.remove_effects("log(size)").points, create_scores(offsets).aligned.points
    ratio = np.linalg.norm(corrected - corrected.mean(axis=0)) / np.linalg.norm(expected - expected.mean(axis=0))
    assert ratio == pytest.approx(np.median(np.exp(log_sizes)), rel=0.05)
    coordinates = anova.predict_shapes().points + anova.remove_effects().points - scores.pca.mean
    np.testing.assert_allclose(coordinates, scores.pca.reconstruct_points(scores.coefficients), atol=1e-10)


def test_null_term_adjusted_for_a_correlated_effect_has_uniform_p_values(
    create_scores, sample_noise, rng, assert_uniform
):
    def compute_p_values():
        groups = np.arange(20) % 2
        scores = create_scores(sample_noise(20) + groups[:, None, None] * sample_noise(1, 0.1))
        table = {"g": groups, "x": groups + rng.normal(size=20)}
        anova = sm.fit_linear_model(scores, "factor(g) * x", table, permutations=49, rng=rng)
        return [*anova.table()["p"][1:3], sm.map_effect(anova, "x", rng=rng).p_values.min()]

    assert_uniform(compute_p_values)


def test_split_plot_terms_are_tested_in_separate_strata(create_scores, sample_noise):
    individuals, times = np.divmod(np.arange(36), 3)
    scores = create_scores(sample_noise(12)[individuals] + sample_noise(36, 0.003))
    table = {"group": np.where(individuals % 2, "p", "q"), "time": times}
    result = sm.fit_linear_model(scores, "group * time", table, individuals=individuals, permutations=99).table()
    assert result["term"] == ["group", "individual", "time", "group:time", "residual", "total"]
    assert result["df"] == [1, 10, 1, 1, 22, 35]
    assert sum(result["ss"][:-1]) == pytest.approx(compute_residual_ss(scores))
    assert result["f"][0] == pytest.approx(result["ms"][0] / result["ms"][1])
    assert result["ss"][4] == pytest.approx(
        compute_residual_ss(scores, np.eye(12)[individuals], times, times * (individuals % 2))
    )


def test_within_separates_longitudinal_from_cross_sectional_trends(create_scores, sample_noise, rng):
    individuals, visits = np.divmod(np.arange(36), 3)
    scores = create_scores(
        sample_noise(12)[individuals] + sample_noise(36, 1e-4) + visits[:, None, None] * sample_noise(1, 1e-3)
    )
    table = {"age": rng.uniform(20, 80, 12)[individuals] + visits}
    effects = sm.fit_linear_model(scores, "between(age) + within(age)", table, individuals=individuals).effects
    assert effects["within(age)"].p_value < 0.01 < effects["between(age)"].p_value


def test_effect_map_is_significant_only_where_the_effect_lies(create_scores, rng):
    mean, groups = rng.normal(size=(60, 3)), np.arange(COUNT) % 2
    offsets = rng.normal(0, 0.02, (COUNT, 60, 3))
    offsets[groups == 1, 7] += 0.06
    scores = create_scores(offsets, mean=mean)
    effect_map = sm.map_effect(sm.fit_linear_model(scores, "g", {"g": groups}, permutations=999), "g")
    assert np.flatnonzero(effect_map.is_significant).tolist() == [7]
    assert effect_map.displacements[7] == pytest.approx(0.03 * np.sqrt(3), rel=0.2)
    point = scores.procrustes_residuals.reshape(COUNT, 60, 3)[:, 7]
    within_ss = sum(point[groups == group].var(axis=0).sum() * COUNT / 2 for group in (0, 1))
    assert effect_map.f[7] == pytest.approx((point.var(axis=0).sum() * COUNT / within_ss - 1) * (COUNT - 2), rel=1e-4)


def test_least_squares_means_weight_the_cells_equally(study):
    scores, table = study
    comparison = sm.compare_means(sm.fit_linear_model(scores, "a * b", table, permutations=99), "a")
    for group, estimate in comparison.estimates.items():
        cells = [scores.procrustes_residuals[(table["a"] == group) & (table["b"] == level)] for level in "uv"]
        np.testing.assert_allclose(estimate, np.mean([cell.mean(axis=0) for cell in cells], axis=0), atol=1e-12)


def test_pairwise_tests_find_only_the_group_that_differs(create_scores, sample_noise, rng):
    groups, x = np.repeat(list("pqr"), 15), rng.normal(size=45)
    is_different = (groups == "r")[:, None, None]
    offsets = sample_noise(45, 0.01) * (1 + is_different) + is_different * (
        sample_noise(1) + x[:, None, None] * sample_noise(1)
    )
    scores = create_scores(offsets)
    anova = sm.fit_linear_model(scores, "g * x", {"g": groups, "x": x}, permutations=999)
    slopes = sm.compare_slopes(anova, "g", "x")
    for comparison in (sm.compare_means(anova, "g"), slopes, sm.compare_disparity(anova, "g")):
        assert [pair.adjusted_p < 0.01 for pair in comparison.pairs] == [False, True, True]
    np.testing.assert_allclose(
        slopes.estimates["r"], np.polyfit(x[30:], scores.procrustes_residuals[30:], 1)[0], atol=1e-12
    )
    with pytest.raises(sm.InputError, match="one slope"):
        sm.compare_slopes(sm.fit_linear_model(scores, "g + x", {"g": groups, "x": x}, permutations=99), "g", "x")


def test_disparity_of_unequal_groups_has_uniform_p_values(create_scores, rng, assert_uniform):
    def compute_p_value():
        scores = create_scores(rng.normal(0, 0.01, (25, 50, 2)), mean=rng.normal(size=(50, 2)))
        anova = sm.fit_linear_model(scores, "g", {"g": ["p"] * 5 + ["q"] * 20}, permutations=49)
        return sm.compare_disparity(anova, "g", rng=rng).pairs[0].effect.p_value

    assert_uniform(compute_p_value)
