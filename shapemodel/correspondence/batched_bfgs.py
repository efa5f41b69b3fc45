"""BFGS on many small, independent problems at once.

SciPy would have to treat them as one problem, whose shared line search makes each solution depend on the others. Here
every row has its own step length, inverse Hessian and stopping test.
"""

from collections.abc import Callable

import numpy as np

from shapemodel.geometry.arrays import Array, Indices

_MAX_EVALUATION_COUNT = 60
_TOLERANCE = 3e-3  # of the cost: a row stops when the predicted decrease is smaller
_SUFFICIENT_DECREASE = 1e-4  # the constant of the Armijo condition
_BACKTRACKING_FACTOR = 0.5


def minimise_rows(
    compute_costs: Callable[[Array, Indices], tuple[Array, Array]], start: Array, hessians: Array
) -> tuple[Array, Array]:
    """A local minimum `(s, m)` near each row of `start`, and its cost `(s,)`, which must be positive.

    `compute_costs(variables, indices)` returns the costs and gradients of the problems at `indices`. `hessians`
    `(s, m, m)` are positive definite approximations at `start`.
    """
    variables, inverse_hessians = start.copy(), np.linalg.inv(hessians)
    active, step_lengths = np.arange(len(start)), np.ones(len(start))
    costs, gradients = compute_costs(variables, active)
    for _ in range(_MAX_EVALUATION_COUNT):
        steps = -step_lengths[:, None] * np.matvec(inverse_hessians, gradients)
        slopes = np.vecdot(gradients, steps)
        if not (is_active := -slopes > _TOLERANCE * costs[active]).all():
            state = active, gradients, inverse_hessians, step_lengths, steps, slopes
            active, gradients, inverse_hessians, step_lengths, steps, slopes = (values[is_active] for values in state)
            if len(active) == 0:
                break
        trial_costs, trial_gradients = compute_costs(variables[active] + steps, active)
        _update_inverse_hessians(inverse_hessians, steps, trial_gradients - gradients)
        is_accepted = trial_costs <= costs[active] + _SUFFICIENT_DECREASE * slopes
        variables[active[is_accepted]] += steps[is_accepted]
        costs[active[is_accepted]], gradients[is_accepted] = trial_costs[is_accepted], trial_gradients[is_accepted]
        step_lengths = np.where(is_accepted, 1, _BACKTRACKING_FACTOR * step_lengths)
    return variables, costs


def _update_inverse_hessians(inverse_hessians: Array, steps: Array, gradient_changes: Array) -> None:
    """Apply the BFGS update in place, to the rows whose curvature along the step is positive."""
    curvatures = np.vecdot(steps, gradient_changes)
    scaled_steps = steps / np.where(curvatures > 0, curvatures, np.inf)[:, None]
    images = np.matvec(inverse_hessians, gradient_changes)
    correction = (steps + np.vecdot(gradient_changes, images)[:, None] * scaled_steps) / 2 - images
    inverse_hessians += np.stack([scaled_steps, correction], axis=2) @ np.stack([correction, scaled_steps], axis=1)
