import numpy as np
import pytest

import shapemodel as sm

HALF = np.array([[1.0, 0.2], [1.5, 1.0], [0.6, 2.1]])
SYMMETRIC = np.vstack([HALF, HALF * [-1, 1], [[0, -1], [0, 3]]])
PAIRS = [(1, 4), (2, 5), (3, 6)]
INDIVIDUALS = np.arange(28) // 2


def reflect_and_relabel(points):
    return points[..., [3, 4, 5, 0, 1, 2, 6, 7], :] * [-1, 1]


def test_object_symmetry_equals_matching_symmetry_with_the_mirror_images(create_scores, sample_noise):
    offsets = sample_noise(14)[INDIVIDUALS] + sample_noise(28, 0.005) + sample_noise(1)
    result = sm.analyse_asymmetry(create_scores(offsets, mean=SYMMETRIC), INDIVIDUALS, pairs=PAIRS)
    doubled = create_scores(np.vstack([offsets, reflect_and_relabel(offsets)]), mean=SYMMETRIC)
    matching = sm.analyse_asymmetry(doubled, np.tile(INDIVIDUALS, 2), sides=np.repeat(["left", "right"], 28))
    assert result.table()["term"] == ["individual", "side", "individual:side", "error"]
    assert result.table()["df"] == [13, 1, 13, 28]
    np.testing.assert_allclose(result.table()["ss"], matching.table()["ss"], rtol=0.01)
    assert max(result.effects[name].p_value for name in ("side", "individual:side")) < 0.01
    paired = sm.compare_groups(doubled, np.repeat([0, 1], 28), individuals=np.tile(INDIVIDUALS, 2))
    assert paired.effect.f == pytest.approx(matching.effects["side"].f)


def test_symmetric_components_are_symmetric_and_preserve_size(create_scores, sample_noise, rng):
    scores = create_scores(sample_noise(10), rng.uniform(1, 5, 10), SYMMETRIC)
    result = sm.analyse_asymmetry(scores, pairs=PAIRS)
    distances = np.linalg.norm(np.diff(result.symmetric_components.points[:, [[0, 6, 3], [2, 7, 5]]], axis=2), axis=3)
    np.testing.assert_allclose(distances[..., 0], distances[..., 1])
    np.testing.assert_allclose(result.symmetric_components.sizes, scores.sizes)
    assert list(result.effects) == ["individual", "side"]
    assert result.rows[-1] == ("error", (0, 0.0))


def test_unreflected_side_is_reflected_and_an_unpaired_individual_is_excluded(create_scores, sample_noise):
    points, sides = sample_noise(1, 1) + sample_noise(14)[INDIVIDUALS] + sample_noise(28, 0.005), np.arange(28) % 2
    expected = sm.analyse_asymmetry(create_scores(points[:26], mean=0 * SYMMETRIC), INDIVIDUALS[:26], sides=sides[:26])
    points[sides == 1] *= [-1, 1]
    with pytest.warns(sm.ShapeWarning, match="only one side: 13"):
        result = sm.analyse_asymmetry(
            create_scores(points[:27], mean=0 * SYMMETRIC), INDIVIDUALS[:27], sides=sides[:27]
        )
    np.testing.assert_allclose(result.table()["ss"], expected.table()["ss"], rtol=1e-6)


def test_pure_measurement_error_gives_uniform_p_values(create_scores, sample_noise, rng, assert_uniform):
    def compute_p_values():
        scores = create_scores(sample_noise(28), mean=SYMMETRIC)
        return sm.analyse_asymmetry(scores, INDIVIDUALS, pairs=PAIRS, permutations=49, rng=rng).table()["p"][:3]

    assert_uniform(compute_p_values)


def test_outlines_need_no_pairs(rng):
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)

    def run_analysis(directional_asymmetry):
        amplitudes = rng.normal([0.3, 0.2, directional_asymmetry, 0], [0.03, 0.03, 0.005, 0.005], (12, 4))
        radii = 1 + amplitudes @ [np.cos(2 * angles), np.cos(3 * angles), np.sin(4 * angles), np.sin(5 * angles)]
        outlines = list(radii[..., None] * np.column_stack([np.cos(angles), np.sin(angles)]))
        return sm.analyse_asymmetry(sm.scores(sm.build_model(outlines, closed=True, pca=True, mirror=False))).effects

    symmetric, asymmetric = run_analysis(0), run_analysis(0.02)
    assert asymmetric["side"].p_value < 0.01 < symmetric["side"].p_value
    assert symmetric["individual"].f > 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs pairs .* or sides"),
        ({"pairs": PAIRS, "sides": [0, 1] * 4}, "not both"),
        ({"pairs": [(1, 4), (4, 5)]}, "repeats 4"),
        ({"pairs": [(1, 40)]}, "no landmark is named '40'"),
        ({"pairs": [(1, 5), (2, 6), (3, 4)]}, "no object symmetry"),
        ({"pairs": "pairs.csv"}, "read_pairs"),
        ({"sides": list("llrrllrx")}, "exactly two values; got l, r, x"),
        ({"sides": list("lrlrlrlr")}, "no individual has both sides"),
    ],
)
def test_invalid_argument_raises_an_error_that_names_the_cause(create_scores, sample_noise, options, message):
    with pytest.raises(sm.InputError, match=message):
        sm.analyse_asymmetry(create_scores(sample_noise(8), mean=SYMMETRIC), **options)
