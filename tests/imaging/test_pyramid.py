import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shapemodel.errors import InputError
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.image import Volume
from shapemodel.imaging.pyramid import Pyramid

LEFT_HANDED_DIRECTION = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() * [1, -1, 1]


@pytest.mark.parametrize("spacing", [0.5, 1.5, 4, 11])
def test_sampling_a_2d_ramp_is_exact_at_every_spacing(spacing):
    rows, columns = np.mgrid[:201, :303]
    pyramid = Pyramid(np.stack([columns, rows], axis=-1), Grid.from_shape(rows.shape))
    points = np.array([[150.3, 99.6], [120, 80]])
    np.testing.assert_allclose(pyramid.sample_intensities(points, spacing), points, atol=1e-2)


@pytest.mark.parametrize("spacing", [0.2, 1, 2.9])
def test_sampling_a_ramp_is_exact_on_an_oblique_anisotropic_left_handed_grid(spacing, rng):
    grid = Volume(np.zeros((21, 40, 51)), [0.5, 0.7, 2.0], [-7, 3, 100], LEFT_HANDED_DIRECTION).grid
    gradient = np.array([1.0, -2.0, 0.5])
    voxels = grid.compute_points(np.moveaxis(np.indices(grid.shape)[::-1], 0, -1)) @ gradient
    points = grid.compute_points(grid.size / 2 + rng.uniform(-3, 3, (9, 3)))
    pyramid = Pyramid(voxels[..., None], grid)
    for sampled in (pyramid, pyramid.crop_around(points, 9)):
        np.testing.assert_allclose(sampled.sample_intensities(points, spacing)[:, 0], points @ gradient, atol=1e-3)


def test_grids_match_if_voxel_centres_coincide():
    grid = Volume(np.zeros((4, 5, 6)), [0.5, 0.7, 2.0], [1, 2, 3], LEFT_HANDED_DIRECTION).grid
    assert grid.matches_grid(Grid(grid.shape, grid.compute_points(np.array([5, 0, 0])), grid.axes * [-1, 1, 1]))
    assert grid.matches_grid(Grid((6, 5, 4), grid.origin, grid.axes[:, ::-1]))
    assert not grid.matches_grid(Grid(grid.shape, grid.origin + 0.1, grid.axes))
    assert not grid.matches_grid(Grid(grid.shape, grid.origin, grid.axes * [-1, 1, 1]))
    assert not grid.matches_grid(Grid(grid.shape, grid.origin, grid.axes * 1.1))
    assert not grid.matches_grid(grid.select_region(np.array([1, 1, 1]), np.array([5, 4, 3])))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"voxels": np.zeros((2, 3, 4, 5))}, r"voxels must be .* got float64 of shape \(2, 3, 4, 5\)"),
        ({"voxels": np.full((2, 2, 2), np.nan)}, "voxels must be finite; got 8"),
        ({"spacing": (1, 0, 1)}, "spacing must be one or three positive numbers"),
        ({"origin": (0, 0)}, "origin must be three finite numbers"),
        ({"direction": np.ones((3, 3))}, "direction must be an orthonormal"),
    ],
)
def test_volume_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        Volume(**{"voxels": np.zeros((2, 2, 2))} | arguments)
