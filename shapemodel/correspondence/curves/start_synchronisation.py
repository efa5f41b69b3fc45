"""Consistent start points, directions and rotations for a set of curves, by voting between neighbours in shape space.

A single template is not enough: a specimen that is unlike it may match it best with its ends exchanged.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.correspondence.curves.curve_table import CurveTable, find_longest_part
from shapemodel.correspondence.curves.pairwise_matching import STEP_COUNT, Matches, match_pairs
from shapemodel.correspondence.curves.recording_prior import RecordingPrior, estimate_recording_prior
from shapemodel.correspondence.curves.rigid_matching import compute_distances, estimate_rotations
from shapemodel.correspondence.curves.voting import (
    LANDMARK_WEIGHT,
    MIN_SUPPORT,
    Consensus,
    select_starts,
    synchronise_starts,
)
from shapemodel.geometry.arrays import Array, Indices

_NEIGHBOUR_COUNT = 12
_SCREENING_NEIGHBOUR_COUNT = 3  # a new curve is first matched with this many examples,
_SCREENING_STEP_COUNT = 50  # at this resolution,
_MIN_SCREENING_SUPPORT = 0.995  # and with all its neighbours only if its support is lower
_MAX_AMBIGUOUS_FRACTION = 0.1  # of the specimens: with fewer ambiguous ones, shape alone determines the poses
_AXIS_ONLY_FRACTION = 1 / 3  # of the pairs: half contradict a recording that fixed an axis but not its direction
_CONFIRMING_FRACTION = 0.03  # of the pairs: if fewer contradict the recording, shape alone confirms it


class Initialisation(NamedTuple):
    """The `parts` with consistent start points, directions and rotations.

    `support` `(s,)` is the lowest `Consensus.support` of each specimen's parts; `prior` is for the longest part.
    """

    parts: list[CurveTable]
    support: Array
    prior: RecordingPrior


class _Solution(NamedTuple):
    """One reparameterised part, the rotations `(s, d, d)` that would align it, its support `(s,)` and its prior."""

    table: CurveTable
    rotations: Array
    support: Array
    prior: RecordingPrior


def initialise_poses(
    parts: list[CurveTable], training: Initialisation | None = None, *, keep_pose: bool = False
) -> Initialisation:
    """Make the start points, directions and rotations of `parts` consistent with each other, or with `training`.

    The longest part determines the rotation. The rotated axes then serve as landmarks for the other parts, which may be
    as symmetric as a line or a circle.
    """

    def solve_part(table: CurveTable, examples: CurveTable | None, prior: RecordingPrior, is_fixed: bool) -> _Solution:
        return _synchronise(table, is_fixed) if examples is None else _match_examples(table, examples, prior, is_fixed)

    longest = find_longest_part(training.parts if training else parts)
    prior = training.prior if training else RecordingPrior()
    main = solve_part(parts[longest], training.parts[longest] if training else None, prior, keep_pose)
    tables, support = [], main.support
    for index, table in enumerate(parts):
        if index == longest:
            tables.append(main.table.rotate(main.rotations))
        else:
            examples = _use_axes_as_landmarks(training.parts[index]) if training else None
            solution = solve_part(
                _use_axes_as_landmarks(table.rotate(main.rotations)), examples, RecordingPrior(), False
            )
            tables.append(solution.table)
            support = np.minimum(support, solution.support)
    return Initialisation(tables, support, main.prior)


def _synchronise(table: CurveTable, keep_pose: bool) -> _Solution:
    """Solve for the start points and directions that agree best with the matches between neighbours."""
    distances = compute_distances(table, table)
    medoid = int(distances.sum(axis=0).argmin())
    support, prior = np.ones(len(table)), RecordingPrior()
    if table.is_periodic or table.is_reversible:
        (starts, directions, support), prior = _find_consensus(table, distances, keep_pose)
        directions = directions * directions[medoid]
        table = table.reparameterise(starts - directions * starts[medoid], directions)
    return _Solution(table, _select_rotations(table, table[medoid : medoid + 1], keep_pose), support, prior)


def _find_consensus(table: CurveTable, distances: Array, keep_pose: bool) -> tuple[Consensus, RecordingPrior]:
    """The consensus under the prior that the recording supports, and that prior."""
    shares_landmarks = _find_shared_landmarks(table, table)
    pairs, is_tree_edge = _select_pairs(distances / np.where(shares_landmarks, LANDMARK_WEIGHT, 1))
    shares_landmarks = shares_landmarks[*pairs.T]
    matches = match_pairs(table, table, pairs, "pose" if keep_pose else None)
    prior = estimate_recording_prior(table, Matches(*(values[is_tree_edge] for values in matches)))
    by_shape = synchronise_starts(table, pairs, matches, shares_landmarks, matches.costs)
    if not prior.is_informative:
        return by_shape, prior._replace(is_strong=keep_pose)

    penalised = prior.apply(table, table, pairs, matches)
    is_contradiction = prior.find_contradictions(penalised)
    if (by_shape.support < MIN_SUPPORT).mean() < _MAX_AMBIGUOUS_FRACTION:
        contradicted_fraction = (is_contradiction & by_shape.find_agreeing(pairs, penalised)).any(axis=1).mean()
        if contradicted_fraction > _AXIS_ONLY_FRACTION:
            return by_shape, RecordingPrior()
        prior = prior._replace(is_strong=keep_pose or bool(contradicted_fraction > _CONFIRMING_FRACTION))
    # Starting from the recording, single curves can leave it, but a cluster cannot follow a few matches with another.
    recorded_costs = np.where(is_contradiction & ~shares_landmarks[:, None], np.inf, penalised.costs)
    return synchronise_starts(table, pairs, penalised, shares_landmarks, recorded_costs), prior


def _match_examples(table: CurveTable, examples: CurveTable, prior: RecordingPrior, keep_pose: bool) -> _Solution:
    """Let the nearest of the synchronised `examples` vote on each curve of `table`."""
    shares_landmarks = _find_shared_landmarks(examples, table)
    distances = compute_distances(examples, table) / np.where(shares_landmarks, LANDMARK_WEIGHT, 1)
    neighbours, support = np.argsort(distances, axis=0)[:_NEIGHBOUR_COUNT], np.ones(len(table))

    def collect_votes(indices: Indices, neighbour_count: int, step_count: int) -> Consensus:
        voters, curves = neighbours[:neighbour_count, indices].T, table[indices]
        selected, positions = np.unique(voters.ravel(), return_inverse=True)
        pairs = np.column_stack([positions, np.arange(len(indices)).repeat(voters.shape[1])])
        matches = match_pairs(examples[selected], curves, pairs, "pose" if keep_pose else None, step_count)
        matches = prior.apply(examples[selected], curves, pairs, matches)
        return select_starts(matches, shares_landmarks[voters, indices[:, None]].ravel(), len(indices))

    if table.is_periodic or table.is_reversible:
        starts, directions, support = collect_votes(
            np.arange(len(table)), _SCREENING_NEIGHBOUR_COUNT, _SCREENING_STEP_COUNT
        )
        if len(indices := np.flatnonzero(support < _MIN_SCREENING_SUPPORT)):
            starts[indices], directions[indices], support[indices] = collect_votes(
                indices, _NEIGHBOUR_COUNT, STEP_COUNT
            )
        table = table.reparameterise(starts, directions)
    return _Solution(table, _select_rotations(table, examples[neighbours[0]], keep_pose), support, prior)


def _select_rotations(table: CurveTable, target: CurveTable, keep_pose: bool) -> Array:
    """The rotations `(s, d, d)` onto `target`; with `keep_pose`, those between input frames of equal handedness."""
    input_rotations = target.rotations @ table.rotations.mT
    is_fixed = keep_pose & (np.linalg.det(input_rotations) > 0)
    return np.where(is_fixed[:, None, None], input_rotations, estimate_rotations(table, target))


def _find_shared_landmarks(first: CurveTable, second: CurveTable) -> Array:
    """Whether each pair of curves `(len(first), len(second))` has an alignment landmark in common."""
    first_mask, second_mask = (np.isfinite(table.alignment_landmarks[..., 0]) for table in (first, second))
    return np.asarray(first_mask @ second_mask.T)


def _select_pairs(distances: Array) -> tuple[Indices, Array]:
    """Pairs `(a, b)` with a < b, and which belong to the minimum spanning tree; the rest are nearest neighbours."""
    distances = distances + 1e-9 + np.diag(np.full(len(distances), np.inf))
    tree = scipy.sparse.csgraph.minimum_spanning_tree(scipy.sparse.csr_array(np.triu(distances, 1))).toarray() > 0
    adjacency = tree.copy()
    np.put_along_axis(adjacency, np.argsort(distances, axis=1)[:, :_NEIGHBOUR_COUNT], True, axis=1)
    pairs = np.argwhere(np.triu(adjacency | adjacency.T, 1))
    return pairs, (tree | tree.T)[*pairs.T]


def _use_axes_as_landmarks(table: CurveTable) -> CurveTable:
    return replace(table, alignment_landmarks=np.tile(np.eye(table.dimension), (len(table), 1, 1)))
