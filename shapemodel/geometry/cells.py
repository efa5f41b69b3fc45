"""Validation, measures and normals of a shape's cells: segments `(m, 2)` or triangles `(m, 3)` of vertex indices."""

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices, as_float_array


def as_cells(value: object, point_count: int) -> Indices:
    """Convert `value` to segments or triangles whose vertex indices are below `point_count`."""
    cells = _as_integer_array("cells", value)
    if cells.size == 0:
        return cells if cells.ndim == 2 else cells.reshape(0, 1)
    if cells.ndim != 2 or cells.shape[1] not in (2, 3):
        raise InputError(f"cells must be segments (m, 2) or triangles (m, 3); got shape {cells.shape}")
    if (minimum := cells.min()) < 0 or cells.max() >= point_count:
        index = minimum if minimum < 0 else cells.max()
        raise InputError(f"a cell has the vertex index {index}, which is not among its {point_count} points")
    return cells


def as_cell_labels(value: object, cells: Indices, point_count: int) -> Indices:
    """Convert `value` to one integer label for each of `cells`; cells with different labels must share no vertex."""
    labels = _as_integer_array("cell_labels", value)
    if labels.shape != (len(cells),) or len(cells) == 0:
        raise InputError(f"cell_labels must have one label for each of {len(cells)} cells; got shape {labels.shape}")
    vertex_labels = np.zeros(point_count, dtype=np.intp)
    vertex_labels[cells] = labels[:, None]
    if (is_shared := vertex_labels[cells] != labels[:, None]).any():
        raise InputError(f"parts must not share vertices; vertex {cells[is_shared][0]} has two cell_labels")
    return labels


def compute_cell_measures(points: Array, cells: Indices) -> Array:
    """Return the length or area of each cell, `(..., m)`, for `points`, `(..., n, d)`."""
    edges = points[..., cells[:, 1:], :] - points[..., cells[:, :1], :]
    if cells.shape[1] < 3:
        return np.asarray(np.sqrt(np.einsum("...ed,...ed->...", edges, edges)))
    first, second = edges[..., 0, :], edges[..., 1, :]
    gram = np.vecdot(first, first) * np.vecdot(second, second) - np.vecdot(first, second) ** 2
    return np.asarray(np.sqrt(np.maximum(gram, 0)) / 2)


def compute_area_vectors(points: Array, cells: Indices) -> Array:
    """Return each cell's unit normal times its measure, `(m, d)`, for segments in 2D or triangles in 3D."""
    origins = points[cells[:, 0]]
    edges = points[cells[:, 1]] - origins
    if cells.shape[1] == 2:
        return np.asarray(edges[:, ::-1] * [1, -1])
    return np.cross(edges, points[cells[:, 2]] - origins) / 2


def _as_integer_array(parameter: str, value: object) -> Indices:
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        return np.asarray(value, dtype=np.intp)
    numbers = as_float_array(parameter, value)
    if (is_invalid := ~(np.abs(numbers) < 2**53) | (numbers != numbers.round())).any():
        raise InputError(f"{parameter} must be integers; got {numbers[is_invalid][0]}")
    return numbers.astype(np.intp)
