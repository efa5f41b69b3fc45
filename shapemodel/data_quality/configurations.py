"""Robust Procrustes statistics of point configurations `(s, k, d)` that may have missing points and mirror images."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.subsampling import select_even_indices

_MAX_SAMPLE_SIZE = 100  # specimens: enough for medians
_MEDOID_CANDIDATE_COUNT = 5  # the first estimate of the median shape; most candidates are free of errors
_ITERATION_COUNT = 2
_MAX_REFLECTED_DISTANCE = 0.5  # × the distance without reflection: a smaller gain may be due to noise
_MIN_SCALE = 0.01  # × the radius: the error of manual digitising, for sets that vary less
_SMALL_SAMPLE_SIZE = 4  # medians of s residuals are multiplied by 1 + 4 / s, since they are biased low and noisy


@dataclass(frozen=True, eq=False)
class MedianShape:
    """The coordinate-wise median of aligned configurations, at unit RMS radius, and their variation about it.

    Attributes
    ----------
    points : (k, d) array
        NaN for a point that fewer than two specimens have.
    sample : (s, k, d) array
        The aligned configurations from which it was estimated.
    """

    points: Array
    sample: Array

    @cached_property
    def point_scales(self) -> Array:
        """The typical residual of each point, `(k,)`; at least that of the median point."""
        scales = self.estimate_scale(np.linalg.norm(self.sample - self.points, axis=2))
        return np.asarray(np.fmax(scales, np.fmax(compute_nan_median(scales), _MIN_SCALE)))

    @cached_property
    def distance_scale(self) -> float:
        """The typical Procrustes distance of a specimen."""
        return float(np.maximum(self.estimate_scale(compute_rms_distances(self.sample, self.points)), _MIN_SCALE))

    def estimate_scale(self, residuals: Array) -> Array:
        """Return the median of the sample's `residuals`, `(s, ...)`, with a correction for small samples."""
        counts = np.maximum(np.isfinite(residuals).sum(axis=0), 1)
        return np.asarray(compute_nan_median(residuals) * (1 + _SMALL_SAMPLE_SIZE / counts))


def estimate_median_shape(configurations: Array) -> MedianShape:
    """Estimate the median shape of `configurations`, `(s, k, d)`, in which missing points are NaN."""
    sample = configurations[select_even_indices(len(configurations), _MAX_SAMPLE_SIZE)]
    most_complete = np.argsort(np.isnan(sample).sum(axis=(1, 2)), kind="stable")[:_MEDOID_CANDIDATE_COUNT]
    candidates = [_normalise_configuration(sample[index]) for index in most_complete]
    costs = [compute_nan_median(compute_procrustes_distances(sample, candidate)) for candidate in candidates]
    median = candidates[int(np.argmin(np.nan_to_num(costs, nan=np.inf)))]
    for _ in range(_ITERATION_COUNT):
        median = _normalise_configuration(compute_nan_median(align_configurations(sample, median)))
    aligned = align_configurations(sample, median)
    median[np.isfinite(aligned[..., 0]).sum(axis=0) < 2] = np.nan
    return MedianShape(median, aligned)


def align_configurations(
    configurations: Array, target: Array, is_excluded: Array | bool = False, *, reflect: bool = True
) -> Array:
    """Align `configurations`, `(s, k, d)`, to `target`, `(k, d)`, at equal size; `reflect` mirrors clear mirror images.

    The points in `is_excluded`, `(s, k)`, are transformed but do not influence the transform. The result is NaN for a
    configuration with fewer than three other points in common with `target`.
    """
    is_used = np.isfinite(configurations[..., 0] + target[:, 0]) & np.logical_not(is_excluded)
    counts = is_used.sum(axis=1)
    weights, mask = (is_used / np.maximum(counts, 1)[:, None])[:, None], is_used[..., None]
    centred = configurations - weights @ np.where(mask, configurations, 0)
    target_centres = weights @ np.nan_to_num(target)
    sources, targets = np.where(mask, centred, 0), np.where(mask, target - target_centres, 0)
    source_sizes, target_sizes = (np.sqrt(np.einsum("skd,skd->s", points, points)) for points in (sources, targets))
    left, singular_values, right = np.linalg.svd(sources.mT @ targets)
    # At equal size, the squared distance is proportional to the product of the sizes minus the signed singular values.
    best_costs = source_sizes * target_sizes - singular_values.sum(axis=1)
    is_reflection_weak = best_costs >= _MAX_REFLECTED_DISTANCE**2 * (best_costs + 2 * singular_values[:, -1])
    left[(is_reflection_weak | (not reflect)) & (np.linalg.det(left @ right) < 0), :, -1] *= -1
    scales = target_sizes / np.where((counts >= 3) & (source_sizes > 0), source_sizes, np.nan)
    return np.asarray(centred @ (scales[:, None, None] * left @ right) + target_centres)


def compute_procrustes_distances(configurations: Array, target: Array, *, reflect: bool = True) -> Array:
    """Return the RMS distance of each of `configurations`, `(s, k, d)`, from `target` after alignment."""
    return compute_rms_distances(align_configurations(configurations, target, reflect=reflect), target)


def compute_rms_distances(aligned: Array, target: Array) -> Array:
    """Return the RMS distance of each of `aligned`, `(s, k, d)`, from `target`, over the points that both have."""
    squares = np.einsum("skd,skd->sk", aligned - target, aligned - target)
    counts = np.isfinite(squares).sum(axis=1)
    return np.asarray(np.sqrt(np.nansum(squares, axis=1) / np.where(counts > 0, counts, np.nan)))


def compute_nan_median(values: Array) -> Array:
    """Return `numpy.nanmedian(values, axis=0)`, faster and without its warning for columns that are all NaN."""
    ordered, counts = np.sort(values, axis=0), np.isfinite(values).sum(axis=0, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, indices, axis=0)[0] for indices in ((counts - 1) // 2, counts // 2))
    return np.asarray((lower + upper) / 2)


def _normalise_configuration(points: Array) -> Array:
    observed = points[np.isfinite(points[:, 0])]
    if len(observed) == 0 or (radius := np.sqrt(observed.var(axis=0).sum())) == 0:
        return np.full_like(points, np.nan)
    return np.asarray((points - observed.mean(axis=0)) / radius)
