import numpy as np
import pytest

from shapemodel.alignment.reflection import detect_mirror_images


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("count", [2, 3, 5, 30])
def test_the_minority_handedness_is_detected_in_sets_of_any_size(rng, random_pose, dimension, count):
    for _ in range(10):
        points = rng.normal(size=(10, dimension)) + 0.08 * rng.normal(size=(count, 10, dimension))
        expected = np.arange(count) % 3 == 1
        points[expected, :, 0] *= -1
        points = np.array([random_pose(dimension)(specimen) for specimen in points])
        np.testing.assert_array_equal(detect_mirror_images(points, points), expected)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("count", [2, 3, 5, 10, 100])
def test_noise_about_a_flat_configuration_is_not_reflected(rng, dimension, count):
    for _ in range(20):
        flat = rng.normal(size=(8, dimension)) * (np.arange(dimension) > 0)
        points = flat + 0.03 * rng.normal(size=(count, 8, dimension))
        assert not detect_mirror_images(points, points).any()


@pytest.mark.parametrize("count", [6, 30])
def test_arcs_that_bend_continuously_through_a_line_are_not_reflected(count):
    x = np.linspace(-1, 1, 9)
    points = np.array([np.column_stack([x, curvature * x**2]) for curvature in np.linspace(-0.3, 0.5, count)])
    assert not detect_mirror_images(points, points).any()
