from dataclasses import replace

import numpy as np
import pytest
import scipy.stats

import shapemodel as sm
from shapemodel.analysis.permutation import adjust_holm


def test_statistics_equal_those_of_a_one_way_anova(create_scores, sample_noise):
    scores, labels = create_scores(sample_noise(12)), np.array(list("aaaaabbbbccc"))
    with pytest.warns(sm.ShapeWarning, match="after correction for 3 tests .* use at least 59"):
        result = sm.compare_groups(scores, labels, permutations=19)
    points = scores.pca.reconstruct_points(scores.coefficients)
    total = points.var(axis=0).sum() * 12
    within = sum(points[labels == name].var(axis=0).sum() * count for name, count in result.counts.items())
    assert result.effect.r_squared == pytest.approx(1 - within / total)
    assert result.effect.f == pytest.approx((total - within) / 2 / (within / 9))
    np.testing.assert_allclose(result.means["b"].points, points[5:9].mean(axis=0))


def test_p_value_equals_that_of_full_enumeration(create_scores, sample_noise):
    scores = create_scores(sample_noise(8))
    residuals = scores.procrustes_residuals
    exact = scipy.stats.permutation_test(
        (np.arange(3), np.arange(3, 8)),
        lambda first, second: ((residuals[first].mean(axis=0) - residuals[second].mean(axis=0)) ** 2).sum(),
        alternative="greater",
    )
    assert sm.compare_groups(scores, list("aaabbbbb")).p_value == pytest.approx(exact.pvalue, abs=0.015)


def test_design_with_too_few_arrangements_warns(create_scores, sample_noise):
    with pytest.warns(sm.ShapeWarning, match="impossible.*too few distinct arrangements"):
        effect = sm.compare_groups(create_scores(sample_noise(6)), list("aaabbb")).effect
    assert effect.min_p_value == pytest.approx(0.1, abs=0.01)


def test_smallest_p_value_is_corrected_for_tests_in_both_strata(create_scores, sample_noise):
    labels = np.array(list("ab" * 20 + "cd" * 20))
    scores = create_scores(sample_noise(80, 0.003) + sample_noise(4)[np.unique(labels, return_inverse=True)[1]])
    effect = sm.compare_groups(scores, labels, individuals=np.arange(80) // 2, permutations=999).effect
    assert effect.p_value == effect.min_p_value == pytest.approx(2 / 1000)


def test_only_pairs_that_differ_are_significant(create_scores, sample_noise):
    labels = np.repeat(list("abc"), 12)
    scores = create_scores(sample_noise(36) + (labels == "c")[:, None, None] * sample_noise(1, 0.05))
    result = sm.compare_groups(scores, labels)
    assert [pair.adjusted_p < 0.01 for pair in result.pairs] == [False, True, True]
    assert result.effect.z > 4
    assert "a / c" in str(result)


def test_holm_adjustment_steps_down():
    np.testing.assert_allclose(adjust_holm(np.array([0.04, 0.01, 0.03, 0.9])), [0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize("run_analysis", [sm.compare_groups, sm.regress])
def test_replicates_of_individuals_do_not_inflate_significance(
    create_scores, sample_noise, rng, assert_uniform, run_analysis
):
    individuals = np.repeat(np.arange(12), rng.integers(2, 7, 12))
    scores = create_scores(sample_noise(12)[individuals] + sample_noise(len(individuals), 0.003))
    recorded = replace(scores, individuals=dict(zip(scores.ids, map(str, individuals), strict=True)))
    values = individuals % 2
    assert run_analysis(scores, values).p_value < 0.01
    assert run_analysis(scores, values, individuals=individuals).effect == run_analysis(recorded, values).effect
    assert_uniform(
        lambda: (
            run_analysis(recorded, rng.permutation(np.arange(12) % 2)[individuals], permutations=49, rng=rng).p_value
        )
    )


def test_paired_f_excludes_variation_between_individuals(create_scores, sample_noise):
    individuals, sides = np.divmod(np.arange(24), 2)
    offsets = sample_noise(12)[individuals] + sample_noise(24, 0.002) + sides[:, None, None] * sample_noise(1, 0.004)
    scores = create_scores(offsets)
    paired = sm.compare_groups(scores, sides, individuals=individuals)
    differences = scores.procrustes_residuals[::2] - scores.procrustes_residuals[1::2]
    assert paired.effect.f == pytest.approx(
        12 * (differences.mean(axis=0) ** 2).sum() / differences.var(axis=0, ddof=1).sum()
    )
    assert paired.p_value < 0.01 < 0.5 < sm.compare_groups(scores, sides).p_value
    assert "Paired design: 12 individuals" in str(paired)


def test_partially_paired_design_tests_the_unpaired_group(create_scores, sample_noise):
    labels, individuals = np.array(list("ab" * 12 + "c" * 6)), [*np.arange(24) // 2, *range(12, 18)]
    scores = create_scores(sample_noise(30, 0.01) + (labels == "c")[:, None, None] * sample_noise(1))
    assert sm.compare_groups(scores, labels, individuals=individuals, permutations=999).p_value < 0.01


def test_regression_recovers_allometry_in_any_unit(create_scores, sample_noise, rng):
    log_sizes = rng.normal(size=30)
    offsets = sample_noise(30, 0.002) + log_sizes[:, None, None] * sample_noise(1, 0.02)
    scores = create_scores(offsets, np.exp(log_sizes))
    line = sm.regress(scores)
    expected = np.polyfit(np.log(scores.sizes), scores.pca.reconstruct_points(scores.coefficients).reshape(30, -1), 1)
    np.testing.assert_allclose(line.shape_at(2.0).points.ravel(), [2, 1] @ expected, atol=1e-10)
    assert line.p_value == 1e-4
    assert line.effect.r_squared > 0.95
    assert np.polyfit(line.values, line.shape_scores, 1)[0] == pytest.approx(np.linalg.norm(line.slope))
    assert sm.regress(create_scores(offsets, 1e-6 * np.exp(log_sizes))).effect.f == pytest.approx(line.effect.f)


def test_series_test_a_common_trend_but_not_individual_trends(create_scores, sample_noise, rng, assert_uniform):
    individuals, ages = np.divmod(np.arange(60), 6)

    def regress_on_age(common_slope):
        trends = (sample_noise(10, 0.003) + common_slope)[individuals] * ages[:, None, None]
        scores = create_scores(sample_noise(10)[individuals] + trends)
        return sm.regress(scores, ages, individuals=individuals, permutations=199, rng=rng)

    assert_uniform(lambda: regress_on_age(0).p_value)
    line = regress_on_age(sample_noise(1, 0.003))
    assert line.is_within_individuals
    assert line.p_value < 0.02


def test_specimen_without_a_group_is_excluded_with_a_warning(create_scores, sample_noise):
    groups = {f"{index:03}": index % 2 for index in range(10)} | {"010": np.nan, "other": 2}
    with pytest.warns(sm.ShapeWarning, match="without a value of group are excluded: 010, 011"):
        result = sm.compare_groups(create_scores(sample_noise(12)), groups)
    assert result.counts == {"0": 5, "1": 5}


def test_specimen_of_unknown_size_is_excluded_from_size_analyses(sample_noise, rng):
    mean = sample_noise(1, 1)
    specimens = [sm.Shape(points * rng.uniform(1, 2)) for points in mean + sample_noise(12)]
    specimens[0] = sm.Shape(1.5 * specimens[0].points, unit_scale=np.nan)
    scores = sm.scores(sm.build_model(specimens, corresponded=True, pca=True))
    assert np.isnan(scores.table()["centroid_size"]).tolist() == [True] + [False] * 11
    assert "unknown for 1" in str(scores)
    for run_analysis in (sm.regress, lambda scores: sm.fit_linear_model(scores, "size")):
        with pytest.warns(sm.ShapeWarning, match="size are excluded: 0"):
            assert run_analysis(scores).ids == scores.ids[1:]


@pytest.mark.parametrize(
    ("run_analysis", "values", "options", "message"),
    [
        (sm.compare_groups, list("aaaa"), {}, "at least two groups"),
        (sm.compare_groups, list("abcd"), {}, "no residual degrees of freedom"),
        (sm.compare_groups, list("ab"), {}, "4 specimens"),
        (sm.compare_groups, {"x": "a"}, {}, "no specimen has a value of group"),
        (sm.compare_groups, "groups.csv", {}, "read_groups"),
        (sm.compare_groups, list("aabb"), {"individuals": {"000": "p"}}, "individuals has no value for 001"),
        (sm.compare_groups, list("aabb"), {"permutations": 0}, "permutations must be"),
        (sm.regress, [1, 1, 1, 1], {}, "must vary"),
        (sm.regress, None, {}, "size is nearly constant"),
        (sm.regress, [1, "old", 3, np.inf], {}, r"001 \('old'\), 003"),
    ],
)
def test_invalid_argument_raises_an_error_that_names_the_cause(
    create_scores, sample_noise, run_analysis, values, options, message
):
    with pytest.raises(sm.InputError, match=message):
        run_analysis(create_scores(sample_noise(4, 0.003)), values, **options)


@pytest.mark.parametrize(
    "run_analysis",
    [
        sm.compare_groups,
        sm.regress,
        sm.fit_linear_model,
        sm.classify,
        sm.fit_pls,
        sm.analyse_asymmetry,
        sm.map_effect,
        sm.compare_means,
    ],
)
def test_model_instead_of_its_scores_is_rejected(leaf, run_analysis):
    with pytest.raises(sm.InputError, match="got ShapeModel"):
        run_analysis(leaf, "a")
