"""Agreement with geomorph 4.0.8, within 1%, on its own example data."""

import numpy as np
import pytest

import shapemodel as sm


def assert_column_matches(result, name, expected):
    np.testing.assert_allclose(result.table()[name][: len(expected)], expected, rtol=0.01)


def test_principal_components_match(load_study):
    scores = load_study("plethodon")[0]
    assert scores.coefficients.shape == (40, 20)
    np.testing.assert_allclose(100 * scores.shares[:3], [36.7, 31.0, 8.2], rtol=0.01)


def test_sequential_sums_of_squares_match(load_study):
    scores, table, _ = load_study("plethodon")
    anova = sm.fit_linear_model(scores, "species * site", table, permutations=99)
    assert anova.table()["df"] == [1, 1, 1, 36, 39]
    assert_column_matches(anova, "ss", [0.029258, 0.064375, 0.030885, 0.072422])


@pytest.mark.parametrize(
    ("name", "formula", "ss_type", "expected"),
    [
        ("plethodon", "species * site", "I", [14.544, 32.000, 15.352]),
        ("plethodon", "log(size)", "I", [1.7973]),
        ("plethodon", "species * site + log(size)", "II", [13.558, 31.945, 1.9116, 15.198]),
        ("pupfish", "log(CS) + Pop * Sex", "I", [28.525, 20.854, 10.234, 6.0123]),
        ("pupfish", "log(CS) + Pop * Sex", "II", [7.9078, 15.590, 10.234, 6.0123]),
    ],
)
def test_f_statistics_match(load_study, name, formula, ss_type, expected):
    scores, table, _ = load_study(name)
    assert_column_matches(sm.fit_linear_model(scores, formula, table, ss_type=ss_type, permutations=99), "f", expected)


def test_disparity_matches(load_study):
    scores, table, _ = load_study("pupfish")
    disparity = sm.compare_disparity(sm.fit_linear_model(scores, "Pop * Sex", table, permutations=199), "Pop:Sex")
    expected = {"Marsh:F": 0.0003435, "Marsh:M": 0.0003601, "Sinkhole:F": 0.0005796, "Sinkhole:M": 0.0008307}
    assert disparity.estimates == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("name", "sums", "f_statistics"),
    [
        ("lizards", [0.236788, 0.009432, 0.032119, 0.006283], [7.3721, 14.095, 10.437]),
        ("scallops", [0.126060, 0.057671, 0.012822], [9.8318, 17.992]),
    ],
)
@pytest.mark.filterwarnings("ignore:significance at 0.05 is impossible")
def test_object_symmetry_matches(load_study, name, sums, f_statistics):
    scores, table, directory = load_study(name)
    result = sm.analyse_asymmetry(scores, table["ind"], pairs=sm.read_pairs(directory / "pairs.csv"), permutations=99)
    assert_column_matches(result, "ss", sums)
    assert_column_matches(result, "f", f_statistics)


def test_phylogenetic_statistics_match(load_study):
    scores, _, directory = load_study("plethspecies")
    tree = sm.read_tree(directory / "tree.nwk")
    assert sm.measure_phylogenetic_signal(scores, tree, permutations=99).k == pytest.approx(0.9573, rel=0.01)
    with pytest.warns(sm.ShapeWarning, match="size is nearly constant"):
        anova = sm.fit_linear_model(scores, "size", tree=tree, permutations=99)
    assert_column_matches(anova, "ss", [6.869e-5, 3.8627e-4])
    assert_column_matches(anova, "f", [1.2448])


def test_pls_correlation_matches(load_study):
    scores, table, _ = load_study("pleth-food")
    assert sm.fit_pls(scores, table, permutations=99).correlations[0] == pytest.approx(0.7591, rel=0.01)


@pytest.mark.parametrize(
    ("name", "criterion", "expected"),
    [
        ("hummingbirds", "bending", [48.5, 25.4, 8.4]),
        ("hummingbirds", "procrustes", [38.4, 20.8, 12.2]),
        ("scallops", "bending", [52.4, 27.5, 16.5]),
        ("scallops", "procrustes", [46.9, 30.6, 21.0]),
    ],
)
def test_sliding_matches_within_two_percentage_points(load_study, real_data, name, criterion, expected):
    sliders = [row for path in (real_data / "data" / name).glob("*sliders.csv") for row in sm.read_sliders(path)]
    scores = load_study(name, sliders=sliders, slide=criterion)[0]
    np.testing.assert_allclose(100 * scores.shares[:3], expected, atol=2)


def test_sizes_of_scaled_coordinates_are_rejected(load_study):
    scores = load_study("pupfish")[0]
    with pytest.raises(sm.InputError, match="size is nearly constant"):
        sm.regress(scores)
    with pytest.raises(sm.InputError, match="size is nearly constant"):
        sm.fit_linear_model(scores, "log(size)")
