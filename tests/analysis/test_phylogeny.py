import numpy as np
import pytest

import shapemodel as sm
from shapemodel.analysis.phylogeny import compute_tree_covariance


@pytest.fixture
def parse_tree(tmp_path):
    def parse(text):
        (tmp_path / "tree.nwk").write_text(text)
        return sm.read_tree(tmp_path / "tree.nwk")

    return parse


@pytest.fixture
def tree(parse_tree):
    """A balanced tree with the tips 000 to 015."""
    clades = [f"{index:03}" for index in range(16)]
    for length in (0.3, 1, 1, 2):
        clades = [f"({left}:{length},{right}:{length})" for left, right in zip(clades[::2], clades[1::2], strict=True)]
    return parse_tree(clades[0] + ";")


@pytest.fixture
def brownian_factor(tree):
    return np.linalg.cholesky(compute_tree_covariance(tree, [f"{index:03}" for index in range(16)]))


def test_covariance_is_the_shared_branch_length_of_the_named_tips(parse_tree):
    tree = parse_tree("((('P cinereus':1,P_jordani:2)90:3,c:4):7,unused:1);")
    covariance = compute_tree_covariance(tree, ["c", "P_cinereus", "P jordani"])
    np.testing.assert_array_equal(covariance, [[4, 0, 0], [0, 4, 3], [0, 3, 5]])


def test_signal_is_near_one_under_brownian_motion(create_scores, sample_noise, tree, brownian_factor):
    brownian = sm.measure_phylogenetic_signal(
        create_scores(np.tensordot(brownian_factor, sample_noise(16, 0.01), 1)), tree, permutations=199
    )
    independent = sm.measure_phylogenetic_signal(create_scores(sample_noise(16)), tree, permutations=199)
    assert brownian.k == pytest.approx(1, abs=0.35)
    assert independent.k < 0.4
    assert brownian.p_value < 0.01 < independent.p_value


def test_signal_equals_its_definition_on_a_tree_with_a_polytomy(create_scores, sample_noise, parse_tree):
    tree, scores = (
        parse_tree("((000:1,(001:2,unused:1):1,002:0.5):2,(003:1,004:0):4,005:3);"),
        create_scores(sample_noise(6)),
    )
    covariance = compute_tree_covariance(tree, scores.ids)
    precision = np.linalg.inv(covariance)
    residuals = scores.procrustes_residuals - precision.sum(axis=0) @ scores.procrustes_residuals / precision.sum()
    ratio = (residuals**2).sum() / np.trace(residuals.T @ precision @ residuals)
    expected = ratio * 5 / (covariance.trace() - 6 / precision.sum())
    assert sm.measure_phylogenetic_signal(scores, tree, permutations=99).k == pytest.approx(expected, rel=1e-5)


def test_gls_equals_ordinary_least_squares_on_whitened_data(create_scores, sample_noise, rng, tree, brownian_factor):
    scores, x = create_scores(sample_noise(16)), rng.normal(size=16)
    matrix = np.linalg.solve(brownian_factor, np.column_stack([np.ones(16), x]))
    response = np.linalg.solve(brownian_factor, scores.procrustes_residuals)
    coefficients, residual_ss = np.linalg.lstsq(matrix, response)[:2]
    anova = sm.fit_linear_model(scores, "x", {"x": x}, tree=tree, permutations=99)
    np.testing.assert_allclose(
        anova.table()["ss"][1:], [residual_ss.sum(), np.linalg.lstsq(matrix[:, :1], response)[1].sum()]
    )
    np.testing.assert_allclose(anova.fitted_values, coefficients[0] + np.outer(x, coefficients[1]), atol=1e-12)


def test_gls_has_uniform_p_values_for_independently_evolving_traits(
    create_scores, sample_noise, rng, tree, brownian_factor, assert_uniform
):
    def compute_p_value():
        scores = create_scores(np.tensordot(brownian_factor, sample_noise(16, 0.01), 1))
        table = {"x": brownian_factor @ rng.normal(size=16)}
        return sm.fit_linear_model(scores, "x", table, tree=tree, permutations=49, rng=rng).effects["x"].p_value

    assert_uniform(compute_p_value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("((000:1,001:1):1,0002:2);", "the tree lacks 002: .*nearest is '0002'"),
        ("((000,001),002);", "needs a non-negative length"),
        ("((000:0,001:0):1,002:1);", "singular.*000, 001"),
        ("((000:1,001:1", "not a Newick tree"),
        ("((000:1,000:1):1,002:2);", "not a Newick tree"),
        ("(a,b);(a,b);", "expected one tree; got 2"),
    ],
)
def test_invalid_tree_raises_an_error_that_names_the_cause(create_scores, sample_noise, parse_tree, text, message):
    with pytest.raises(sm.InputError, match=message):
        sm.measure_phylogenetic_signal(create_scores(sample_noise(3)), parse_tree(text))
