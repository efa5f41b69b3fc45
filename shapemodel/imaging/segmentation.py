"""Label masks and probability maps from posterior draws of a shape."""

from typing import NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.rasterisation import inside_probability


class Segmentation(NamedTuple):
    """A fit on the grid of its image. Both arrays have the shape `grid.shape`.

    Attributes
    ----------
    mask : array of unsigned integers
        0 where `probability` is at most 0.5. Elsewhere 1, or in a volume the label of the most probable part.
    probability : array of float32
        The posterior probability that the pixel or voxel centre is inside the shape.
    grid : Grid
    """

    mask: Indices
    probability: Array
    grid: Grid


def rasterise_draws(shape: Shape, draws: Array, grid: Grid) -> Segmentation:
    """Segment `grid` by `draws`, `(k, n, d)`, of the points of a plane curve or a surface."""
    if grid.dimension == 2:
        probability = inside_probability(shape, draws, (grid.shape[0], grid.shape[1]))
        return Segmentation((probability > 0.5).astype(np.uint8), probability, grid)
    from shapemodel.imaging.voxelisation import voxelise_draws

    region, part_probabilities = voxelise_draws(shape, draws, grid)
    labels = np.array(shape.part_labels if len(shape.part_labels) else [1])
    mask, probability = np.zeros(grid.shape, np.min_scalar_type(labels.max())), np.zeros(grid.shape, np.float32)
    # In the sum, the gaps and overlaps between adjacent parts in single draws cancel.
    probability[region] = np.minimum(part_probabilities.sum(axis=0), 1)
    mask[region] = np.where(probability[region] > 0.5, labels[part_probabilities.argmax(axis=0)], 0)
    return Segmentation(mask, probability, grid)
