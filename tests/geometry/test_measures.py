import numpy as np
import pytest
import trimesh

from shapemodel import InputError, Shape
from shapemodel.geometry.measures import compute_area, compute_enclosed_volumes, compute_length, compute_volume

SQUARE = Shape.curve([[0, 0], [4, 0], [4, 4], [0, 4]], closed=True)


def create_box():
    mesh = trimesh.creation.box([1, 2, 3])
    return Shape(mesh.vertices + 100, mesh.faces)


def test_area_subtracts_nested_contours_and_adds_disjoint_ones_in_any_orientation():
    small = SQUARE.with_points(SQUARE.points / 4 + 1)
    assert (compute_length(SQUARE), compute_area(SQUARE)) == pytest.approx((16, 16))
    assert compute_area(Shape.join([small, SQUARE])) == pytest.approx(15)
    assert compute_area(Shape.join([SQUARE, small.with_points(small.points[::-1] + 9)])) == pytest.approx(17)


def test_box_has_area_and_volume_but_no_length():
    box = create_box()
    assert (compute_area(box), compute_volume(box)) == pytest.approx((22, 6))
    with pytest.raises(InputError, match="only for a curve"):
        compute_length(box)


def test_volume_sums_parts_of_either_orientation():
    box = create_box()
    pair = Shape.join({"a": box, "b": box.with_points(-box.points)})
    assert compute_volume(pair) == pytest.approx(12)
    assert compute_enclosed_volumes(pair, np.array([pair.points, 2 * pair.points + 5])) == pytest.approx([12, 96])


def test_volume_closes_a_hole_with_a_cone_at_the_centroid():
    pyramid = Shape(np.vstack([np.c_[SQUARE.points, np.zeros(4)], [2, 2, 3]]), np.c_[SQUARE.cells, np.full(4, 4)])
    assert compute_volume(pyramid) == pytest.approx(16 * (3 - 1) / 3)
