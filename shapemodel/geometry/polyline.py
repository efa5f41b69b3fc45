"""Arc-length parameterisation of a single polyline. A parameter is a fraction of the total length, in [0, 1]."""

from numbers import Integral

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors

_MAX_PAIRS_PER_BATCH = 1_000_000  # point-segment pairs; bounds the memory of `project_onto_curve`


def compute_arc_length_parameters(curve: Shape) -> Array:
    """Return the parameter at the start of each of m segments and at the end of the last, `(m + 1,)`."""
    lengths = np.concatenate([[0], curve.cell_measures.cumsum()])
    return np.asarray(lengths / lengths[-1])


def interpolate_curve(curve: Shape, parameters: Array) -> Array:
    """Return the points `(..., d)` at `parameters`, `(...)`, which are periodic on a closed curve."""
    knots = compute_arc_length_parameters(curve)
    vertices = curve.points.take(np.arange(len(knots)), axis=0, mode="wrap")
    wrapped_parameters = parameters - np.floor(parameters) if curve.closed else parameters  # faster than `% 1`
    return np.stack([np.interp(wrapped_parameters, knots, coordinates) for coordinates in vertices.T], axis=-1)


def create_uniform_parameters(count: int, closed: bool) -> Array:
    """Return `count` equally spaced parameters from 0 to 1; 1 is excluded if the curve is `closed`."""
    return np.linspace(0, 1, count, endpoint=not closed)


def resample(curve: Shape, count: int) -> Shape:
    """Return a single polyline resampled to `count` points that are equally spaced in arc length."""
    if not isinstance(curve, Shape) or curve.kind != "curve":
        raise InputError(f"curve must be a Shape with segments, as from `Shape.curve`; got {curve!r:.80}")
    if curve.part_count > 1 or curve.measure == 0:
        raise InputError(
            f"curve must be one polyline of positive length; got {curve.part_count} of length {curve.measure:g}"
        )
    if not isinstance(count, Integral) or count < 2:
        raise InputError(f"count must be an integer of at least 2; got {count!r}")
    validate_limit("points in a shape", count)
    return Shape.curve(interpolate_curve(curve, create_uniform_parameters(count, curve.closed)), curve.closed)


def project_onto_curve(curve: Shape, points: Array) -> tuple[Array, Array]:
    """Return the parameter of the closest point on `curve` to each of `points`, `(k, d)`, and the distance to it.

    The search is exhaustive, so it is meant for small k.
    """
    starts, ends = curve.points[curve.cells.T]
    knots, edges = compute_arc_length_parameters(curve), ends - starts
    squared_lengths = np.maximum(curve.cell_measures**2, np.finfo(float).tiny)
    results = []
    for batch in np.array_split(points, 1 + len(points) * len(edges) // _MAX_PAIRS_PER_BATCH):
        offsets = batch[:, None] - starts
        fractions = np.clip(np.einsum("kmd,md->km", offsets, edges), 0, squared_lengths) / squared_lengths
        offsets -= fractions[..., None] * edges
        squared_distances = np.einsum("kmd,kmd->km", offsets, offsets)
        rows, segments = np.arange(len(batch)), squared_distances.argmin(axis=1)
        batch_parameters = knots[segments] + fractions[rows, segments] * np.diff(knots)[segments]
        results.append([batch_parameters, np.sqrt(squared_distances[rows, segments])])
    parameters, distances = np.concatenate(results, axis=1)
    return parameters, distances


def compute_turning_angles(curve: Shape, parameters: Array, half_window: float) -> Array:
    """Return the angle between the chords from `t − half_window` to t and from t to `t + half_window`, for each t."""
    window_points = interpolate_curve(curve, parameters + np.array([[-half_window], [0], [half_window]]))
    incoming, outgoing = normalise_vectors(np.diff(window_points, axis=0))
    return np.asarray(np.arccos(np.vecdot(incoming, outgoing).clip(-1, 1)))
