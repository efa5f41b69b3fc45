"""Distances from the vertices of a posterior mean to its draws, from which bands are computed."""

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.mesh.topology import find_boundary_vertices
from shapemodel.spatial.exhaustive_search import find_nearest_points

_MAX_EXHAUSTIVE_VERTEX_COUNT = 1000  # of a curve: beyond this, a tree search is worth the import of its compiler


def compute_exact_distances(centre: Shape, draws: Array) -> Array:
    """Return the distances, `(k, n)`, from each vertex of `centre` to the closest point of each of `draws`."""
    if centre.kind == "points":
        return np.asarray(np.linalg.norm(draws - centre.points, axis=2))
    from shapemodel.spatial.closest_points import CellTree

    tree = CellTree(centre)
    hint = tree.find_closest(None, centre.points).cells
    return np.array([tree.find_closest(draw, centre.points, hint).distances for draw in draws]).reshape(draws.shape[:2])


def estimate_distances(centre: Shape, draws: Array) -> Array:
    """Approximate `compute_exact_distances` without a tree search, for `draws` that correspond to `centre`."""
    if centre.kind == "curve":
        is_small = len(centre) <= _MAX_EXHAUSTIVE_VERTEX_COUNT
        return _compute_curve_distances(centre, draws) if is_small else compute_exact_distances(centre, draws)
    if not centre.has_normals:
        return np.asarray(np.linalg.norm(draws - centre.points, axis=2))
    distances = np.abs(np.einsum("knd,nd->kn", draws, centre.normals) - np.vecdot(centre.points, centre.normals))
    is_boundary = find_boundary_vertices(centre)  # a draw may end before it reaches these
    distances[:, is_boundary] = np.linalg.norm(draws[:, is_boundary] - centre.points[is_boundary], axis=2)
    return np.asarray(distances)


def _compute_curve_distances(centre: Shape, draws: Array) -> Array:
    """Return the distances to the two segments at each draw's nearest vertex, in NumPy alone."""
    draw_count, vertex_count, dimension = draws.shape
    successors, predecessors = np.arange(vertex_count), np.arange(vertex_count)
    successors[centre.cells[:, 0]], predecessors[centre.cells[:, 1]] = centre.cells[:, 1], centre.cells[:, 0]
    nearest, row_offsets = (
        find_nearest_points(draws, centre.points[None]),
        vertex_count * np.arange(draw_count)[:, None],
    )
    # Axis-major float32 arrays of unit size, which NumPy processes several times faster.
    origin, unit = centre.centroid[:, None], centre.radius
    points = ((draws.reshape(-1, dimension).T - origin) / unit).astype(np.float32, order="C")
    starts = points.take(nearest + row_offsets, axis=1)
    offsets = ((centre.points.T - origin) / unit).astype(np.float32)[:, None] - starts
    squared_distances = []
    for neighbours in (predecessors, successors):
        edges = points.take(neighbours[nearest] + row_offsets, axis=1) - starts
        fractions = (offsets * edges).sum(axis=0) / ((edges * edges).sum(axis=0) + np.float32(1e-20))
        squared_distances.append(((offsets - np.clip(fractions, 0, 1) * edges) ** 2).sum(axis=0))
    return np.asarray(unit * np.sqrt(np.minimum(*squared_distances), dtype=float))
