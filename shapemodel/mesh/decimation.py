"""Decimation by shortest-edge collapse, which preserves the topology and equalises the edge lengths."""

import numpy as np

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape
from shapemodel.mesh.topology import find_edges, remove_unused_vertices
from shapemodel.spatial.vector_arithmetic import Vector, dot, get_vector, subtract_scaled

_CANDIDATES_PER_COLLAPSE = 3  # many candidate edges are adjacent to one that has collapsed in the same pass
_MIN_COSINES = (0.3, -2.0)  # between a triangle's old and new normal; the second applies once the first blocks all


def decimate_mesh(mesh: Shape, vertex_count: int) -> Shape:
    """Reduce `mesh` to `vertex_count` vertices, or to the smallest larger count that its topology allows."""
    unit = 2.0 ** np.frexp(np.ptp(mesh.points))[1]  # keeps powers of lengths in range, and divides without rounding
    for min_cosine in _MIN_COSINES:
        candidate_ratio = _CANDIDATES_PER_COLLAPSE
        while len(mesh) > vertex_count:
            edges, triangle_counts = find_edges(mesh.cells)
            is_boundary = np.bincount(edges[triangle_counts == 1].ravel(), minlength=len(mesh)) > 0
            points, cells, corners = mesh.points / unit, mesh.cells.copy(), mesh.cells.ravel()
            edge_vectors = points[edges[:, 0]] - points[edges[:, 1]]
            max_count = min(len(mesh) - vertex_count, len(mesh) // 2)
            # Single precision, so that the equal edges of a regular mesh sort identically in every pose.
            squared_lengths = np.vecdot(edge_vectors, edge_vectors).astype(np.float32)
            candidates = edges[np.argsort(squared_lengths, kind="stable")[: candidate_ratio * max_count]]
            fans = np.argsort(corners, kind="stable") // 3
            fan_offsets = np.r_[0, np.bincount(corners).cumsum()]
            count = _collapse_edges(points, cells, fans, fan_offsets, is_boundary, candidates, max_count, min_cosine)
            mesh = remove_unused_vertices(unit * points, cells[cells[:, 0] >= 0])
            if count == 0 and len(candidates) == len(edges):
                break
            candidate_ratio *= 1 if 4 * count > max_count else 2
    return mesh


@compile_function()
def _collapse_edges(
    points: Array,
    cells: Indices,
    fans: Indices,
    fan_offsets: Indices,
    is_boundary: Array,
    edges: Indices,
    max_count: int,
    min_cosine: float,
) -> int:
    """Collapse up to `max_count` vertex-disjoint `edges` in place, and return their number.

    The triangles at vertex v are `fans[fan_offsets[v] : fan_offsets[v + 1]]`. A removed triangle is set to −1.
    """
    visit_stamps, is_locked, count = np.zeros(len(points), np.intp), np.zeros(len(points), np.intp), 0
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        if is_locked[a] or is_locked[b] or count == max_count:
            continue
        fraction = 0.5 if is_boundary[a] == is_boundary[b] else 0.0 if is_boundary[a] else 1.0
        start = get_vector(points, a)
        merged = subtract_scaled(start, subtract_scaled(start, get_vector(points, b), 1.0), fraction)
        removed_count = remaining_count = common_neighbour_count = flip_count = 0
        for vertex, opposite, stamp in ((a, b, 2 * edge + 1), (b, a, 2 * edge + 2)):
            for cell in fans[fan_offsets[vertex] : fan_offsets[vertex + 1]]:
                if cells[cell, 0] < 0:
                    continue
                corner = 0 if cells[cell, 0] == vertex else 1 if cells[cell, 1] == vertex else 2
                u, v = cells[cell, (corner + 1) % 3], cells[cell, (corner + 2) % 3]
                for neighbour in (u, v):
                    common_neighbour_count += vertex == b and visit_stamps[neighbour] == stamp - 1
                    visit_stamps[neighbour] = stamp
                if opposite == u or opposite == v:  # noqa: SIM109  a tuple compiles slowly
                    removed_count += vertex == a
                else:
                    remaining_count += 1
                    flip_count += _is_flipped(
                        get_vector(points, vertex), merged, get_vector(points, u), get_vector(points, v), min_cosine
                    )
        touches_boundary = is_boundary[a] or is_boundary[b]
        joins_boundaries = is_boundary[a] and is_boundary[b] and removed_count > 1
        violates_link_condition = common_neighbour_count != removed_count or joins_boundaries
        if violates_link_condition or flip_count or remaining_count < (1 if touches_boundary else 3):
            continue
        for cell in fans[fan_offsets[b] : fan_offsets[b + 1]]:
            is_removed = cells[cell, 0] == a or cells[cell, 1] == a or cells[cell, 2] == a
            for corner in range(3):
                if is_removed or cells[cell, corner] == b:
                    cells[cell, corner] = -1 if is_removed else a
        points[a, 0], points[a, 1], points[a, 2] = merged
        is_boundary[a], is_locked[a], is_locked[b], count = touches_boundary, 1, 1, count + 1
    return count


@compile_function(forceinline=True)
def _is_flipped(old: Vector, new: Vector, u: Vector, v: Vector, min_cosine: float) -> bool:
    """Return whether the normals of the triangles `u v old` and `u v new` have a cosine below `min_cosine`."""
    edge, before, after = subtract_scaled(v, u, 1.0), subtract_scaled(old, u, 1.0), subtract_scaled(new, u, 1.0)
    ee, be, ae = dot(edge, edge), dot(before, edge), dot(after, edge)
    squared_norms = (ee * dot(before, before) - be * be) * (ee * dot(after, after) - ae * ae)
    return bool(squared_norms > 0 and ee * dot(before, after) - be * ae < min_cosine * squared_norms**0.5)
