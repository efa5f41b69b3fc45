"""Initial poses for unordered points: align their principal axes with those of patches of the mean, then run ICP."""

from itertools import permutations, product

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.registration.rigid_icp import IcpStage, Matches, PoseBatch, run_multi_start_icp
from shapemodel.spatial.exhaustive_search import find_nearest_points
from shapemodel.spatial.farthest_point_sampling import sample_even_points

_SAMPLE_COUNT = 600  # points that represent the mean
_PATCH_FRACTIONS = (0.8, 0.62, 0.47, 0.35, 0.25)  # of the mean's samples
_PATCH_COUNT = 10  # for each fraction
_STAGES = (IcpStage(24, 3, 120), IcpStage(40, 8, 40), IcpStage(80, 12, 24))
_DUPLICATE_DISTANCE = 0.15  # relative to the points' radius: poses this close converge to the same fit
_DUPLICATE_SAMPLE_COUNT = 12  # points on which two poses are compared


def initialise_by_principal_axes(mean: Shape, points: Array, *, complete: bool, rigid: bool) -> list[Pose]:
    """Return the best distinct poses of `mean` on `points`, `(m, d)`, best first.

    Every prefix of `points` must be evenly spread, as after farthest-point sampling. If `complete`, the points cover
    the whole shape. If `rigid`, the scale is 1.
    """
    samples, radius = sample_even_points(mean, _SAMPLE_COUNT), compute_centroid_radius(points)
    min_matched_radius = mean.radius / 10

    def transform_to_model(poses: PoseBatch, sample_count: int, indices: Indices | slice = slice(None)) -> Array:
        offsets = points[:sample_count] - poses.translations[indices, None]
        return np.asarray(offsets @ (poses.rotations[indices] / poses.scales[indices, None, None]))

    def match(poses: PoseBatch, sample_count: int) -> Matches:
        observed, queries = points[:sample_count], transform_to_model(poses, sample_count)
        nearest = samples[find_nearest_points(samples[None], queries)]
        # The ratio of radii, unlike the least-squares scale, keeps the points from collapsing onto one location.
        matched_radii = np.maximum(compute_centroid_radius(nearest), min_matched_radius)
        scales = None if rigid else compute_centroid_radius(observed) / matched_radii
        return Matches(nearest, observed, np.linalg.norm(nearest - queries, axis=2).mean(axis=1) * poses.scales, scales)

    def is_duplicate(poses: PoseBatch, index: int, other_indices: Indices) -> Array:
        positions = transform_to_model(poses, _DUPLICATE_SAMPLE_COUNT, np.append(index, other_indices))
        distances = np.linalg.norm(positions[1:] - positions[0], axis=2).mean(axis=1)
        return np.asarray(distances * poses.scales[index] < _DUPLICATE_DISTANCE * radius)

    starts = _align_principal_axes(_select_patches(samples, complete), points, rigid)
    rotations, translations, scales, _ = run_multi_start_icp(starts, _STAGES, match, is_duplicate)[0]
    return list(map(Pose, rotations, translations, scales.tolist(), strict=True))


def _select_patches(samples: Array, complete: bool) -> list[Array]:
    """Return the mean's `samples` and, unless `complete`, the subsets nearest to each of several centres."""
    if complete:
        return [samples]
    neighbour_indices = np.linalg.norm(samples[:_PATCH_COUNT, None] - samples, axis=2).argsort(axis=1)
    sizes = [max(round(fraction * len(samples)), min(4, len(samples))) for fraction in _PATCH_FRACTIONS]
    return [samples, *(samples[indices[:size]] for size in sizes for indices in neighbour_indices)]


def _align_principal_axes(patches: list[Array], points: Array, rigid: bool) -> PoseBatch:
    """Return every pose that maps the principal axes of a patch onto those of `points`."""
    centre, radius, axes = _compute_principal_frame(points)
    patch_centres, patch_radii, patch_axes = map(np.array, zip(*map(_compute_principal_frame, patches), strict=True))
    permutation_matrices = _list_axis_rotations(points.shape[1])
    rotations = np.concatenate(axes.T @ permutation_matrices @ patch_axes[:, None])
    scales = np.repeat(np.ones(len(patches)) if rigid else radius / patch_radii, len(permutation_matrices))
    rotated_centres = np.vecdot(rotations, patch_centres.repeat(len(permutation_matrices), axis=0)[:, None])
    return PoseBatch(rotations, centre - scales[:, None] * rotated_centres, scales, np.arange(len(scales)))


def _compute_principal_frame(points: Array) -> tuple[Array, Array, Array]:
    """Return the centroid, the radius, and the principal axes as the rows of a rotation matrix."""
    axes = np.linalg.eigh(np.cov(points.T))[1].T
    axes[0] *= np.sign(np.linalg.det(axes))
    return points.mean(axis=0), compute_centroid_radius(points), axes


def _list_axis_rotations(dimension: int) -> Array:
    """Return the signed permutation matrices of determinant 1."""
    orders, signs = permutations(range(dimension)), product((1, -1), repeat=dimension)
    matrices = np.array([np.eye(dimension)[list(order)] * sign for order, sign in product(orders, signs)])
    return np.asarray(matrices[np.linalg.det(matrices) > 0])
