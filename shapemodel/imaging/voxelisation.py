"""Voxelisation of triangle meshes by winding number."""

import numpy as np
import scipy

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.grid import Grid

_RAY_OFFSET = np.array([0.0, 2**0.5, 3**0.5]) * 1e-6  # in voxels: keeps rays off the edges of grid-aligned meshes


def voxelise_draws(surface: Shape, draws: Array, grid: Grid) -> tuple[tuple[slice, ...], Array]:
    """Compute the fraction of `draws`, `(k, n, 3)`, that enclose each voxel centre, separately for each part.

    Each boundary loop of an open `surface` is capped by a triangle fan.

    Returns
    -------
    region : tuple of slice
        The bounding box of the draws, as an index into an array of `grid.shape`.
    probabilities : (part_count, depth, height, width) array of float32
        Within `region`.
    """
    indices = grid.compute_indices(draws) + _RAY_OFFSET
    lower = np.floor(indices.min(axis=(0, 1))).clip(0, grid.size).astype(np.intp)
    upper = np.ceil(indices.max(axis=(0, 1)) + 1).clip(0, grid.size).astype(np.intp)
    width, height, depth = upper - lower
    probabilities = []
    for part, vertex_indices in zip(surface.parts(), surface.part_vertex_indices, strict=True):
        vertices, triangles = _cap_boundaries(indices[:, vertex_indices] - lower, part.cells)
        crossings = np.zeros((depth, height, width + 1), np.int32)
        _accumulate_crossings(vertices, triangles, crossings)
        winding_numbers = crossings[..., :-1].cumsum(axis=2, dtype=np.float32) / np.float32(len(draws))
        probabilities.append((np.sign(winding_numbers.sum()) * winding_numbers).clip(0, 1))
    return tuple(map(slice, lower[::-1], upper[::-1], strict=True)), np.array(probabilities)


def _cap_boundaries(vertices: Array, triangles: Indices) -> tuple[Array, Indices]:
    """Add to `vertices`, `(k, n, 3)`, the centroid of each boundary loop, and to `triangles` a fan about it."""
    vertex_count = vertices.shape[1]
    starts, ends = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    half_edges = scipy.sparse.csr_array((np.ones(len(starts)), (starts, ends)), shape=(vertex_count, vertex_count))
    boundary = half_edges > half_edges.T
    starts, ends = boundary.nonzero()
    components = scipy.sparse.csgraph.connected_components(boundary, directed=False)[1]
    loops, loop_indices = np.unique(components[starts], return_inverse=True)
    centroids = [vertices[:, starts[loop_indices == index]].mean(axis=1, keepdims=True) for index in range(len(loops))]
    fans = np.column_stack([ends, starts, vertex_count + loop_indices])
    return np.ascontiguousarray(np.concatenate([vertices, *centroids], axis=1)), np.vstack([triangles, fans])


@compile_function()
def _accumulate_crossings(vertices: Array, triangles: Indices, crossings: Indices) -> None:
    """Where a row of voxels crosses a triangle, add the triangle's orientation (±1) to the next voxel's entry."""
    depth, height, width = crossings.shape
    for points in vertices:
        for triangle in triangles:
            a, b, c = triangle[0], triangle[1], triangle[2]
            ya, yb, yc, za, zb, zc = points[a, 1], points[b, 1], points[c, 1], points[a, 2], points[b, 2], points[c, 2]
            for k in range(max(int(np.ceil(min(za, zb, zc))), 0), min(int(np.ceil(max(za, zb, zc))), depth)):
                for j in range(max(int(np.ceil(min(ya, yb, yc))), 0), min(int(np.ceil(max(ya, yb, yc))), height)):
                    u = (yb - j) * (zc - k) - (yc - j) * (zb - k)
                    v = (yc - j) * (za - k) - (ya - j) * (zc - k)
                    w = (ya - j) * (zb - k) - (yb - j) * (za - k)
                    if u * v > 0 and u * w > 0:
                        x = (u * points[a, 0] + v * points[b, 0] + w * points[c, 0]) / (u + v + w)
                        crossings[k, j, min(max(int(np.ceil(x)), 0), width - 1)] += 1 if u > 0 else -1
