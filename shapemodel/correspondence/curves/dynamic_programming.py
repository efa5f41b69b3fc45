"""The compiled inner loop of elastic matching."""

import numpy as np

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices

OVERSAMPLING = 4  # samples of the second curve per step along the first; slopes range from 1/4 to 4
MOVE_COUNT = OVERSAMPLING**2


@compile_function(fastmath=True)
def find_minimum_cost_paths(
    first: Array, second: Array, pairs: Indices, weights: Array, transition_costs: Array, band: int, margin: int
) -> tuple[Array, Indices]:
    """For each row `(b, start)` of `pairs`, the increasing map of least cost from that row of `first` to `second[b]`.

    `first` has shape `(pair_count, step_count, c)`, and `second` `(curve_count, c, sample_count)`, padded so that step
    i can map to the samples `start + OVERSAMPLING i + j` for j in [0, 2 `band`]. A move of k + 1 samples costs
    `weights[k] |difference|² + transition_costs[k]`. If `margin` is 0, a path starts and ends at j = `band`. Otherwise
    its ends are free, and `margin` steps at each end are excluded from its cost.

    Returns the costs `(pair_count,)`, and the paths `(pair_count, step_count)` as `j − band`.
    """
    step_count, width, infinity = first.shape[1], 2 * band + 1, np.float32(1e30)
    costs, paths = np.empty(len(pairs)), np.empty((len(pairs), step_count), dtype=np.intp)
    distances, row = np.empty((step_count, width), dtype=np.float32), np.empty(width, dtype=np.float32)
    totals = np.full((step_count, width + 2 * MOVE_COUNT), infinity, dtype=np.float32)
    for pair in range(len(pairs)):
        b = pairs[pair, 0]
        for j in range(width):
            totals[0, MOVE_COUNT + j] = 0 if margin or j == band else infinity
        for i in range(1, step_count):
            # Unsigned indices need no wraparound check, so these loops vectorise.
            start = np.uintp(pairs[pair, 1] + OVERSAMPLING * i)
            for j in range(np.uintp(width)):
                distances[i, j] = 0
            for c in range(first.shape[2]):
                value = first[pair, i, c]
                for j in range(np.uintp(width)):
                    distances[i, j] += (second[b, c, start + j] - value) * (second[b, c, start + j] - value)
            for j in range(np.uintp(width)):
                minimum = infinity
                for k in range(MOVE_COUNT):
                    previous = totals[i - 1, j + np.uintp(OVERSAMPLING + MOVE_COUNT - 1 - k)]
                    minimum = min(minimum, previous + weights[k] * distances[i, j] + transition_costs[k])
                row[j] = minimum
            for j in range(np.uintp(width)):
                totals[i, j + np.uintp(MOVE_COUNT)] = row[j]
        column = band
        for j in range(width if margin else 0):
            if totals[-1, MOVE_COUNT + j] < totals[-1, MOVE_COUNT + column]:
                column = j
        for i in range(step_count - 1, 0, -1):
            paths[pair, i], minimum, move = column - band, infinity, OVERSAMPLING - 1
            for k in range(MOVE_COUNT):
                previous = totals[i - 1, OVERSAMPLING + column + MOVE_COUNT - 1 - k]
                cost = previous + weights[k] * distances[i, column] + transition_costs[k]
                if cost < minimum:
                    minimum, move = cost, k
            column += OVERSAMPLING - 1 - move
        paths[pair, 0], last, offset = column - band, step_count - 1 - margin, MOVE_COUNT + band
        costs[pair] = totals[last, offset + paths[pair, last]] - totals[margin, offset + paths[pair, margin]]
    return costs, paths
