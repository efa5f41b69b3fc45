"""Exact closest-point queries on static or deforming point sets, curves and surfaces."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.shape import Shape
from shapemodel.spatial import bounding_volume_hierarchy

_NO_HINT = np.empty((0, 0), dtype=np.intp)
_NO_FEATURES = np.empty((0, 3)), np.empty((0, 3))


class ClosestPoints(NamedTuple):
    """The points of a shape that are closest to m queries.

    Attributes
    ----------
    points : (..., m, d) array
    distances : (..., m) array
    cells : (..., m) array
        Index of the cell that contains each closest point; for a point set, the point's index.
    vertices, barycentric_weights : (..., m, k) arrays
        The vertex indices of that cell, and the barycentric coordinates of the closest point in it.
    """

    points: Array
    distances: Array
    cells: Indices
    vertices: Indices
    barycentric_weights: Array

    @property
    def barycentric_points(self) -> BarycentricPoints:
        return BarycentricPoints(self.vertices, self.barycentric_weights)


class CellTree:
    """A bounding volume hierarchy over a shape's cells, for repeated queries on the shape or its deformations."""

    def __init__(self, shape: Shape) -> None:
        self.points = np.ascontiguousarray(shape.points)
        self.cells = np.arange(len(shape))[:, None] if shape.kind == "points" else np.ascontiguousarray(shape.cells)
        self.order = np.arange(len(self.cells))
        self.boxes = np.zeros((2 * bounding_volume_hierarchy.count_leaves(len(self.cells)), 6))
        centres = reduce(np.add, (self.points[corner] for corner in self.cells.T))
        bounding_volume_hierarchy.sort_cells(centres, self.order, len(self.boxes) // 2)
        bounding_volume_hierarchy.refit_boxes(self.points, self.cells, self.order, self.boxes)
        self._hints_by_batch_size: dict[int, Indices] = {}

    def find_closest(
        self,
        points: Array | None,
        queries: Array,
        hint: Indices | None = None,
        features: tuple[Array, Array] | None = None,
    ) -> ClosestPoints:
        """Find the closest point on the shape to each query.

        Parameters
        ----------
        points : (n, d) or (c, n, d) array, or None
            Deformed vertex positions, or None for the original ones.
        queries : (m, d) or (c, m, d) array
        hint : (m,) or (c, m) array, optional
            The `cells` of an earlier result. They speed up the search and do not change the distances.
        features : (cell_count, 3) array and (m, 3) array, optional
            Of the cells and of the queries, such as scaled normals. Each query then selects the cell that minimises
            the squared distance plus the squared distance between their features.
        """
        positions = self.points if points is None else np.ascontiguousarray(points, float)
        queries = np.ascontiguousarray(queries, float)
        if positions.shape[-2:] != self.points.shape or queries.shape[-1] != positions.shape[-1]:
            raise ValueError(
                f"expected points of shape {self.points.shape} and queries of the same dimension; "
                f"got {positions.shape} and {queries.shape}"
            )
        fields = bounding_volume_hierarchy.search_tree(
            positions if positions.ndim == 3 else positions[None],
            self.cells,
            self.order,
            self.boxes,
            points is not None,
            queries if queries.ndim == 3 else queries[None],
            _NO_HINT if hint is None else hint if hint.ndim == 2 else hint[None],
            *(np.ascontiguousarray(values, float) for values in features or _NO_FEATURES),
        )
        is_batch = positions.ndim == 3 or queries.ndim == 3
        return ClosestPoints(*fields) if is_batch else ClosestPoints(*[field[0] for field in fields])

    def track_closest(self, points: Array | None, queries: Array) -> ClosestPoints:
        """Call `find_closest` with the previous result for the same batch size as the hint."""
        batch_size = len(queries if points is None else points)
        closest = self.find_closest(points, queries, self._hints_by_batch_size.get(batch_size))
        self._hints_by_batch_size[batch_size] = closest.cells
        return closest


def find_closest_points(shape: Shape, queries: Array) -> ClosestPoints:
    """Find the closest point on `shape` to each of the `queries` `(m, d)`."""
    return CellTree(shape).find_closest(None, queries)
