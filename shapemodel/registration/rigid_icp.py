"""Iterative closest points (ICP) from many initial poses at once, with the worst poses pruned after each stage."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.procrustes import estimate_similarity_transforms
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.registration.non_maximum_suppression import suppress_non_maxima


class PoseBatch(NamedTuple):
    """c poses, and the index of the initial pose from which each descends.

    Attributes
    ----------
    rotations : (c, d, d) array
    translations : (c, d) array
    scales, start_indices : (c,) arrays
    """

    rotations: Array
    translations: Array
    scales: Array
    start_indices: Indices


class IcpStage(NamedTuple):
    """The number of points to match, of ICP steps, and of distinct poses that go on to the next stage."""

    sample_count: int
    step_count: int
    retained_count: int


class Matches(NamedTuple):
    """The point pairs under each of c poses.

    Attributes
    ----------
    source : (c, m, d) array
        Points of the moving shape, before the pose is applied.
    target : (c, m, d) or (m, d) array
    costs : (c,) array
        Of the poses under which the points were matched; lower is better.
    scales : (c,) array, optional
        The scales of the next poses. By default the scales are unchanged.
    """

    source: Array
    target: Array
    costs: Array
    scales: Array | None = None


def run_multi_start_icp(
    starts: PoseBatch,
    stages: Sequence[IcpStage],
    match: Callable[[PoseBatch, int], Matches],
    is_duplicate: Callable[[PoseBatch, int, Indices], Array],
) -> tuple[PoseBatch, Array]:
    """Return the best distinct poses and their costs, in ascending cost.

    Parameters
    ----------
    starts : PoseBatch
    stages : sequence of IcpStage
    match : function
        Returns the `Matches` for a batch of poses and a stage's `sample_count`.
    is_duplicate : function
        Given a batch, an index into it and other indices, returns whether each of those poses duplicates that one.
    """
    poses, costs = starts, np.zeros(len(starts.scales))
    for stage in stages:
        for _ in range(stage.step_count):
            matches = match(poses, stage.sample_count)
            scales = poses.scales if matches.scales is None else matches.scales
            source = matches.source * scales[:, None, None]
            rotations, translations, _ = estimate_similarity_transforms(source, matches.target, scaling=False)
            poses = PoseBatch(rotations, translations, scales, poses.start_indices)
        costs = match(poses, stage.sample_count).costs
        retained = suppress_non_maxima(-costs, partial(is_duplicate, poses), stage.retained_count)
        poses, costs = PoseBatch(*(field[retained] for field in poses)), costs[retained]
    return poses, costs
