"""The likelihood of points on a surface around one mode: distances from quadric patches that move with the shape."""

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.likelihoods.kernel_term import build_kernel_term
from shapemodel.likelihoods.point_kernels import PatchData, as_coordinate_rows
from shapemodel.likelihoods.protocol import Instances
from shapemodel.likelihoods.term import LikelihoodTerm, NoiseModel
from shapemodel.mesh.topology import build_averaging_matrix
from shapemodel.registration.solver import Targets
from shapemodel.spatial.closest_points import ClosestPoints

_SMOOTHING_PASS_COUNT = 2  # of the normals: frozen noise in them would keep the patches from sliding
_MIN_ASPECT_RATIO = 0.05  # of a triangle: across a thinner one, the change of the normal is mostly noise


def build_patch_term(
    site_indices: Indices, surface: Shape, closest: ClosestPoints, observed: Array, noise_model: NoiseModel
) -> LikelihoodTerm:
    """Return the Gaussian term of `observed`, `(m, 3)`, on quadric patches of `surface` at their `closest` points.

    `surface` is the most probable shape, on the model's `site_indices`. Its patches move with the shape, so that the
    density is smooth and needs no closest-point search.
    """
    vertex_normals, averaging = surface.normals, build_averaging_matrix(surface)
    for _ in range(_SMOOTHING_PASS_COUNT):
        vertex_normals = normalise_vectors(averaging @ vertex_normals)
    corners, corner_normals = surface.points[closest.vertices], vertex_normals[closest.vertices]
    normals = normalise_vectors(closest.barycentric_points.interpolate(vertex_normals))
    projectors = np.eye(3) - normals[:, :, None] * normals[:, None]
    edges, normal_changes = ((values[:, 1:] - values[:, :1]) @ projectors for values in (corners, corner_normals))
    curvatures = np.linalg.pinv(edges, rcond=_MIN_ASPECT_RATIO) @ normal_changes
    curvatures = (curvatures + curvatures.mT) / 2
    sites = BarycentricPoints.from_vertices(np.arange(len(observed)))

    def compute_targets(instance: Instances) -> Targets:
        offsets = observed - instance.points[0]
        normal_changes = np.vecdot(curvatures, offsets[:, None])
        residuals, directions = np.vecdot(normals + normal_changes / 2, offsets), normals + normal_changes
        target_points = instance.points[0] + directions * (residuals / np.vecdot(directions, directions))[:, None]
        deviation = np.sqrt(noise_model.compute_variance(instance.scale, instance.noise))
        return Targets(*sites, target_points, directions[:, None] / deviation)

    data = PatchData(as_coordinate_rows(observed), as_coordinate_rows(normals), np.ascontiguousarray(curvatures.T))
    return build_kernel_term(
        data,
        noise_model._replace(residual_count=len(observed)),
        site_indices=site_indices[closest.vertices],
        site_weights=closest.barycentric_weights,
        compute_targets=compute_targets,
        needs_recentring=True,  # the optimum is biased toward a large scale, and patches resist sliding away from it
    )
