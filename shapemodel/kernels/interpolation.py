"""Interpolation of vertex values at arbitrary positions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import scipy

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.kernel import validate_kernel_dimension

_VERTEX_TOLERANCE = 1e-6  # × the radius: above the rounding error of a single-precision file


@dataclass(frozen=True, eq=False)
class Interpolant:
    """The piecewise linear function that has `values`, `(n, ...)`, at the vertices of `shape`.

    At a position off the shape it takes its value at the closest point.
    """

    shape: Shape
    values: Array

    def __call__(self, points: Array) -> Array:
        return self.locate_points(points).interpolate(self.values)

    def locate_points(self, points: Array) -> BarycentricPoints:
        """Return the closest point on the shape to each of `points`, `(m, d)`."""
        validate_kernel_dimension(self.shape.dimension, points.shape[1])
        distances, nearest_vertices = self._tree.query(points)
        if self.shape.kind == "points" or distances.max(initial=0) <= self._tolerance:
            return BarycentricPoints.from_vertices(nearest_vertices)
        from shapemodel.spatial.closest_points import find_closest_points

        return find_closest_points(self.shape, points).barycentric_points

    @cached_property
    def _tree(self) -> Any:
        return scipy.spatial.KDTree(self.shape.points, balanced_tree=False)

    @cached_property
    def _tolerance(self) -> float:
        return _VERTEX_TOLERANCE * self.shape.radius
