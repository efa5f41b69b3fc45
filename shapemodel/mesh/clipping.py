"""Clipping of a triangle mesh by a plane, and extrusion of its boundary to a plane."""

from typing import NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.mesh.topology import encode_edges, find_boundary_half_edges, remove_unused_vertices

_MIN_EDGE_FRACTION = 1e-6  # keeps a new vertex distinct from one that lies in the plane


class Plane(NamedTuple):
    """The plane through `point` `(3,)` with the unit `normal` `(3,)`, which points to the side that is removed."""

    point: Array
    normal: Array

    def compute_heights(self, points: Array) -> Array:
        """Compute the signed distances `(...)` of `points` `(..., 3)`."""
        return np.asarray((points - self.point) @ self.normal)

    def transform(self, pose: Pose) -> Plane:
        return Plane(pose(self.point), pose.rotation @ self.normal)

    def shift(self, distance: float) -> Plane:
        """Translate the plane by `distance` along its normal."""
        return Plane(self.point + distance * self.normal, self.normal)


def clip_mesh(mesh: Shape, plane: Plane) -> Shape:
    """Remove the part of `mesh` above `plane`, splitting the triangles that cross it. The new boundary is open."""
    heights = plane.compute_heights(mesh.points)
    is_below = (heights < 0)[mesh.cells]
    below_counts = is_below.sum(axis=1)
    is_crossing = below_counts % 3 > 0
    is_single = below_counts[is_crossing] == 1
    # Each crossing triangle is rotated so that its first corner is alone on its side of the plane.
    first = (is_below[is_crossing] == is_single[:, None]).argmax(axis=1)
    a, b, c = np.take_along_axis(mesh.cells[is_crossing], (first[:, None] + np.arange(3)) % 3, axis=1).T
    starts, ends = np.r_[a, a], np.r_[b, c]
    _, unique, inverse = np.unique(encode_edges(starts, ends), return_index=True, return_inverse=True)
    starts, ends = starts[unique], ends[unique]
    fractions = (heights[starts] / (heights[starts] - heights[ends])).clip(_MIN_EDGE_FRACTION, 1 - _MIN_EDGE_FRACTION)
    crossings = mesh.points[starts] + fractions[:, None] * (mesh.points[ends] - mesh.points[starts])
    ab, ac = len(mesh) + inverse.reshape(2, -1)
    cells = [
        mesh.cells[below_counts == 3],
        np.column_stack([a, ab, ac])[is_single],
        np.column_stack([ab, b, c])[~is_single],
        np.column_stack([ab, c, ac])[~is_single],
    ]
    return remove_unused_vertices(np.concatenate([mesh.points, crossings]), np.concatenate(cells))


def extrude_boundary(mesh: Shape, is_selected: Array, plane: Plane) -> Shape:
    """Extend the boundary edges between the vertices in the mask `is_selected` to `plane`, along its normal."""
    edges, count = find_boundary_half_edges(mesh.cells), len(mesh)
    starts, ends = edges[is_selected[edges].all(axis=1)].T
    projected = mesh.points - plane.compute_heights(mesh.points)[:, None] * plane.normal
    cells = [mesh.cells, np.c_[ends, starts, starts + count], np.c_[ends, starts + count, ends + count]]
    return remove_unused_vertices(np.concatenate([mesh.points, projected]), np.concatenate(cells))
