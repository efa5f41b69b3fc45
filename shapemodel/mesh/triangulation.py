"""Conversion of polygons and triangle strips to triangles."""

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices


def triangulate_polygons(points: Array, corners: Indices, corner_counts: Indices) -> tuple[Indices, Indices]:
    """Triangulate polygons in 3D, preserving their order and orientation.

    `corners` lists the indices into `points` `(n, 3)` of all polygons, and `corner_counts` `(p,)` the size of each.
    Returns the triangles `(m, 3)` and the polygon index of each `(m,)`.
    """
    if corner_counts.min() < 3 or corner_counts.sum() != len(corners):
        raise InputError("the file is truncated or corrupt: a face has fewer than 3 corners")
    if corners.min() < 0 or corners.max() >= len(points):
        raise InputError(f"a face refers to a vertex that is not among the {len(points)} vertices")
    if corner_counts.max() == 3:
        return corners.reshape(-1, 3), np.arange(len(corner_counts))
    starts, triangle_counts = corner_counts.cumsum() - corner_counts, corner_counts - 2
    triangle_starts = triangle_counts.cumsum() - triangle_counts
    polygon_indices = np.arange(len(corner_counts)).repeat(triangle_counts)
    middles = np.arange(len(polygon_indices)) + 2 * polygon_indices + 1
    triangles = corners[np.column_stack([starts[polygon_indices], middles, middles + 1])]

    # The fan around the first corner is valid unless one of its triangles opposes the polygon's normal.
    with np.errstate(all="ignore"):
        edges = points[triangles[:, 1:]] - points[triangles[:, :1]]
        area_vectors = np.cross(edges[:, 0], edges[:, 1])
        normals = np.add.reduceat(area_vectors, triangle_starts)
        is_flipped = np.vecdot(area_vectors, normals[polygon_indices]) < 0
    for index in np.unique(polygon_indices[is_flipped]):
        polygon = corners[starts[index] : starts[index] + corner_counts[index]]
        clipped = polygon[_clip_ears(points[polygon], normals[index])]
        rows = slice(triangle_starts[index], triangle_starts[index] + triangle_counts[index])
        triangles[rows] = -1  # ear clipping omits degenerate triangles
        triangles[rows][: len(clipped)] = clipped
    is_used = triangles[:, 0] >= 0
    return triangles[is_used], polygon_indices[is_used]


def triangulate_strips(vertex_indices: Indices) -> Indices:
    """Convert triangle strips, separated by -1 in `vertex_indices`, to consistently oriented triangles `(m, 3)`."""
    positions = np.arange(len(vertex_indices))
    offsets = positions - np.maximum.accumulate(np.where(vertex_indices < 0, positions, -1)) - 1
    ends = np.flatnonzero(offsets >= 2)
    triangles = vertex_indices[ends[:, None] + np.where(offsets[ends, None] % 2, [-1, -2, 0], [-2, -1, 0])]
    return np.asarray(triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)])


def _clip_ears(polygon: Array, normal: Array) -> Indices:
    """Triangulate a concave `polygon` `(k, 3)` in its plane; return indices `(m, 3)` oriented along `normal`."""
    from mapbox_earcut import triangulate_float64

    centred = polygon - polygon[0]
    projected = np.ascontiguousarray(np.delete(centred, np.abs(normal).argmax(), axis=1))
    triangles = triangulate_float64(projected, np.array([len(polygon)], dtype=np.uint32)).reshape(-1, 3)
    edges = centred[triangles[:, 1:]] - centred[triangles[:, :1]]
    is_flipped = np.cross(edges[:, 0], edges[:, 1]) @ normal < 0
    return np.asarray(np.where(is_flipped[:, None], triangles[:, ::-1], triangles), dtype=np.intp)
