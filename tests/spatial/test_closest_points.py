import pickle

import numpy as np
import pytest
import trimesh
from scipy.spatial.distance import cdist, pdist

from shapemodel.geometry.shape import Shape
from shapemodel.spatial.closest_points import CellTree, find_closest_points
from shapemodel.spatial.farthest_point_sampling import sample_even_points, select_farthest_points


def create_random_cells(rng, corner_count, dimension, cell_count=70):
    """Create long, intersecting cells, some of which repeat a vertex."""
    points = rng.normal(size=(25, dimension))
    return Shape(points) if corner_count == 1 else Shape(points, rng.integers(25, size=(cell_count, corner_count)))


def compute_brute_force_distances(shape, queries):
    """Minimise the distance over all vertices, edges and triangle interiors, by least squares."""
    best = cdist(queries, shape.points[np.unique(shape.cells)] if len(shape.cells) else shape.points).min(axis=1)
    for cell in shape.cells:
        for simplex in [cell, *([cell[:2], cell[1:], cell[::2]] if len(cell) == 3 else [])]:
            edges, offsets = shape.points[simplex[1:]] - shape.points[simplex[0]], queries - shape.points[simplex[0]]
            weights = offsets @ np.linalg.pinv(edges)
            is_inside = (weights >= 0).all(axis=1) & (weights.sum(axis=1) <= 1)
            best = np.where(is_inside, np.minimum(best, np.linalg.norm(offsets - weights @ edges, axis=1)), best)
    return best


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize(("corner_count", "cell_count"), [(1, 0), (2, 1), (2, 70), (3, 1), (3, 5), (3, 70)])
def test_find_closest_points_matches_brute_force(rng, corner_count, cell_count, dimension):
    shape = create_random_cells(rng, corner_count, dimension, cell_count)
    queries = 2 * rng.normal(size=(200, dimension))
    closest = find_closest_points(shape, queries)
    weights = closest.barycentric_weights
    assert closest.distances == pytest.approx(compute_brute_force_distances(shape, queries), abs=1e-9)
    assert np.linalg.norm(closest.points - queries, axis=1) == pytest.approx(closest.distances, abs=1e-9)
    assert np.einsum("mk,mkd->md", weights, shape.points[closest.vertices]) == pytest.approx(closest.points)
    assert (weights >= 0).all() and weights.sum(axis=1) == pytest.approx(1)


def test_cell_tree_is_exact_for_deformed_points_and_arbitrary_hints(rng):
    shape = create_random_cells(rng, 3, 3)
    tree = pickle.loads(pickle.dumps(CellTree(shape)))
    deformed, queries = rng.normal(size=(4, *shape.points.shape)), rng.normal(size=(4, 30, 3))
    closest = tree.find_closest(deformed, queries, rng.integers(-5, 99, size=(4, 30)))
    for points, member_queries, distances in zip(deformed, queries, closest.distances, strict=True):
        assert distances == pytest.approx(compute_brute_force_distances(shape.with_points(points), member_queries))
    assert tree.find_closest(deformed, queries[2]).distances[2] == pytest.approx(closest.distances[2])
    assert tree.find_closest(deformed[1], queries).distances[1] == pytest.approx(closest.distances[1])
    expected = compute_brute_force_distances(shape, queries[0])
    assert tree.find_closest(None, queries[0]).distances == pytest.approx(expected)


def test_find_closest_points_preserves_query_order_on_large_shape(rng):
    points, queries = rng.normal(size=(20_000, 3)), rng.normal(size=(500, 3))
    assert find_closest_points(Shape(points), queries).cells.tolist() == cdist(queries, points).argmin(axis=1).tolist()


def test_find_closest_points_treats_degenerate_triangle_as_longest_edge():
    shape = Shape(np.outer([0, 0.1, 0.7], [1, 2, 2]), [[0, 1, 2], [1, 1, 1]])
    closest = find_closest_points(shape, np.array([[0.5, 1, 1], [1, 2, 2], [2.3, -0.4, 0.6]]))
    assert closest.distances == pytest.approx([0, 0.9, np.sqrt(5)], abs=1e-12)


def test_cell_tree_rejects_points_of_wrong_shape(rng):
    with pytest.raises(ValueError, match=r"expected points of shape \(25, 3\)"):
        CellTree(create_random_cells(rng, 3, 3)).find_closest(np.zeros((5, 3)), np.zeros((1, 3)))


def test_sample_even_points_is_uniform_by_area_on_nonuniform_mesh():
    sphere = trimesh.creation.uv_sphere(count=[40, 40])  # densest at the poles
    shape = Shape(sphere.vertices, sphere.faces)
    points = sample_even_points(shape, 400)
    assert find_closest_points(shape, points).distances.max() < 1e-12
    assert np.histogram(points[:, 2], 4, (-1, 1))[0] == pytest.approx(100, abs=10)
    assert pdist(points).min() > 0.6 * np.sqrt(4 * np.pi / 400)


def test_sample_even_points_returns_each_point_of_point_set_once(rng):
    points = rng.normal(size=(10, 2))
    assert sorted(sample_even_points(Shape(np.tile(points, (3, 1))), 20).tolist()) == sorted(points.tolist())


def test_select_farthest_points_maximises_distance_to_predecessors(rng):
    points = rng.normal(size=(2000, 3))
    distances = cdist(points[indices := select_farthest_points(points, 100)], points)
    assert indices[1:].tolist() == np.minimum.accumulate(distances).argmax(axis=1)[:-1].tolist()


def test_cell_tree_with_features_minimises_sum_of_squared_distances(rng):
    points, queries = rng.normal(size=(300, 6)), rng.normal(size=(50, 6))
    closest = CellTree(Shape(points[:, :3])).find_closest(None, queries[:, :3], None, (points[:, 3:], queries[:, 3:]))
    assert closest.cells.tolist() == cdist(queries, points).argmin(axis=1).tolist()
    assert closest.distances == pytest.approx(np.linalg.norm(queries[:, :3] - closest.points, axis=1))
