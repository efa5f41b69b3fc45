"""Points on a shape in barycentric coordinates, which remain valid when its vertices move."""

from typing import NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.polyline import compute_arc_length_parameters
from shapemodel.geometry.shape import Shape

_PLASTIC_NUMBER = 1.324717957244746  # its inverse powers generate a low-discrepancy sequence in the unit square


class BarycentricPoints(NamedTuple):
    """m points, each a convex combination of k `vertices` with `weights`; both are `(m, k)` or `(..., k)`."""

    vertices: Indices
    weights: Array

    @staticmethod
    def from_vertices(vertices: Indices) -> BarycentricPoints:
        """Return the points that coincide with `vertices`, `(m,)`."""
        return BarycentricPoints(vertices[:, None], np.ones((len(vertices), 1)))

    def interpolate(self, values: Array) -> Array:
        """Interpolate vertex `values`, `(n, ...)`, linearly at the points; returns `(m, ...)`."""
        broadcast = (..., *[None] * (values.ndim - 1))
        total = values[self.vertices[..., 0]] * self.weights[..., 0][broadcast]
        for corner in range(1, self.vertices.shape[-1]):  # a loop bounds the memory, as `values` may be a whole basis
            total += values[self.vertices[..., corner]] * self.weights[..., corner][broadcast]
        return np.asarray(total)


def locate_on_curve(curve: Shape, parameters: Array) -> BarycentricPoints:
    """Return the points of a single polyline at the normalised arc-length `parameters`, in [0, 1]."""
    knots = compute_arc_length_parameters(curve)
    fractional_indices = np.interp(parameters, knots, np.arange(len(knots)))
    cell_indices = np.minimum(fractional_indices.astype(np.intp), len(curve.cells) - 1)
    fractions = fractional_indices - cell_indices
    return BarycentricPoints(curve.cells[cell_indices], np.stack([1 - fractions, fractions], axis=-1))


def sample_barycentric_points(shape: Shape, count: int) -> BarycentricPoints:
    """Sample `count` points deterministically, each cell in proportion to its length or area.

    This is faster and less uniform than farthest-point sampling.
    """
    cumulative_measures = shape.cell_measures.cumsum()
    quantiles = (np.arange(count) + 0.5) / count * cumulative_measures[-1]
    cell_indices = np.searchsorted(cumulative_measures, quantiles)
    if shape.kind == "curve":
        breakpoints = ((cumulative_measures[cell_indices] - quantiles) / shape.cell_measures[cell_indices])[:, None]
    else:
        breakpoints = np.sort((0.5 + np.arange(count)[:, None] / [_PLASTIC_NUMBER, _PLASTIC_NUMBER**2]) % 1, axis=1)
    return BarycentricPoints(shape.cells[cell_indices], np.diff(breakpoints, prepend=0, append=1))
