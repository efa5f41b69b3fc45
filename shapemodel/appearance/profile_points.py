"""The points of a plane curve or a surface at which intensity profiles are sampled."""

from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.barycentric import BarycentricPoints, locate_on_curve
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors

_POINT_COUNTS = {"curve": 100, "surface": 600}
_POOLING_DEVIATIONS = {"curve": 2.0, "surface": 1.0}  # in point spacings: each pools five or six points


class LocalFrames(NamedTuple):
    """Positions `(m, d)` and orthonormal axes `(m, d, d)`. Row 0 of each frame is the normal, the others tangents."""

    positions: Array
    axes: Array

    @property
    def normals(self) -> Array:
        return self.axes[:, 0]

    def apply_pose(self, pose: Pose) -> LocalFrames:
        """Transform the frames. Under a reflection the normals stay on the same side of the boundary."""
        return LocalFrames(pose(self.positions), self.axes @ pose.rotation.T)


class ProfilePoints(NamedTuple):
    """m evenly spaced points in barycentric coordinates of a reference shape.

    Attributes
    ----------
    vertices, weights : (2d - 1, m, d) arrays
        Barycentric coordinates of the points, then of their neighbours at minus and plus half a spacing along each
        tangent. Central differences of the neighbours give the tangents of a deformed shape.
    pooling : (m, m) array
        Each row averages over the neighbourhood of one point.
    """

    vertices: Indices
    weights: Array
    pooling: Array

    @staticmethod
    def from_reference(reference: Shape) -> ProfilePoints:
        """Distribute points over the parts of `reference` in proportion to their length or area."""
        sample_part = _sample_curve if reference.kind == "curve" else _sample_surface
        vertices, weights, kernels = [], [], []
        for part, vertex_indices in zip(reference.parts(), reference.part_vertex_indices, strict=True):
            count = max(round(_POINT_COUNTS[reference.kind] * part.measure / reference.measure), 1)
            stencil, distances = sample_part(part, count)
            vertices.append(vertex_indices[stencil.vertices])
            weights.append(stencil.weights)
            kernels.append(np.exp(-((distances / _POOLING_DEVIATIONS[reference.kind]) ** 2) / 2))
        pooling = scipy.linalg.block_diag(*kernels)
        pooling /= pooling.sum(axis=1, keepdims=True)
        return ProfilePoints(np.hstack(vertices), np.hstack(weights), pooling.astype(np.float32))

    @property
    def centres(self) -> BarycentricPoints:
        """The m points without their neighbours."""
        return BarycentricPoints(self.vertices[0], self.weights[0])

    def compute_frames(self, points: Array) -> LocalFrames:
        """Compute the local frames on the shape with the vertex positions `points`, `(n, d)`."""
        stencil = BarycentricPoints(self.vertices, self.weights).interpolate(points)
        tangents = normalise_vectors(stencil[2::2] - stencil[1::2])
        if len(tangents) == 1:
            return LocalFrames(stencil[0], np.stack([tangents[0, :, ::-1] * [1, -1], tangents[0]], axis=1))
        normals = normalise_vectors(np.cross(*tangents))
        return LocalFrames(stencil[0], np.stack([normals, tangents[0], np.cross(normals, tangents[0])], axis=1))


def _sample_curve(curve: Shape, count: int) -> tuple[BarycentricPoints, Array]:
    """Return the stencil `(3, count, 2)` and the pairwise distances in point spacings, `(count, count)`."""
    indices = np.arange(count)
    distances = np.abs(indices - indices[:, None])
    stencil = locate_on_curve(curve, (indices + np.array([[0.5], [0], [1]])) / count)
    return stencil, (np.minimum(distances, count - distances) if curve.closed else distances).astype(float)


def _sample_surface(surface: Shape, count: int) -> tuple[BarycentricPoints, Array]:
    """Return the stencil `(5, count, 3)` and the pairwise distances in point spacings, `(count, count)`."""
    from shapemodel.spatial.closest_points import find_closest_points
    from shapemodel.spatial.farthest_point_sampling import sample_even_barycentric_points

    samples, spacing = sample_even_barycentric_points(surface, count), np.sqrt(surface.measure / count)
    positions, normals = samples.interpolate(surface.points), normalise_vectors(samples.interpolate(surface.normals))
    # Tangents that follow the longest principal axis vary smoothly, so that one regressor can interpret them.
    principal_axis = np.linalg.svd(surface.points - surface.centroid, full_matrices=False)[2][0]
    second_tangents = normalise_vectors(np.cross(normals, principal_axis))
    first_tangents = np.cross(second_tangents, normals)
    offsets = np.stack([np.zeros_like(normals), -first_tangents, first_tangents, -second_tangents, second_tangents])
    closest = find_closest_points(surface, (positions + spacing / 2 * offsets).reshape(-1, 3))
    stencil = BarycentricPoints(closest.vertices.reshape(5, -1, 3), closest.barycentric_weights.reshape(5, -1, 3))
    is_same_side = normals @ normals.T > -0.5  # the two sides of a thin wall are not neighbours
    return stencil, np.where(is_same_side, scipy.spatial.distance.cdist(positions, positions) / spacing, np.inf)
