"""Sufficient statistics of training images, and the template and profile densities estimated from them."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from shapemodel.appearance.appearance_model import AppearanceModel, HeldOutStatistics
from shapemodel.appearance.edge_features import build_feature_projections, compute_feature_maps, create_cell_grid
from shapemodel.appearance.profile_model import ProfileDensities, sample_profiles
from shapemodel.appearance.profile_points import LocalFrames
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.imaging.pyramid import Pyramid

_MIN_RESOLUTION = 8.0  # samples per radius at the coarsest level: fewer do not resolve a shape
_NEAR_OFFSETS = np.array([-4, -3, -2, 2, 3, 4])  # in samples: profiles centred there train the near-boundary density
_BACKGROUND_SAMPLES_PER_POINT = 4
_BACKGROUND_RADIUS = 3.0  # in shape radii: the half-width of the box in which the background is sampled
_SHRINKAGE = 0.05  # of a covariance toward isotropy
_NEIGHBOUR_WEIGHT = 3.0  # in images: the prior weight of the neighbours' mean in the mean of a profile point
_MIN_VARIANCE = 1e-3  # of normalised values: keeps the covariances of noiseless images nonsingular


class Moments(NamedTuple):
    """Counts `(m,)`, sums `(m, p)` and the pooled sum of outer products `(p, p)` of vectors at m profile points."""

    counts: Array
    sums: Array
    products: Array

    @staticmethod
    def from_vectors(vectors: Array, is_included: Array | bool = True) -> Moments:
        """Accumulate `vectors`, `(m, k, p)`, at the points where `is_included`, `(m,)`."""
        weights = np.broadcast_to(is_included, len(vectors)).astype(float)
        included = vectors * weights[:, None, None]
        rows = included.reshape(-1, included.shape[2])
        return Moments(weights * vectors.shape[1], included.sum(axis=1), rows.T @ rows)

    def add_moments(self, other: Moments) -> Moments:
        return Moments(*map(np.add, self, other, strict=True))


def compute_moments(pyramid: Pyramid, frames: LocalFrames, radius: float, resolution: float) -> list[Moments]:
    """Compute the moments of one image whose true boundary has these `frames` and `radius`.

    The order is: edge features on the boundary and in the background; then, for each level from coarse to fine,
    profiles on the boundary, near it and in the background.
    """
    rng, grid, positions, normals = np.random.default_rng(0), pyramid.grid, frames.positions, frames.normals
    is_inside, cell_grid = grid.contains_points(positions), create_cell_grid(grid, radius)
    half_width = _BACKGROUND_RADIUS * radius / cell_grid.mean_spacing * np.array([[-1], [1]])
    lower, upper = np.rint(cell_grid.compute_indices(positions.mean(axis=0)) + half_width).clip(0, cell_grid.size - 1)
    cell_grid = cell_grid.select_region(lower.astype(np.intp), upper.astype(np.intp) + 1)
    size = len(positions) * _BACKGROUND_SAMPLES_PER_POINT, grid.dimension
    background = cell_grid.compute_points(rng.uniform(0, upper - lower, size)), normalise_vectors(rng.normal(size=size))
    feature_maps = Pyramid(np.moveaxis(compute_feature_maps(pyramid, cell_grid), 0, -1), cell_grid)

    def sample_features(points: Array, directions: Array) -> Array:
        projections = build_feature_projections(directions @ grid.direction, pyramid.channel_count)
        return np.asarray(np.matvec(projections, feature_maps.sample_intensities(points, 0)))

    moments = [
        Moments.from_vectors(sample_features(positions, normals)[:, None], is_inside),
        Moments.from_vectors(sample_features(*background)[None]),
    ]
    max_offset = _NEAR_OFFSETS.max()
    for octave in reversed(range(1 + max(int(np.log2(resolution / _MIN_RESOLUTION)), 0))):
        spacing = radius / resolution * 2**octave
        profiles = sample_profiles(pyramid, positions, normals, spacing, max_offset)
        moments += [
            Moments.from_vectors(profiles[:, [max_offset]], is_inside),
            Moments.from_vectors(profiles[:, max_offset + _NEAR_OFFSETS], is_inside),
            Moments.from_vectors(sample_profiles(pyramid, *background, spacing, 0).swapaxes(0, 1)),
        ]
    return moments


def estimate_appearance(image_moments: Sequence[list[Moments]], pooling: Array, resolution: float) -> AppearanceModel:
    """Estimate an uncalibrated appearance model from the `compute_moments` of several images."""
    totals = [reduce(Moments.add_moments, moments) for moments in zip(*image_moments, strict=True)]
    boundary, background, *gaussians = (_estimate_gaussian(total, pooling, len(image_moments)) for total in totals)
    template = np.linalg.solve(boundary[1] + background[1], (boundary[0] - background[0]).T).T  # Fisher's discriminant
    levels = []
    for index in range(0, len(gaussians), 3):
        means, covariances = map(np.array, zip(*gaussians[index : index + 3], strict=True))
        whitening = np.linalg.cholesky(np.linalg.inv(covariances))
        levels.append(ProfileDensities(whitening.astype(np.float32), (means @ whitening).astype(np.float32)))
    statistics = HeldOutStatistics(np.zeros((len(levels), len(pooling))))
    return AppearanceModel(template, tuple(levels), resolution, statistics)


def _estimate_gaussian(moments: Moments, pooling: Array, image_count: int) -> tuple[Array, Array]:
    """Estimate a mean for each profile point, `(m, p)`, and one shared covariance, `(p, p)`."""
    counts, sums = (np.broadcast_to(values, (len(pooling), *values.shape[1:])) for values in moments[:2])
    prior_weight = _NEIGHBOUR_WEIGHT * counts.max() / image_count
    neighbour_counts = pooling @ counts + counts.mean() / image_count
    neighbour_means = (pooling @ sums + sums.mean(axis=0) / image_count) / neighbour_counts[:, None]
    means = (sums + prior_weight * neighbour_means) / (counts + prior_weight)[:, None]
    distinct_means = means[: len(moments.counts)]
    cross_products = distinct_means.T @ moments.sums
    scatter = moments.products - cross_products - cross_products.T + distinct_means.T * moments.counts @ distinct_means
    covariance = scatter / moments.counts.sum()
    isotropic_variance = _SHRINKAGE * covariance.diagonal().mean() + _MIN_VARIANCE
    return means, (1 - _SHRINKAGE) * covariance + isotropic_variance * np.eye(len(covariance))
