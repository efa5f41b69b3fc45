"""Nearest points in small sets by matrix products, which need neither a tree nor a compiler."""

import numpy as np

from shapemodel.geometry.arrays import Array, Indices

_BLOCK_SIZE = 2**16  # distances at a time, which fit in the processor's cache


def find_nearest_points(point_sets: Array, query_sets: Array) -> Indices:
    """Return the index of the nearest of `point_sets`, `(k, n, d)`, to each of `query_sets`, `(k, m, d)`, as `(k, m)`.

    Either argument may have 1 in place of k. Distances are compared in float32.
    """
    origin = point_sets[0].mean(axis=0)
    unit = np.abs(point_sets[0] - origin).max() or 1.0
    # The nearest point p maximises q·p − |p|²/2, the product of the rows [q, 1] and [p, −|p|²/2].
    points, queries = (_pad_coordinates(values, origin, unit) for values in (point_sets, query_sets))
    points[-1] = np.einsum("dkn,dkn->kn", points[:-1], points[:-1]) / -2
    count = max(len(point_sets), len(query_sets))
    points, queries = (np.broadcast_to(v.swapaxes(0, 1), (count, len(v), v.shape[2])) for v in (points, queries))
    indices, step = (
        np.empty((count, queries.shape[2]), np.intp),
        max(_BLOCK_SIZE // (points.shape[2] * queries.shape[2]), 1),
    )
    for start in range(0, count, step):
        block = slice(start, start + step)
        (queries[block].mT @ points[block]).argmax(axis=2, out=indices[block])
    return indices


def _pad_coordinates(point_sets: Array, origin: Array, unit: float) -> Array:
    """Return `(point_sets − origin) / unit` in axis-major order, followed by a row of ones, `(d + 1, k, n)`."""
    rows = np.ones((len(origin) + 1, *point_sets.shape[:2]), np.float32)
    for axis, offset in enumerate(origin):
        rows[axis] = (point_sets[..., axis] - offset) / unit
    return rows
