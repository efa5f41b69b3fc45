"""The prior on the pose that consistently recorded specimens imply, and the test that detects such a recording.

A pose search gives each specimen several candidates with costs. If the specimens were recorded in random poses, a
low-cost candidate lies within an angle τ of the recorded pose with a known probability. The test is the likelihood
ratio of "nine in ten specimens have such a candidate" to that null hypothesis.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.pose import compute_nearest_rotation
from shapemodel.geometry.subsampling import select_even_indices

COST_FACTOR = 2.0  # a candidate overrides the recorded pose only if its cost is lower by this factor
KEEP_POSE_KEY = "alignment/keep_pose"  # in `AlignedSet.correspondence_state`, if the user asserted a common orientation
MAX_TOLERANCE = np.radians(45)  # separates the poses of a shape with fourfold symmetry

_TESTED_ANGLES = np.radians([3, 6, 12, 24, 45])
_MIN_TOLERANCE = np.radians(20)  # shape differences alone change a fitted rotation by up to this much
_AGREEMENT_PROBABILITY = 0.9  # under the alternative hypothesis
_MIN_LOG_RATIO = np.log(1000)  # by Markov's inequality, random poses pass with probability below 0.001 per angle
_MIN_CONSISTENT_FRACTION = 0.75  # of the final poses: rules out two equally common orientations
_MAX_CENTRE_SPECIMEN_COUNT = 8  # specimens whose candidates are tried as the common orientation


@dataclass(frozen=True, eq=False)
class PosePrior:
    """The common `rotation` `(d, d)` of the recorded specimens, and the angle within which a pose agrees with it."""

    rotation: Array
    tolerance: float

    def is_consistent(self, rotations: Array) -> Array:
        """Whether each of `rotations` `(..., d, d)` is within the tolerance."""
        return np.asarray(compute_rotation_angles(rotations, self.rotation) <= self.tolerance)


def estimate_pose_prior(rotations: Array, costs: Array) -> PosePrior | None:
    """The prior of specimens that were recorded in a common orientation; None if there is no evidence of one.

    `rotations` `(s, k, d, d)` are each specimen's candidate poses, from a common frame to its input frame, and `costs`
    `(s, k)` their positive costs, padded with infinity. Candidates within `COST_FACTOR` of the best one count.
    """
    compute_null_probability = partial(compute_rotation_probability, dimension=rotations.shape[-1])
    is_competitive = costs <= COST_FACTOR * costs.min(axis=1, keepdims=True)
    centres = [
        (index, rotation)
        for index in select_even_indices(len(costs), _MAX_CENTRE_SPECIMEN_COUNT)
        for rotation in rotations[index, is_competitive[index]]
    ]
    tests = []
    for index, centre in centres:
        others = np.arange(len(costs)) != index
        angles = compute_rotation_angles(rotations[others], centre)
        tests.append(_test_agreement(angles, is_competitive[others], compute_null_probability))
    best = max(range(len(tests)), key=lambda index: tests[index][0])
    log_ratio, tolerance = tests[best]
    if log_ratio < _MIN_LOG_RATIO + np.log(len(centres)):
        return None
    is_consistent = is_competitive & PosePrior(centres[best][1], tolerance).is_consistent(rotations)
    return PosePrior(compute_nearest_rotation(rotations[is_consistent].mean(axis=0)), tolerance)


def estimate_tolerance(angles: Array, costs: Array, compute_null_probability: Callable[[Array], Array]) -> float | None:
    """The angle within which candidates agree with the recording; None if they do so no more often than by chance.

    `angles` and `costs` have shape `(m, k)`: k candidates for each of m independent comparisons.
    `compute_null_probability` is the distribution function of the angle under random recording.
    """
    is_competitive = costs <= COST_FACTOR * costs.min(axis=1, keepdims=True)
    log_ratio, tolerance = _test_agreement(angles, is_competitive, compute_null_probability)
    return tolerance if log_ratio >= _MIN_LOG_RATIO else None


def get_pose_prior(examples: AlignedSet | None, keep_pose: bool = False) -> PosePrior | None:
    """The prior on a new specimen's rotation from the frame of `examples`, from their unreflected members' poses.

    Where those show no common orientation, `keep_pose` asserts their mean, or the 3D identity if there are none.
    """
    rotations = np.array([pose.rotation for pose in examples.poses if pose.handedness == 1] if examples else [])
    if examples is None or len(rotations) == 0:
        return PosePrior(np.eye(3), MAX_TOLERANCE) if keep_pose else None
    mean_prior = PosePrior(compute_nearest_rotation(rotations.mean(axis=0)), MAX_TOLERANCE)
    if KEEP_POSE_KEY in examples.correspondence_state:
        return mean_prior
    prior = estimate_pose_prior(rotations[:, None], np.ones((len(rotations), 1)))
    if prior and prior.is_consistent(rotations).mean() >= _MIN_CONSISTENT_FRACTION:
        return prior
    return mean_prior if keep_pose else None


def compute_rotation_angles(first: Array, second: Array) -> Array:
    """Angles between orthogonal matrices `(..., d, d)`; at least π/2 if their handedness differs."""
    cosines = 1 - (first.shape[-1] - (first * second).sum(axis=(-2, -1))) / 2
    return np.asarray(np.arccos(cosines.clip(-1, 1)))


def compute_rotation_probability(angles: Array, dimension: int) -> Array:
    """The probability that a uniformly random rotation has at most each of the `angles`."""
    return np.asarray((angles if dimension == 2 else angles - np.sin(angles)) / np.pi)


def _test_agreement(
    angles: Array, is_competitive: Array, compute_null_probability: Callable[[Array], Array]
) -> tuple[float, float]:
    """The highest log-likelihood ratio over `_TESTED_ANGLES`, and the tolerance that its angle implies."""
    agrees = np.where(is_competitive, angles, np.inf).min(axis=1)[:, None] <= _TESTED_ANGLES
    union_bound = np.outer(is_competitive.sum(axis=1), compute_null_probability(_TESTED_ANGLES))
    null = np.minimum(union_bound, _AGREEMENT_PROBABILITY)
    ratios = np.where(agrees, _AGREEMENT_PROBABILITY / null, (1 - _AGREEMENT_PROBABILITY) / (1 - null))
    log_ratios = np.log(ratios).sum(axis=0)
    tolerance = np.clip(2 * _TESTED_ANGLES[log_ratios.argmax()], _MIN_TOLERANCE, MAX_TOLERANCE)
    return float(log_ratios.max()), float(tolerance)
