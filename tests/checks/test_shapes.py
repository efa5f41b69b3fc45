import numpy as np
import pytest

from shapemodel.checks.shapes import as_shape, as_shapes
from shapemodel.errors import InputError
from shapemodel.geometry.limits import LIMITS
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.image import Image

SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


def create_arc(fraction, count=100):
    angles = np.linspace(0, 2 * np.pi * fraction, count)
    return np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize(
    ("points", "closed"),
    [
        (SQUARE, True),
        (create_arc(1), True),
        (create_arc(0.99), True),
        (create_arc(0.5), False),
        (create_arc(0.3, 3), False),
        (SQUARE[:2], False),
    ],
)
def test_closure_detection_is_invariant_to_scale_and_translation(points, closed):
    assert as_shape(points).closed == as_shape(1e-6 * points).closed == as_shape(points + 1e6).closed == closed


def test_ambiguous_curve_takes_the_closure_of_the_majority():
    ambiguous = create_arc(0.97)
    assert as_shapes([ambiguous, create_arc(1), create_arc(1)])["0"].closed
    assert not as_shapes([ambiguous, create_arc(0.5), create_arc(0.6)])["0"].closed


def test_closed_curve_drops_a_last_point_that_repeats_its_first():
    assert len(as_shape(create_arc(1))) == len(as_shape(Shape.curve(create_arc(1), True))) == 99
    assert len(as_shape(create_arc(1), closed=False)) == 100


def test_equal_point_counts_stay_equal():
    assert [len(shape) for shape in as_shapes([create_arc(1), create_arc(0.99)]).values()] == [100, 100]


def test_one_error_names_every_invalid_shape():
    shapes = {"valid": SQUARE, "nan": [[0, 0], [np.nan, 1]], "single": [[1, 2]], "constant": [[1, 2]] * 3, "empty": []}
    with pytest.raises(
        InputError, match=r"(?s)4 problems.*nan: .*point 2.*single: .*one point.*constant: .*zero.*empty: "
    ):
        as_shapes(shapes)


@pytest.mark.parametrize("other", [create_arc(0.5), np.pad(create_arc(1), [(0, 0), (0, 1)]), Shape(SQUARE)])
def test_mixed_kinds_are_rejected_with_one_id_of_each(other):
    with pytest.raises(InputError, match=r"a is a 2D closed curve \(as are 1 more\), but other is a"):
        as_shapes({"a": create_arc(1), "b": create_arc(1), "other": other})


@pytest.mark.parametrize(
    ("cells", "cause"),
    [([[0, 1, 1]], "no area"), ([[2, 0], [0, 1]], "in order"), ([[0, 1], [1, 2], [2, 3], [3, 1]], "in order")],
)
def test_degenerate_or_unordered_cells_are_rejected(cells, cause):
    with pytest.raises(InputError, match=cause):
        as_shape(Shape(SQUARE, cells))


def test_path_is_rejected_as_a_set_of_shapes():
    with pytest.raises(InputError, match="read_shapes"):
        as_shapes("outlines/")


def test_point_limit_is_checked_without_a_copy():
    with pytest.raises(InputError, match="limit of 10,000,000"):
        as_shape(np.broadcast_to(0.0, (LIMITS["points in a shape"] + 1, 2)))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_integer_image_is_scaled_to_the_unit_interval(dtype):
    image = Image(np.array([[0, np.iinfo(dtype).max]], dtype=dtype))
    assert image.pixels.tolist() == [[[0], [1]]]
    assert (image.height, image.width, image.pixels.dtype) == (1, 2, np.float32)
