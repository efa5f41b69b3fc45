"""Conversion of input polylines to tables that are invariant to position, scale, start point and direction."""

from collections.abc import Sequence

import numpy as np

from shapemodel.correspondence.curves.curve_table import CELL_COUNT, CurveTable
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.polyline import interpolate_curve, project_onto_curve
from shapemodel.geometry.shape import Shape

# Standard deviations of Gaussian filters, as fractions of the length.
_DENOISING_SD = 0.003  # before normalising the directions: suppresses digitising noise
_TANGENT_SD = 0.005  # after it: attenuates the tangent at a cusp, and averages out the steps of a traced mask
_CURVATURE_SD = 0.007

# Distances of a landmark from the curve, as fractions of the radius.
_MAX_MEDIAN_ANCHOR_DISTANCE = 0.04  # a landmark that is typically farther, such as an eye, is not an anchor
_MAX_ANCHOR_DISTANCE = 0.15  # nor is it in a specimen where it is farther than this

_TIE_TOLERANCE = 1e-9  # relative: keeps rounding error from selecting among vertices equally far from the centroid


def tabulate_curves(
    specimens: Sequence[Sequence[Shape]], landmarks: Array, *, keep_start: bool, is_anchor: Array | None = None
) -> list[CurveTable]:
    """One table per part of `specimens`, each a list of polylines with `landmarks` `(s, k, d)` in the same frame.

    Unless `keep_start` is set, the start point of each table depends on the shape alone. `is_anchor` `(parts, k)` says
    which landmarks lie on which part; by default the majority of `specimens` decides.
    """
    curves_by_part = list(zip(*specimens, strict=True))
    origins = np.array([[_select_origin(curve, keep_start) for curve in curves] for curves in curves_by_part])
    grid = np.linspace(0, 1, CELL_COUNT + 1)
    points = np.array(
        [
            [interpolate_curve(curve, origin + grid).T for curve, origin in zip(curves, part_origins, strict=True)]
            for curves, part_origins in zip(curves_by_part, origins, strict=True)
        ]
    )
    lengths = np.array([[curve.measure for curve in curves] for curves in curves_by_part])
    length_fractions = lengths / lengths.sum(axis=0)
    part_centroids = np.trapezoid(points, grid)
    centroids = (length_fractions[..., None] * part_centroids).sum(axis=0)
    points -= centroids[..., None]
    radii = np.sqrt((length_fractions * np.trapezoid((points**2).sum(axis=2), grid)).sum(axis=0))
    points /= radii[:, None, None]

    alignment_landmarks = np.hstack([landmarks, part_centroids.swapaxes(0, 1)]) if len(points) > 1 else landmarks
    alignment_landmarks = (alignment_landmarks - centroids[:, None]) / radii[:, None, None]
    anchors = _locate_anchors(curves_by_part, landmarks, radii, is_anchor) - origins[..., None]
    tables = []
    for index, curves in enumerate(curves_by_part):
        closed = curves[0].closed
        table = CurveTable(
            values=np.hstack([points[index], _compute_tangents_and_curvature(points[index], closed)]),
            alignment_landmarks=alignment_landmarks,
            anchors=anchors[index],
            origins=origins[index],
            directions=np.ones(len(curves), dtype=np.intp),
            rotations=np.tile(np.eye(curves[0].dimension), (len(curves), 1, 1)),
            closed=closed,
            keep_start=keep_start,
            length_fraction=length_fractions[index].mean(),
        )
        tables.append(table if keep_start and not closed else table.reparameterise(0.0, _select_directions(table)))
    return tables


def _select_origin(curve: Shape, keep_start: bool) -> float:
    """The parameter at which a closed curve is farthest from its centroid; 0 if the start point is fixed."""
    if keep_start or not curve.closed:
        return 0.0
    lengths = curve.cell_measures
    offsets = curve.points - (lengths @ curve.points + lengths @ curve.points.take(curve.cells[:, 1], axis=0)) / (
        2 * curve.measure
    )
    squared_distances = np.einsum("nd,nd->n", offsets, offsets)
    farthest = np.argmax(squared_distances >= squared_distances.max() * (1 - _TIE_TOLERANCE))
    return float(lengths[:farthest].sum() / curve.measure)


def _select_directions(table: CurveTable) -> Array:
    """±1 `(s,)`: anticlockwise for closed plane curves, and otherwise the half farther from the centroid first."""
    if table.is_oriented:
        x, y = table.points.swapaxes(0, 1)
        criterion = np.vecdot(x[:, :-1], y[:, 1:]) - np.vecdot(x[:, 1:], y[:, :-1])
    else:
        criterion = np.vecdot((table.points**2).sum(axis=1), np.linspace(1, -1, CELL_COUNT + 1))
    return np.where(criterion < 0, -1, 1)


def _compute_tangents_and_curvature(points: Array, closed: bool) -> Array:
    """The channels `(s, d + 1, CELL_COUNT + 1)`. Curvature is scaled so that at a corner it approximates the angle.

    An open curve is smoothed with reflective boundary conditions.
    """
    edges = np.diff(points)
    directions = _smooth_periodic(edges if closed else np.concatenate([edges, edges[..., ::-1]], -1), _DENOISING_SD, 0)
    directions /= np.sqrt((directions**2).sum(axis=1, keepdims=True) + 1e-24)
    tangents = _smooth_periodic(directions, _TANGENT_SD, 0.5)  # the directions are sampled at the cells' midpoints
    angles = np.linalg.norm(np.roll(tangents, -1, axis=-1) - tangents, axis=1, keepdims=True)
    filter_width = np.sqrt(2 * np.pi * (_CURVATURE_SD**2 + _TANGENT_SD**2)) * CELL_COUNT
    curvature = _smooth_periodic(angles, _CURVATURE_SD, 0.5) * filter_width
    return np.hstack([tangents, curvature]).take(np.arange(CELL_COUNT + 1), axis=-1, mode="wrap")


def _smooth_periodic(values: Array, sd: float, lag: float) -> Array:
    """Convolve periodic `values` with a Gaussian of `sd` (a fraction of the length), and delay them by `lag` cells."""
    frequencies = 2 * np.pi * np.fft.rfftfreq(values.shape[-1])
    response = np.exp(-((frequencies * sd * CELL_COUNT) ** 2) / 2 - 1j * lag * frequencies)
    return np.fft.irfft(np.fft.rfft(values) * response)


def _locate_anchors(
    curves_by_part: Sequence[Sequence[Shape]], landmarks: Array, radii: Array, is_anchor: Array | None
) -> Array:
    """The input parameter `(parts, s, k)` of each landmark on the part that it lies on, and NaN elsewhere."""
    parameters, distances = np.full((2, len(curves_by_part), *landmarks.shape[:2]), np.nan)
    is_present: Array = np.isfinite(landmarks[..., 0])
    for specimen in np.flatnonzero(is_present.any(axis=1)).tolist():
        mask = is_present[specimen]
        for part, curves in enumerate(curves_by_part):
            projection = project_onto_curve(curves[specimen], landmarks[specimen, mask])
            parameters[part, specimen, mask], distances[part, specimen, mask] = projection
    distances /= radii[:, None]
    if is_anchor is None:
        is_anchor = 2 * (distances < _MAX_MEDIAN_ANCHOR_DISTANCE).sum(axis=1) >= is_present.sum(axis=0)
    return np.where(is_anchor[:, None] & (distances < _MAX_ANCHOR_DISTANCE), parameters, np.nan)
