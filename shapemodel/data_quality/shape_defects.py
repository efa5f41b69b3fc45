"""Checks of curves and surfaces that need no correspondence: shuffled points, far points and self-intersections."""

import statistics
from collections.abc import Mapping

import numpy as np

from shapemodel.data_quality.findings import Finding
from shapemodel.data_quality.self_intersections import find_self_intersections
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.shape import Shape

_MIN_LENGTH_RATIO = 2  # × the typical arc length per unit radius
_MIN_RANDOM_STEP = 1.0  # × the radius: the mean distance between two random points of an outline is about 1.3
_MIN_RANDOM_POINT_COUNT = 20  # fewer points may be the corners of a polygon
_MIN_SPIKE_HEIGHT = 1.0  # × the radius of the other points
_MIN_SPIKE_ASPECT = 3  # its height over its base: a wider spike is a corner


def find_shuffled_curves(shapes: Mapping[str, Shape], reference: Mapping[str, Shape] | None = None) -> list[Finding]:
    """Find the curves that reverse direction at most vertices, and are far too long for their radius.

    The typical length is the lower median of the `reference` curves, by default of `shapes`.
    """
    lengths = _compute_relative_lengths(shapes)
    if not lengths:
        return []
    typical_length = statistics.median_low((_compute_relative_lengths(reference or {}) or lengths).values())
    message = "its points are not in order along the curve; the rows may be shuffled or sorted"
    return [
        Finding(specimen_id, "point order", message)
        for specimen_id, length in lengths.items()
        if length > _MIN_LENGTH_RATIO * typical_length or _is_random_order(shapes[specimen_id], length)
        if _reverses_direction(shapes[specimen_id])
    ]


def find_spikes(shapes: Mapping[str, Shape]) -> list[Finding]:
    """Find the curves and surfaces with a vertex whose edges are all long, and whose neighbours are close together."""
    findings = []
    for specimen_id, shape in shapes.items():
        if spike := _find_spike(shape):
            index, height = spike
            position = _format_position(shape.points[index].tolist())
            message = f"point {index + 1}, at {position}, is {height:.3g} radii away from its neighbours"
            findings.append(Finding(specimen_id, "far point", message))
    return findings


def find_crossing_outlines(curves: Mapping[str, Shape]) -> list[Finding]:
    """Find the plane `curves` with a polyline that crosses itself."""
    polylines = [
        (specimen_id, part)
        for specimen_id, curve in curves.items()
        if curve.kind == "curve" and curve.dimension == 2
        for part in curve.parts()
    ]
    crossings = find_self_intersections([polyline for _, polyline in polylines])
    positions = {
        polylines[index][0]: _format_position(position.tolist())
        for index, position in crossings.items()
        if not _is_zigzag(polylines[index][1])
    }
    return [
        Finding(specimen_id, "self-intersection", f"its outline intersects itself near {position}")
        for specimen_id, position in positions.items()
    ]


def _compute_relative_lengths(shapes: Mapping[str, Shape]) -> dict[str, float]:
    return {specimen_id: shape.measure / shape.radius for specimen_id, shape in shapes.items() if shape.kind == "curve"}


def _is_zigzag(curve: Shape) -> bool:
    """Return whether `curve` alternates between two rows of points, so that it is no outline and may cross itself."""
    steps = np.linalg.norm(curve.points[2:] - curve.points[:-2], axis=1)
    return bool(np.median(steps) < np.median(curve.cell_measures) / 2)


def _is_random_order(curve: Shape, relative_length: float) -> bool:
    """Return whether the first and the second neighbours along `curve` are as far apart as random points."""
    if not _MIN_RANDOM_POINT_COUNT <= len(curve) < relative_length / _MIN_RANDOM_STEP:
        return False
    return bool(np.linalg.norm(curve.points[2:] - curve.points[:-2], axis=1).mean() > _MIN_RANDOM_STEP * curve.radius)


def _reverses_direction(curve: Shape) -> bool:
    edges = np.diff(curve.points, axis=0)
    return bool(np.vdot(edges[1:], edges[:-1]) < 0)


def _find_spike(shape: Shape) -> tuple[int, float] | None:
    """Return the index of the vertex whose shortest edge is longest, and that length in radii, if it is a spike."""
    if shape.kind == "curve":
        edges, lengths = shape.cells, shape.cell_measures
    else:
        edges = shape.cells[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        vectors = shape.points[edges[:, 1]] - shape.points[edges[:, 0]]
        lengths = np.sqrt(np.einsum("md,md->m", vectors, vectors))
    is_short = lengths <= lengths.max() / (2 * _MIN_SPIKE_ASPECT)
    if len(shape) < 4 or 2 * np.count_nonzero(is_short) < len(lengths):  # the median edge is too long for any spike
        return None
    edges, lengths = edges[lengths > 0], lengths[lengths > 0]  # a far point may be repeated
    shortest_lengths = np.full(len(shape), np.inf)
    np.minimum.at(shortest_lengths, edges.ravel(), lengths.repeat(2))
    index = int(np.nan_to_num(shortest_lengths, posinf=0).argmax())
    neighbours = shape.points[edges[:, ::-1][edges == index]]
    base = max(np.linalg.norm(neighbours - neighbours[0], axis=1).max(), 2 * np.median(lengths))
    height = shortest_lengths[index]
    if height < _MIN_SPIKE_ASPECT * base:
        return None
    radius = compute_centroid_radius(shape.points[(shape.points != shape.points[index]).any(axis=1)])
    return (index, float(height / radius)) if height > _MIN_SPIKE_HEIGHT * radius > 0 else None


def _format_position(coordinates: list[float]) -> str:
    return f"({', '.join(f'{coordinate:.6g}' for coordinate in coordinates)})"
