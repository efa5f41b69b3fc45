"""Invalid arguments of the public functions raise an `InputError` that names the parameter or the remedy."""

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.checks.arguments import validate_choice, validate_integer, validate_number, validate_type
from shapemodel.checks.landmarks import as_landmarks
from shapemodel.checks.shapes import as_shape

FAST_OPTIONS = {"corresponded": True, "pca": True}


@pytest.fixture
def curves(leaf):
    return {f"leaf{index}": shape.points for index, shape in enumerate(leaf.sample(8, rng=0))}


@pytest.fixture
def landmarks(curves):
    names = ("tip", "left", "base", "right")
    return {specimen_id: dict(zip(names, points[::16], strict=True)) for specimen_id, points in curves.items()}


def test_validators_accept_numpy_scalars_and_inclusive_bounds():
    validate_integer("rank", np.int32(3), 3, 3)
    validate_number("level", np.float32(1), 0, 1)
    validate_choice("smoothness", np.float64(0.5), [0.5, 1.5])
    with pytest.raises(sm.InputError, match="level must be a finite number above 0 and below 1; got 1"):
        validate_number("level", 1, 0, 1, exclusive=True)


@pytest.mark.parametrize(
    ("validate", "message"),
    [
        (lambda: validate_integer("rank", 2.5, minimum=1), "rank must be an integer of at least 1; got 2.5"),
        (lambda: validate_integer("rank", True), "rank must be an integer; got True"),
        (lambda: validate_number("level", np.nan), "level must be a finite number; got nan"),
        (lambda: validate_number("level", "0.9", maximum=1), "of at most 1; got '0.9'"),
        (lambda: validate_choice("method", np.zeros(2), "ab"), "method must be one of 'a', 'b'; got array"),
        (lambda: validate_type("pose", "a", sm.Pose | None), "pose must be of type Pose or None; got str 'a'"),
    ],
)
def test_validators_name_the_parameter_the_expectation_and_the_value(validate, message):
    with pytest.raises(sm.InputError, match=message):
        validate()


def test_lists_are_matched_by_index(curves, landmarks):
    shapes, landmark_list = list(curves.values()), list(landmarks.values())
    expected = sm.build_model(curves, landmarks=landmarks, **FAST_OPTIONS).landmarks.points
    for argument in (landmark_list, np.array(shapes)[:, ::16]):
        model = sm.build_model(shapes, landmarks=argument, individuals=np.arange(8) // 2, **FAST_OPTIONS)
        assert np.allclose(model.landmarks.points, expected)
        assert model.examples.individuals == tuple("00112233")
    assert sm.build_model(landmark_list, pca=True).names == tuple(landmark_list[0])


def test_dict_of_one_specimen_is_accepted_for_that_specimen(curves, landmarks):
    assert as_landmarks({"only": landmarks["leaf0"]}).names == tuple(landmarks["leaf0"])
    assert len(as_shape({"only": curves["leaf0"]})) == 64


def test_landmarks_without_a_shape_are_ignored_unless_none_matches(curves, landmarks):
    landmarks |= {"other": landmarks["leaf0"], "leaf_3": landmarks.pop("leaf3")}
    with pytest.warns(sm.ShapeWarning) as records:
        assert len(sm.build_model(curves, landmarks=landmarks, **FAST_OPTIONS).names) == 4
    assert "no shape: other, leaf_3" in str(records[0].message)
    assert "'leaf_3' for 'leaf3'" in str(records[1].message)
    with pytest.raises(sm.InputError, match="the nearest is 'leaf3'"):
        sm.build_model(curves, landmarks={"leaf_3": landmarks["leaf_3"]})


def test_argument_of_the_wrong_kind_is_rejected_with_a_remedy(curves, landmarks):
    for call, remedy in [
        (lambda: sm.build_model(curves, landmarks="landmarks.csv"), "read_landmarks"),
        (lambda: sm.build_model(curves, individuals="individuals.csv"), "read_groups"),
        (lambda: sm.build_model(curves, landmarks=[landmarks["leaf0"]]), "8 specimens, but 1"),
        (lambda: sm.build_model(curves["leaf0"]), "single shape in a list"),
        (lambda: sm.LandmarkLikelihood("landmarks.csv"), "read_landmarks"),
        (lambda: sm.LandmarkLikelihood(landmarks), "pick one by its id"),
        (lambda: sm.PointLikelihood(curves), "pick one by its id"),
        (lambda: sm.PointLikelihood("leaf.csv"), "read_shape"),
    ]:
        with pytest.raises(sm.InputError, match=remedy):
            call()


def test_curves_whose_closure_differs_from_the_model_are_not_scored(curves, run, tmp_path):
    halves = {f"half{index}": points[:32] for index, points in enumerate(curves.values())}
    for training, new, closure in ((curves, halves, "open"), (halves, curves, "closed")):
        sm.save_model(tmp_path / "model.npz", model := sm.build_model(training, **FAST_OPTIONS))
        sm.write_shapes(tmp_path / closure, new)
        status, _, err = run("scores", tmp_path / "model.npz", tmp_path / closure)
        assert (status, "0.csv" in err, f"the curve is {closure}" in err) == (2, True, True)
        with pytest.raises(sm.InputError, match=f"the curve is {closure}"):
            sm.scores(model, new)
    sm.write_shapes(tmp_path / "3d", {"helix": np.c_[halves["half0"], np.arange(32)]})
    assert "helix.csv is a 3D open curve" in run("scores", tmp_path / "model.npz", tmp_path / "3d").err


def test_any_argument_of_the_wrong_type_gives_a_result_or_an_input_error(leaf):
    kernels, shape, points, kernel = sm.kernels, leaf.reference, leaf.reference.points, sm.kernels.Gaussian(9)
    observed = {"a": points[0]}
    valid_calls = [
        (sm.Shape, {"points": points, "cells": shape.cells, "cell_labels": None, "part_names": (), "unit_scale": 1}),
        (sm.Shape.curve, {"points": points, "closed": True}),
        (sm.Shape.join, {"parts": [shape]}),
        (shape.with_points, {"points": points}),
        (sm.Landmarks, {"names": ["a"], "points": points[:1], "covariances": None}),
        (leaf.landmarks.select, {"names": ["a"]}),
        (sm.Pose, {"rotation": np.eye(2), "translation": np.zeros(2), "scale": 1}),
        (sm.Pose.identity, {"dimension": 2}),
        (kernels.Gaussian, {"length": 1, "deviation": 1}),
        (kernels.Matern, {"length": 1, "deviation": 1, "smoothness": 0.5}),
        (kernels.BSpline, {"spacing": 1, "deviation": 1}),
        (kernels.Outer, {"function": np.sin}),
        (kernels.multiscale, {"kernel": kernel, "levels": 2}),
        (kernels.sample_covariance, {"examples": [points, 2 * points], "reference": shape}),
        (kernels.anisotropic, {"kernel": kernel, "deviations": [1, 2], "axes": None}),
        (kernels.spatially_varying, {"region": np.sin, "inside": kernel, "outside": kernel}),
        (kernels.mirror_symmetric, {"kernel": kernel, "normal": [1, 0], "point": 0, "symmetry": 1}),
        (kernels.expand, {"kernel": kernel, "points": points, "weights": None, "rank": 2, "share": None}),
        (kernels.expand(kernel, points, rank=2), {"points": points}),
        (kernel.transformed, {"matrix": np.eye(2)}),
        (kernel.composed, {"function": np.sin}),
        (sm.prior_model, {"shape": shape, "rank": 2, "keep_size": False}),
        (sm.prior_model, {"shape": points[::8]} | dict.fromkeys(["kernel", "share", "mean", "landmarks", "closed"])),
        (leaf.instance, {"coefficients": [1]}),
        (leaf.sample, {"count": 1, "rng": 0}),
        (leaf.log_density, {"shape": shape}),
        (leaf.posterior, {"observed": observed, "noise": None, "covariance": None}),
        (leaf.marginal, {"points": [0, 1]}),
        (leaf.truncate, {"rank": 1}),
        (leaf.with_kernel, {"kernel": kernel, "rank": 2, "share": None}),
        (leaf.with_reference, {"reference": shape}),
        (leaf.with_landmarks, {"landmarks": {"new": points[0]}}),
    ]
    invalid_values = [None, "text", 2.5, -1, np.nan, [], [[1], [2, 3]], {"a": None}, np.ones((2, 2, 2)), object(), leaf]
    failures = []
    for function, arguments in valid_calls:
        function(**arguments)
        for parameter in arguments:
            for value in invalid_values:
                try:
                    function(**arguments | {parameter: value})
                except sm.InputError:
                    pass
                except Exception as error:
                    failures.append(f"{function}({parameter}={value!r}): {error!r}")
    assert failures == []
