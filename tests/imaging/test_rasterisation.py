import numpy as np
import pytest
from matplotlib.path import Path

from shapemodel.errors import InputError
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.rasterisation import inside_probability

SQUARE = np.array([[0.5, 0.5], [4.5, 0.5], [4.5, 4.5], [0.5, 4.5]])


def rasterise_shape(shape, size=(6, 8)):
    return inside_probability(shape, shape.points[None], size)


def test_probability_is_the_fraction_of_draws_that_enclose_each_pixel_centre(rng):
    angles = np.linspace(0, 2 * np.pi, 15, endpoint=False)
    draws = rng.uniform(5, 22, (7, 15, 1)) * np.column_stack([np.cos(angles), np.sin(angles)]) + (18, 12)
    centres = np.stack(np.meshgrid(np.arange(35), np.arange(25)), axis=-1).reshape(-1, 2)
    expected = np.mean([Path(draw).contains_points(centres) for draw in draws], axis=0).reshape(25, 35)
    np.testing.assert_allclose(inside_probability(Shape.curve(draws[0], True), draws, (25, 35)), expected, atol=1e-6)


def test_an_open_outline_is_closed_by_a_segment_in_either_direction():
    expected = np.zeros((6, 8))
    expected[1:5, 1:5] = 1
    for points in (SQUARE, SQUARE[::-1]):
        np.testing.assert_array_equal(rasterise_shape(Shape.curve(points, closed=False)), expected)


def test_an_enclosed_part_is_a_hole_but_a_self_overlap_is_not():
    assert rasterise_shape(Shape.join([Shape.curve(SQUARE, True), Shape.curve(SQUARE / 2 + 1.25, True)])).sum() == 12
    assert rasterise_shape(Shape.curve(np.vstack([SQUARE, SQUARE]), True)).sum() == 16


@pytest.mark.parametrize("translation", [(100, 0), (-100, 0), (0, 100), (0, -100)])
def test_an_outline_outside_the_image_encloses_no_pixel(translation):
    assert not rasterise_shape(Shape.curve(SQUARE + translation, True)).any()


def test_a_point_set_is_rejected():
    with pytest.raises(InputError, match="plane curve"):
        rasterise_shape(Shape(SQUARE))
