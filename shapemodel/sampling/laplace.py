"""The Laplace approximation of a density without a gradient, by Newton's method on finite differences."""

from collections.abc import Callable

import numpy as np

from shapemodel.sampling.density import Array, Gaussian, LogDensity, evaluate_in_batches

_MAX_ITERATION_COUNT = 40  # a smooth density needs fewer than ten
_DIFFERENCE_STEP = 0.3  # in standard deviations: wide enough to ignore roughness that a sampler would not resolve
_MAX_WIDENING = 3.0  # of any direction in one iteration; it also bounds the step where the curvature vanishes
_LINE_SEARCH_FRACTIONS = np.concatenate([[0], 3.0 ** -np.arange(7)])
_CONVERGENCE_TOLERANCE = 0.05  # in log-density


def fit_laplace(log_density: LogDensity, start: Gaussian) -> Gaussian:
    """Return the Gaussian with the mode and curvature of `log_density`. `start` gives the initial point and scales."""

    def evaluate(states: Array) -> Array:
        return evaluate_in_batches(log_density, states[0])[None]

    centres, factors, _ = fit_laplace_batch(evaluate, start.centre[None], start.factor[None], _MAX_ITERATION_COUNT)
    return Gaussian(centres[0], factors[0])


def compute_log_mass(log_density: LogDensity, gaussian: Gaussian) -> float:
    """Return the Laplace estimate of the log of the integral of the density, up to `p log(2π) / 2`."""
    return float(np.fmax(log_density(gaussian.centre[None])[0], -np.inf) + np.linalg.slogdet(gaussian.factor)[1])


def fit_laplace_batch(
    log_densities: Callable[[Array], Array], centres: Array, factors: Array, max_iteration_count: int
) -> tuple[Array, Array, Array]:
    """Return the modes `(b, p)`, covariance factors `(b, p, p)` and peak log-densities `(b,)` of b densities.

    `log_densities` maps s states of each density, `(b, s, p)`, to `(b, s)`. `centres` and `factors` are initial values.
    """
    density_count, size = centres.shape
    (rows, columns), density_indices, diagonal = np.triu_indices(size, 1), np.arange(density_count), np.arange(size)
    axes = _DIFFERENCE_STEP * np.eye(size)
    stencil = np.concatenate([np.zeros((1, size)), axes, -axes, axes[rows] + axes[columns]])
    for _ in range(max_iteration_count):
        values = log_densities(centres[:, None] + stencil @ factors.mT)
        # If the stencil crosses the boundary of the support, the iteration only shrinks it.
        is_inside = np.isfinite(values).all(axis=1, keepdims=True)
        differences = np.subtract(values[:, 1:], values[:, :1], out=np.zeros_like(values[:, 1:]), where=is_inside)
        forward, backward, mixed = differences[:, :size], differences[:, size : 2 * size], differences[:, 2 * size :]
        hessians = np.empty((density_count, size, size))
        hessians[:, diagonal, diagonal] = np.where(is_inside, forward + backward, -4 * _DIFFERENCE_STEP**2)
        hessians[:, rows, columns] = hessians[:, columns, rows] = mixed - forward[:, rows] - forward[:, columns]
        curvatures, directions = np.linalg.eigh(-hessians / _DIFFERENCE_STEP**2)
        curvatures = np.maximum(np.abs(curvatures), _MAX_WIDENING**-2)
        gradients = (forward - backward)[:, None] / (2 * _DIFFERENCE_STEP)
        newton_steps = gradients @ directions / curvatures[:, None] @ (factors @ directions).mT
        trials = centres[:, None] + _LINE_SEARCH_FRACTIONS[:, None] * newton_steps
        trial_values = np.fmax(log_densities(trials), -np.inf)
        peaks, centres = trial_values.max(axis=1), trials[density_indices, trial_values.argmax(axis=1)]
        factors = factors @ (directions / np.sqrt(curvatures)[:, None])
        if (peaks <= trial_values[:, 0] + _CONVERGENCE_TOLERANCE).all() and (np.abs(np.log(curvatures)) < 1).all():
            break
    return centres, factors, peaks
