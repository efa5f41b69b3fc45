from dataclasses import fields, replace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.correspondence.options import CorrespondenceOptions, OptionKeywords
from shapemodel.datasets.hands import hands


@pytest.fixture
def shapes():
    return hands(4)


def test_the_error_for_one_shape_names_prior_model():
    with pytest.raises(sm.InputError, match="prior_model"):
        sm.correspond(hands(1))


def test_the_keyword_type_has_the_fields_of_the_options():
    assert OptionKeywords.__annotations__ == {field.name: field.type for field in fields(CorrespondenceOptions)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "berstein"}, "'bernstein'"),
        ({"keep_sise": True}, "'keep_size'"),
        ({"rng": "x"}, "rng"),
        ({"jobs": 0}, "jobs"),
        ({"mirror": "no"}, "mirror"),
        ({"weights": 1}, "weights.*2"),
        ({"n_points": 2}, "n_points.*3"),
        ({"n_points": 50.5}, "n_points.*50.5"),
        ({"n_points": 10_000_001}, "limit"),
        ({"bracket": True}, "bernstein"),
        ({"slide": "procrustes"}, "requires sliders"),
        ({"links": "links.csv"}, "links must be a list of tuples"),
        ({"reference": "hand0"}, "--reference cannot be used with curves"),
        ({"corresponded": True, "n_points": 50, "keep_start": True}, "--n-points, --keep-start cannot"),
        ({"landmarks": {"hnd2": [[0, 0]]}}, "'hand2'"),
        ({"landmarks": {"hand2": [[0, 0, 0]]}}, "hand2.*3D"),
        ({"landmarks": {"hand2": [[0, "x"]]}}, "hand2.*num"),
        ({"landmarks": {"hand2": [[30, 20], [50, 10]]}}, "hand2 are not in the coordinate frame"),
        ({"landmarks": {"hand2": [[0, 0], [0.001, 0], [0, 0.002]]}}, "hand2 are not in the coordinate frame"),
    ],
)
def test_invalid_options_and_landmarks_raise_input_errors(shapes, options, message):
    with pytest.raises(sm.InputError, match=message):
        sm.correspond(shapes, **options)


def test_arguments_of_the_wrong_type_raise_input_errors(shapes, tmp_path):
    with pytest.raises(sm.InputError, match="correspondence"):
        sm.write_correspondence(tmp_path, shapes)
    with pytest.raises(sm.InputError, match="template"):
        sm.correspond_to(shapes, sm.correspond(shapes, corresponded=True).aligned)


def test_point_sets_require_corresponded(shapes, random_pose):
    point_sets = [sm.Shape(random_pose(2)(shapes["hand0"].points)) for _ in range(3)]
    with pytest.raises(sm.InputError, match="--corresponded"):
        sm.correspond(point_sets)
    aligned = sm.correspond(point_sets, corresponded=True, check_data=False).aligned
    np.testing.assert_allclose(aligned.points, [aligned.mean.points] * 3, atol=1e-8)


def test_corresponding_shapes_need_equal_point_counts_and_cells(shapes):
    with pytest.raises(sm.InputError, match="hand0 has 225, but short has 57"):
        sm.correspond(shapes | {"short": hands(1, per_segment=1)["hand0"]}, corresponded=True)
    vertices = np.vstack([np.eye(3), [0, 0, 0]])
    meshes = {
        "a": sm.Shape(vertices, [[0, 1, 2], [1, 2, 3]]),
        "b": sm.Shape(vertices * [1, 2, 1], [[0, 1, 3], [1, 2, 3]]),
    }
    with pytest.raises(sm.InputError, match="the cells of b differ from those of a"):
        sm.correspond(meshes, corresponded=True)


def test_the_minority_handedness_is_reflected_unless_mirror_is_false(shapes):
    mixed = shapes | {"hand0": shapes["hand0"].with_points(shapes["hand0"].points * [1, -1])}
    with pytest.warns(sm.ShapeWarning, match="mirror images, reflected: hand0$"):
        aligned = sm.correspond(mixed, corresponded=True).aligned
    expected = sm.correspond(shapes, corresponded=True).aligned
    np.testing.assert_allclose(aligned.points.var(axis=0).sum(), expected.points.var(axis=0).sum())
    assert aligned.mirrored.tolist() == [True, False, False, False]
    with pytest.warns(sm.ShapeWarning) as warnings:
        assert not sm.correspond(mixed, corresponded=True, mirror=False).aligned.mirrored.any()
    assert any("not reflected (--no-mirror): hand0" in str(warning.message) for warning in warnings)


@pytest.mark.filterwarnings("ignore:mirror images")
def test_reflected_meshes_keep_outward_normals_in_both_frames():
    mesh = next(iter(sm.datasets.knobbed_surfaces(1, resolution=200).values()))
    meshes = {str(index): mesh.with_points(mesh.points * [1, 1, 1 + index / 20]) for index in range(4)}
    meshes["0"] = sm.Shape(mesh.points * [-1, 1, 1], mesh.cells[:, ::-1])
    aligned = sm.correspond(meshes, corresponded=True).aligned
    assert aligned.mirrored.tolist() == [True, False, False, False]
    for shape in (*aligned.originals().values(), *aligned.get_shapes().values()):
        assert np.linalg.det((shape.points - shape.centroid)[shape.cells]).sum() > 0


@pytest.mark.parametrize("keep_size", [False, True])
def test_a_training_specimen_is_realigned_exactly(shapes, keep_size):
    landmarks = {name: {"tip": shape.points[32]} for name, shape in shapes.items()}
    aligned = sm.correspond(shapes, corresponded=True, keep_size=keep_size, landmarks=landmarks).aligned
    realigned = sm.correspond_to(aligned, shapes, corresponded=True, landmarks=landmarks).aligned
    np.testing.assert_allclose(realigned.sites, aligned.sites, atol=1e-7)
    np.testing.assert_allclose(realigned.originals()["hand1"].points, shapes["hand1"].points, atol=1e-9)


@pytest.mark.parametrize("keep_size", [False, True])
def test_unit_scales_restore_the_sizes(shapes, keep_size):
    expected = sm.correspond(shapes, corresponded=True, keep_size=keep_size).aligned
    rescaled = {
        name: replace(shape, points=shape.points / scale, unit_scale=scale)
        for (name, shape), scale in zip(shapes.items(), [1.0, 2.0, 0.5, 1.0], strict=True)
    }
    np.testing.assert_allclose(
        sm.correspond(rescaled, corresponded=True, keep_size=keep_size).aligned.sizes, expected.sizes
    )
    np.testing.assert_allclose(sm.correspond_to(expected, rescaled, corresponded=True).aligned.sizes, expected.sizes)


def test_an_unknown_size_is_nan_and_an_error_with_keep_size(shapes):
    landmarks = {name: sm.Landmarks(tuple("abcdef"), shape.points[::40]) for name, shape in shapes.items()}
    landmarks["hand2"] = replace(landmarks["hand2"], unit_scale=np.nan)
    assert np.isnan(sm.build_model(landmarks).examples.sizes).tolist() == [False, False, True, False]
    with pytest.raises(sm.InputError, match=r"--keep-size.*hand2"):
        sm.build_model(landmarks, keep_size=True)


def test_links_accept_names_and_numbers(shapes):
    landmarks = {name: sm.Landmarks(tuple("abcdef"), shape.points[::40]) for name, shape in shapes.items()}
    for links in [("a", "b"), ("b", "f")], [(1, 2), (2, "6")]:
        assert sm.build_model(landmarks, links=links).examples.links == (("a", "b"), ("b", "f"))
    with pytest.raises(sm.InputError, match=r"links.*'g'"):
        sm.build_model(landmarks, links=[("a", "g")])
