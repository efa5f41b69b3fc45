"""Length, area, volume and centroid radius."""

from collections.abc import Callable

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape


def compute_length(shape: Shape) -> float:
    """Return the arc length of a curve, which is the perimeter if it is closed."""
    if shape.kind != "curve":
        raise InputError(f"length is defined only for a curve; got {shape!r}")
    return shape.measure


def compute_area(shape: Shape) -> float:
    """Return the area of a surface, or the area enclosed by a plane curve.

    An open curve is closed by a straight line. A contour inside another is a hole (the even-odd rule).
    """
    if shape.kind == "surface":
        return shape.measure
    if not shape.has_normals:
        raise InputError(f"area is defined only for a surface or a plane curve; got {shape!r}")
    polygons = [part.points for part in shape.parts()]
    nesting_depths = [
        sum(_contains_point(outer, polygon[0]) for outer in polygons if outer is not polygon) for polygon in polygons
    ]
    return float(np.abs(list(map(compute_signed_area, polygons))) @ (-1.0) ** np.array(nesting_depths))


def compute_volume(shape: Shape) -> float:
    """Return the volume enclosed by a surface, summed over its parts.

    Each hole is closed by a cone whose apex is the centroid of the part.
    """
    if shape.kind != "surface" or shape.dimension != 3:
        raise InputError(f"volume is defined only for a surface in 3D; got {shape!r}")
    return float(compute_enclosed_volumes(shape, shape.points[None])[0])


def compute_enclosed_volumes(surface: Shape, vertex_sets: Array) -> Array:
    """Return the volume, `(k,)`, of `surface` on each of `vertex_sets`, `(k, n, 3)`; parts may have either winding."""
    volumes = np.zeros(len(vertex_sets))
    for part, vertex_indices in zip(surface.parts(), surface.part_vertex_indices, strict=True):
        corners = np.ascontiguousarray(part.cells.T)
        for index, vertices in enumerate(vertex_sets):
            points = vertices.take(vertex_indices, axis=0)
            x, y, z = (points - part.weights @ points).T.take(corners, axis=1)
            determinant_sum = sum(x[i] @ (y[i - 2] * z[i - 1] - y[i - 1] * z[i - 2]) for i in range(3))
            volumes[index] += abs(determinant_sum) / 6
    return volumes


def compute_signed_area(polygon: Array) -> float:
    """Return the area of a plane `polygon`, `(n, 2)`, by the shoelace formula; positive if it is anticlockwise."""
    x, y = (polygon - polygon[0]).T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def _contains_point(polygon: Array, point: Array) -> bool:
    """Return whether the winding number of a plane `polygon` about `point` is non-zero."""
    rays = (polygon - point) @ [1, 1j]
    return bool(abs(np.angle(np.roll(rays, -1) * rays.conj()).sum()) > np.pi)


MEASURES: dict[str, Callable[[Shape], float]] = {
    "length": compute_length,
    "area": compute_area,
    "volume": compute_volume,
}


def compute_centroid_radius(points: Array) -> Array:
    """Return the root-mean-square distance of `points`, `(..., n, d)`, from their unweighted mean, `(...)`."""
    return np.asarray(np.sqrt(points.var(axis=-2).sum(axis=-1)))
