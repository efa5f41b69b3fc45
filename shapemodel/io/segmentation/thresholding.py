"""Classification of arrays as labels, probabilities or signed distances, and their conversion to labels."""

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array

_MIN_BETWEEN_CLASS_VARIANCE = 0.8  # as a fraction of the total; uniformly distributed values give 0.75
_MAX_ROUGHNESS = 0.8  # smooth fields are below 0.7, MR scans above 1, and white noise is at 1.7
_ROUNDING_TOLERANCE = 1e-3  # of resampled or rescaled values, relative to the maximum
_MAX_SMALL_LABEL = 16  # values up to this are labels, however thin their regions
_PROBABILITY_MAXIMA = (255, 65535)
_SAMPLE_VOXEL_COUNT = 4_000_000
_BIN_COUNT = 256


def find_bounding_box(values: Array) -> tuple[slice, ...] | None:
    """Return the smallest slices that contain all nonzero `values`, or None if there are none."""
    box: tuple[slice, ...] = ()
    for axis in range(values.ndim):
        indices = np.flatnonzero(values[box].any(axis=tuple(np.delete(np.arange(values.ndim), axis))))
        if len(indices) == 0:
            return None
        box += (slice(int(indices[0]), int(indices[-1]) + 1),)
    return box


def find_bimodal_threshold(counts: Array, edges: Array) -> float | None:
    """Return the midpoint between the means of Otsu's two classes of a histogram, or None if it is not bimodal."""
    fractions, values = counts / counts.sum(), (edges[1:] + edges[:-1]) / 2
    mean, low_fractions, low_sums = fractions @ values, fractions.cumsum()[:-1], (fractions * values).cumsum()[:-1]
    with np.errstate(all="ignore"):
        low_means, high_means = low_sums / low_fractions, (mean - low_sums) / (1 - low_fractions)
        between_class_variances = np.nan_to_num(low_fractions * (1 - low_fractions) * (high_means - low_means) ** 2)
    best = between_class_variances.argmax()
    if between_class_variances[best] < _MIN_BETWEEN_CLASS_VARIANCE * (fractions @ (values - mean) ** 2):
        return None
    return float(low_means[best] + high_means[best]) / 2


@np.errstate(all="ignore")  # values that overflow fail every test below
def convert_to_labels(voxels: Array) -> Array:
    """Return non-negative integer labels for a segmentation `voxels` `[k, j, i]`.

    Labels are unchanged. A probability map is thresholded at its half level, and a signed distance map at zero. An
    intensity scan is an `InputError`.
    """
    if voxels.dtype.kind == "c":
        raise InputError("expected labels; got complex voxels")
    if voxels.dtype.kind == "f" and not np.isfinite(voxels).all():
        voxels = np.nan_to_num(voxels, posinf=0, neginf=0)  # some tools write NaN outside the mask
    minimum, maximum = float(voxels.min()), float(voxels.max())
    if minimum < -_ROUNDING_TOLERANCE * abs(maximum):
        is_two_valued = minimum == -maximum and (np.abs(voxels) == maximum).all()
        if maximum > 0 and (is_two_valued or _compute_roughness(voxels) < _MAX_ROUGHNESS):
            is_outside_positive = 2 * np.count_nonzero(voxels[np.ix_(*[[0, -1]] * 3)] > 0) >= 8
            return (voxels <= 0 if is_outside_positive else voxels >= 0).view(np.uint8)
    else:
        labels = voxels if voxels.dtype.kind != "f" else np.rint(voxels).astype(np.int32)
        is_integer = labels is voxels or np.abs(voxels - labels).max() <= _ROUNDING_TOLERANCE * min(maximum, 1)
        if is_integer and (maximum <= _MAX_SMALL_LABEL or _is_piecewise_constant(labels)):
            return labels
        if _is_probability_map(voxels, maximum):
            return (voxels > (0.5 if 0.5 < maximum <= 1 else maximum / 2)).view(np.uint8)
    raise InputError("expected labels, probabilities or signed distances; got intensities. Segment the volume first")


def _sample_slices(voxels: Array) -> Array:
    """Return evenly spaced slices of the nonzero region, so that statistics of large volumes are cheap."""
    region = voxels[find_bounding_box(voxels) or ()]
    return region[:: max(region.size // _SAMPLE_VOXEL_COUNT, 1)]


def _is_piecewise_constant(labels: Array) -> bool:
    """Return whether the typical nonzero value fills a region, and not a thin shell of a graded boundary."""
    sample = _sample_slices(labels)
    is_nonzero = sample[..., 1:] != 0
    values, indices = np.unique(sample[..., 1:][is_nonzero], return_inverse=True)
    equals_neighbour = (sample[..., 1:] == sample[..., :-1])[is_nonzero]
    return len(values) < 4 or bool(np.median(np.bincount(indices, equals_neighbour) / np.bincount(indices)) > 0.5)


def _is_probability_map(voxels: Array, maximum: float) -> bool:
    if maximum > _PROBABILITY_MAXIMA[0] * (1 + _ROUNDING_TOLERANCE) and maximum not in _PROBABILITY_MAXIMA:
        return False
    return _compute_roughness(voxels) < _MAX_ROUGHNESS or (
        find_bimodal_threshold(*np.histogram(voxels, _BIN_COUNT)) is not None
    )


def _compute_roughness(voxels: Array) -> float:
    """Divide the total absolute second differences within slices by the total absolute first differences."""
    sample = _sample_slices(voxels).astype(np.float32)
    first, second = (sum(np.abs(np.diff(sample, order, axis)).sum() for axis in (1, 2)) for order in (1, 2))
    return float(second / first) if first else np.inf
