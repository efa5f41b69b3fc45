"""Deterministic farthest-point sampling of shapes."""

import numpy as np

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.barycentric import BarycentricPoints, sample_barycentric_points
from shapemodel.geometry.shape import Shape
from shapemodel.spatial.bounding_volume_hierarchy import count_leaves, measure_box_distance, sort_cells
from shapemodel.spatial.vector_arithmetic import dot, get_vector, subtract_scaled

_CANDIDATES_PER_SAMPLE = 6  # more candidates barely improve the uniformity
_MAX_BLOCK_SIZE = 160  # points that share a bounding box; balances the loops over blocks and within them


def sample_even_barycentric_points(shape: Shape, count: int) -> BarycentricPoints:
    """Sample `count` points uniformly by length or area, or select at most `count` points of a point set.

    Each sample is the farthest from its predecessors, so every prefix of the result is uniform too.
    """
    if shape.kind == "points":
        candidates = BarycentricPoints.from_vertices(np.arange(len(shape)))
    else:
        candidates = sample_barycentric_points(shape, _CANDIDATES_PER_SAMPLE * count)
    selected = select_farthest_points(candidates.interpolate(shape.points), count)
    return BarycentricPoints(candidates.vertices[selected], candidates.weights[selected])


def sample_even_points(shape: Shape, count: int) -> Array:
    """Return the positions `(count, d)` of `sample_even_barycentric_points`."""
    return sample_even_barycentric_points(shape, count).interpolate(shape.points)


def select_farthest_points(points: Array, count: int) -> Indices:
    """Return the indices of at most `count` distinct `points`, each the farthest from its predecessors."""
    centred = np.zeros((len(points), 3))
    centred[:, : points.shape[1]] = points - points.mean(axis=0)
    order, block_count = np.arange(len(points)), count_leaves(len(points), _MAX_BLOCK_SIZE)
    sort_cells(centred, order, block_count)
    centred, offsets = centred[order], np.arange(block_count + 1) * len(points) // block_count
    boxes = np.hstack([np.minimum.reduceat(centred, offsets[:-1]), np.maximum.reduceat(centred, offsets[:-1])])
    selected = np.full(min(count, len(points)), np.vecdot(centred, centred).argmax())
    point_distances, block_distances = np.full(len(points), np.inf), np.full(block_count, np.inf)
    count = _select_greedily(centred, offsets, boxes, point_distances, block_distances, offsets.copy(), selected)
    return np.asarray(order[selected[:count]])


@compile_function()
def _select_greedily(
    points: Array,
    offsets: Indices,
    boxes: Array,
    point_distances: Array,
    block_distances: Array,
    block_maximisers: Indices,
    selected: Indices,
) -> int:
    """Fill `selected` after its first entry, and return the number of valid entries.

    Block j has the points from `offsets[j]` to `offsets[j + 1]`. The workspaces hold each point's squared distance to
    the selection, and each block's maximum and its index. A block is skipped if its box is beyond that maximum.
    """
    for index in range(1, len(selected)):
        latest, best_block = get_vector(points, selected[index - 1]), 0
        for block in range(len(boxes)):
            if measure_box_distance(boxes, block, latest) < block_distances[block]:
                maximum, maximiser = -1.0, 0
                for row in range(offsets[block], offsets[block + 1]):
                    difference = subtract_scaled(get_vector(points, row), latest, 1.0)
                    point_distances[row] = distance = min(point_distances[row], dot(difference, difference))
                    if distance > maximum:
                        maximum, maximiser = distance, row
                block_distances[block], block_maximisers[block] = maximum, maximiser
            if block_distances[block] > block_distances[best_block]:
                best_block = block
        if block_distances[best_block] == 0:
            return index
        selected[index] = block_maximisers[best_block]
    return len(selected)
