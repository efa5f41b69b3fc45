import numpy as np
import pytest
import trimesh
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from shapemodel.geometry.shape import Shape
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.segmentation import rasterise_draws

GRID = Grid.from_shape((8, 9, 10))


def create_box(lower, upper):
    mesh = trimesh.creation.box(bounds=[lower, upper])
    return Shape(mesh.vertices, mesh.faces)


@pytest.mark.parametrize("handedness", [1, -1])
def test_probability_is_the_fraction_of_draws_that_enclose_each_voxel_centre(handedness, rng):
    axes = Rotation.from_rotvec([0.4, 0.1, -0.3]).as_matrix() * [0.8, 1.1, 1.5 * handedness]
    grid, sphere = Grid((9, 12, 14), np.array([3.0, -2, 5]), axes), trimesh.creation.icosphere(1)
    centre = grid.compute_points(np.array([2.0, 6, 4]))  # some draws extend beyond the grid
    draws = sphere.vertices * rng.uniform(2, 6, (5, 1, 3)) + centre + rng.normal(size=(5, 1, 3))
    voxel_centres = grid.compute_points(np.moveaxis(np.indices(grid.shape)[::-1], 0, -1))
    expected = np.mean([Delaunay(draw).find_simplex(voxel_centres) >= 0 for draw in draws], axis=0)
    segmentation = rasterise_draws(Shape(draws[0], sphere.faces), draws, grid)
    np.testing.assert_allclose(segmentation.probability, expected, atol=1e-6)
    np.testing.assert_array_equal(segmentation.mask, expected > 0.5)


def test_an_open_surface_is_capped():
    box = create_box([1.5, 1.5, 1.5], [6.5, 5.5, 4.5])
    tube = Shape(box.points, box.cells[np.ptp(box.points[box.cells, 0], axis=1) > 0])
    assert len(tube.cells) == 8
    assert rasterise_draws(tube, tube.points[None], GRID).mask.sum() == 5 * 4 * 3


def test_adjacent_parts_are_labelled_contiguously():
    first, second = create_box([0.5, 0.5, 0.5], [4.2, 3.5, 2.5]), create_box([4.2, 0.5, 0.5], [8.5, 3.5, 2.5])
    shape = Shape.join([first.with_label(3), second.with_label(300)])
    draws = np.repeat(shape.points[None], 5, axis=0)
    draws[:3, :8, 0] = draws[:3, :8, 0].clip(max=3.8)  # neither part holds the column x = 4 in most draws
    draws[3:, 8:, 0] -= 0.4 * (second.points[:, 0] < 5) * np.array([[1], [0]])
    mask = rasterise_draws(shape, draws, GRID).mask
    assert mask[1, 1].tolist() == [0, 3, 3, 3, 3, 300, 300, 300, 300, 0]


def test_a_surface_outside_the_grid_gives_an_empty_mask():
    box = create_box([20, 20, 20], [25, 25, 25])
    assert not rasterise_draws(box, box.points[None], GRID).probability.any()
