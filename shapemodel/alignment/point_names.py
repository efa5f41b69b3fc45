"""The names and numbers by which sliders, pairs and tables refer to the points of an aligned set."""

from collections.abc import Sequence

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.errors import create_unknown_name_error


def get_point_names(aligned: AlignedSet) -> tuple[str, ...]:
    """The landmarks' names if the specimens consist of landmarks alone, and otherwise the points' numbers from 1."""
    return aligned.names if has_named_points(aligned) else tuple(map(str, range(1, aligned.points.shape[1] + 1)))


def find_point_indices(point_names: Sequence[str], rows: Sequence[Sequence[str | int]]) -> list[list[int]]:
    """The index of each point in `rows`, which holds only names in `point_names`, or else only numbers from 1."""
    names = {str(name) for row in rows for name in row}
    indices = {name: index for index, name in enumerate(point_names)}
    if names.isdisjoint(indices) and all(map(str.isdecimal, names)):
        indices = {str(index + 1): index for index in range(len(point_names))}
    if unknown_names := sorted(names.difference(indices)):
        raise create_unknown_name_error("landmark", unknown_names[0], indices)
    return [[indices[str(name)] for name in row] for row in rows]


def has_named_points(aligned: AlignedSet) -> bool:
    """Whether the specimens consist of landmarks alone."""
    return len(aligned.cells) == 0 and len(aligned.names) == aligned.points.shape[1]
