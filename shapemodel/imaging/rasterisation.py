"""Rasterisation of plane curves by winding number."""

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape


def inside_probability(outline: Shape, draws: Array, size: tuple[int, int]) -> Array:
    """Compute the fraction of `draws` that enclose each pixel centre.

    An open curve is closed by a straight segment. A region where a curve overlaps itself is inside; a part enclosed
    by another part is a hole.

    Parameters
    ----------
    outline : Shape
        A plane curve of n points, which defines the connectivity.
    draws : (k, n, 2) array
        In pixel coordinates.
    size : (height, width)

    Returns
    -------
    (height, width) array of float32
    """
    if outline.kind != "curve" or np.shape(draws)[1:] != (len(outline), 2):
        raise InputError(
            f"outline must be a plane curve and draws must have shape (k, {len(outline)}, 2); "
            f"got {outline!r} and shape {np.shape(draws)}"
        )
    height, width = size
    validate_limit("pixels", height * width)
    parts = np.split(draws, np.cumsum([len(part) for part in outline.parts()])[:-1], axis=1)
    scanlines, columns = np.concatenate([_find_crossings(part, size) for part in parts], axis=1)
    order = np.lexsort((columns, scanlines))
    signs = np.tile(np.array([1, -1], np.float32), len(order) // 2)
    increments = np.zeros((height, width + 1), np.float32)
    np.add.at(increments, (scanlines[order] % height, columns[order]), signs)
    return np.asarray(increments[:, :-1].cumsum(axis=1) / np.float32(len(draws)))


def _find_crossings(polygons: Array, size: tuple[int, int]) -> Indices:
    """Find where pixel rows enter or leave `polygons`, `(k, n, 2)`.

    Returns `(2, crossing_count)`: the scanline index `polygon_index * height + row`, and the next column.
    """
    height, width = size
    starts, ends = polygons.reshape(-1, 2), np.roll(polygons, -1, axis=1).reshape(-1, 2)
    start_rows, end_rows = (np.ceil(points[:, 1]).clip(0, height).astype(np.intp) for points in (starts, ends))
    row_counts = np.abs(end_rows - start_rows)
    edge_indices = np.repeat(np.arange(len(row_counts)), row_counts)
    row_offsets = np.minimum(start_rows, end_rows) - row_counts.cumsum() + row_counts
    rows = np.arange(len(edge_indices)) + row_offsets[edge_indices]
    (x, y), (dx, dy) = starts[edge_indices].T, (ends - starts)[edge_indices].T
    columns = np.ceil(x + (rows - y) * dx / dy).clip(0, width).astype(np.intp)
    scanlines = edge_indices // polygons.shape[1] * height + rows
    order = np.lexsort((columns, scanlines))
    is_inside = np.sign(dy[order]).cumsum() != 0  # the winding number returns to zero at the end of each scanline
    return np.stack([scanlines, columns])[:, order[np.diff(is_inside, prepend=False)]]
