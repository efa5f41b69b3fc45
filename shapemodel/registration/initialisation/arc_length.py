"""Initial placements for an ordered fragment: pair its points by arc length with every interval of the mean curve."""

import numpy as np

from shapemodel.alignment.procrustes import estimate_similarity_transforms
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.barycentric import BarycentricPoints, locate_on_curve
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.model.process import GaussianProcess
from shapemodel.registration.non_maximum_suppression import suppress_non_maxima
from shapemodel.registration.solver import Placement, take_gauss_newton_step
from shapemodel.registration.targets import build_point_targets

_START_COUNT = 64
_LENGTH_FRACTIONS = np.geomspace(0.15, 1, 16)  # of the curve that a fragment may cover
_DUPLICATE_OFFSET = 0.05  # in arc-length parameter: intervals with ends this close converge to the same fit
_PAIRING_DEVIATION = 0.08  # relative to the radius: the typical error of correspondence by arc length
_PAIRING_COUNT = 48  # that are fitted with the modes: the right one may be far down the ranking by the mean alone
_PLACEMENT_COUNT = 14


def initialise_by_arc_length(
    process: GaussianProcess, curve: Shape, points: Array, parameters: Array, *, complete: bool, rigid: bool
) -> list[Placement]:
    """Return the best distinct placements of `process` on `points`, `(m, d)`, best first.

    `parameters`, `(m,)`, are the points' normalised arc lengths. `curve` is the mean of `process`; each of its parts
    is tried. If `complete`, the points cover the whole curve. If `rigid`, the scale is 1.
    """
    pairings, vertex_offset = [], 0
    for part_index, part in enumerate(curve.parts()):
        intervals = _list_intervals(part.closed, complete and len(part) == len(curve))
        part_parameters = intervals[:, :1] + parameters * np.diff(intervals, axis=1)
        paired = locate_on_curve(part, part_parameters % 1 if part.closed else part_parameters)
        part_indices = np.full(len(intervals), part_index)
        pairings.append((part_indices, intervals, vertex_offset + paired.vertices, paired.weights))
        vertex_offset += len(part)
    part_indices, intervals, vertices, weights = map(np.concatenate, zip(*pairings, strict=True))
    paired_points = BarycentricPoints(vertices, weights).interpolate(curve.points)
    rotations, translations, scales = estimate_similarity_transforms(paired_points, points, scaling=not rigid)
    residuals = paired_points @ (scales[:, None, None] * rotations.mT) + translations[:, None] - points

    def is_duplicate(index: int, other_indices: Indices) -> Array:
        start_offsets, end_offsets = (intervals[other_indices] - intervals[index]).T
        offsets = np.abs([start_offsets, end_offsets])
        has_same_ends = np.minimum(offsets, np.abs(1 - offsets)).max(axis=0) < _DUPLICATE_OFFSET
        has_same_length = np.abs(end_offsets - start_offsets) < 2 * _DUPLICATE_OFFSET
        return np.asarray(has_same_ends & has_same_length & (part_indices[other_indices] == part_indices[index]))

    placements, costs, points_radius = [], [], compute_centroid_radius(points)
    for index in suppress_non_maxima(-np.einsum("pmd,pmd->p", residuals, residuals), is_duplicate, _PAIRING_COUNT):
        start = Placement(Pose(rotations[index], translations[index], float(scales[index])), np.zeros(process.rank))
        pairing = BarycentricPoints(vertices[index], weights[index])
        targets = build_point_targets(*pairing, points, _PAIRING_DEVIATION * curve.radius * scales[index])
        placements.append(placement := take_gauss_newton_step(process, start, targets, rigid=rigid))
        offsets = (pairing.interpolate(placement.compute_sites(process)) - points) / (
            _PAIRING_DEVIATION * points_radius
        )
        costs.append(np.vdot(offsets, offsets) + placement.coefficients @ placement.coefficients)
    return [placements[index] for index in np.argsort(costs)[:_PLACEMENT_COUNT]]


def _list_intervals(closed: bool, complete: bool) -> Array:
    """Return the arc-length parameters, `(p, 2)`, at which a fragment may start and end, in both directions."""
    start_values = np.linspace(0, 1, _START_COUNT, endpoint=not closed)
    starts, lengths = np.meshgrid(start_values, 1.0 if complete else _LENGTH_FRACTIONS)
    intervals = np.column_stack([starts.ravel(), (starts + lengths).ravel()])
    if not closed:
        intervals = np.minimum(intervals[intervals[:, 1] <= 1 + 1 / _START_COUNT], 1)
    return np.concatenate([intervals, intervals[:, ::-1]])
