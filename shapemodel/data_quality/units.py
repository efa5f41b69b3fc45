"""Detection of specimens whose coordinates are in other units than the rest."""

import statistics

import numpy as np

from shapemodel.geometry.arrays import Array

_MIN_GAP = 4  # the ratio between consecutive sizes that separates two clusters; growth is continuous
_MIN_RATIO = 7  # × the median size: the smallest change of metric units, 10, less the variation in size
_MAX_FALSE_ALARM_RATE = 1e-5  # per set, if the logarithms of the sizes are normally distributed
_CERTAIN_GAP, _CERTAIN_RATIO = 8, 300  # sufficient in a set that is too small or too diverse for the t test


def detect_other_units(sizes: Array, reference_sizes: Array | None = None) -> Array:
    """Return the ratio of each of `sizes`, `(s,)`, to the typical size if it indicates other units, and otherwise NaN.

    The typical sizes are `reference_sizes`, by default the largest cluster of `sizes`. An unknown size is NaN.
    """
    with np.errstate(divide="ignore"):
        logs, reference = np.log(sizes), np.log(sizes if reference_sizes is None else reference_sizes)
    reference = np.sort(reference[np.isfinite(reference)])
    cluster = max(np.split(reference, 1 + np.flatnonzero(np.diff(reference) > np.log(_MIN_GAP))), key=len)
    if len(cluster) < 2:
        return np.full(len(sizes), np.nan)
    gaps, offsets = np.maximum(cluster[0] - logs, logs - cluster[-1]), logs - statistics.median(cluster)
    is_outlier = np.isfinite(logs) & (gaps > np.log(_MIN_GAP)) & (np.abs(offsets) > np.log(_MIN_RATIO))
    if is_outlier.any():
        from scipy.special import stdtrit

        quantile = -stdtrit(len(cluster) - 1, _MAX_FALSE_ALARM_RATE / (2 * len(reference)))
        is_significant = np.abs(offsets) > quantile * cluster.std(ddof=1) * np.sqrt(1 + 1 / len(cluster))
        is_outlier &= is_significant | (gaps > np.log(_CERTAIN_GAP)) & (np.abs(offsets) > np.log(_CERTAIN_RATIO))
    return np.where(is_outlier, np.exp(offsets), np.nan)
