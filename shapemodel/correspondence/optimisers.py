"""SciPy's minimisers applied to an array of variables, with a history of the cost."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array
from shapemodel.parallel import Rng

MAX_ITERATION_COUNT = 300

_METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "l-bfgs": ("L-BFGS-B", {"ftol": 1e-6}),
    "conjugate-gradients": ("CG", {"gtol": 1e-3}),
    "nelder-mead": ("Nelder-Mead", {"maxfev": 20_000, "fatol": 1e-4, "xatol": 1e-2}),
}
_STALL_WINDOW = 10  # iterations
# An optimiser stops when the decrease in that window is below this fraction of the cost or of its total decrease.
_STALL_FRACTIONS = {"l-bfgs": 0.0001, "conjugate-gradients": 0.002, "nelder-mead": 0}
_SIMPLEX_STEP = 0.02  # the initial simplex changes one variable at a time by this much
_BRACKET_RADIUS = 1.0  # differential evolution searches this far from the start in each variable
_GENERATION_COUNT = 30
_POPULATION_SIZE = 40


def minimise_cost(
    compute_cost: Callable[[Array], Any],
    compute_gradient: Callable[[Array], Array] | None,
    start: Array,
    on_iteration: Callable[[], None],
    optimiser: str = "l-bfgs",
    max_iteration_count: int = MAX_ITERATION_COUNT,
) -> tuple[Array, Array]:
    """The variables at a local minimum, shaped like `start`, and the cost at the start and after each iteration.

    If `compute_gradient` is None, `compute_cost` must return the cost and its gradient.
    """
    method, options = _METHODS[optimiser]
    options = options | {"maxiter": None if optimiser == "nelder-mead" else max_iteration_count}
    history: list[float] = []

    def evaluate_flat(variables: Array) -> Any:
        result = compute_cost(variables.reshape(start.shape))
        if not history:
            history.append(result if compute_gradient else result[0])
        return result if compute_gradient else (result[0], result[1].ravel())

    def record_iteration(intermediate_result: Any) -> None:
        history.append(intermediate_result.fun)
        on_iteration()
        recent_decrease = history[-_STALL_WINDOW] - history[-1] if len(history) > _STALL_WINDOW else np.inf
        if recent_decrease < _STALL_FRACTIONS[optimiser] * min(history[0] - history[-1], abs(history[-1])):
            raise StopIteration

    jacobian: Any = (lambda flat: compute_gradient(flat.reshape(start.shape)).ravel()) if compute_gradient else True
    if optimiser == "nelder-mead":
        jacobian = None
        options["initial_simplex"] = start.ravel() + _SIMPLEX_STEP * np.eye(start.size + 1, start.size, -1)
    result = scipy.optimize.minimize(
        evaluate_flat, start.ravel(), method=method, jac=jacobian, callback=record_iteration, options=options
    )
    return result.x.reshape(start.shape), np.array(history)


def bracket_minimum(compute_cost: Callable[[Array], float], start: Array, rng: Rng) -> Array:
    """Variables near the global minimum, by a short differential evolution. Their cost is at most that of `start`."""
    generator = np.random.default_rng(rng)
    offsets = generator.uniform(-_BRACKET_RADIUS, _BRACKET_RADIUS, (_POPULATION_SIZE, start.size)) / 2
    result = scipy.optimize.differential_evolution(
        lambda variables: compute_cost(variables.reshape(start.shape)),
        np.add.outer(start.ravel(), [-_BRACKET_RADIUS, _BRACKET_RADIUS]),
        init=start.ravel() + offsets,
        x0=start.ravel(),
        maxiter=_GENERATION_COUNT,
        polish=False,
        rng=generator,
    )
    return np.asarray(result.x.reshape(start.shape))
