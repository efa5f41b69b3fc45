"""The type that represents curves, surfaces and point sets."""

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices, as_float_array
from shapemodel.geometry.cells import as_cell_labels, as_cells, compute_area_vectors, compute_cell_measures
from shapemodel.geometry.vectors import normalise_vectors


@dataclass(frozen=True, eq=False, repr=False)
class Shape:
    """Points in 2D or 3D, and the cells that connect them.

    Parameters
    ----------
    points : (n, d) array
    cells : (m, 2) or (m, 3) array of vertex indices, optional
        Segments make a curve and triangles a surface; without cells the shape is a point set. The segments of a curve
        connect consecutive points, one polyline after another, as `Shape.curve` and `Shape.join` order them.
    cell_labels : (m,) array of integers, optional
        The label of the part to which each cell belongs, such as its value in a label volume. Parts share no vertex.
    part_names : strings, optional
        One name for each distinct label, in ascending order of label. The default is the label's decimal string.
    unit_scale : float
        The factor from coordinates to the unit in which sizes are compared; NaN if the size is unknown.
    """

    points: Array
    cells: Indices = field(default_factory=lambda: np.empty((0, 1), dtype=np.intp))
    cell_labels: Indices | None = None
    part_names: tuple[str, ...] = ()
    unit_scale: float = 1.0

    def __post_init__(self) -> None:
        points = _as_points(self.points)
        vars(self).update(points=points, cells=as_cells(self.cells, len(points)))
        if not isinstance(self.part_names, tuple | list | np.ndarray):
            raise InputError(f"part_names must be a sequence of strings; got {reprlib.repr(self.part_names)}")
        if self.cell_labels is None and len(self.part_names) == 0:
            return
        if self.cell_labels is not None:
            vars(self).update(cell_labels=as_cell_labels(self.cell_labels, self.cells, len(points)))
        names = tuple(map(str, self.part_names if len(self.part_names) else self.part_labels))
        if not len(names) == len(set(names)) == len(self.part_labels):
            raise InputError(
                f"part_names must have one distinct name for each of the labels {self.part_labels.tolist()}; "
                f"got {reprlib.repr(self.part_names)}"
            )
        vars(self).update(part_names=names)

    @staticmethod
    def curve(points: ArrayLike, closed: bool) -> Shape:
        """Return the polyline through `points`, `(n, d)`. If it is `closed`, the first point is not repeated."""
        if not isinstance(closed, bool | np.bool | int):
            raise InputError(f"closed must be True or False; got {reprlib.repr(closed)}")
        vertices = _as_points(points)
        starts = np.arange(len(vertices) - (not closed))
        return _create_unchecked_shape(vertices, np.column_stack([starts, (starts + 1) % max(len(vertices), 1)]))

    @staticmethod
    def join(parts: Iterable[Shape] | Mapping[str, Shape]) -> Shape:
        """Concatenate shapes of one kind, keeping their labels.

        The shapes of a mapping become parts that are named by its keys and labelled 1, 2, ….
        """
        shapes = list(parts.values() if isinstance(parts, Mapping) else parts) if isinstance(parts, Iterable) else []
        if not shapes or not all(isinstance(shape, Shape) for shape in shapes):
            raise InputError(f"parts must be a non-empty list or dict of Shape; got {reprlib.repr(parts)}")
        if len({(shape.cells.shape[1], shape.dimension) for shape in shapes}) > 1:
            raise InputError(f"parts must be of one kind and dimension; got {reprlib.repr(shapes)}")
        if isinstance(parts, Mapping):
            shapes = [shape.with_label(label, name) for label, (name, shape) in enumerate(parts.items(), 1)]
        offsets = np.cumsum([0, *map(len, shapes[:-1])])
        points = np.concatenate([shape.points for shape in shapes])
        cells = np.concatenate([shape.cells + offset for shape, offset in zip(shapes, offsets, strict=True)])
        return Shape(points, cells, *_join_labels(shapes), shapes[0].unit_scale)

    def parts(self) -> list[Shape]:
        """Split a curve into its polylines, in order, and a surface into its labelled parts, by ascending label.

        Each part keeps its label and name. An unlabelled surface or point set is its only part.
        """
        if self.part_count == 1 if self.kind == "curve" else self.cell_labels is None:
            return [self]
        return list(map(self.select_vertices, self.part_vertex_indices))

    def select_vertices(self, vertex_indices: Indices) -> Shape:
        """Return the shape of distinct `vertex_indices`, in that order, with the cells that connect only those."""
        new_indices = np.full(len(self), -1)
        new_indices[vertex_indices] = np.arange(len(vertex_indices))
        cells = new_indices[self.cells]
        return self.with_cells(self.points[vertex_indices], cells, np.flatnonzero((cells >= 0).all(axis=1)))

    def with_cells(self, points: Array, cells: Indices, cell_indices: Indices) -> Shape:
        """Return the shape of `points` and `cells[cell_indices]`; `cells[i]` takes the label of `self.cells[i]`."""
        if self.cell_labels is None or len(cell_indices) == 0:
            return _create_unchecked_shape(points, cells[cell_indices], unit_scale=self.unit_scale)
        labels = self.cell_labels[cell_indices]
        names = tuple(self.part_names[index] for index in np.flatnonzero(np.isin(self.part_labels, labels)))
        return _create_unchecked_shape(points, cells[cell_indices], labels, names, self.unit_scale)

    def with_points(self, points: ArrayLike) -> Shape:
        """Return the shape with the same cells and labels on other `points`, `(n, d)`."""
        vertices = _as_points(points)
        if len(vertices) != len(self.points) and len(self.cells):
            raise InputError(f"points must have {len(self)} rows, one for each vertex; got shape {vertices.shape}")
        return _create_unchecked_shape(vertices, self.cells, self.cell_labels, self.part_names, self.unit_scale)

    def with_label(self, label: int, name: str | None = None) -> Shape:
        """Return the shape as a single part with an integer `label` and a `name`, by default the label."""
        return replace(self, cell_labels=np.full(len(self.cells), label), part_names=() if name is None else (name,))

    def sum_at_vertices(self, cell_values: Array) -> Array:
        """Sum `cell_values`, `(m, k)`, over the cells at each vertex, giving `(n, k)`."""
        corners, corner_count = self.cells.ravel(), self.cells.shape[1]
        return np.column_stack([np.bincount(corners, row.repeat(corner_count), len(self)) for row in cell_values.T])

    @property
    def kind(self) -> Literal["points", "curve", "surface"]:
        if len(self.cells) == 0:
            return "points"
        return "curve" if self.cells.shape[1] == 2 else "surface"

    @property
    def kind_description(self) -> str:
        """The kind for use in a message: "point set", "open curve", "closed curve" or "surface"."""
        curve = "closed curve" if self.closed else "open curve"
        return {"points": "point set", "curve": curve, "surface": "surface"}[self.kind]

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    @property
    def closed(self) -> bool:
        """Whether this is a curve without end points."""
        return self.kind == "curve" and len(self.cells) == len(self)

    @cached_property
    def part_labels(self) -> Indices:
        """The distinct cell labels, ascending; empty if the shape is unlabelled."""
        return np.empty(0, dtype=np.intp) if self.cell_labels is None else np.unique(self.cell_labels)

    @property
    def part_count(self) -> int:
        """The number p of `parts`."""
        if self.kind == "curve":
            return len(self) - int(np.count_nonzero(self.cells[:, 1] - self.cells[:, 0] == 1))
        return max(len(self.part_names), 1)

    @cached_property
    def vertex_part_indices(self) -> Indices:
        """For each vertex, the index of its part in `parts`, `(n,)`; 0 for a surface vertex that is in no cell."""
        indices = np.zeros(len(self), dtype=np.intp)
        if self.kind == "curve":
            starts_polyline = np.ones(len(self), dtype=bool)
            starts_polyline[self.cells[self.cells[:, 1] == self.cells[:, 0] + 1, 1]] = False
            indices[:] = starts_polyline.cumsum() - 1
        elif self.cell_labels is not None:
            indices[self.cells] = np.searchsorted(self.part_labels, self.cell_labels)[:, None]
        return indices

    @property
    def part_vertex_indices(self) -> list[Indices]:
        """The ascending vertex indices of each of `parts`."""
        order = np.argsort(self.vertex_part_indices, kind="stable")
        return np.split(order, np.bincount(self.vertex_part_indices).cumsum()[:-1])

    @cached_property
    def cell_measures(self) -> Array:
        """The length or area of each cell, `(m,)`."""
        return compute_cell_measures(self.points, self.cells)

    @property
    def measure(self) -> float:
        """The total length or area."""
        return float(self.cell_measures.sum())

    @cached_property
    def weights(self) -> Array:
        """The fraction of the length or area that belongs to each vertex, `(n,)`; uniform for a point set."""
        if self.kind == "points":
            return np.full(len(self), 1 / len(self))
        measures = self.sum_at_vertices(self.cell_measures[:, None])[:, 0]
        return np.asarray(measures / measures.sum())

    @property
    def centroid(self) -> Array:
        """The mean of the points under `weights`, `(d,)`."""
        return self.weights @ self.points

    @cached_property
    def radius(self) -> float:
        """The root-mean-square distance from the centroid under `weights`. Default lengths are relative to it."""
        return float(np.sqrt(self.weights @ ((self.points - self.centroid) ** 2).sum(axis=1)))

    @property
    def has_normals(self) -> bool:
        """Whether the shape has codimension one: a curve in 2D or a surface in 3D."""
        return self.kind != "points" and self.cells.shape[1] == self.dimension

    @cached_property
    def normals(self) -> Array:
        """Unit vertex normals, `(n, d)`, outward if the cells are anticlockwise. Requires `has_normals`."""
        return normalise_vectors(self.sum_at_vertices(compute_area_vectors(self.points, self.cells)))

    @cached_property
    def cell_normals(self) -> Array:
        """Unit cell normals, `(m, d)`, oriented as `normals`; zero for a degenerate cell."""
        return normalise_vectors(compute_area_vectors(self.points, self.cells))

    def __len__(self) -> int:
        return len(self.points)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        parts = f", parts {', '.join(self.part_names)}" if self.part_names else ""
        return f"Shape({self.kind_description}, {len(self)} points in {self.dimension}D{parts})"


def _as_points(value: object) -> Array:
    points = as_float_array("points", value)
    if points.ndim == 2:
        return points
    if points.size == 0:
        return points.reshape(0, 3)
    raise InputError(f"points must have one row of coordinates per point, shape (n, d); got shape {points.shape}")


def _create_unchecked_shape(
    points: Array,
    cells: Indices,
    cell_labels: Indices | None = None,
    part_names: tuple[str, ...] = (),
    unit_scale: float = 1.0,
) -> Shape:
    """Construct a shape whose cells and labels are known to be valid, in constant time."""
    shape = object.__new__(Shape)
    vars(shape).update(
        points=points, cells=cells, cell_labels=cell_labels, part_names=part_names, unit_scale=unit_scale
    )
    return shape


def _join_labels(shapes: list[Shape]) -> tuple[Indices | None, tuple[str, ...]]:
    """Return the `cell_labels` and `part_names` of the concatenation of `shapes`."""
    labels = [shape.cell_labels for shape in shapes if shape.cell_labels is not None]
    if not labels:
        return None, ()
    if len(labels) < len(shapes):
        raise InputError(f"parts must be all labelled or all unlabelled; {len(labels)} of {len(shapes)} are labelled")
    named_labels = {pair for shape in shapes for pair in zip(shape.part_labels.tolist(), shape.part_names, strict=True)}
    return np.concatenate(labels), tuple(name for _, name in sorted(named_labels))
