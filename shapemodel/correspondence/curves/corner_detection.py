"""Corner detection, and snapping corresponding points to corners so that no chord cuts one off."""

from collections.abc import Sequence

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.polyline import compute_arc_length_parameters, compute_turning_angles
from shapemodel.geometry.shape import Shape

_MIN_ANGLE = np.radians(28)  # a dodecagon has corners; a polygon with more sides approximates a smooth curve
_MAX_CORNER_DENSITY = 0.5  # sharp vertices per window: a curve with more is noisy
_MIN_NOISY_ANGLE = np.radians(60)  # replaces `_MIN_ANGLE` on a noisy curve
_MIN_SHARED_FRACTION = 1 / 3  # of the specimens: a corner that this many share gets the same point index in all


def detect_corners(curve: Shape, window: float) -> Array:
    """The parameters of the corners, by increasing angle.

    A corner is sharp both between adjacent segments and between the chords that span `window`, a fraction of the
    length, on either side. The steps of a traced mask and digitising noise fail the second test.
    """
    has_length = curve.cell_measures > 0
    starts, ends = curve.points.take(curve.cells[has_length].T, axis=0)
    directions = (ends - starts) / curve.cell_measures[has_length, None]
    previous_directions = np.concatenate([directions[-1:], directions[:-1]])
    is_sharp = np.einsum("md,md->m", directions, previous_directions) < np.cos(_MIN_ANGLE)
    is_sharp[0] &= curve.closed
    if not is_sharp.any():
        return np.empty(0)
    parameters: Array = compute_arc_length_parameters(curve)[:-1][has_length][is_sharp]
    angles = compute_turning_angles(curve, parameters, window)
    min_angle = _MIN_ANGLE if len(parameters) * window < _MAX_CORNER_DENSITY else _MIN_NOISY_ANGLE
    return np.asarray(parameters[np.argsort(angles)][np.sort(angles) > min_angle])


def snap_to_corners(curves: Sequence[Shape], warps: Array, *, is_periodic: bool, is_joint: bool) -> Array:
    """Move an adjacent entry of the monotonic `warps` `(s, n)` onto each corner of each of the `curves`.

    The end points are fixed unless `is_periodic`. If `is_joint`, a shared corner gets the same index in every curve.
    """
    count, corner_positions, corner_parameters = warps.shape[1], [], []
    for curve, warp in zip(curves, warps, strict=True):
        sign = np.sign(warp[-1] - warp[0])
        corner_distances = sign * (detect_corners(curve, 1 / count) - warp[0]) % 1
        corner_positions.append(
            np.interp(corner_distances, np.append(sign * (warp - warp[0]), 1), np.arange(count + 1))
        )
        corner_parameters.append(warp[0] + sign * corner_distances)

    is_shared = _find_shared_corners(corner_positions, count) & is_joint
    snapped, last_movable = warps.copy(), count - 1 - (not curves[0].closed)
    for warp, positions, parameters in zip(snapped, corner_positions, corner_parameters, strict=True):
        lower = positions.astype(np.intp)
        indices = lower + (positions % 1 + is_shared[(lower + 1) % count] > 0.5 + is_shared[lower % count])
        if is_periodic:
            warp[indices % count] = parameters - np.sign(warp[-1] - warp[0]) * (indices == count)
        elif last_movable:
            warp[indices.clip(1, last_movable)] = parameters
    return snapped


def _find_shared_corners(corner_positions: list[Array], count: int) -> Array:
    """Whether each of `count` points is a peak of the histogram of the curves' corners, given as fractional indices."""
    positions = np.concatenate(corner_positions)
    lower, fractions = positions.astype(np.intp), positions % 1
    votes = np.bincount(lower % count, 1 - fractions, count) + np.bincount((lower + 1) % count, fractions, count)
    is_peak = (votes >= np.roll(votes, 1)) & (votes > np.roll(votes, -1))
    return np.asarray(is_peak & (votes >= _MIN_SHARED_FRACTION * len(corner_positions)))
