import pickle
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from shapemodel import InputError, Landmarks, Pose, Shape
from shapemodel.geometry.polyline import interpolate_curve, resample

SQUARE = Shape.curve([[0, 0], [2, 0], [2, 2], [0, 2]], closed=True)
TETRAHEDRON = Shape(np.eye(4)[:, :3], [[0, 1, 2], [0, 3, 1], [1, 3, 2], [0, 2, 3]])


def test_square_has_its_perimeter_centroid_and_outward_normals():
    assert SQUARE.measure == 8
    np.testing.assert_allclose(SQUARE.centroid, [1, 1])
    np.testing.assert_allclose(SQUARE.normals, (SQUARE.points - 1) / np.sqrt(2))


def test_sphere_has_its_area_radius_and_outward_normals():
    mesh = trimesh.creation.icosphere(4, radius=3)
    sphere = Shape(mesh.vertices, mesh.faces)
    assert sphere.measure == pytest.approx(mesh.area)
    assert sphere.radius == pytest.approx(3)
    np.testing.assert_allclose(sphere.normals, sphere.points / 3, atol=0.01)


def test_parts_inverts_join_for_curves():
    parts = [SQUARE, Shape.curve([[5, 5], [6, 5], [7, 8]], closed=False), SQUARE]
    joined = Shape.join(parts)
    assert (joined.part_count, joined.cell_labels) == (3, None)
    for actual, expected in zip(joined.parts(), parts, strict=True):
        np.testing.assert_array_equal(actual.points, expected.points)
        np.testing.assert_array_equal(actual.cells, expected.cells)


@pytest.mark.parametrize("shape", [SQUARE, TETRAHEDRON])
def test_join_of_a_mapping_labels_and_names_the_parts(shape):
    joined = Shape.join({"femur": shape, "hip": shape.with_points(shape.points + 9)})
    for copy in (
        joined,
        joined.with_points(2 * joined.points),
        Shape.join(joined.parts()),
        pickle.loads(pickle.dumps(joined)),
    ):
        assert (copy.cell_labels.tolist(), copy.part_names) == ([1] * 4 + [2] * 4, ("femur", "hip"))
    assert joined.vertex_part_indices.tolist() == [0] * 4 + [1] * 4
    np.testing.assert_array_equal(joined.parts()[1].points, shape.points + 9)


def test_parts_of_a_surface_are_in_ascending_label_order_for_any_vertex_order(rng):
    large = TETRAHEDRON.with_points(3 * TETRAHEDRON.points)
    joined = Shape.join([large.with_label(7, "large"), TETRAHEDRON.with_label(3)]).select_vertices(rng.permutation(8))
    assert (joined.part_labels.tolist(), joined.part_names) == ([3, 7], ("3", "large"))
    assert [part.measure for part in joined.parts()] == pytest.approx([TETRAHEDRON.measure, large.measure])
    assert [part.part_names for part in joined.parts()] == [("3",), ("large",)]
    assert TETRAHEDRON.parts() == [TETRAHEDRON]


def test_unit_scale_is_preserved():
    square, landmarks = replace(SQUARE, unit_scale=3.0), Landmarks(("a",), [[0, 0]], unit_scale=3.0)
    copies = [square.with_points(square.points), *Shape.join([square, square]).parts(), landmarks.drop_missing()]
    assert {copy.unit_scale for copy in copies} == {3.0}


def test_resampling_is_uniform_and_parameters_are_periodic_on_a_closed_curve():
    np.testing.assert_allclose(resample(SQUARE, 8).cell_measures, 1)
    np.testing.assert_allclose(interpolate_curve(SQUARE, np.array([1.125, -0.125])), [[1, 0], [0, 1]])


def test_constructors_convert_lists():
    pose = Pose([[0, -1], [1, 0]], [1, 0], 2)
    np.testing.assert_allclose((pose.inverse() @ pose)([[3, 4]]), [[3, 4]])
    assert Landmarks(["a"], [[1, 2]])["a"].tolist() == [1, 2]
    assert Shape(SQUARE.points, []).kind == "points"


@pytest.mark.parametrize(
    ("construct", "message"),
    [
        (lambda: Shape(SQUARE.points, [[0, 999]]), "index 999, which is not among its 4"),
        (lambda: Shape(SQUARE.points, [[0, -1]]), "index -1"),
        (lambda: Shape(SQUARE.points, [[0, 1.5]]), "cells must be integers; got 1.5"),
        (lambda: Shape(SQUARE.points, [[0, 1, 2, 3]]), "triangles"),
        (lambda: Shape([1, 2, 3]), r"one row of coordinates.*\(3,\)"),
        (lambda: Shape("points"), "points must be an array of numbers"),
        (lambda: Shape.curve([[0, 0], [1]], True), "equal length"),
        (lambda: Shape.curve(SQUARE.points, "no"), "closed must be"),
        (lambda: SQUARE.with_points(SQUARE.points[:3]), "4 rows"),
        (lambda: replace(SQUARE, cell_labels=[1, 1]), "each of 4 cells"),
        (lambda: replace(SQUARE, cell_labels=[1, 1, 2, 2]), "must not share vertices"),
        (lambda: replace(SQUARE, part_names=("a",)), "one distinct name"),
        (lambda: Shape.join([]), "non-empty"),
        (lambda: Shape.join([SQUARE.points]), "of Shape"),
        (lambda: Shape.join([SQUARE, TETRAHEDRON]), "one kind"),
        (lambda: Shape.join([SQUARE, SQUARE.with_label(1)]), "all labelled"),
        (lambda: Shape.join([SQUARE.with_label(1, "a"), SQUARE.with_label(1, "b")]), "one distinct name"),
        (lambda: resample(SQUARE.points, 8), "curve must be"),
        (lambda: resample(Shape.join([SQUARE, SQUARE]), 8), "one polyline.*got 2"),
        (lambda: resample(SQUARE.with_points(0 * SQUARE.points), 8), "of length 0"),
        (lambda: resample(SQUARE, 2.5), "count must be"),
        (lambda: resample(SQUARE, 10**9), "limit"),
        (lambda: Landmarks(["a"], [[0, 0], [1, 1]]), "one row for each name"),
        (lambda: Landmarks(["tip"], [[0, 0]]).select("tip"), "names must be"),
        (lambda: Landmarks(None, [[0, 0]]), "names must be"),
        (lambda: Landmarks(["a"], [[0, 0]], np.eye(2)), r"covariances must have shape \(1, 2, 2\)"),
        (lambda: Pose(np.eye(3), np.zeros(2)), r"got \(3, 3\) and \(2,\)"),
        (lambda: Pose(2 * np.eye(2), np.zeros(2)), "orthogonal"),
        (lambda: Pose(np.eye(2), np.zeros(2), -1), "scale must be a positive"),
        (lambda: Pose(np.eye(2), np.zeros(2), "1"), "scale must be a positive"),
        (lambda: Pose.identity(4), "2 or 3"),
        (lambda: Pose.identity(2)(np.zeros((5, 3))), r"shape \(\.\.\., 2\)"),
    ],
)
def test_invalid_arguments_raise_input_error(construct, message):
    with pytest.raises(InputError, match=message):
        construct()
