"""Sampling the input polylines at the optimised warps."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.aligned_set import align_specimens
from shapemodel.correspondence.curves.corner_detection import snap_to_corners
from shapemodel.correspondence.curves.curve_table import CELL_COUNT, CurveTable
from shapemodel.correspondence.curves.voting import MIN_SUPPORT
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.correspondence.result import Correspondence
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.polyline import create_uniform_parameters, interpolate_curve
from shapemodel.geometry.shape import Shape

_MIN_DEFAULT_POINT_COUNT = 128
_MAX_CHORD_ERROR = 0.0022  # of the radius: the root-mean-square sagitta that the default point count allows


class WarpSolution(NamedTuple):
    """Optimised warps of `parts`: `evaluate_warps(part_index, parameters)` maps `(q,)` to `(s, q)`.

    `description_lengths` `(s,)` is each specimen's term of the final cost, and `history` the cost by iteration.
    """

    parts: list[CurveTable]
    evaluate_warps: Callable[[int, Array], Array]
    description_lengths: Array
    history: Array


class SpecimenResults(NamedTuple):
    """Per specimen: `points` `(s, n, d)` in the input frame, their input parameters `warps` `(s, n)`, and `(s,)`."""

    points: Array
    warps: Array
    description_lengths: Array
    support: Array
    is_mirror_image: Array


def create_point_parameters(parts: list[CurveTable], point_count: int | None) -> list[Array]:
    """Uniform parameters for each part, `point_count` in total; by default enough to bound the chord error."""
    point_count = point_count or max(_select_point_count(parts), 8 * len(parts))
    min_counts = np.array([2 + part.closed for part in parts])
    if point_count < min_counts.sum():
        raise InputError(f"n_points must be at least {min_counts.sum()} for {len(parts)} curves; got {point_count}")
    cumulative_fractions = np.cumsum([0, *(part.length_fraction for part in parts)])
    counts = min_counts + np.diff(np.rint(cumulative_fractions * (point_count - min_counts.sum())).astype(np.intp))
    return [create_uniform_parameters(count, part.closed) for count, part in zip(counts, parts, strict=True)]


def extract_points(
    specimens: Sequence[Sequence[Shape]], solution: WarpSolution, parameters: list[Array], *, is_joint: bool
) -> tuple[Array, Array]:
    """The points `(s, n, d)` at each part's warped `parameters`, and their input parameters `(s, n)`."""
    points, input_parameters = [], []
    for index, (part, curves) in enumerate(zip(solution.parts, zip(*specimens, strict=True), strict=True)):
        warps = part.origins[:, None] + part.directions[:, None] * solution.evaluate_warps(index, parameters[index])
        warps = snap_to_corners(curves, warps, is_periodic=part.is_periodic, is_joint=is_joint)
        points.append(list(map(interpolate_curve, curves, warps, strict=True)))
        input_parameters.append(warps % 1 if part.closed else warps.clip(0, 1))
    return np.concatenate(points, axis=1), np.concatenate(input_parameters, axis=1)


def create_correspondence(
    ids: list[str],
    results: SpecimenResults,
    cells: Indices,
    options: CorrespondenceOptions,
    target_points: Array | None = None,
) -> Correspondence:
    """Align `results` to their own mean or to `target_points`, and list the mirror images and ambiguous specimens."""
    mirror_images = tuple(compress(ids, results.is_mirror_image))
    is_ambiguous = (results.support < MIN_SUPPORT) & (bool(options.mirror) | ~results.is_mirror_image)
    aligned = align_specimens(
        ids,
        results.points,
        cells,
        keep_size=options.keep_size,
        mirrored_ids=mirror_images if options.mirror else (),
        target_points=target_points,
    )
    return Correspondence(
        aligned,
        quality={"description_length": results.description_lengths, "start_support": results.support},
        warps=results.warps,
        mirror_images=mirror_images,
        ambiguous=tuple(compress(ids, is_ambiguous)),
    )


def _select_point_count(parts: list[CurveTable]) -> int:
    """The sagitta of a chord is an eighth of its length times its turning angle, so it decreases as 1/count²."""
    stride, squared_error = CELL_COUNT // _MIN_DEFAULT_POINT_COUNT, 0.0
    for part in parts:
        chord_lengths = np.linalg.norm(part.points[..., stride:] - part.points[..., :-stride], axis=1, keepdims=True)
        sagittae = chord_lengths * (part.tangents[..., stride:] - part.tangents[..., :-stride]) / 8
        squared_error += np.median((sagittae**2).sum(axis=1).mean(axis=1)) / part.length_fraction**3
    count = _MIN_DEFAULT_POINT_COUNT * (squared_error / _MAX_CHORD_ERROR**2) ** 0.25
    return int(np.clip(32 * np.ceil(count / 32), _MIN_DEFAULT_POINT_COUNT, CELL_COUNT))
