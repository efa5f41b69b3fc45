"""Links between landmarks, and landmark labels."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError, create_unknown_name_error
from shapemodel.geometry.arrays import Indices
from shapemodel.geometry.shape import Shape

type Links = Iterable[Sequence[str | int]]
"""Pairs of landmark names or 1-based landmark numbers."""

_MAX_LABEL_COUNT = 80  # more labels overlap
_MAX_NAME_LENGTH = 4  # characters; landmarks with longer names are labelled by number


class Wireframe(NamedTuple):
    """The `labels` of a configuration's points, and the point indices `edges`, `(link_count, 2)`, of its links."""

    labels: tuple[str, ...]
    edges: Indices

    def select_points(self, mask: NDArray[np.bool]) -> Wireframe:
        """Return the wireframe of the points for which `mask` is true."""
        edges = self.edges[mask[self.edges].all(axis=1)]
        return Wireframe(tuple(compress(self.labels, mask)), mask.cumsum()[edges] - 1)


NO_WIREFRAME = Wireframe((), np.empty((0, 2), dtype=np.intp))


def create_wireframe(shape: Shape, examples: AlignedSet | None = None, links: Links | None = None) -> Wireframe:
    """Return the wireframe of the point set `shape`; that of a curve or surface is empty.

    `examples` supplies the landmark names and, if `links` is None, the links.
    """
    if shape.kind != "points":
        return NO_WIREFRAME
    if examples is None:
        return resolve_wireframe(len(shape), (), links)
    return resolve_wireframe(len(shape), examples.names, examples.links if links is None else links)


def resolve_wireframe(point_count: int, names: Sequence[str], links: Links | None) -> Wireframe:
    """Convert `links` to point indices. `names` is ignored unless it has one name per point."""
    validate_type("links", links, Iterable | None)
    numbers = [str(number) for number in range(1, point_count + 1)]
    names = names if len(names) == point_count else numbers
    indices = {name: index for keys in (numbers, names) for index, name in enumerate(keys)}
    edges = [_resolve_link(link, indices) for link in (() if links is None else links)]
    labels = names if all(len(name) <= _MAX_NAME_LENGTH for name in names) else numbers
    return Wireframe(
        tuple(labels) if point_count <= _MAX_LABEL_COUNT else (), np.array(edges, dtype=np.intp).reshape(-1, 2)
    )


def _resolve_link(link: Any, indices: dict[str, int]) -> list[int]:
    if np.shape(link) != (2,):
        raise InputError(f"links must be pairs of landmark names or 1-based numbers; got the item {link!r}")
    for name in map(str, link):
        if name not in indices:
            raise create_unknown_name_error("landmark", name, indices)
    return [indices[str(name)] for name in link]
