"""Detection: exhaustive matching of a few model instances over positions, rotations and scales."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import scipy

from shapemodel.appearance.edge_features import (
    CELLS_PER_RADIUS,
    build_feature_projections,
    compute_feature_maps,
    create_cell_grid,
)
from shapemodel.appearance.profile_points import ProfilePoints
from shapemodel.appearance.search_space import SearchSpace
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.pose import Pose
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.pyramid import Pyramid
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.solver import Placement

_MODE_COUNTS = {2: 2, 3: 0}  # by dimension: besides the mean, two instances along each of these modes are matched
_MODE_DEVIATION = 1.3
_POINT_STRIDES = {2: 2, 3: 4}  # by dimension: closer profile points would read the same cell
_MAX_TILE_CELL_COUNT = 2**19  # bounds the memory of the feature maps
_BLOCK_SIZE = 1024  # cells that are correlated at once
_PEAKS_PER_SCALE = 12


def match_template(
    pyramid: Pyramid, model: ShapeModel, profile_points: ProfilePoints, template: Array, space: SearchSpace
) -> list[Placement]:
    """Return placements at the local maxima of the response to `template`, `(m, c + 2)`, in descending order."""
    dimension, model_radius, centroid = model.dimension, model.mean.radius, model.mean.centroid
    modes = np.eye(min(_MODE_COUNTS[dimension], model.rank), model.rank)
    coefficients = _MODE_DEVIATION * np.concatenate([np.zeros((1, model.rank)), modes, -modes])
    stride = _POINT_STRIDES[dimension]
    frames = [profile_points.compute_frames(points - centroid) for points in model.process(coefficients)]
    vectors = np.array([[frame.positions, frame.normals] for frame in frames])[:, :, None, ::stride]
    # Each is (template_count, point_count, d), in the axes of the image.
    positions, normals = np.concatenate(vectors @ space.rotations.mT @ pyramid.grid.direction, axis=1)
    projections = build_feature_projections(normals, pyramid.channel_count)
    weights = np.einsum("mg,tmgf->tmf", template[::stride], projections).astype(np.float32)
    offsets = np.rint(positions * CELLS_PER_RADIUS[dimension] / model_radius).astype(np.intp)

    detections = []
    for radius in space.radii:
        cell_grid, scale = create_cell_grid(pyramid.grid, radius), float(radius / model_radius)
        for response, position, template_index in _find_peaks(pyramid, cell_grid, space.centre, offsets, weights):
            shape_index, rotation_index = divmod(template_index, len(space.rotations))
            rotation = space.rotations[rotation_index]
            pose = Pose(rotation, position - scale * rotation @ centroid, scale)
            detections.append((response, Placement(pose, coefficients[shape_index])))
    return [placement for _, placement in sorted(detections, key=lambda detection: -detection[0])]


def _find_peaks(
    pyramid: Pyramid, cell_grid: Grid, centre: Array | None, offsets: Indices, weights: Array
) -> list[tuple[float, Array, int]]:
    """Find the highest local maxima at one scale, each as (response, physical position, template index)."""
    margins, size = np.abs(offsets).max(axis=(0, 1)), cell_grid.size.astype(np.intp)
    rows, columns = np.triu_indices(cell_grid.dimension)
    peaks, backgrounds = [], []
    for lower, upper in _split_tiles(cell_grid, centre):
        map_lower, map_upper = np.maximum(lower - margins, 0), np.minimum(upper + margins, size)
        maps = compute_feature_maps(pyramid, cell_grid.select_region(map_lower, map_upper))
        # Cells outside the image get the features of an isotropic texture with the tile's mean edge strength.
        is_diagonal = np.r_[np.zeros(len(maps) - len(rows), bool), rows == columns]
        background = (is_diagonal * maps[is_diagonal].mean()).astype(np.float32)
        maps -= background.reshape(-1, *[1] * cell_grid.dimension)
        padding = np.column_stack([map_lower - lower + margins, upper + margins - map_upper])[::-1]
        responses, template_indices = _correlate(np.pad(maps, [(0, 0), *padding]), offsets + margins, weights, margins)
        backgrounds.append(float((weights @ background).sum(axis=1).mean()))
        maxima = np.argwhere(responses == scipy.ndimage.maximum_filter(responses, 3))
        for cell in maxima[np.argsort(-responses[*maxima.T], kind="stable")[:_PEAKS_PER_SCALE]]:
            position = cell_grid.compute_points(lower + cell[::-1])
            peaks.append((float(responses[*cell]) + backgrounds[-1], position, int(template_indices[*cell])))
    peaks.sort(key=lambda peak: -peak[0])
    baseline = float(np.mean(backgrounds))  # responses relative to it are comparable between scales
    return [(response - baseline, position, index) for response, position, index in peaks[:_PEAKS_PER_SCALE]]


def _split_tiles(cell_grid: Grid, centre: Array | None) -> Iterator[tuple[Indices, Indices]]:
    """Yield the lower and exclusive upper cell indices `(d,)` of tiles that cover the searched region."""
    lower, upper = np.zeros(cell_grid.dimension), cell_grid.size
    if centre is not None:
        index, half_width = cell_grid.compute_indices(centre), CELLS_PER_RADIUS[cell_grid.dimension]
        lower, upper = np.rint(index - half_width).clip(0, upper - 1), np.rint(index + half_width + 1).clip(1, upper)
    tile_counts = np.ceil((upper - lower) / _MAX_TILE_CELL_COUNT ** (1 / cell_grid.dimension)).astype(int)
    for tile in product(*map(range, tile_counts)):
        bounds = np.rint(lower + (upper - lower) * np.add(tile, [[0], [1]]) / tile_counts).astype(np.intp)
        yield bounds[0], bounds[1]


def _correlate(maps: Array, offsets: Indices, weights: Array, margins: Indices) -> tuple[Array, Indices]:
    """Compute the maximum response and its template index at each cell that is `margins` inside `maps`."""
    from shapemodel.appearance.template_correlation import TERM_GROUP_SIZE, correlate_templates

    shape = np.array(maps.shape[1:])
    strides, valid_shape = np.cumprod([1, *shape[:0:-1]]), shape - 2 * margins[::-1]
    responses, template_indices = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.intp)
    cell_count = (valid_shape[::-1] - 1) @ strides + 1
    term_offsets = ((offsets @ strides)[..., None] + responses.size * np.arange(len(maps))).reshape(len(offsets), -1)
    padding = [(0, 0), (0, -term_offsets.shape[1] % TERM_GROUP_SIZE)]
    correlate_templates(
        maps.ravel(),
        np.pad(term_offsets, padding),
        np.pad(weights.reshape(term_offsets.shape), padding),
        np.empty(_BLOCK_SIZE, np.float32),
        responses.ravel()[:cell_count],
        template_indices.ravel(),
    )
    valid = tuple(map(slice, valid_shape, strict=True))
    return responses[valid], template_indices[valid]
