"""Splitting specimens into polylines, in the same order in every specimen."""

from collections.abc import Sequence

import numpy as np
import scipy

from shapemodel.errors import InputError, format_list
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape

_MIN_COST_RATIO = 4  # the input order is kept unless another assignment costs less by this factor
_CLOSURE_WEIGHT = 1000  # prevents assigning an open part to a closed one
_COST_FLOOR = 0.01  # smaller squared differences of the descriptors do not identify a part


def split_into_parts(shapes: dict[str, Shape], reference: Shape, reference_label: str) -> list[list[Shape]]:
    """The polylines of each of `shapes`, ordered like those of `reference`; errors call that `reference_label`."""
    reference_parts, specimens = reference.parts(), {name: shape.parts() for name, shape in shapes.items()}
    expected = _describe_parts(reference_parts)
    descriptions = {name: _describe_parts(parts) for name, parts in specimens.items()}
    if mismatched := [f"{name} has {text}" for name, text in descriptions.items() if text != expected]:
        raise InputError(
            f"specimens need the same parts: {reference_label} has {expected}, but {format_list(mismatched)}"
        )
    if len(reference_parts) == 1:
        return list(specimens.values())
    if degenerate := [name for name, parts in specimens.items() if not all(part.measure for part in parts)]:
        raise InputError(f"a curve has zero length in {format_list(degenerate)}")
    target_descriptors = _compute_descriptors(reference_parts)
    return [_order_parts(parts, target_descriptors) for parts in specimens.values()]


def select_landmark_points(
    ids: Sequence[str], landmarks: dict[str, Landmarks], names: Sequence[str], dimension: int
) -> Array:
    """The landmarks `names` of the specimens `ids`, as `(s, k, d)`; NaN where one is missing."""
    missing = np.full((len(names), dimension), np.nan)
    points = np.array([landmarks[name].select(names).points if name in landmarks else missing for name in ids])
    return np.where(np.isnan(points).any(axis=2, keepdims=True), np.nan, points)


def _describe_parts(parts: list[Shape]) -> str:
    closed_count = sum(part.closed for part in parts)
    counts = {"closed": closed_count, "open": len(parts) - closed_count}
    return (
        " and ".join(f"{count} {kind}" for kind, count in counts.items() if count) + " curve" + "s" * (len(parts) > 1)
    )


def _compute_descriptors(parts: list[Shape]) -> Array:
    """Pose-invariant descriptors `(parts, 4)`: closure, length, radius and distance from the specimen's centroid."""
    specimen = Shape.join(parts)
    sizes = np.array([(part.radius, np.linalg.norm(part.centroid - specimen.centroid)) for part in parts])
    closures_and_lengths = [(_CLOSURE_WEIGHT * part.closed, 2 * part.measure / specimen.measure) for part in parts]
    return np.column_stack([closures_and_lengths, sizes / specimen.radius])


def _order_parts(parts: list[Shape], target_descriptors: Array) -> list[Shape]:
    costs = ((target_descriptors[:, None] - _compute_descriptors(parts)) ** 2).sum(axis=2)
    target_indices, order = scipy.optimize.linear_sum_assignment(costs)
    is_significant = np.trace(costs) > _MIN_COST_RATIO * costs[target_indices, order].sum() + _COST_FLOOR
    return [parts[index] for index in order] if is_significant else parts
