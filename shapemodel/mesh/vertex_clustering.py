"""Fast simplification for display: neighbouring vertices are merged into clusters."""

from typing import NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape

_MAX_GRID_SIZE = 2**20  # voxels per axis, so that three voxel indices fit in one integer
_VOXELS_PER_FACE_AREA = 1.5  # mean number of voxels that a surface intersects, per area of a voxel's face
_TARGET_FRACTION = 0.9  # of `max_vertex_count`, so that the second iteration nearly always succeeds


class VertexClustering(NamedTuple):
    """The cluster index of each vertex, `(n,)`, and the cells between the clusters."""

    clusters: Indices
    cells: Indices

    def __call__(self, values: Array) -> Array:
        """Average vertex `values` `(n, k)` within each cluster."""
        sums = np.column_stack([np.bincount(self.clusters, column) for column in values.T])
        return np.asarray(sums / np.bincount(self.clusters)[:, None])


def cluster_vertices(shape: Shape, max_vertex_count: int) -> VertexClustering:
    """Group the vertices into at most `max_vertex_count` clusters, but at least one per polyline of a curve."""
    if len(shape) <= max_vertex_count:
        return VertexClustering(np.arange(len(shape)), shape.cells)
    clusters = (_cluster_by_arc_length if shape.kind == "curve" else _cluster_by_voxel)(shape, max_vertex_count)
    cells = clusters[shape.cells]
    return VertexClustering(clusters, cells[(cells != np.roll(cells, 1, axis=1)).all(axis=1)])


def _cluster_by_arc_length(curve: Shape, max_cluster_count: int) -> Indices:
    """Assign the vertices to intervals of equal arc length, none of which spans two polylines."""
    parts = curve.parts()
    part_indices = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    parameters = (curve.weights.cumsum() - curve.weights) * max(max_cluster_count - len(parts), 1)
    return np.unique(parameters.astype(np.intp) + part_indices, return_inverse=True)[1]


def _cluster_by_voxel(shape: Shape, max_cluster_count: int) -> Indices:
    """Assign the vertices to the voxels of a grid, whose spacing grows until few enough voxels are occupied."""
    points = shape.points - shape.points.min(axis=0)
    if shape.kind == "surface":
        spacing = np.sqrt(_VOXELS_PER_FACE_AREA * shape.measure / max_cluster_count)
    else:
        spacing = points.max() / max_cluster_count
    spacing = max(spacing, points.max() / _MAX_GRID_SIZE) or 1
    while True:
        keys = (points / spacing).astype(np.int64) @ (_MAX_GRID_SIZE + 1) ** np.arange(shape.dimension)
        voxels, clusters = np.unique(keys, return_inverse=True)
        if len(voxels) <= max_cluster_count:
            return clusters
        spacing *= np.sqrt(len(voxels) / max_cluster_count / _TARGET_FRACTION)
