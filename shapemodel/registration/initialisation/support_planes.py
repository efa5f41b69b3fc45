"""Initial poses of a surface from the planes that its silhouettes show to be tangent to its convex hull."""

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.pose import Pose, compute_cayley_rotations
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.imaging.silhouette import Silhouette
from shapemodel.registration.non_maximum_suppression import suppress_non_maxima

_ROTATION_COUNT = 4000
# The cost of an elongated shape is dominated by errors of tilt, which hide its rotation about the long axis. The best
# rotations are therefore refined by a random search with these standard deviations, in radians.
_REFINEMENT_DEVIATIONS = (0.1, 0.05, 0.025)
_REFINED_COUNT, _PERTURBATION_COUNT = 160, 20
_DIRECTION_COUNT = 16  # of the support planes in each view
_HULL_POINT_COUNT = 150
_MIN_SEPARATION = 0.4  # radians between two returned poses: closer ones converge to the same optimum
_BORDER_TOLERANCE = 1.0  # pixels
_RANK_TOLERANCE = 1e-9


def estimate_support_poses(
    points: Array, silhouettes: list[Silhouette], scale: float | None, pose_count: int, rng: np.random.Generator
) -> list[Pose]:
    """Return distinct poses under which `points`, `(n, 3)`, best touch the silhouettes' support planes, best first.

    For a rotation R, the plane `n·x + d = 0` touches the points if `n·t + s h(Rᵀn) + d = 0`, where h is their support
    function. This is linear in the translation t and the scale s, which are solved for unless `scale` is given.
    """
    planes = np.vstack([_find_support_planes(silhouette) for silhouette in silhouettes])
    normals, offsets, centroid = planes[:, :3], planes[:, 3], points.mean(axis=0)
    hull = points[scipy.spatial.ConvexHull(points, qhull_options="QJ").vertices] - centroid
    hull = hull[select_even_indices(len(hull), _HULL_POINT_COUNT)].astype(np.float32)
    solve_translation = np.linalg.pinv(normals, rtol=_RANK_TOLERANCE)
    projector = np.eye(len(planes)) - normals @ solve_translation  # removes what a translation explains

    def solve(rotations: Array) -> tuple[Array, Array, Array]:
        """Return the cost, the scale and the translation of each of `rotations`, `(k, 3, 3)`."""
        directions = (normals @ rotations).astype(np.float32)
        supports = np.column_stack([(hull @ direction.T).max(axis=0) for direction in directions.swapaxes(0, 1)])
        coefficients, targets = supports @ projector, -offsets @ projector
        scales = coefficients @ targets / np.vecdot(coefficients, coefficients)
        scales = scales if scale is None else np.full(len(rotations), scale)
        costs = np.where(scales > 0, np.linalg.norm(scales[:, None] * coefficients - targets, axis=1), np.inf)
        return costs, scales, -(scales[:, None] * supports + offsets) @ solve_translation.T

    rotations = scipy.spatial.transform.Rotation.random(_ROTATION_COUNT, rng=rng).as_matrix()
    rotations = rotations[solve(rotations)[0].argsort()[:_REFINED_COUNT]]
    for deviation in _REFINEMENT_DEVIATIONS:
        steps = deviation * rng.standard_normal((_REFINED_COUNT, _PERTURBATION_COUNT, 3))
        steps[:, 0] = 0
        trials = compute_cayley_rotations(steps) @ rotations[:, None]
        trial_costs = solve(trials.reshape(-1, 3, 3))[0].reshape(steps.shape[:2])
        rotations = trials[np.arange(_REFINED_COUNT), trial_costs.argmin(axis=1)]
    costs, scales, translations = solve(rotations)

    def is_duplicate(index: int, other_indices: Array) -> Array:
        traces = np.einsum("kij,ij->k", rotations[other_indices], rotations[index])
        return np.asarray(traces > 1 + 2 * np.cos(_MIN_SEPARATION))

    indices = suppress_non_maxima(-costs, is_duplicate, pose_count)
    return [
        Pose(rotations[index], translations[index] - scales[index] * rotations[index] @ centroid, float(scales[index]))
        for index in indices
        if scales[index] > 0
    ]


def _find_support_planes(silhouette: Silhouette) -> Array:
    """Return the planes `(k, 4)` that touch the silhouette from outside, except where the image border truncates it."""
    angles = np.linspace(0, 2 * np.pi, _DIRECTION_COUNT, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    extremes = silhouette.points[(silhouette.points @ directions.T).argmax(axis=0)]
    border_supports = (silhouette.border_points @ directions.T).max(axis=0, initial=-np.inf)
    is_tangent = np.vecdot(extremes, directions) > border_supports + _BORDER_TOLERANCE
    return silhouette.camera.back_project_lines(extremes[is_tangent], directions[is_tangent])
