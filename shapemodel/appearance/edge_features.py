"""Contrast-normalised gradient features on a coarse grid, for template matching."""

from functools import lru_cache

import numpy as np
import scipy

from shapemodel.appearance.profile_model import CONTRAST_FLOOR
from shapemodel.geometry.arrays import Array
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.pyramid import Pyramid

CELLS_PER_RADIUS = {2: 8.0, 3: 6.0}  # by dimension: the sampled shapes, rotations and scales err by about one cell
_POOLING_DEVIATION = 1.3  # in half cells


def create_cell_grid(image_grid: Grid, radius: float) -> Grid:
    """Create the grid of square cells that covers `image_grid`, for a shape of the given `radius`."""
    cell_size = radius / CELLS_PER_RADIUS[image_grid.dimension]
    steps = cell_size / image_grid.spacing
    shape = np.ceil(image_grid.size / steps).astype(int)[::-1]
    return Grid(tuple(shape.tolist()), image_grid.compute_points((steps - 1) / 2), image_grid.axes * steps)


def compute_feature_maps(pyramid: Pyramid, cell_grid: Grid) -> Array:
    """Compute locally averaged features `(c d + d (d + 1) / 2, *cell_grid.shape)` along the axes of `cell_grid`.

    They are the gradient of each of the c channels, then the upper triangle of the structure tensor. Both are divided
    by the local gradient magnitude, so they saturate at strong edges.
    """
    dimension = cell_grid.dimension
    points = cell_grid.origin
    for count, step in zip(cell_grid.shape, cell_grid.axes.T[::-1], strict=True):
        points = points[..., None, :] + np.arange(-1, 2 * count)[:, None] * step / 2
    values = np.moveaxis(pyramid.sample_intensities(points, cell_grid.mean_spacing / 2), -1, 0).copy()
    gradients = np.stack([_compute_central_difference(values, axis) for axis in range(dimension, 0, -1)])
    squared_magnitudes = np.einsum("dc...,dc...->...", gradients, gradients) / np.float32(len(values))
    gradients /= np.sqrt(squared_magnitudes + np.float32(2 * CONTRAST_FLOOR * pyramid.contrast) ** 2)
    maps = [_pool_feature(feature) for feature in gradients.reshape(-1, *gradients.shape[2:])]
    for row, column in zip(*np.triu_indices(dimension), strict=True):
        maps.append(_pool_feature(np.einsum("c...,c...->...", gradients[row], gradients[column])) / len(values))
    return np.array(maps)


def build_feature_projections(normals: Array, channel_count: int) -> Array:
    """Build matrices `(..., c + 2, f)` that express the f features relative to `normals`, `(..., d)`.

    The results are each channel's derivative along the normal n, the edge alignment `2 nᵀ T n − trace T` of the
    structure tensor T, and the edge strength `trace T`. `normals` are in the axes of the cell grid.
    """
    dimension, channels = normals.shape[-1], np.arange(channel_count)
    rows, columns = np.triu_indices(dimension)
    is_diagonal = rows == columns
    projections = np.zeros((*normals.shape[:-1], channel_count + 2, dimension * channel_count + len(rows)))
    for axis in range(dimension):
        projections[..., channels, axis * channel_count + channels] = normals[..., axis, None]
    products = normals[..., rows] * normals[..., columns]
    projections[..., -2, -len(rows) :] = np.where(is_diagonal, 2 * products - 1, 4 * products)
    projections[..., -1, -len(rows) :] = is_diagonal
    return projections


def _compute_central_difference(values: Array, axis: int) -> Array:
    """Compute `values[i + 1] - values[i - 1]` along `axis`, on the interior of all axes but the first."""
    interior = [slice(None), *[slice(1, -1)] * (values.ndim - 1)]
    following, preceding = interior.copy(), interior.copy()
    following[axis], preceding[axis] = slice(2, None), slice(None, -2)
    return np.asarray(values[*following] - values[*preceding])


def _pool_feature(feature: Array) -> Array:
    """Blur a map on the half-cell grid, and keep every second element along each axis."""
    for _ in range(feature.ndim):  # faster than `gaussian_filter1d`; each product moves the first axis to the end
        matrix = _build_pooling_matrix(len(feature))
        feature = (feature.reshape(len(feature), -1).T @ matrix.T).reshape(*feature.shape[1:], len(matrix))
    return feature


@lru_cache(maxsize=3)
def _build_pooling_matrix(length: int) -> Array:
    identity = np.eye(length, dtype=np.float32)
    return np.ascontiguousarray(scipy.ndimage.gaussian_filter1d(identity, _POOLING_DEVIATION, 0, truncate=2.5)[::2])
