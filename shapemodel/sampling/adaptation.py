"""Warm-up: adaptation of the step sizes and the Gaussian approximation, before any draw is retained.

Chains are never moved to one another. Their densities do not tell the masses of the modes that they are in, so moving
them would hide a mode from R-hat.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from shapemodel.sampling.density import Array, Gaussian, Guide
from shapemodel.sampling.emcee_backend import Ensemble

_CURVATURE_SAMPLE_COUNT = 12  # states per window at which the curvature matrix is averaged
_WIDENING_EXPONENT = 0.6  # of a direction's measured standard deviation: wide directions are often curved as well


def run_warm_up(ensemble: Ensemble, window_lengths: Sequence[int]) -> None:
    """Tune the step sizes in every window, and the Gaussian approximation after each but the last."""
    for length in window_lengths[:-1]:
        adapt_guide(ensemble, ensemble.advance(length, tune=True)[:, length // 4 :])
    for length in window_lengths[-1:]:
        ensemble.advance(length, tune=True)
        ensemble.set_guide(ensemble.guide)


def adapt_guide(ensemble: Ensemble, states: Array) -> None:
    """Refit the ensemble's Gaussian approximation to its recent `states`, `(chain, draw, p)`."""
    guide, has_moved = ensemble.guide, (states[:, 1:] != states[:, :-1]).any(axis=(1, 2))
    ensemble.set_guide(_refit_guide(guide, states[has_moved]) if has_moved.any() else guide)


def _refit_guide(guide: Guide, states: Array) -> Guide:
    draws = np.concatenate(states)
    if guide.density.curvature is None:
        gaussian = _blend_moments(guide.gaussian, states)
    else:
        selected = draws[np.linspace(0, len(draws) - 1, _CURVATURE_SAMPLE_COUNT).astype(int)]
        precision = reduce(np.add, map(guide.density.curvature, selected)) / len(selected)
        gaussian = Gaussian.from_precision(draws.mean(axis=0), precision)
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(gaussian.whiten(draws).T)))
    sampling_error = np.sqrt(draws.shape[1] / len(draws))  # the Marchenko-Pastur excess of the largest deviation
    deviations = np.maximum(1, np.sqrt(np.abs(variances)) - sampling_error)
    scale_factors = deviations**_WIDENING_EXPONENT
    widened = Gaussian(gaussian.centre, gaussian.factor @ (directions * scale_factors))
    return Guide(guide.density, widened, float((deviations / scale_factors).max()))


def _blend_moments(gaussian: Gaussian, states: Array) -> Gaussian:
    """Return `gaussian` moved toward the moments of `states`, by a weight that grows with their effective number."""
    draws, whitened = np.concatenate(states), gaussian.whiten(states)
    effective_count = (np.diff(whitened, axis=1) ** 2).sum() / (4 * whitened.var(axis=(0, 1)).sum())
    weight = effective_count / (effective_count + draws.shape[1] ** 2 / 2)
    covariance = (1 - weight) * gaussian.covariance + weight * np.atleast_2d(np.cov(draws.T))
    return Gaussian((1 - weight) * gaussian.centre + weight * draws.mean(axis=0), np.linalg.cholesky(covariance))
