"""Training of the boundary regressor on stencils at known offsets from the examples' boundaries."""

from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.appearance.boundary_regression import BoundaryRegressor, compute_stencil_points, normalise_intensities
from shapemodel.appearance.neural_network import BATCH_SIZE, train_ensemble
from shapemodel.appearance.profile_points import LocalFrames, ProfilePoints
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.pose import Pose, compute_cayley_rotations
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.pyramid import Pyramid

_MAX_SAMPLE_COUNTS = {2: 40_000, 3: 150_000}  # over all images, by dimension: more hardly improve the accuracy
_MAX_COPY_COUNT = 12  # perturbed copies of one example
_EPOCH_COUNT = 4
_POSITION_CODE_COUNT = 24
_POSITION_CODE_WIDTH = 0.35  # in radii

# The perturbations imitate the errors of the active shape search, and variation in contrast.
_OFFSET_DEVIATIONS = (0.5, 2.5)  # in samples along the normal: the range over the copies
_SLIDING_DEVIATION = 0.5  # in spacings of the profile points
_MAX_MEAN_WEIGHT = 0.5  # the frames come from a blend of the example and the mean shape
_ROTATION_DEVIATION = 0.1  # of each frame, in radians
_LOG_SCALE_DEVIATION = 0.04
_LOG_GAIN_DEVIATION = 0.15
_BIAS_DEVIATION = 0.2


class TrainingSamples(NamedTuple):
    """The s samples of one image.

    Attributes
    ----------
    intensities : (s, p) array
    offsets : (s,) array
        From each stencil's centre to the boundary, in samples.
    point_indices : (s,) array
        The profile point of each sample.
    """

    intensities: Array
    offsets: Array
    point_indices: Indices


def sample_training_data(
    pyramid: Pyramid,
    example: Shape,
    pose: Pose,
    mean: Shape,
    profile_points: ProfilePoints,
    spacing: float,
    image_count: int,
    rng: np.random.Generator,
) -> TrainingSamples:
    """Sample stencils near the boundary of `example`, which `pose` maps into one of the `image_count` images."""
    point_count, dimension = len(profile_points.pooling), example.dimension
    copy_count = min(-(-_MAX_SAMPLE_COUNTS[dimension] // (image_count * point_count)), _MAX_COPY_COUNT)
    boundary_points = pose(_slide_points(example, profile_points, copy_count, rng))
    intensities, offsets = [], []
    for points in boundary_points:
        blended = example.points + rng.uniform(0, _MAX_MEAN_WEIGHT) * (mean.points - example.points)
        rotation_vectors = rng.normal(0, _ROTATION_DEVIATION, (point_count, dimension * (dimension - 1) // 2))
        axes = profile_points.compute_frames(blended).apply_pose(pose).axes @ compute_cayley_rotations(rotation_vectors)
        copy_spacing = spacing * np.exp(rng.normal(0, _LOG_SCALE_DEVIATION))
        offsets.append(rng.normal(0, rng.uniform(*_OFFSET_DEVIATIONS), point_count))
        frames = LocalFrames(points - copy_spacing * offsets[-1][:, None] * axes[:, 0], axes)
        stencil_points = compute_stencil_points(frames, copy_spacing)
        values = pyramid.sample_intensities(stencil_points, spacing)
        if rng.random() < 0.5:  # the border of a cropped training image must not become a feature
            values = np.where(pyramid.grid.contains_points(stencil_points)[..., None], values, rng.permutation(values))
        gain, bias = np.exp(rng.normal(0, _LOG_GAIN_DEVIATION)), rng.normal(0, _BIAS_DEVIATION)
        intensities.append(gain * normalise_intensities(values) + bias)
    is_inside = pyramid.grid.contains_points(boundary_points)
    return TrainingSamples(
        np.array(intensities, np.float32)[is_inside], np.array(offsets, np.float32)[is_inside], is_inside.nonzero()[1]
    )


def train_regressor(
    samples: dict[int, TrainingSamples], held_out_folds: list[Indices], mean: Shape, profile_points: ProfilePoints
) -> BoundaryRegressor:
    """Train one network for each fold, on the `samples` of the specimens whose indices the fold does not hold out."""
    descriptors = _compute_descriptors(mean, profile_points)
    intensities, offsets, point_indices = map(np.concatenate, zip(*samples.values(), strict=True))
    specimen_indices = np.repeat(list(samples), [len(image_samples.offsets) for image_samples in samples.values()])
    training_indices = [np.flatnonzero(~np.isin(specimen_indices, fold)) for fold in held_out_folds]
    inputs, step_count = np.hstack([intensities, descriptors[point_indices]]), _EPOCH_COUNT * len(offsets) // BATCH_SIZE
    ensemble = train_ensemble(inputs, offsets, training_indices, step_count, np.random.default_rng(0))
    return BoundaryRegressor(descriptors, ensemble)


def _compute_descriptors(mean: Shape, profile_points: ProfilePoints) -> Array:
    """Encode each profile point's location on the `mean` shape by its normal and radial basis functions, `(m, q)`."""
    from shapemodel.spatial.farthest_point_sampling import select_farthest_points

    frames = profile_points.compute_frames(mean.points)
    centres = frames.positions[select_farthest_points(frames.positions, _POSITION_CODE_COUNT)]
    distances = scipy.spatial.distance.cdist(frames.positions, centres) / (_POSITION_CODE_WIDTH * mean.radius)
    return np.hstack([frames.normals, np.exp(-(distances**2) / 2)]).astype(np.float32)


def _slide_points(shape: Shape, profile_points: ProfilePoints, copy_count: int, rng: np.random.Generator) -> Array:
    """Move each profile point at random along its own part of `shape`; returns `(copy_count, m, d)`."""
    from shapemodel.spatial.closest_points import find_closest_points

    positions, axes = profile_points.compute_frames(shape.points)
    point_count, dimension = positions.shape
    deviation = _SLIDING_DEVIATION * (shape.measure / point_count) ** (1 / (dimension - 1))
    points = positions + np.vecmat(rng.normal(0, deviation, (copy_count, point_count, dimension - 1)), axes[:, 1:])
    part_indices = shape.vertex_part_indices[profile_points.vertices[0, :, 0]]
    for part_index, part in enumerate(shape.parts()):
        queries = points[:, part_indices == part_index]
        closest = find_closest_points(part, queries.reshape(-1, dimension))
        points[:, part_indices == part_index] = closest.points.reshape(queries.shape)
    return np.asarray(points)
