"""Tracing of the outline of an object in a 2D array."""

import math
from pathlib import Path

import contourpy
import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.measures import compute_signed_area
from shapemodel.geometry.shape import Shape
from shapemodel.io.file_warnings import warn_about_file
from shapemodel.io.segmentation.thresholding import find_bounding_box

_MAX_CONTOUR_PIXELS = 30_000_000  # contourpy needs about 40 bytes a pixel; larger objects are block-averaged


def trace_outline(contrast: Array, threshold: float, path: Path) -> Shape:
    """Return the outer contour of the largest region of `contrast` `(h, w)` above `threshold`, as (column, row).

    An object that touches the border is closed half a pixel outside it. `path` is named in warnings.
    """
    box = find_bounding_box(contrast > threshold)
    assert box is not None
    top, left = (max(axis.start - 1, 0) for axis in box)
    cropped = contrast[top : box[0].stop + 1, left : box[1].stop + 1]
    block_size = math.ceil(math.sqrt(cropped.size / _MAX_CONTOUR_PIXELS))
    level_set = _average_blocks(cropped, block_size) - threshold
    padded = np.pad(level_set, 1, constant_values=-abs(level_set.max()))
    rings = [np.asarray(ring) for ring in contourpy.contour_generator(z=padded).lines(0)]
    if not rings:
        raise InputError(f"the object is thinner than {block_size} pixels, the resolution for an image of this size")
    if len(rings) > 1:
        warn_about_file(path, "kept the outer outline of the largest object, without holes and smaller objects")
    largest = max(rings, key=lambda ring: abs(compute_signed_area(ring)))
    return Shape.curve((largest[:-1] - 0.5) * block_size - 0.5 + [left, top], closed=True)


def _average_blocks(values: Array, block_size: int) -> Array:
    """Average `values` `(h, w)` over square blocks, with zeros beyond the last row and column."""
    total = np.zeros([math.ceil(size / block_size) for size in values.shape], dtype=np.float32)
    for row, column in np.ndindex(block_size, block_size):
        samples = values[row::block_size, column::block_size]
        total[: samples.shape[0], : samples.shape[1]] += samples
    return total / block_size**2
