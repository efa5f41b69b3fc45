"""Checks that new shapes have the kind, dimension and closure of a model's mean."""

from collections.abc import Iterable, Mapping

import numpy as np

from shapemodel.checks.closed_curve_detection import detect_closed_curves
from shapemodel.checks.shapes import ShapesLike, as_shapes, describe_shape, enumerate_shapes
from shapemodel.errors import InputError, format_list
from shapemodel.geometry.shape import Shape

_MAX_OPENING_DIFFERENCE = 1.0  # × the radius: curves whose end-point distances differ by more differ in closure


def as_compatible_shapes(shapes: ShapesLike, mean: Shape) -> dict[str, Shape]:
    """Apply `as_shapes` for a model with this `mean`. Arrays take its closure, unless they contradict it."""
    entries = enumerate_shapes(shapes)
    converted = as_shapes(shapes if isinstance(shapes, Mapping) else [shape for _, shape in entries], mean.closed)
    validate_curve_closure(((key, converted[str(key)]) for key, shape in entries if not isinstance(shape, Shape)), mean)
    return converted


def validate_curve_closure(curves: Iterable[tuple[object, Shape]], mean: Shape) -> None:
    """Reject the `(label, curve)` pairs that are unambiguously open where `mean` is closed, or the reverse."""
    if mean.kind != "curve" or mean.part_count > 1:
        return
    expected_opening = _compute_opening(mean)
    if labels := [
        label
        for label, curve in curves
        if curve.kind == "curve"
        and curve.part_count == 1
        and detect_closed_curves([curve.points]) != [mean.closed]
        and abs(_compute_opening(curve) - expected_opening) > _MAX_OPENING_DIFFERENCE
    ]:
        expected, actual = ("closed", "open") if mean.closed else ("open", "closed")
        hint = ", and `fit` completes fragments" if mean.closed else ""
        raise InputError(
            f"{format_list(dict.fromkeys(labels))}: the curve is {actual}, but the model is of {expected} curves; "
            f"--{expected} (`Shape.curve` in Python) treats it as {expected}{hint}"
        )


def validate_shape_kind(label: object, shape: Shape, mean: Shape, corresponded: bool) -> None:
    """Reject a `shape` whose kind or dimension prevents its correspondence with a model's `mean`."""
    if shape.dimension != mean.dimension or (shape.kind != mean.kind and not corresponded and mean.kind != "points"):
        raise InputError(f"{label} is a {describe_shape(shape)}, but the model's mean is a {describe_shape(mean)}")


def _compute_opening(curve: Shape) -> float:
    """Return the excess of the end-point distance over the longest segment, divided by the radius."""
    lengths = np.linalg.norm(curve.points - np.roll(curve.points, 1, axis=0), axis=1)
    return float(max(lengths[0] - lengths[1:].max(), 0) / curve.radius)
