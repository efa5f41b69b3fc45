"""The checks of corresponding points, in sequence: placeholders, swapped labels, far points and point order."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from shapemodel.data_quality.configuration_outliers import find_far_points, find_mismatched_configurations
from shapemodel.data_quality.configurations import MedianShape, estimate_median_shape
from shapemodel.data_quality.findings import Finding
from shapemodel.data_quality.label_swaps import LabelSwap, find_label_swaps
from shapemodel.data_quality.landmark_order import ORDER_SAMPLE_SIZE, find_order_swaps
from shapemodel.data_quality.placeholders import (
    detect_baseline_points,
    detect_placeholders,
    detect_placeholders_off_shapes,
    find_placeholder_candidates,
)
from shapemodel.errors import format_list
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices

MIN_SPECIMEN_COUNT = 3  # a median needs a majority
_MAX_SWAP_RESIDUAL = 3.5  # × the radius: among few landmarks, a swap could make even a farther point look typical


def repair_configurations(
    ids: Sequence[str],
    names: Sequence[str],
    points: Array,
    reference: Array | None,
    shapes: Sequence[Shape] = (),
    reference_shapes: Sequence[Shape] = (),
) -> tuple[Array, list[Finding]]:
    """Return `points` with NaN for placeholders and with swaps undone, and the findings.

    Parameters
    ----------
    ids, names : s and k strings
    points : (s, k, d) array
    reference : (r, k, d) array or None
        Valid configurations in their input frames, with which each specimen is compared; by default `points`.
    shapes, reference_shapes : s and r shapes, optional
        The curves or surfaces on which `points` and `reference` are landmarks.
    """
    is_baseline = detect_baseline_points(points, points if reference is None else reference)
    is_candidate = find_placeholder_candidates(points) & ~is_baseline
    median = estimate_median_shape(_mask_points(points, is_candidate) if reference is None else reference)
    is_placeholder = detect_placeholders(points, is_candidate, median)
    if shapes:
        reference_pair = (points, shapes) if reference is None else (reference, reference_shapes)
        is_placeholder |= detect_placeholders_off_shapes(points, shapes, *reference_pair) & ~is_baseline
    findings = [
        _describe_placeholders(
            ids[index], list(compress(names, is_placeholder[index])), points[index, is_placeholder[index]][0]
        )
        for index in np.flatnonzero(is_placeholder.any(axis=1)).tolist()
    ]
    points = _mask_points(points, is_placeholder)
    if len(points if reference is None else reference) < MIN_SPECIMEN_COUNT:
        return points, findings
    if reference is None and (is_candidate & ~is_placeholder).any():
        median = estimate_median_shape(points)

    far_points = {
        index for index, (_, residual) in find_far_points(points, median).items() if residual > _MAX_SWAP_RESIDUAL
    }
    swaps = [swap for swap in find_label_swaps(points, median) if swap.specimen_index not in far_points]
    findings += _undo_swaps(ids, names, points, swaps)
    if shapes and all(shape.kind == "curve" for shape in shapes):
        pairs = list(
            zip(shapes, points, strict=True) if reference is None else zip(reference_shapes, reference, strict=True)
        )
        sample = [pairs[index] for index in select_even_indices(len(pairs), ORDER_SAMPLE_SIZE)]
        findings += _undo_swaps(ids, names, points, find_order_swaps(shapes, points, median, sample))
    return points, findings + find_outliers(ids, names, points, median)


def find_outliers(ids: Sequence[str], names: Sequence[str], points: Array, median: MedianShape) -> list[Finding]:
    """Find the configurations of `points`, `(s, k, d)`, that have one far point or no resemblance to `median`."""
    far_points = find_far_points(points, median)
    return [
        Finding(
            ids[index], "far point", f"landmark {names[point_index]} is {residual:.3g} radii from its expected position"
        )
        for index, (point_index, residual) in far_points.items()
    ] + [
        Finding(ids[index], "point order", "its points do not match those of the other specimens; they may be shuffled")
        for index in find_mismatched_configurations(points, median)
        if index not in far_points
    ]


def _undo_swaps(ids: Sequence[str], names: Sequence[str], points: Array, swaps: list[LabelSwap]) -> list[Finding]:
    """Apply `swaps` to `points` in place, and return a finding for each."""
    findings = []
    for index, first, second, is_unique in swaps:
        points[index, [first, second]] = points[index, [second, first]]
        pair = f"landmarks {names[first]} and {names[second]}"
        message = f"exchanged {pair}" if is_unique else f"{pair}, or two others, have each other's names"
        findings.append(Finding(ids[index], "swapped labels", message, repaired=is_unique))
    return findings


def _mask_points(points: Array, is_missing: Array) -> Array:
    return np.where(is_missing[..., None], np.nan, points)


def _describe_placeholders(specimen_id: str, names: list[str], position: Array) -> Finding:
    coordinates = ", ".join(f"{coordinate:g}" for coordinate in position)
    subject = f"landmark {names[0]}" if len(names) == 1 else f"landmarks {format_list(names)}"
    return Finding(specimen_id, "placeholder", f"read {subject} at ({coordinates}) as missing", repaired=True)
