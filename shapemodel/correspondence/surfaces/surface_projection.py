"""Projection of a registered mesh onto its target surface, and the quality measures of the result."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.barycentric import sample_barycentric_points
from shapemodel.geometry.cells import compute_area_vectors
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.mesh.topology import build_averaging_matrix, find_boundary_vertices
from shapemodel.spatial.closest_points import CellTree, find_closest_points

_ORIENTED_PASS_COUNTS = (16, 8, 4, 2)  # smoothing passes per iteration: neighbours move together, so that none cross
_EXACT_PASS_COUNTS = (1, 0)
# The weights of the normals in the search, in radii. They select the correct side of a wall that is thinner than the
# registration error; the second is smaller because it also shifts the closest point along the surface.
_ORIENTED_NORMAL_SCALE, _EXACT_NORMAL_SCALE = 0.05, 0.0125
_MAX_DISTANCE = 0.1  # in radii: a vertex that is farther from the surface has no counterpart on it
_MIN_COSINE = 0.5  # between corresponding normals
_PROBE_COUNT = 3000  # per surface: the mean distance then has a standard error of about 2%


class ProjectionTarget:
    """A cleaned input `mesh`, with the search structures for projecting onto it."""

    def __init__(self, mesh: Shape) -> None:
        self.mesh, self.tree = mesh, CellTree(mesh)

    @cached_property
    def _is_boundary(self) -> Array:
        return find_boundary_vertices(self.mesh)

    def project(
        self,
        registered: Shape,
        oriented_pass_counts: Sequence[int] = _ORIENTED_PASS_COUNTS,
        exact_pass_counts: Sequence[int] = _EXACT_PASS_COUNTS,
    ) -> Shape:
        """Move the vertices of `registered`, whose winding matches the target's, onto the surface.

        The first iterations, one per entry of `oriented_pass_counts`, move them to the planes of triangles with similar
        normals, and those of `exact_pass_counts` to their closest points. Each entry is the number of times that the
        displacements are smoothed. A vertex without a counterpart is not moved.
        """
        averaging, is_interior = build_averaging_matrix(registered), ~find_boundary_vertices(registered)
        radius, cell_normals, hint = self.mesh.radius, self.mesh.cell_normals, None
        for iteration, pass_count in enumerate([*oriented_pass_counts, *exact_pass_counts]):
            is_oriented = iteration < len(oriented_pass_counts)
            scale = radius * (_ORIENTED_NORMAL_SCALE if is_oriented else _EXACT_NORMAL_SCALE)
            features = scale * cell_normals, scale * registered.normals
            closest = self.tree.find_closest(None, registered.points, hint, features)
            hint, normals = closest.cells, cell_normals[closest.cells]
            displacements = closest.points - registered.points
            is_unused = closest.barycentric_weights == 0
            is_on_boundary = (self._is_boundary[closest.vertices] | is_unused).all(axis=1) & is_unused.any(axis=1)
            is_valid = np.vecdot(normals, registered.normals) > _MIN_COSINE
            is_valid &= (closest.distances < _MAX_DISTANCE * radius) & ~(is_on_boundary & is_interior)
            if is_oriented:
                displacements = np.vecdot(displacements, normals)[:, None] * normals
            displacements *= is_valid[:, None]
            for _ in range(pass_count):
                displacements = averaging @ displacements
            if not is_oriented:
                _cancel_flipping_displacements(registered, displacements)
            registered = registered.with_points(registered.points + displacements)
        return registered

    def measure_distance(self, registered: Shape) -> float:
        """Compute the symmetric mean distance between `registered` and the target."""
        forward, backward = (
            sample_barycentric_points(mesh, _PROBE_COUNT).interpolate(mesh.points) for mesh in (registered, self.mesh)
        )
        distances = self.tree.find_closest(None, forward).distances, find_closest_points(registered, backward).distances
        return float(np.mean(distances))

    def count_flipped_triangles(self, registered: Shape) -> int:
        """Count the triangles of `registered` whose normal opposes that of the target at the closest point."""
        closest = self.tree.find_closest(None, registered.points[registered.cells].mean(axis=1))
        normals = closest.barycentric_points.interpolate(self.mesh.normals)
        return int((np.vecdot(registered.cell_normals, normals) < 0).sum())


def _cancel_flipping_displacements(mesh: Shape, displacements: Array) -> None:
    """Zero, in place, the `displacements` of the vertices of each triangle whose normal they would rotate too far."""
    is_changed = displacements.any(axis=1)
    while is_changed.any():
        cells = np.flatnonzero(is_changed[mesh.cells].any(axis=1))
        displaced = normalise_vectors(compute_area_vectors(mesh.points + displacements, mesh.cells[cells]))
        vertices = mesh.cells[cells[np.vecdot(displaced, mesh.cell_normals[cells]) < _MIN_COSINE]].ravel()
        is_changed[:] = False
        is_changed[vertices] = displacements[vertices].any(axis=1)
        displacements[vertices] = 0
