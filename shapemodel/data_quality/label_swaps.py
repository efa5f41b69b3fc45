"""Detection of two landmarks whose labels are exchanged."""

from typing import NamedTuple

import numpy as np

from shapemodel.data_quality.configurations import (
    MedianShape,
    align_configurations,
    compute_procrustes_distances,
    compute_rms_distances,
)
from shapemodel.geometry.arrays import Array, Indices

_CANDIDATE_COUNT = 16  # per specimen: the landmarks with the largest residuals
_MAX_SWAP_COUNT = 3  # per specimen
_MIN_DISTANCE_RATIO = 2  # × the typical Procrustes distance: a nearer specimen is tested only for reversed pairs
_MAX_TYPICAL_RATIO = 4  # × the typical distance or residual: the limit of a specimen without an error
_MAX_REMAINING_FRACTION = 0.5  # of the Procrustes distance, after a swap that explains it
_MAX_LOCAL_FRACTION = 0.9  # of the Procrustes distance, after the swap of a reversed pair
_MIN_PAIR_RESIDUAL = 6  # × the typical residual of the vector between the two landmarks, before the swap
_MAX_PAIR_FRACTION = 1 / 3  # of that vector's residual, after the swap
_MIN_PAIR_DISTANCE = 0.05  # × the radius: the order of closer landmarks has a negligible effect on the model
_AMBIGUITY_RATIO = 1.5  # a swap whose distance is within this factor of the best, or of the typical, is as plausible


class LabelSwap(NamedTuple):
    """The indices of a specimen and of its two exchanged landmarks; `is_unique` if no other pair explains it."""

    specimen_index: int
    first: int
    second: int
    is_unique: bool


def find_label_swaps(configurations: Array, median: MedianShape) -> list[LabelSwap]:
    """Return the swaps, in the order in which to apply them, that bring `configurations`, `(s, k, d)`, to `median`."""
    aligned = align_configurations(configurations, median.points)
    is_distant = compute_rms_distances(aligned, median.points) > _MIN_DISTANCE_RATIO * median.distance_scale
    candidates = _select_candidates(aligned, median.points)
    # The Gram matrix G of the candidates gives (xᵢ − xⱼ)·(mᵢ − mⱼ), which is negative if their order is reversed.
    gram = np.take_along_axis(aligned, candidates[..., None], axis=1) @ median.points[candidates].mT
    one_sided = np.einsum("sii->si", gram)[..., None] - gram
    has_reversed_pair = (one_sided + one_sided.mT < -(_MIN_PAIR_DISTANCE**2) / 2).any(axis=(1, 2))
    indices = np.flatnonzero(is_distant | has_reversed_pair).tolist()
    return [swap for index in indices for swap in _find_specimen_swaps(index, configurations[index].copy(), median)]


def apply_swaps(values: Array, pairs: Indices) -> Array:
    """Return one copy of `values`, `(k, ...)`, for each of `pairs`, `(p, 2)`, with those two rows exchanged."""
    swapped = np.repeat(values[None], len(pairs), axis=0)
    swapped[np.arange(len(pairs))[:, None], pairs] = values[pairs[:, ::-1]]
    return swapped


def _find_specimen_swaps(index: int, points: Array, median: MedianShape) -> list[LabelSwap]:
    """Apply swaps to `points`, `(k, d)`, greedily, and return them if the result is a typical specimen."""
    swaps: list[LabelSwap] = []
    while len(swaps) < _MAX_SWAP_COUNT and (swap := _find_best_swap(index, points, median)):
        swaps.append(swap)
        points[[swap.first, swap.second]] = points[[swap.second, swap.first]]
    if not swaps:
        return []
    aligned = align_configurations(points[None], median.points)
    swapped = [landmark_index for swap in swaps for landmark_index in (swap.first, swap.second)]
    residuals = np.linalg.norm(aligned[0, swapped] - median.points[swapped], axis=1)
    is_typical = compute_rms_distances(aligned, median.points)[0] < _MAX_TYPICAL_RATIO * median.distance_scale
    return swaps if is_typical and (residuals < _MAX_TYPICAL_RATIO * median.point_scales[swapped]).all() else []


def _select_candidates(aligned: Array, median_points: Array) -> Indices:
    """Return, for each of `aligned`, the indices of the landmarks with the largest residuals; missing ones are last."""
    return np.argsort(-np.linalg.norm(aligned - median_points, axis=2), axis=1)[:, :_CANDIDATE_COUNT]


def _find_best_swap(index: int, points: Array, median: MedianShape) -> LabelSwap | None:
    """Return the swap that minimises the Procrustes distance of `points`, `(k, d)`, if it is significant."""
    aligned = align_configurations(points[None], median.points)
    candidates = _select_candidates(aligned, median.points)[0]
    candidates = candidates[np.isfinite(aligned[0, candidates, 0] + median.points[candidates, 0])]
    if len(candidates) < 4:  # every permutation of a triangle is a plausible triangle or its mirror image
        return None
    pairs = candidates[np.transpose(np.triu_indices(len(candidates), 1))]
    swapped = apply_swaps(points, pairs)
    # In a symmetric configuration, one swap is equivalent to a reflection and other swaps; the former is more probable.
    direct, distances = (compute_procrustes_distances(swapped, median.points, reflect=flag) for flag in (False, True))
    distances = direct if direct.min() < _AMBIGUITY_RATIO * distances.min() else distances
    best, distance = int(distances.argmin()), compute_rms_distances(aligned, median.points)[0]
    first, second = sorted(pairs[best].tolist())
    if distances[best] < _MAX_REMAINING_FRACTION * distance and distance > _MAX_TYPICAL_RATIO * median.distance_scale:
        alternative = distances[~np.isin(pairs, pairs[best]).any(axis=1)].min()  # the best swap of two other landmarks
        is_unique = alternative > _AMBIGUITY_RATIO * max(distances[best], median.distance_scale)
        return LabelSwap(index, first, second, bool(is_unique))
    if distances[best] < _MAX_LOCAL_FRACTION * distance and _is_pair_reversed(aligned[0], first, second, median):
        return LabelSwap(index, first, second, is_unique=True)
    return None


def _is_pair_reversed(aligned: Array, first: int, second: int, median: MedianShape) -> bool:
    """Return whether the vector between two landmarks of `aligned`, `(k, d)`, is an outlier whose negative is not.

    Neighbouring landmarks vary together, so this detects swaps that contribute little to the Procrustes distance.
    """
    vector, expected = aligned[first] - aligned[second], median.points[first] - median.points[second]
    scale = median.estimate_scale(np.linalg.norm(median.sample[:, first] - median.sample[:, second] - expected, axis=1))
    residual, swapped_residual = np.linalg.norm([vector - expected, -vector - expected], axis=1)
    return bool(
        residual > max(_MIN_PAIR_RESIDUAL * scale, 2 * _MIN_PAIR_DISTANCE)
        and swapped_residual < _MAX_PAIR_FRACTION * residual
    )
