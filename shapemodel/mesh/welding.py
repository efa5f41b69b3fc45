"""Merging of vertices with equal coordinates."""

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape


def find_first_equal_rows(rows: Array) -> Indices:
    """Return, for each row, the index of the first row that equals it."""
    order = np.lexsort(rows.T)
    sorted_rows = rows[order]
    starts_group = np.r_[True, (sorted_rows[1:] != sorted_rows[:-1]).any(axis=1)]
    first_indices = np.empty_like(order)
    first_indices[order] = order[starts_group][starts_group.cumsum() - 1]
    return first_indices


def weld_vertices(mesh: Shape) -> Shape:
    """Merge vertices with equal coordinates, in the order of their first occurrence."""
    first_indices = find_first_equal_rows(mesh.points)
    is_first = first_indices == np.arange(len(first_indices))
    return Shape(mesh.points[is_first], (is_first.cumsum() - 1)[first_indices][mesh.cells])
