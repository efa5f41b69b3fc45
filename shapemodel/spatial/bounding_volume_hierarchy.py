"""A balanced hierarchy of axis-aligned bounding boxes over a shape's cells: sorted once, refitted when points move.

The tree is stored as a heap: node 1 is the root, and node i has the children 2i and 2i + 1. The last L of the `2 L`
nodes are leaves, and leaf j contains the cells `order[j m // L : (j + 1) m // L]`. A box is stored as its three lower
bounds followed by its three upper bounds.
"""

from typing import Any

import numpy as np

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.spatial.point_cell_distance import project_onto_cell
from shapemodel.spatial.vector_arithmetic import Vector, dot, get_vector, subtract_scaled

_MAX_LEAF_SIZE = 4  # cells; smaller leaves slow down refitting, larger ones searching
_CACHED_CELL_COUNT = 16_000  # cells that fit in a core's private cache, with their boxes
_QUERY_BLOCK_SIZE = 32  # queries within a block of this size are not sorted further
_ZERO = (0.0, 0.0, 0.0)
_MAX_DEPTH = 64  # of the tree, for any cell count that a 64-bit index can hold


def count_leaves(cell_count: int, max_leaf_size: int = _MAX_LEAF_SIZE) -> int:
    """Return the smallest power of two that gives at most `max_leaf_size` cells per leaf."""
    return 1 << ((cell_count - 1) // max_leaf_size).bit_length()


@compile_function()
def sort_cells(centres: Array, order: Indices, leaf_count: int) -> None:
    """Permute `order` in place so that each node is split at the median of `centres` along their longest extent."""
    node_count = 1
    while node_count < leaf_count:
        for node in range(node_count):
            first, last = node * len(order) // node_count, (node + 1) * len(order) // node_count - 1
            middle = (2 * node + 1) * len(order) // (2 * node_count)
            split_axis, max_extent = 0, 0.0
            for axis in range(centres.shape[1]):
                low, high = np.inf, -np.inf
                for index in range(first, last + 1):
                    low, high = min(low, centres[order[index], axis]), max(high, centres[order[index], axis])
                if high - low > max_extent:
                    split_axis, max_extent = axis, high - low
            while first < last:  # quickselect
                pivot, left, right = centres[order[middle], split_axis], first, last
                while left <= right:
                    while centres[order[left], split_axis] < pivot:
                        left += 1
                    while centres[order[right], split_axis] > pivot:
                        right -= 1
                    if left <= right:
                        order[left], order[right] = order[right], order[left]
                        left, right = left + 1, right - 1
                first, last = left if right < middle else first, right if middle < left else last
        node_count *= 2


@compile_function(error_model="numpy")
def refit_boxes(points: Array, cells: Indices, order: Indices, boxes: Array) -> None:
    """Recompute `boxes` `(2 L, 6)` in place for the vertex positions `points`."""
    leaf_count, end = len(boxes) // 2, 0
    for leaf in range(leaf_count):
        start, end = end, (leaf + 1) * len(order) // leaf_count
        low = high = get_vector(points, cells[order[start], 0])
        for index in range(start, end):
            for corner in range(cells.shape[1]):
                x, y, z = get_vector(points, cells[order[index], corner])
                low = min(low[0], x), min(low[1], y), min(low[2], z)
                high = max(high[0], x), max(high[1], y), max(high[2], z)
        for axis in range(3):
            boxes[leaf_count + leaf, axis], boxes[leaf_count + leaf, axis + 3] = low[axis], high[axis]
    for node in range(leaf_count - 1, 0, -1):
        for axis in range(3):
            boxes[node, axis] = min(boxes[2 * node, axis], boxes[2 * node + 1, axis])
            boxes[node, axis + 3] = max(boxes[2 * node, axis + 3], boxes[2 * node + 1, axis + 3])


@compile_function(forceinline=True)
def measure_box_distance(boxes: Array, node: int, query: Vector) -> float:
    """Return the squared distance from `query` to the box of `node`."""
    x = query[0] - min(max(query[0], boxes[node, 0]), boxes[node, 3])
    y = query[1] - min(max(query[1], boxes[node, 1]), boxes[node, 4])
    z = query[2] - min(max(query[2], boxes[node, 2]), boxes[node, 5])
    return float(x * x + y * y + z * z)


@compile_function(forceinline=True)
def _measure_feature_distance(cell_features: Array, cell: int, query_feature: Vector) -> float:
    """Return the squared distance between the features of a cell and a query; 0 if `cell_features` is empty."""
    difference = subtract_scaled(get_vector(cell_features, cell), query_feature, 1.0) if len(cell_features) else _ZERO
    return dot(difference, difference)


@compile_function(forceinline=True, error_model="numpy")
def _find_nearest_cell(
    points: Array,
    cells: Indices,
    order: Indices,
    boxes: Array,
    query: Vector,
    initial_cell: int,
    stack: Indices,
    cell_features: Array,
    query_feature: Vector,
) -> tuple[int, Vector]:
    """Return the index of the cell closest to `query`, and the result of `project_onto_cell` for it.

    `initial_cell` is any cell index, and gives the first upper bound. `stack` is a workspace of length `_MAX_DEPTH`.
    The squared distance from `cell_features` `(m, 3)` to `query_feature` is added to the minimised squared distance.
    """
    leaf_count = len(boxes) // 2
    best_cell, best = initial_cell, project_onto_cell(points, cells, initial_cell, query)
    min_cost = best[0] + _measure_feature_distance(cell_features, initial_cell, query_feature)
    stack[0], stack_size = 1, 1
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        lower_bound = measure_box_distance(boxes, node, query)
        while node < leaf_count and lower_bound < min_cost:
            left = measure_box_distance(boxes, 2 * node, query)
            right = measure_box_distance(boxes, 2 * node + 1, query)
            node, lower_bound = 2 * node + (right < left), min(left, right)
            stack[stack_size] = node ^ 1
            stack_size += max(left, right) < min_cost
        if lower_bound < min_cost:
            leaf = node - leaf_count
            for index in range(leaf * len(order) // leaf_count, (leaf + 1) * len(order) // leaf_count):
                penalty = _measure_feature_distance(cell_features, order[index], query_feature)
                candidate = project_onto_cell(points, cells, order[index], query)
                if candidate[0] + penalty < min_cost:
                    best_cell, best, min_cost = order[index], candidate, candidate[0] + penalty
    return best_cell, best


@compile_function(error_model="numpy")
def search_tree(
    points: Array,
    cells: Indices,
    order: Indices,
    boxes: Array,
    needs_refit: bool,
    queries: Array,
    hint: Indices,
    cell_features: Array,
    query_features: Array,
) -> tuple[Array, Array, Indices, Indices, Array]:
    """Compute the fields of `ClosestPoints` for `points` `(c, n, d)` and `queries` `(c, m, d)`; either c may be 1.

    `boxes` must bound the cells unless `needs_refit`. A `hint` whose shape is not `(c, m)` is ignored. The features,
    one row per cell and per query, are those of `_find_nearest_cell`, or empty.
    """
    batch_size, (count, dimension), corner_count = max(len(points), len(queries)), queries.shape[1:], cells.shape[1]
    closest, distances = np.empty((batch_size, count, dimension)), np.empty((batch_size, count))
    cell_indices = np.empty((batch_size, count), np.intp)
    vertices = np.empty((batch_size, count, corner_count), np.intp)
    weights, stack = np.empty((batch_size, count, corner_count)), np.empty((1, _MAX_DEPTH), np.intp)[0]
    if needs_refit:
        boxes = np.empty(boxes.shape)
    has_hint = hint.shape[0] == batch_size and hint.shape[1] == count
    cell: Any = np.intp(0)
    for member in range(batch_size):
        member_points, member_queries = points[member % len(points)], queries[member % len(queries)]
        if needs_refit and member < len(points):
            refit_boxes(member_points, cells, order, boxes)
        rows: Any = np.arange(count)
        if len(cells) > _CACHED_CELL_COUNT:  # spatially sorted queries reuse cached nodes
            sort_cells(member_queries, rows, count // _QUERY_BLOCK_SIZE)
        for row in rows:
            if has_hint and 0 <= hint[member, row] < len(cells):  # otherwise start from the previous query's cell
                cell = hint[member, row]
            query = get_vector(member_queries, row)
            feature = get_vector(query_features, row) if len(query_features) else _ZERO
            cell, (squared_distance, s, t) = _find_nearest_cell(
                member_points, cells, order, boxes, query, cell, stack, cell_features, feature
            )
            cell_indices[member, row], distances[member, row] = cell, squared_distance**0.5
            for corner in range(corner_count):
                vertices[member, row, corner] = cells[cell, corner]
                weights[member, row, corner] = (max(1 - s - t, 0.0), s, t)[corner]
            for axis in range(dimension):
                total = 0.0
                for corner in range(corner_count):
                    total += weights[member, row, corner] * member_points[cells[cell, corner], axis]
                closest[member, row, axis] = total
    return closest, distances, cell_indices, vertices, weights
