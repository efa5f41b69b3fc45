"""A Gaussian pyramid that samples an image or volume in physical coordinates at any resolution."""

from functools import cached_property

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.image import ImageData, Volume

_BLUR_DEVIATION = 0.5  # in sample spacings: prevents aliasing
_LEVELS_PER_OCTAVE = 2
_GREY_TOLERANCE = 1e-3  # relative to the contrast: channels that differ by less are a grey image stored as colour
_STATISTICS_SAMPLE_COUNT = 256**2  # enough elements to estimate global intensity statistics


class Pyramid:
    """Intensities `(*grid.shape, channel_count)`, downsampled and blurred on demand."""

    def __init__(self, intensities: Array, grid: Grid) -> None:
        self.intensities = np.ascontiguousarray(intensities, dtype=np.float32)
        self.grid, self.channel_count = grid, intensities.shape[-1]
        self._levels: dict[int, tuple[Array, Array]] = {}

    @staticmethod
    def from_image(image: ImageData) -> Pyramid:
        """Create the pyramid of `image` without its alpha channel, and with one channel if all are equal."""
        if isinstance(image, Volume):
            return Pyramid(image.voxels[..., None], image.grid)
        pixels = image.pixels[..., :-1] if image.channel_count in (2, 4) else image.pixels
        samples = _subsample_intensities(pixels)
        is_grey = samples.std(axis=-1).mean() <= _GREY_TOLERANCE * samples.std()
        return Pyramid(pixels[..., :1] if is_grey else pixels, image.grid)

    def convert_channels(self, channel_count: int) -> Pyramid:
        """Return this pyramid if it has `channel_count` channels, and otherwise the mean of its channels."""
        if channel_count == self.channel_count:
            return self
        weights = np.full((self.channel_count, 1), 1 / self.channel_count, np.float32)
        return Pyramid(self.intensities @ weights, self.grid)

    def crop_around(self, points: Array, margin: float) -> Pyramid:
        """Crop to the bounding box of physical `points`, `(k, d)`, plus `margin`. The contrast is unchanged."""
        indices, margins = self.grid.compute_indices(points), margin / self.grid.spacing
        lower = np.floor(indices.min(axis=0) - margins).clip(0, self.grid.size - 1).astype(np.intp)
        upper = np.ceil(indices.max(axis=0) + margins).clip(0, self.grid.size - 1).astype(np.intp) + 1
        region = tuple(map(slice, lower[::-1], upper[::-1], strict=True))
        cropped = Pyramid(self.intensities[region].copy(), self.grid.select_region(lower, upper))
        cropped.contrast = self.contrast
        return cropped

    @cached_property
    def contrast(self) -> float:
        """The standard deviation of all intensities, or 1 for a constant image."""
        return float(_subsample_intensities(self.intensities).std(dtype=float)) or 1.0

    def sample_intensities(self, points: Array, spacing: float) -> Array:
        """Interpolate intensities `(..., c)` at physical `points`, `(..., d)`, without detail finer than `spacing`."""
        from shapemodel.imaging.interpolation import interpolate_linearly

        level = round(_LEVELS_PER_OCTAVE * np.log2(max(spacing / self.grid.spacing.min(), 1)))
        if level not in self._levels:
            self._levels[level] = self._build_level(level)
        intensities, factors = self._levels[level]
        matrix = self.grid.inverse_axes.T / factors
        indices = points.reshape(-1, len(factors)) @ matrix
        indices += 0.5 / factors - 0.5 - self.grid.origin @ matrix
        values = np.empty((len(indices), self.channel_count), np.float32)
        interpolate_linearly(intensities, indices, values)
        return values.reshape(*points.shape[:-1], self.channel_count)

    def _build_level(self, level: int) -> tuple[Array, Array]:
        """Compute a level's intensities `(depth, height, width, c)` and its downsampling factor per index, `(d,)`."""
        ratios = 2 ** (level / _LEVELS_PER_OCTAVE) * (self.grid.spacing.min() / self.grid.spacing)
        octaves = np.floor(np.log2(np.maximum(ratios, 1)) + 1e-6).astype(int)
        intensities = self.intensities
        for axis, octave_count in enumerate(octaves[::-1]):
            for _ in range(octave_count):
                intensities = _halve_axis(intensities, axis)
        # An element is the average over its extent, which already contributes a variance of 1/12.
        deviations = np.sqrt(np.maximum((_BLUR_DEVIATION * ratios / 2**octaves) ** 2 - 1 / 12, 0))
        intensities = scipy.ndimage.gaussian_filter(intensities, [*deviations[::-1], 0], truncate=3)
        return intensities.reshape(-1, *intensities.shape[-3:]), 2.0**octaves


def _subsample_intensities(intensities: Array) -> Array:
    dimension = intensities.ndim - 1
    stride = int(np.ceil(max(intensities.shape[:-1]) / _STATISTICS_SAMPLE_COUNT ** (1 / dimension)))
    return intensities[(slice(None, None, stride),) * dimension]


def _halve_axis(intensities: Array, axis: int) -> Array:
    """Average pairs of elements along `axis`. An unpaired last element is kept."""
    values = np.moveaxis(intensities, axis, 0)
    halved = values[::2].copy(order="K")
    paired = halved[: len(values) // 2]
    paired += values[1::2]
    paired /= 2
    return np.moveaxis(halved, 0, axis)
