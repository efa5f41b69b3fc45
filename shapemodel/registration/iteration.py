"""The damped Gauss-Newton iteration, for targets that are recomputed at every step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shapemodel.model.process import GaussianProcess
from shapemodel.registration.solver import (
    Placement,
    Targets,
    apply_step,
    count_pose_parameters,
    select_free_parameters,
    solve_gauss_newton_step,
)

_MAX_POSE_STEP = 0.5  # in radians and in log scale: the linearisation of the pose is invalid beyond this
_BACKTRACKING_FACTOR = 0.33
_MAX_BACKTRACK_COUNT = 2  # a step that still raises the cost at a tenth of its length starts from an optimum
_CONVERGENCE_TOLERANCE = 0.05  # in the cost, a negative log-density


class Iterate(NamedTuple):
    """A placement, the targets at it, and its cost including the prior on the coefficients (NaN if unknown)."""

    placement: Placement
    targets: Targets
    cost: float


def run_gauss_newton(
    process: GaussianProcess,
    start: Placement,
    evaluate: Callable[[Placement], tuple[Targets, float | None]],
    step_count: int,
    *,
    rigid: bool = False,
    fixed_pose: bool = False,
    max_scale_ratio: float = np.inf,
) -> Iterate:
    """Minimise a cost over pose and coefficients by Gauss-Newton steps with backtracking.

    Parameters
    ----------
    process : GaussianProcess
    start : Placement
        Its coefficients are truncated or zero-padded to `process.rank`.
    evaluate : function
        Returns the targets at a placement and the cost of the data there. A step that raises the total cost is
        shortened. If the cost is None, every step is accepted.
    step_count : int
        The maximum number of accepted steps.
    rigid, fixed_pose : bool
        Whether the scale, or the whole pose, is held constant.
    max_scale_ratio : float
        A step that changes the scale of `start` by more than this factor is shortened.
    """
    free_indices = select_free_parameters(process, rigid=rigid, fixed_pose=fixed_pose)
    dimension = process.mean.shape[1]

    def create_iterate(placement: Placement) -> Iterate:
        targets, data_cost = evaluate(placement)
        prior_cost = float(placement.coefficients @ placement.coefficients) / 2
        if data_cost is None:
            return Iterate(placement, targets, np.nan)
        return Iterate(placement, targets, np.inf if np.isnan(data_cost) else data_cost + prior_cost)

    current = create_iterate(start.with_rank(process.rank))
    if np.isinf(current.cost):
        return current
    for _ in range(step_count):
        step = solve_gauss_newton_step(process, current.placement, current.targets, free_indices)
        step /= max(1, np.abs(step[: count_pose_parameters(dimension) - dimension]).max() / _MAX_POSE_STEP)
        for _ in range(_MAX_BACKTRACK_COUNT + 1):
            placement = apply_step(current.placement, step)
            is_scale_valid = 1 / max_scale_ratio < placement.pose.scale / start.pose.scale < max_scale_ratio
            if is_scale_valid and not (trial := create_iterate(placement)).cost > current.cost:
                break
            step *= _BACKTRACKING_FACTOR
        else:
            break
        current, decrease = trial, current.cost - trial.cost
        if decrease < _CONVERGENCE_TOLERANCE:
            break
    return current
