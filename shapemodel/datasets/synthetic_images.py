"""Synthetic photographs of plane curves."""

from collections.abc import Mapping

import numpy as np
import scipy

from shapemodel.checks.shapes import ShapeLike, as_shape
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.image import Image
from shapemodel.imaging.rasterisation import inside_probability
from shapemodel.parallel import Rng, create_generator

_OBJECT_COLOUR, _BACKGROUND_COLOUR = np.array([0.68, 0.54, 0.38]), np.array([0.38, 0.44, 0.42])
_SUBPIXEL_OFFSETS = np.stack(np.meshgrid(*[[-1 / 3, 0, 1 / 3]] * 2), axis=-1).reshape(-1, 1, 2)
_DISTRACTOR_COUNT = 10


def photograph(outline: ShapeLike | None, size: tuple[int, int] = (240, 320), *, rng: Rng = 0) -> Image:
    """Render a textured object on a textured background, with distractors, a shadow, uneven illumination and noise.

    Parameters
    ----------
    outline : plane curve or None
        In pixel coordinates. With None, the image shows only the background.
    size : (height, width)
    rng : int or Generator

    Returns
    -------
    Image
        With three channels.
    """
    validate_limit("pixels", size[0] * size[1])
    generator, extent = create_generator(rng), np.sqrt(size[0] * size[1])

    def sample_noise(correlation_length: float) -> Array:
        nodes = generator.standard_normal([int(side / correlation_length) + 2 for side in size])
        return np.asarray(scipy.ndimage.zoom(nodes, np.divide(size, nodes.shape), order=1)[..., None])

    def sample_texture(colour: Array) -> Array:
        tint = generator.normal(0, 0.03, 3)
        return np.asarray(colour + tint + 0.04 * sample_noise(extent / 12) + 0.03 * sample_noise(3))

    pixels, circle = sample_texture(_BACKGROUND_COLOUR), np.exp(2j * np.pi * np.arange(24) / 24)
    for _ in range(_DISTRACTOR_COUNT):
        axes = generator.normal(0, extent / 25, (2, 2))
        ellipse = Shape.curve(circle.view(float).reshape(-1, 2) @ axes + generator.uniform(0, size[::-1]), True)
        pixels += _compute_coverage(ellipse, size) * generator.normal(generator.normal(0, 0.12), 0.04, 3)
    if outline is not None:
        shape = as_shape(outline)
        shadow = _compute_coverage(shape.with_points(shape.points + generator.normal(0, 0.03 * shape.radius, 2)), size)
        pixels *= 1 - 0.35 * scipy.ndimage.gaussian_filter(shadow, 0.02 * shape.radius, axes=(0, 1))
        pixels += _compute_coverage(shape, size) * (sample_texture(_OBJECT_COLOUR) - pixels)
    pixels = scipy.ndimage.gaussian_filter(pixels, 0.7, axes=(0, 1)) * np.exp(0.15 * sample_noise(extent))
    return Image((pixels + generator.normal(0, 0.02, pixels.shape)).clip(0, 1))


def photographs(
    outlines: Mapping[str, ShapeLike], size: tuple[int, int] = (240, 320), *, rng: Rng = 0
) -> tuple[dict[str, Shape], dict[str, Image]]:
    """Render each outline by `photograph`, at a random position, rotation and scale.

    Parameters
    ----------
    outlines : mapping of plane curves
    size : (height, width)
    rng : int or Generator

    Returns
    -------
    outlines, images : dicts by id
        The outlines are in the pixel coordinates of their images.
    """
    generator, posed_outlines, images = create_generator(rng), {}, {}
    for specimen_id, outline in outlines.items():
        shape = as_shape(outline)
        if shape.kind != "curve" or shape.dimension != 2:
            raise InputError(f"{specimen_id}: outlines must be plane curves; got {shape!r}")
        rotated = (shape.points - shape.centroid) @ [1, 1j] * np.exp(2j * np.pi * generator.random())
        scaled = rotated * generator.uniform(0.33, 0.45) * min(size) / np.abs(rotated).max()
        points = scaled.view(float).reshape(-1, 2)
        translation = generator.uniform(2 - points.min(axis=0), np.array(size[::-1]) - 3 - points.max(axis=0))
        posed_outlines[specimen_id] = shape.with_points(points + translation)
        images[specimen_id] = photograph(posed_outlines[specimen_id], size, rng=generator)
    return posed_outlines, images


def _compute_coverage(shape: Shape, size: tuple[int, int]) -> Array:
    """Compute the fraction of each pixel that `shape` covers, `(height, width, 1)`."""
    return inside_probability(shape, shape.points + _SUBPIXEL_OFFSETS, size)[..., None]
