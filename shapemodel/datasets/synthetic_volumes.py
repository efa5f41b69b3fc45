"""Synthetic intensity volumes of surfaces."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import scipy

from shapemodel.checks.shapes import ShapeLike, as_shape
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.pose import compute_cayley_rotations
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.image import Volume
from shapemodel.parallel import Rng, create_generator

_SUBVOXEL_OFFSETS = np.array(list(product((-0.25, 0.25), repeat=3)))[:, None]
_ROTATION_DEVIATION = np.radians(6)  # about each axis
_RELATIVE_DIAMETER = 0.7  # of the largest surface, relative to the shortest side of the volume


def render_volume(
    surface: ShapeLike | None, size: tuple[int, int, int] = (48, 48, 48), spacing: float = 1.0, *, rng: Rng = 0
) -> Volume:
    """Render a surface as an MR-like volume, with texture, distractors, a bias field, noise and a random gain.

    Parameters
    ----------
    surface : surface or None
        In physical coordinates; the first voxel is at the origin. Each part has its own intensity. With None, the
        volume shows only the background.
    size : (depth, height, width)
    spacing : float
    rng : int or Generator
    """
    from shapemodel.imaging.voxelisation import voxelise_draws

    validate_limit("pixels", size[0] * size[1] * size[2])
    generator, grid = create_generator(rng), Grid(size, np.zeros(3), spacing * np.eye(3))

    def sample_noise(correlation_length: float) -> Array:
        noise = generator.standard_normal([int(side / correlation_length) + 2 for side in size], dtype=np.float32)
        for side in size:  # linear upsampling; each product moves the first axis to the end
            weights = 1 - np.abs(np.linspace(0, len(noise) - 1, side)[:, None] - np.arange(len(noise)))
            noise = np.tensordot(noise, weights.clip(0).astype(np.float32), axes=(0, 1))
        return noise

    distractors = sample_noise(6)
    voxels = 0.4 + 0.25 * (distractors > 0.8) - 0.2 * (distractors < -0.8)
    if surface is not None:
        shape = _as_surface(surface)
        region, coverages = voxelise_draws(shape, shape.points + spacing * _SUBVOXEL_OFFSETS, grid)
        for part_index, coverage in enumerate(coverages):
            voxels[region] += coverage * (0.7 + 0.15 * part_index - voxels[region])
    voxels = scipy.ndimage.gaussian_filter(voxels + 0.06 * sample_noise(3), 0.5) * np.exp(0.1 * sample_noise(40))
    return Volume(generator.uniform(300, 3000) * (voxels + generator.normal(0, 0.04, size)), spacing)


def render_volumes(
    surfaces: Mapping[str, ShapeLike], size: tuple[int, int, int] = (48, 48, 48), *, rng: Rng = 0
) -> tuple[dict[str, Shape], dict[str, Volume]]:
    """Render each surface by `render_volume`, at a random position and rotated by about 10°.

    Parameters
    ----------
    surfaces : mapping of surfaces
        In a common orientation. The voxel spacing is chosen so that the largest fits into the volume.
    size : (depth, height, width)
    rng : int or Generator

    Returns
    -------
    surfaces, volumes : dicts by id
        The surfaces are in the physical coordinates of their volumes.
    """
    generator, posed_surfaces, volumes = create_generator(rng), {}, {}
    shapes = {specimen_id: _as_surface(surface) for specimen_id, surface in surfaces.items()}
    diameter = 2 * max(np.linalg.norm(shape.points - shape.centroid, axis=1).max() for shape in shapes.values())
    spacing = float(diameter / (_RELATIVE_DIAMETER * min(size)))
    for specimen_id, shape in shapes.items():
        points = (shape.points - shape.centroid) @ compute_cayley_rotations(generator.normal(0, _ROTATION_DEVIATION, 3))
        lower, upper = spacing - points.min(axis=0), spacing * (np.array(size[::-1]) - 2) - points.max(axis=0)
        posed_surfaces[specimen_id] = shape.with_points(points + generator.uniform(lower, upper))
        volumes[specimen_id] = render_volume(posed_surfaces[specimen_id], size, spacing, rng=generator)
    return posed_surfaces, volumes


def _as_surface(surface: ShapeLike) -> Shape:
    shape = as_shape(surface)
    if shape.kind != "surface" or shape.dimension != 3:
        raise InputError(f"surface must be a triangle mesh in 3D; got {shape!r}")
    return shape
