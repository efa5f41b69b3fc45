"""Detection of mirror images among specimens whose points correspond."""

import numpy as np

from shapemodel.alignment.procrustes import align_points
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.subsampling import select_even_indices

_MIN_DISTANCE_RATIO = 2  # a smaller gain from reflection is ordinary shape variation
_DISTANCE_FLOOR = 1e-6  # relative to the radius: smaller distances are rounding error
_MIN_SEPARATION = 2.5  # standard deviations between a chiral set and the achiral configurations
_SMALL_SAMPLE_SEPARATION = 6  # divided by the specimen count and added, since few specimens can separate by chance
_MIN_CHIRALITY_RATIO = 2  # of the median chirality to the median squared distance from the mean
_SMALL_SAMPLE_CHIRALITY = 0.04  # in squared radii, divided by the specimen count: less may be digitising noise
_MIN_SPECIMEN_CHIRALITY = 0.3  # of a mirror image, relative to the median
_MAX_EXAMPLE_COUNT = 500  # enough to estimate that separation


def is_mirror_image(points: Array, target: Array) -> Array:
    """Whether reflection halves the Procrustes distance from each of `points` `(..., n, d)` to `target` `(n, d)`."""
    direct, reflected = _compute_distances(points, target)
    return np.asarray(direct > _MIN_DISTANCE_RATIO * reflected + _DISTANCE_FLOOR)


def detect_mirror_images(points: Array, examples: Array) -> Array:
    """Whether each of `points` `(s, n, d)` is a mirror image of the majority of `examples` `(e, n, d)`.

    Nearly collinear or coplanar configurations change handedness through noise or bending. No specimen is a mirror
    image of such a set: the examples' chirality, the difference between their squared distances from the mean with
    and without reflection, must be bounded away from zero and exceed their variation.
    """
    examples = examples[select_even_indices(len(examples), _MAX_EXAMPLE_COUNT)]
    mean = _compute_majority_mean(examples)
    squared_distances = _compute_distances(examples, mean) ** 2
    chirality = np.abs(squared_distances[0] - squared_distances[1])
    median_chirality = np.median(chirality)
    robust_sd = np.quantile(np.abs(chirality - median_chirality), 0.8) / 1.28
    min_chirality = max(
        (_MIN_SEPARATION + _SMALL_SAMPLE_SEPARATION / len(examples)) * robust_sd,
        _MIN_CHIRALITY_RATIO * np.median(squared_distances.min(axis=0)),
        _SMALL_SAMPLE_CHIRALITY / len(examples),
    )
    direct, reflected = _compute_distances(points, mean) ** 2
    return np.asarray(
        (median_chirality > min_chirality) & (direct - reflected > _MIN_SPECIMEN_CHIRALITY * median_chirality)
    )


def _compute_distances(points: Array, target: Array) -> Array:
    """Procrustes distances `(2, ...)` from `points` and their reflections to `target`, relative to its radius."""
    variants = points, Pose.reflection(target.shape[1])(points)
    distances = [compute_centroid_radius(align_points(variant, target) - target) for variant in variants]
    return np.asarray(distances / compute_centroid_radius(target))


def _compute_majority_mean(points: Array) -> Array:
    """The mean of the specimens of the more frequent handedness; in a tie, of the first specimen's."""
    direct, reflected = _compute_distances(points, points[0])
    matches_first = direct <= reflected
    majority = points[matches_first if matches_first.mean() >= 0.5 else ~matches_first]
    return np.asarray(align_points(majority, majority[0]).mean(axis=0))
