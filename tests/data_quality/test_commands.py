"""`build_model` and `scores` apply the data-quality pass."""

import numpy as np
import pytest

import shapemodel as sm


@pytest.fixture
def curves(leaf):
    return {f"leaf{index}": shape.points + 100 for index, shape in enumerate(leaf.sample(12, rng=0))}


def test_repairs_give_the_model_and_scores_of_the_clean_data(curves):
    clean = {key: dict(zip("abcdefgh", points[::8], strict=True)) for key, points in curves.items()}
    clean["leaf1"]["c"] = [np.nan, np.nan]
    corrupted = clean | {
        "leaf1": clean["leaf1"] | {"c": [-999, -999]},
        "leaf2": clean["leaf2"] | {"a": clean["leaf2"]["d"], "d": clean["leaf2"]["a"]},
    }
    with pytest.warns(sm.ShapeWarning) as records:
        expected, actual = (sm.build_model(specimens, pca=True) for specimens in (clean, corrupted))
    messages = " ".join(str(record.message) for record in records)
    assert "leaf1: read landmark c at (-999, -999) as missing" in messages
    assert "leaf2: exchanged landmarks a and d" in messages
    np.testing.assert_allclose(actual.variances, expected.variances)
    with pytest.warns(sm.ShapeWarning, match="exchanged landmarks a and d"):
        new_scores = sm.scores(expected, {"new": corrupted["leaf2"]})
    np.testing.assert_allclose(new_scores.coefficients[0], sm.scores(expected).coefficients[2], atol=1e-6)


def test_problem_stops_build_and_scores_unless_the_check_is_disabled(curves, run, tmp_path, rng):
    sm.save_model(tmp_path / "model.npz", sm.build_model(curves, corresponded=True, pca=True))
    curves["new"] = rng.permutation(curves.pop("leaf3"))
    sm.write_shapes(tmp_path / "curves", {key: sm.Shape.curve(points, True) for key, points in curves.items()})
    build = ("build", tmp_path / "curves", "--closed", "--corresponded", "--pca", "-o", tmp_path / "new.npz")
    scores = ("scores", tmp_path / "model.npz", tmp_path / "curves", "--corresponded")
    for arguments in (build, scores):
        status, _, err = run(*arguments)
        assert (status, "new: its points do not match" in err) == (2, True)
    assert not (tmp_path / "new.npz").exists()
    status, _, err = run(*build, "--no-check-data")
    assert (status, "new accounts for" in err) == (0, True)
    assert run(*scores, "--no-check-data").status == 0


def test_points_that_do_not_correspond_give_a_warning(curves):
    with pytest.warns(sm.ShapeWarning, match="omit --corresponded"):
        shapes = [points[:: (-1) ** index] for index, points in enumerate(curves.values())]
        sm.correspond(shapes, corresponded=True, mirror=False)
