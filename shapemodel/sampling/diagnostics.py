"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021), for all quantities at once.

The values equal ArviZ's. Importing ArviZ, and its loop over quantities, each take longer than a landmark fit.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.sampling.density import Array

MAX_R_HAT = 1.01
MIN_ESS = 400
_TAIL_PROBABILITY = 0.05


class Diagnostics(NamedTuple):
    """The largest R-hat, and the smallest bulk and tail effective sample sizes, over the monitored quantities."""

    r_hat: float
    ess: float
    tail_ess: float

    @property
    def converged(self) -> bool:
        return self.r_hat < MAX_R_HAT and self.ess >= MIN_ESS


def compute_diagnostics(draws: Array) -> Diagnostics:
    """Return the convergence diagnostics of `draws`, `(chain, draw, quantity)`."""
    chains, half_length = np.moveaxis(draws, 2, 0), draws.shape[1] // 2
    values = np.concatenate([chains[..., :half_length], chains[..., -half_length:]], axis=1)
    if (np.ptp(values, axis=2) == 0).all(axis=1).any():  # no chain has moved
        return Diagnostics(np.inf, 0.0, 0.0)
    sorted_values = np.sort(values.reshape(len(values), -1), axis=1)
    positions = (sorted_values.shape[1] - 1) * np.array([_TAIL_PROBABILITY, 0.5, 1 - _TAIL_PROBABILITY])
    lower, median, upper = sorted_values[:, positions.astype(int)].T[..., None, None]
    bulk_scores, folded_scores = _compute_normal_scores(values), _compute_normal_scores(np.abs(values - median))
    r_hat = max(_compute_r_hat(bulk_scores).max(), _compute_r_hat(folded_scores).max())
    tail_ess = _compute_ess(np.concatenate([values <= lower, values <= upper]).astype(np.float32))
    return Diagnostics(float(r_hat), float(_compute_ess(bulk_scores).min()), float(tail_ess.min()))


def _compute_normal_scores(values: Array) -> Array:
    """Replace each quantity's draws, `(quantity, chain, draw)`, by the normal quantiles of their mean ranks."""
    draw_count = values[0].size
    quantiles, scores = _tabulate_normal_quantiles(draw_count), np.empty((len(values), draw_count), np.float32)
    is_run_edge = np.ones(draw_count + 1, dtype=bool)
    for quantity_scores, draws in zip(scores, values.reshape(len(values), -1), strict=True):
        order = draws.argsort()
        sorted_draws = draws[order]
        np.not_equal(sorted_draws[1:], sorted_draws[:-1], out=is_run_edge[1:-1])
        edges = is_run_edge.nonzero()[0]
        quantity_scores[order] = quantiles[edges[1:] + edges[:-1]].repeat(edges[1:] - edges[:-1])
    return scores.reshape(values.shape)


@lru_cache(maxsize=4)
def _tabulate_normal_quantiles(draw_count: int) -> Array:
    """Return the normal quantile of every half-integer rank r among `draw_count` draws, at index `2 r − 1`."""
    ranks = np.arange(1, 2 * draw_count + 1) / 2
    return np.asarray(scipy.special.ndtri((ranks - 3 / 8) / (draw_count + 1 / 4)), dtype=np.float32)


def _compute_r_hat(values: Array) -> Array:
    """Return R-hat for each quantity of `values`, `(quantity, chain, draw)`."""
    within, between = values.var(axis=2, ddof=1).mean(axis=1), values.mean(axis=2).var(axis=1, ddof=1)
    return np.asarray(np.sqrt(1 - 1 / values.shape[2] + between / np.maximum(within, 1e-30)))


def _compute_ess(values: Array) -> Array:
    """Return the effective sample size of each quantity, by Geyer's initial monotone sequence estimator."""
    length, draw_count = values.shape[2], values[0].size
    chain_means = values.mean(axis=2, keepdims=True)
    padded_length = scipy.fft.next_fast_len(2 * length, real=True)
    power = np.abs(scipy.fft.rfft(values - chain_means, padded_length)) ** 2
    autocovariance = scipy.fft.irfft(power.mean(axis=1), padded_length)[:, :length] / length
    within = autocovariance[:, :1] * length / (length - 1)
    total = np.maximum(autocovariance[:, :1] + chain_means.var(axis=1, ddof=1), 1e-30)
    autocorrelation = 1 - (within - autocovariance) / total
    autocorrelation[:, 0] = 1
    pair_count = max((length - 1) // 2, 1)
    first_terms, second_terms = autocorrelation[:, 0 : 2 * pair_count : 2], autocorrelation[:, 1 : 2 * pair_count : 2]
    pair_sums = np.minimum.accumulate(first_terms + second_terms, axis=1)
    pair_sums[:, -1] = 0
    first_excluded = first_terms[np.arange(len(values)), (pair_sums > 0).sum(axis=1)]
    autocorrelation_time = 2 * np.maximum(pair_sums, 0).sum(axis=1) - 1 + np.maximum(first_excluded, 0)
    return np.asarray(draw_count / np.maximum(autocorrelation_time, 1 / np.log10(draw_count)))
