"""Connectivity of triangle meshes. Half-edge `3 t + i` runs from corner i of triangle t to the next corner."""

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape

_VERTEX_INDEX_BITS = 32  # of an edge key, for each endpoint


def encode_edges(starts: Indices, ends: Indices) -> Indices:
    """Encode each edge as one integer key that does not depend on its direction."""
    return np.asarray(np.minimum(starts, ends).astype(np.int64) << _VERTEX_INDEX_BITS | np.maximum(starts, ends))


def encode_half_edges(cells: Indices) -> Indices:
    """Return the edge key of each half-edge, `(m, 3)`."""
    return encode_edges(cells, np.roll(cells, -1, axis=1))


def find_edges(cells: Indices) -> tuple[Indices, Indices]:
    """Return the unique edges `(e, 2)`, sorted by key, and the number of triangles at each `(e,)`."""
    keys, counts = np.unique(encode_half_edges(cells), return_counts=True)
    return np.column_stack(np.divmod(keys, 1 << _VERTEX_INDEX_BITS)).astype(np.intp), counts


def find_twin_half_edges(cells: Indices) -> tuple[Indices, Indices]:
    """Return the two half-edge indices of each edge that has exactly two."""
    keys = encode_half_edges(cells).ravel()
    order = np.argsort(keys, kind="stable")
    is_repeated = np.pad(np.diff(keys[order]) == 0, 1)
    first = np.flatnonzero(is_repeated[1:-1] & ~is_repeated[:-2] & ~is_repeated[2:])
    return order[first], order[first + 1]


def find_boundary_vertices(mesh: Shape) -> Array:
    """Return the mask `(n,)` of the vertices on a boundary edge."""
    edges, counts = find_edges(mesh.cells)
    return np.bincount(edges[counts == 1].ravel(), minlength=len(mesh)) > 0


def is_closed_surface(shape: Shape) -> bool:
    """Return whether `shape` is a surface in 3D without boundary."""
    return shape.kind == "surface" and shape.dimension == 3 and not find_boundary_vertices(shape).any()


def find_boundary_half_edges(cells: Indices) -> Indices:
    """Return the start and end vertex `(b, 2)` of each half-edge whose edge has no other triangle."""
    keys = encode_half_edges(cells).ravel()
    edges, counts = np.unique(keys, return_counts=True)
    half_edges = np.flatnonzero(np.isin(keys, edges[counts == 1]))
    return np.column_stack([cells[half_edges // 3, (half_edges + offset) % 3] for offset in (0, 1)])


def label_components(node_count: int, starts: Indices, ends: Indices) -> Indices:
    """Return the connected-component index of each node in the graph with edges from `starts` to `ends`."""
    graph = scipy.sparse.coo_array((np.ones(len(starts), dtype=bool), (starts, ends)), shape=(node_count, node_count))
    return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1])


def label_cell_components(cells: Indices) -> Indices:
    """Return the index `(m,)`, counted from 0 without gaps, of each triangle's vertex-connected component."""
    components = label_components(cells.max() + 1, cells[:, :2].ravel(), cells[:, 1:].ravel())[cells[:, 0]]
    return np.asarray((np.bincount(components) > 0).cumsum()[components] - 1)


def remove_unused_vertices(points: Array, cells: Indices) -> Shape:
    """Build the mesh of `cells` from only those `points` that they reference, in the same order."""
    is_used = np.bincount(cells.ravel(), minlength=len(points)) > 0
    return Shape(points, cells) if is_used.all() else Shape(points[is_used], (is_used.cumsum() - 1)[cells])


def build_averaging_matrix(mesh: Shape) -> scipy.sparse.csr_array:
    """Build the `(n, n)` matrix that averages vertex values over the corners of each vertex's incident triangles."""
    row_offsets = np.arange(0, mesh.cells.size + 1, 3)
    incidence = scipy.sparse.csr_array(
        (np.ones(mesh.cells.size), mesh.cells.ravel(), row_offsets), shape=(len(mesh.cells), len(mesh))
    )
    adjacency = (incidence.T @ incidence).tocsr()
    return scipy.sparse.diags_array(1 / np.maximum(adjacency.sum(axis=1), 1)) @ adjacency
