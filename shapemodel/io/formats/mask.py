"""Masks and silhouettes in image files: the outer outline of the largest object, in pixel coordinates."""

from pathlib import Path

import numpy as np
import scipy

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.io.images import read_pixels
from shapemodel.io.record import SpecimenRecord
from shapemodel.io.segmentation.outlines import trace_outline
from shapemodel.io.segmentation.thresholding import find_bimodal_threshold

_MAX_LABEL_COUNT = 8  # an image with more distinct values has grey levels, not labels
_BIN_COUNT = 256
_CORNERS = ([0, 0, -1, -1], [0, -1, 0, -1])
_POLARITY_SAMPLE_SIZE = 1024  # pixels along the longer axis


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one closed curve around the pixels that differ from the background, or are not transparent."""
    return [SpecimenRecord(shape=trace_outline(*read_contrast(path), path))]


def read_contrast(path: Path) -> tuple[Array, float]:
    """Return each pixel's contrast to the background, `(h, w)`, and the threshold above which it is foreground."""
    pixels, opacity = read_pixels(path)
    if opacity is not None and opacity.any() and _get_background_opacity(opacity) == 0:
        pixels = opacity
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("a pixel is not a finite number")
    channels = np.atleast_3d(pixels)
    background = np.quantile(_get_border_pixels(channels), 0.5, axis=0, method="lower")
    contrast, threshold = _segment_image(channels, background)
    if _is_inverted(channels, contrast, threshold):
        corner_colours = channels[_CORNERS][contrast[_CORNERS] > threshold]
        contrast, threshold = _segment_image(channels, np.quantile(corner_colours, 0.5, axis=0, method="lower"))
    return contrast, threshold


def _get_border_pixels(pixels: Array) -> Array:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _get_background_opacity(opacity: Array) -> float:
    return float(min(np.median(_get_border_pixels(opacity)), np.median(opacity[_CORNERS])))


def _segment_image(channels: Array, background: Array) -> tuple[Array, float]:
    """Return the contrast `(h, w)` of `channels` `(h, w, c)` to the `background` colour, and the objects' threshold."""
    dtype = channels.dtype if channels.dtype.kind == "u" else np.dtype(np.float32)  # large masks stay one byte a pixel
    contrast = np.zeros(channels.shape[:2], dtype=dtype)
    for channel, level in zip(np.moveaxis(channels, 2, 0), background.astype(dtype), strict=True):
        difference = np.maximum(channel, level, dtype=dtype)
        difference -= np.minimum(channel, level, dtype=dtype)
        np.maximum(contrast, difference, out=contrast)
    if (maximum := float(contrast.max())) == 0:
        raise InputError("the image has a single colour, so it shows no object")
    is_nonzero = contrast > 0
    values = contrast[is_nonzero]
    counts, edges = np.histogram(values, _BIN_COUNT, (0, maximum))
    if np.count_nonzero(counts) < _MAX_LABEL_COUNT and counts[0] == 0:
        return is_nonzero, 0.5
    counts[0] += contrast.size - len(values)
    if (threshold := find_bimodal_threshold(counts, edges)) is None:
        raise InputError("expected a mask or a silhouette; got a photograph. Segment it, or use `fit --image`")
    return contrast, threshold


def _is_inverted(channels: Array, contrast: Array, threshold: float) -> bool:
    """Return whether the border's majority colour belongs to a tightly cropped object, not to the background.

    The true background then consists of components in the image's corners: several, or a single black one.
    """
    if not (contrast[_CORNERS] > threshold).any():
        return False
    steps = (max(size // _POLARITY_SAMPLE_SIZE, 1) for size in contrast.shape)
    indices = (np.r_[0 : size - 1 : step, size - 1] for size, step in zip(contrast.shape, steps, strict=True))
    is_minority = contrast[np.ix_(*indices)] > threshold
    components, _ = scipy.ndimage.label(is_minority)
    corner_components = np.setdiff1d(components[_CORNERS], [0])
    areas = np.bincount(components.ravel())
    if 2 * areas[corner_components].sum() < areas[1:].sum() and len(corner_components) < 3:
        return False
    is_black = not channels[_CORNERS][is_minority[_CORNERS]].any()
    has_majority_centre = not is_minority[len(is_minority) // 2, is_minority.shape[1] // 2]
    return len(corner_components) > 1 or (is_black and has_majority_centre)
