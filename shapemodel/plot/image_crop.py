"""Conversion of a region of an image to the RGB pixels that figures and reports show."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shapemodel.geometry.arrays import Array
from shapemodel.imaging.image import Image


def crop_to_rgb(image: Image, start: ArrayLike, stop: ArrayLike, max_side: int) -> tuple[NDArray[np.uint8], Array]:
    """Crop `image` to the pixels from `start` to `stop`, both `(x, y)`, subsampled to at most `max_side` per axis.

    Return the contrast-stretched RGB pixels, and the crop's top left and bottom right corners, `(2, 2)`.
    """
    start, stop = np.asarray(start), np.asarray(stop)
    stride = -(-(stop - start).max() // max_side)
    pixels = image.pixels[start[1] : stop[1] : stride, start[0] : stop[0] : stride]
    pixels = pixels[..., :3] if image.channel_count >= 3 else pixels[..., [0, 0, 0]]
    rgb_pixels = (255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)).astype(np.uint8)
    return rgb_pixels, start + stride * (np.array([(0, 0), pixels.shape[1::-1]]) - 0.5)
