"""Curve reconstruction: the order of unorganised points along an open curve."""

import numpy as np
import scipy

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices

_NORMAL_PENALTY = 3.0  # cost of a step normal to the local tangent, relative to a tangential step


def order_along_curve(points: Array) -> Indices:
    """Return the permutation of `points` `(n, d)` that gives a short, smooth open path. Memory is quadratic in n."""
    offsets = points[None] - points[:, None]
    lengths = np.linalg.norm(offsets, axis=2)
    neighbours = np.argsort(lengths, axis=1)[:, :3]
    tangents = np.linalg.svd(points[neighbours] - points[neighbours].mean(axis=1, keepdims=True))[2][:, 0]
    normal_lengths = np.sqrt(np.maximum(lengths**2 - np.vecdot(offsets, tangents[:, None]) ** 2, 0))
    costs = lengths + _NORMAL_PENALTY / 2 * np.minimum(normal_lengths, normal_lengths.T)
    # SciPy reads a cost below 1e-8 as a missing edge. The tree does not depend on the costs' scale and offset.
    tree = scipy.sparse.csgraph.minimum_spanning_tree(1 + costs / (costs.max() or 1))
    order = scipy.sparse.csgraph.depth_first_order(tree, 0, directed=False, return_predecessors=False)
    # A dummy node at zero cost from all others reduces the shortest open path to the shortest tour.
    tour = np.append(order, len(points)).astype(np.intp)
    _apply_two_opt(np.pad(costs, (0, 1)), tour)
    return np.roll(tour, -int(tour.argmax()))[1:]


@compile_function()
def _apply_two_opt(costs: Array, tour: Indices) -> None:
    """Reverse subsequences of `tour` in place until no reversal reduces its cost."""
    count, improved = len(tour), True
    while improved:
        improved = False
        for first in range(count - 2):
            for last in range(first + 2, count):
                a, b, c, d = tour[first], tour[first + 1], tour[last], tour[(last + 1) % count]
                if costs[a, c] + costs[b, d] < (costs[a, b] + costs[c, d]) * (1 - 1e-9):
                    for step in range((last - first) // 2):
                        tour[first + 1 + step], tour[last - step] = tour[last - step], tour[first + 1 + step]
                    improved = True
