"""Start points and directions of curves, from weighted votes by their matches with other curves."""

from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.correspondence.curves.curve_table import CurveTable, wrap_parameters
from shapemodel.correspondence.curves.pairwise_matching import Matches
from shapemodel.geometry.arrays import Array, Indices

LANDMARK_WEIGHT = 1000  # multiplies the weight of a pair that shares a landmark
MIN_SUPPORT = 0.9  # a start point with less support is ambiguous

_WEIGHT_EXPONENT = 6  # a candidate of twice the cost has 1/64 of the weight
_CLUSTER_RADIUS = 0.1  # of the length: closer votes are for the same start point
_CONFLICT_WEIGHT = 1e-6  # of a vote for the rejected direction: non-zero to keep the graph connected
_SWEEP_COUNT = 3


class Consensus(NamedTuple):
    """The start point, direction and support of each of s curves.

    The support is the fraction of a curve's vote weight that agrees with its start point, times the mean of that
    fraction over its neighbours: votes from a cluster of ambiguous curves are unreliable even if they are unanimous.
    """

    starts: Array
    directions: Indices
    support: Array

    def find_agreeing(self, pairs: Indices, matches: Matches) -> Array:
        """Whether each candidate in the `matches` of `pairs` maps the first curve's start to that of the second."""
        a, b = pairs.T[..., None]
        offsets = wrap_parameters(matches.shifts + matches.directions * self.starts[a] - self.starts[b])
        is_same_direction = matches.directions * self.directions[a] == self.directions[b]
        return np.asarray(np.isfinite(matches.costs) & is_same_direction & (abs(offsets) < _CLUSTER_RADIUS))


def _compute_weights(costs: Array, median_costs: Array, shares_landmarks: Array) -> Array:
    """The vote weights of candidates with `costs` `(pair_count, candidate_count)`.

    The weight of a pair's best candidate is bounded, so that duplicates do not dominate and no cluster is isolated.
    """
    best_costs = costs.min(axis=1, keepdims=True)
    relative_costs = (best_costs / median_costs + 0.1).clip(max=4) * costs / best_costs
    return np.asarray(relative_costs**-_WEIGHT_EXPONENT * np.where(shares_landmarks[:, None], LANDMARK_WEIGHT, 1))


def synchronise_starts(
    table: CurveTable, pairs: Indices, matches: Matches, shares_landmarks: Array, initial_costs: Array
) -> Consensus:
    """Reconcile the `matches` of `pairs` within `table`. A candidate is a vote by each of its curves on the other.

    A leading eigenvector of the votes, weighted by `initial_costs`, initialises iterated conditional modes.
    """
    is_valid = np.tile(np.isfinite(matches.costs), (2, 1))
    sources, targets = (
        np.broadcast_to(ends[:, None], is_valid.shape)[is_valid] for ends in np.r_[pairs, pairs[:, ::-1]].T
    )
    signs = np.tile(matches.directions, (2, 1))[is_valid]
    shifts = np.concatenate([matches.shifts, -matches.directions * matches.shifts])[is_valid]
    initial_weights, weights = (
        np.tile(_compute_weights(costs, np.median(costs.min(axis=1)), shares_landmarks), (2, 1))[is_valid]
        for costs in (initial_costs, matches.costs)
    )

    starts, directions, fractions = np.zeros(len(table)), np.ones(len(table), dtype=np.intp), np.ones(len(table))
    if table.is_reversible:
        directions[_compute_leading_eigenvector(targets, sources, initial_weights, signs) < 0] = -1
    if table.is_periodic:
        initial_weights *= np.where(signs == directions[sources] * directions[targets], 1, _CONFLICT_WEIGHT)
        phase_ratios = np.exp(2j * np.pi * directions[targets] * shifts)
        phases = _compute_leading_eigenvector(targets, sources, initial_weights, phase_ratios)
        starts = directions * np.angle(phases) / (2 * np.pi)

    vote_indices = [np.flatnonzero(targets == index) for index in range(len(table))]
    for _ in range(_SWEEP_COUNT):
        for index, selected in enumerate(vote_indices):
            sign, voters = signs[selected], sources[selected]
            votes = shifts[selected] + sign * starts[voters], sign * directions[voters], weights[selected]
            starts[index], directions[index], fractions[index] = _select_cluster(*votes)
    ends = pairs.ravel()
    return Consensus(
        starts, directions, fractions * np.bincount(ends, fractions[pairs[:, ::-1].ravel()]) / np.bincount(ends)
    )


def select_starts(matches: Matches, shares_landmarks: Array, curve_count: int) -> Consensus:
    """The consensus of each of `curve_count` curves' consecutive `matches` with synchronised examples."""
    best_costs = matches.costs.min(axis=1).reshape(curve_count, -1)
    median_costs = np.median(best_costs, axis=1).repeat(best_costs.shape[1])
    weights = _compute_weights(matches.costs, median_costs[:, None], shares_landmarks)
    votes = (values.reshape(curve_count, -1) for values in (matches.shifts, matches.directions, weights))
    starts, directions, fractions = _select_cluster(*votes)
    return Consensus(starts, directions, fractions**2)  # the examples' fractions are unknown, and assumed similar


def _compute_leading_eigenvector(targets: Indices, sources: Indices, weights: Array, ratios: Array) -> Array:
    """The signs or phases z `(s,)` that best satisfy `z[targets] = ratios · z[sources]` under `weights`."""
    scales = np.bincount(targets, weights) ** -0.5
    matrix = scipy.sparse.coo_array(
        (weights * ratios * scales[targets] * scales[sources], (targets, sources))
    ).toarray()
    return np.asarray(scipy.linalg.eigh(matrix, subset_by_index=[len(matrix) - 1] * 2)[1][:, 0])


def _select_cluster(starts: Array, directions: Indices, weights: Array) -> tuple[Array, Indices, Array]:
    """The mean start point, the direction and the weight fraction of the heaviest cluster of votes `(..., v)`."""
    offsets = wrap_parameters(starts[..., None, :] - starts[..., None])
    is_same_cluster = (abs(offsets) < _CLUSTER_RADIUS) & (directions[..., None, :] == directions[..., None])
    cluster_weights = weights[..., None, :] * is_same_cluster
    totals = cluster_weights.sum(axis=-1)
    winner = *np.indices(totals.shape[:-1], sparse=True), totals.argmax(axis=-1)
    start = starts[winner] + np.vecdot(cluster_weights[winner], offsets[winner]) / totals[winner]
    return start, directions[winner], totals[winner] / weights.sum(axis=-1)
