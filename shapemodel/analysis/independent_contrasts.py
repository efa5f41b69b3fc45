"""Felsenstein's independent contrasts: the generalised sum of squares on a tree, in time linear in its tips."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices

if TYPE_CHECKING:
    from dendropy import Node, Tree


class Contrasts(NamedTuple):
    """The t − 1 contrasts of a tree in postorder, as operations on a buffer whose first t rows are the tips' shapes.

    Attributes
    ----------
    rows : (t − 1, 3) array
        The buffer rows of two sister clades' estimates, and the row that receives their ancestor's estimate.
    variances : (t − 1, 2) array
        Of the two estimates, including the branches above the clades.
    """

    rows: Indices
    variances: Array

    @staticmethod
    def from_tree(tree: Tree, tip_indices: dict[Node, int]) -> Contrasts:
        """List the contrasts between the leaves in `tip_indices`. A polytomy is resolved by branches of zero length."""
        tip_count, rows, variances = len(tip_indices), [], []
        free_rows = list(range(tip_count, 2 * tip_count))  # reused, so that the estimates stay in the processor's cache
        clades: dict[Node, tuple[int, float]] = {}
        for node in tree.postorder_node_iter():
            children = [clades.pop(child) for child in node.child_nodes() if child in clades]
            if node in tip_indices:
                children = [(tip_indices[node], 0.0)]
            if not children:
                continue
            row, variance = children[0]
            for other_row, other_variance in children[1:]:
                rows.append((row, other_row, free_rows.pop()))
                variances.append((variance, other_variance))
                free_rows += [index for index in (row, other_row) if index >= tip_count]
                row, variance = rows[-1][2], variance * other_variance / (variance + other_variance)
            clades[node] = row, variance + (node.edge_length or 0)
        return Contrasts(np.array(rows), np.array(variances))


def compute_ss_ratios(contrasts: Contrasts, shapes: Array, orders: Indices) -> Array:
    """For each row of `orders`, `(b, t)`, the ordinary over the generalised sum of squares about the root's shape.

    `shapes`, `(t, D)`, are centred and have unit norm.
    """
    tip_count, ratios = len(shapes), np.empty(len(orders))
    buffer, row_indices = np.empty((2 * tip_count, shapes.shape[1]), np.float32), np.arange(2 * tip_count)
    buffer[:tip_count], root_shape = shapes, buffer[contrasts.rows[-1, 2]]
    for index, order in enumerate(orders):
        row_indices[:tip_count] = order
        contrast_ss = _sum_squared_contrasts(buffer, row_indices, *contrasts)
        ratios[index] = (1 + tip_count * (root_shape @ root_shape)) / contrast_ss
    return ratios


@compile_function(fastmath=True)
def _sum_squared_contrasts(buffer: Array, row_indices: Indices, rows: Indices, variances: Array) -> float:
    """Write the ancestors' estimates to `buffer`, whose tips are permuted by `row_indices`."""
    total = 0.0
    for step in range(len(rows)):
        first, second = buffer[row_indices[rows[step, 0]]], buffer[row_indices[rows[step, 1]]]
        ancestor, variance = buffer[rows[step, 2]], variances[step, 0] + variances[step, 1]
        weight, squared_norm = np.float32(variances[step, 0] / variance), np.float32(0)
        for column in range(len(ancestor)):
            difference = second[column] - first[column]
            ancestor[column] = first[column] + weight * difference
            squared_norm += difference * difference
        total += squared_norm / variance
    return total
