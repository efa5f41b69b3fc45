"""Isotropic remeshing: edge splits and collapses, Delaunay flips and tangential relaxation."""

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.cells import compute_cell_measures
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.mesh.decimation import decimate_mesh
from shapemodel.mesh.topology import (
    encode_edges,
    encode_half_edges,
    find_boundary_vertices,
    find_edges,
    find_twin_half_edges,
)
from shapemodel.spatial.closest_points import CellTree

_RELAXATION_COUNT = 6  # further iterations barely reduce the variance of the edge lengths
_CREASE_COSINE = 0.5  # an edge whose triangles' normals have a smaller cosine is a feature, and is not flipped
_PROJECTION_VERTEX_RATIO = 12  # vertices of the projection surface per output vertex; a finer one adds only noise
_MAX_SPLIT_VERTEX_RATIO = 30  # vertices per output vertex at which splitting stops, so that degenerate input terminates


def remesh_surface(mesh: Shape, vertex_count: int) -> Shape:
    """Approximate a cleaned `mesh` by nearly equilateral triangles, with the same topology.

    The result has `vertex_count` vertices, or more if the topology requires them.
    """
    mesh = decimate_mesh(mesh, _PROJECTION_VERTEX_RATIO * vertex_count)
    tree = CellTree(mesh)
    max_length = np.sqrt(mesh.measure / vertex_count / np.sin(np.pi / 3))  # the edge length of an equilateral mesh
    while len(mesh) < _MAX_SPLIT_VERTEX_RATIO * vertex_count:
        refined = _split_long_edges(mesh, max_length)
        if len(refined) == len(mesh) >= vertex_count:
            break
        mesh, max_length = refined, max_length if len(refined) > len(mesh) else max_length / 2
    mesh = decimate_mesh(mesh, vertex_count)
    is_interior = ~find_boundary_vertices(mesh)[:, None]
    for _ in range(_RELAXATION_COUNT):
        mesh = _flip_edges(mesh)
        relaxed = mesh.points + is_interior * _compute_relaxation(mesh)
        mesh = mesh.with_points(tree.find_closest(None, relaxed).points)
    return mesh


def _split_long_edges(mesh: Shape, max_length: float) -> Shape:
    """Bisect every edge that is longer than `max_length`."""
    edges = find_edges(mesh.cells)[0]
    edges = edges[compute_cell_measures(mesh.points, edges) > max_length]
    points, cells = np.concatenate([mesh.points, mesh.points[edges].mean(axis=1)]), mesh.cells
    edge_keys, output_cells = np.append(encode_edges(*edges.T), -1), []
    while len(cells):
        half_edge_keys = encode_half_edges(cells)
        edge_indices = np.searchsorted(edge_keys[:-1], half_edge_keys)
        is_long = edge_keys[edge_indices] == half_edge_keys
        needs_split = is_long.any(axis=1)
        output_cells.append(cells[~needs_split])
        cells, edge_indices, rows = cells[needs_split], edge_indices[needs_split], np.arange(needs_split.sum())
        lengths = np.linalg.norm(points[cells] - points[np.roll(cells, -1, axis=1)], axis=2)
        longest = (lengths * is_long[needs_split]).argmax(axis=1)
        a, b, c = (cells[rows, (longest + offset) % 3] for offset in range(3))
        midpoints = len(mesh) + edge_indices[rows, longest]
        cells = np.concatenate([np.column_stack([a, midpoints, c]), np.column_stack([midpoints, b, c])])
    return Shape(points, np.concatenate(output_cells))


def _flip_edges(mesh: Shape) -> Shape:
    """Flip edges that violate the Delaunay condition, at most one at each vertex."""
    first, twin = find_twin_half_edges(mesh.cells)
    a, c, b, d = (mesh.cells[edge // 3, (edge + offset) % 3] for edge in (first, twin) for offset in (0, 2))
    points, normals = mesh.points, mesh.cell_normals
    # The two opposite angles sum to more than π exactly when their cosines sum to less than zero.
    violations = -sum(
        np.vecdot(normalise_vectors(points[a] - points[apex]), normalise_vectors(points[b] - points[apex]))
        for apex in (c, d)
    )
    is_smooth = np.vecdot(normals[first // 3], normals[twin // 3]) > _CREASE_COSINE
    candidates = np.flatnonzero((violations > 1e-6) & is_smooth & (a != b) & (c != d))
    candidates = candidates[~np.isin(encode_edges(c[candidates], d[candidates]), encode_half_edges(mesh.cells))]
    candidates = candidates[np.argsort(np.take(violations, candidates))]
    quads, ranks, max_ranks = np.stack([a, b, c, d])[:, candidates], np.arange(len(candidates)), np.full(len(mesh), -1)
    np.maximum.at(max_ranks, quads.ravel(), np.tile(ranks, 4))
    selected = candidates[(max_ranks[quads] == ranks).all(axis=0)]
    cells = mesh.cells.copy()
    cells[first[selected] // 3] = np.column_stack([a, d, c])[selected]
    cells[twin[selected] // 3] = np.column_stack([b, c, d])[selected]
    return Shape(points, cells)


def _compute_relaxation(mesh: Shape) -> Array:
    """Compute each vertex's tangential displacement `(n, 3)` towards the centroid of its incident triangles."""
    areas = mesh.cell_measures[:, None]
    sums = mesh.sum_at_vertices(np.column_stack([areas * mesh.points[mesh.cells].mean(axis=1), areas]))
    displacements = np.divide(sums[:, :3], sums[:, 3:], out=mesh.points.copy(), where=sums[:, 3:] > 0) - mesh.points
    return np.asarray(displacements - np.vecdot(displacements, mesh.normals)[:, None] * mesh.normals)
