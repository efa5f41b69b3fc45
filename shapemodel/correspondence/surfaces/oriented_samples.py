"""The representation of a surface in registration: oriented samples, centred and scaled to unit radius."""

from typing import NamedTuple

import numpy as np

from shapemodel.correspondence.surfaces.nearest_neighbours import stack_oriented_points
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.mesh.topology import build_averaging_matrix, find_edges
from shapemodel.spatial.closest_points import find_closest_points
from shapemodel.spatial.farthest_point_sampling import sample_even_barycentric_points

SAMPLE_COUNT = 3000  # several samples per wavelength of the prior's finest eigenfunction
NO_LANDMARKS = Landmarks((), np.empty((0, 3)))
_VERTICES_PER_SMOOTHING_PASS = 4 * SAMPLE_COUNT  # a sample represents a patch of the mesh, not one vertex
_MAX_SMOOTHING_PASS_COUNT = 30  # removes scanner noise from the normals of any mesh


class SampledSurface(NamedTuple):
    """Samples of one surface, in a frame in which it is centred and has unit radius.

    Attributes
    ----------
    samples : (m, 6) array
        Oriented points. Every prefix covers the surface uniformly.
    boundary_distances : (m,) array
        Infinite on a closed surface.
    landmarks : Landmarks
        Without missing ones.
    area : float
    euler_number : int
    frame : Pose
        From the frame of the samples to that of the mesh.
    """

    samples: Array
    boundary_distances: Array
    landmarks: Landmarks
    area: float
    euler_number: int
    frame: Pose

    @property
    def is_open(self) -> bool:
        return bool(np.isfinite(self.boundary_distances[0]))

    def compute_spacing(self, count: int) -> float:
        """Compute the distance between neighbours among the first `count` samples."""
        return float(np.sqrt(self.area / count))

    def find_boundary_samples(self, count: int) -> Array:
        """Return the mask of the first `count` samples that are within their spacing of the boundary."""
        return self.boundary_distances[:count] < self.compute_spacing(count)


def compute_principal_axes(mesh: Shape) -> Array:
    """Compute the principal axes, as the columns of a rotation whose signs do not depend on the pose of `mesh`."""
    centred = mesh.points - mesh.centroid
    axes = np.linalg.eigh((centred.T * mesh.weights) @ centred)[1]
    axes *= np.where(mesh.weights @ (centred @ axes) ** 3 < 0, -1, 1)
    axes[:, 0] = np.cross(axes[:, 1], axes[:, 2])
    return np.asarray(axes)


def sample_surface(
    mesh: Shape, landmarks: Landmarks = NO_LANDMARKS, count: int = SAMPLE_COUNT, axes: Array | None = None
) -> SampledSurface:
    """Draw `count` oriented samples of a cleaned `mesh`, in the frame of `axes`; by default its principal axes."""
    frame = Pose(compute_principal_axes(mesh) if axes is None else axes, mesh.centroid, mesh.radius)
    inverse, locations, normals = frame.inverse(), sample_even_barycentric_points(mesh, count), mesh.normals
    if pass_count := min(len(mesh) // _VERTICES_PER_SMOOTHING_PASS, _MAX_SMOOTHING_PASS_COUNT):
        averaging = build_averaging_matrix(mesh)
        for _ in range(pass_count):
            normals = averaging @ normals
    points = locations.interpolate(mesh.points)
    edges, triangle_counts = find_edges(mesh.cells)
    boundary_distances = np.full(count, np.inf)
    if (triangle_counts == 1).any():
        boundary_distances = find_closest_points(Shape(mesh.points, edges[triangle_counts == 1]), points).distances
    return SampledSurface(
        stack_oriented_points(inverse(points), normalise_vectors(locations.interpolate(normals)) @ frame.rotation),
        boundary_distances / frame.scale,
        Landmarks(landmarks.names, inverse(landmarks.points)),
        mesh.measure / frame.scale**2,
        len(mesh) - len(edges) + len(mesh.cells),
        frame,
    )
