"""Candidate start points, directions and rotations for pairs of curves, scored by elastic matching."""

from typing import Literal, NamedTuple

import numpy as np

from shapemodel.alignment.pose_prior import compute_rotation_angles
from shapemodel.correspondence.curves.curve_table import CurveTable, wrap_parameters
from shapemodel.correspondence.curves.elastic_matching import match_elastically
from shapemodel.correspondence.curves.rigid_matching import (
    BATCH_SIZE,
    compute_fit_scores,
    compute_spectra,
    correlate_spectra,
    list_directions,
)
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.pose import compute_nearest_rotation

type Constraint = Literal["pose", "start"] | None

STEP_COUNT = 100  # of an elastic match
_COST_FLOOR = 1e-3  # the cost that discretisation alone causes
_SHIFT_COUNT = 256  # start points at which the rigid fit is evaluated
_CANDIDATE_COUNT = 4  # local optima of the rigid fit that are scored
_STIFFNESS = 0.5  # a higher value would favour a uniform match of the wrong end over a close match of the right one
_PADDING = (np.inf, 1, 0.0, np.pi, np.pi)  # for the unused entries of each field of `Matches`


class Matches(NamedTuple):
    """The candidates of each pair, as arrays `(pair_count, candidate_count)`. Unused entries have infinite cost.

    Parameter u of the first curve matches, on average, parameter `shift + direction · u` of the second. `pose_angles`
    is the angle between the input frames under the match, and `start_angles` the offset between the input start
    points, with 2π for a whole period and π for opposite directions.
    """

    costs: Array
    directions: Indices
    shifts: Array
    pose_angles: Array
    start_angles: Array


def match_pairs(
    first: CurveTable, second: CurveTable, pairs: Indices, constraint: Constraint = None, step_count: int = STEP_COUNT
) -> Matches:
    """Match curve a of `first` with curve b of `second`, for each row `(a, b)` of `pairs`.

    The `constraint` "pose" aligns the input frames of curves of equal handedness, and "start" the input start points.
    """
    directed = list_directions(second)
    first_spectra, second_spectra = compute_spectra([first])[0], compute_spectra(directed)
    shifts = np.arange(_SHIFT_COUNT if second.is_periodic else 1) / _SHIFT_COUNT
    batches = []
    for a, b in (batch.T for batch in np.array_split(pairs, 1 + len(pairs) // BATCH_SIZE)):
        covariances = correlate_spectra(first_spectra[a], second_spectra[:, b], len(shifts))
        input_rotations = first.rotations[a] @ second.rotations[b].mT
        is_fixed = (constraint == "pose") & (np.linalg.det(input_rotations) > 0)
        scores = (
            _score_starts(first, directed, a, b, shifts) if constraint == "start" else compute_fit_scores(covariances)
        )
        scores[:, is_fixed] = np.einsum("pij,ijvps->vps", input_rotations[is_fixed], covariances[:, :, :, is_fixed])
        pair, rank, is_reversed, shift = _find_peaks(scores)
        rotations = compute_nearest_rotation(covariances[:, :, is_reversed, pair, shift].transpose(2, 0, 1))
        rotations = np.where(is_fixed[pair, None, None], input_rotations[pair], rotations)

        a, b, directions = a[pair], b[pair], 1 - 2 * is_reversed
        candidates = np.column_stack([a, is_reversed * len(second) + b])
        costs, warps = match_elastically(
            first, directed, candidates, shifts[shift], rotations, stiffness=_STIFFNESS, step_count=step_count
        )
        residuals = first.alignment_landmarks[a] @ rotations - second.alignment_landmarks[b]
        values = Matches(
            costs + np.nansum(residuals**2, axis=(1, 2)) / max(residuals.shape[1], 1) + _COST_FLOOR,
            directions,
            second.is_periodic * directions * (warps.mean(axis=1) - 0.5),
            compute_rotation_angles(rotations, input_rotations[pair]),
            _compute_start_angles(first, second, a, b, directions, warps),
        )
        batches.append([np.full((len(is_fixed), _CANDIDATE_COUNT), value) for value in _PADDING])
        for padded, field in zip(batches[-1], values, strict=True):
            padded[pair, rank] = field
    return Matches(*map(np.concatenate, zip(*batches, strict=True)))


def _score_starts(first: CurveTable, directed: list[CurveTable], a: Indices, b: Indices, shifts: Array) -> Array:
    """Scores `(directions, pairs, shifts)` that peak where the input start points and directions coincide."""
    scores = []
    for second in directed:
        offsets = first.input_starts[a, None] + shifts - second.input_starts[b, None]
        is_opposite = (first.directions[a] != second.directions[b]) & second.is_reversible
        scores.append(np.where(is_opposite[:, None], np.nan, np.cos(2 * np.pi * offsets)))
    return np.array(scores)


def _find_peaks(scores: Array) -> tuple[Indices, Indices, Indices, Indices]:
    """The pair, rank, direction and shift of each pair's highest local maxima in `(directions, pairs, shifts)`."""
    is_peak = (scores >= np.roll(scores, 1, axis=2)) & (scores >= np.roll(scores, -1, axis=2))
    pair, direction, shift = np.nonzero(is_peak.swapaxes(0, 1))
    order = np.lexsort([-scores[direction, pair, shift], pair])
    rank = np.arange(len(pair)) - np.searchsorted(pair, pair)
    selected = order[rank < _CANDIDATE_COUNT]
    return pair[selected], rank[rank < _CANDIDATE_COUNT], direction[selected], shift[selected]


def _compute_start_angles(
    first: CurveTable, second: CurveTable, a: Indices, b: Indices, directions: Indices, warps: Array
) -> Array:
    """The offset on `second[b]` between its input start point and the match of that of `first[a]`, as an angle."""
    is_opposite = (first.directions[a] != directions * second.directions[b]) & second.is_reversible
    steps = np.rint(first.input_starts[a] * (warps.shape[1] - 1)).astype(np.intp)
    offsets = second.origins[b] + second.directions[b] * directions * warps[np.arange(len(a)), steps]
    return np.where(is_opposite, np.pi, second.is_periodic * 2 * np.pi * abs(wrap_parameters(offsets)))
