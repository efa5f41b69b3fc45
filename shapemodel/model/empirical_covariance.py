"""The Gaussian process of aligned examples: their sample covariance, plus a Matérn kernel and independent noise."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.expansion import expand_scalar
from shapemodel.kernels.smooth import Matern
from shapemodel.kernels.spectrum import count_modes_for_variance, reduce_columns
from shapemodel.model.pca import IDENTICAL_SHAPE_TOLERANCE
from shapemodel.model.process import GaussianProcess, diagonalise_factor

MAX_BASIS_SIZE = 75_000_000  # numbers (600 MB): on the largest meshes the weakest modes are discarded to meet this
_MATERN_RANK = 30  # scalar eigenfunctions, each along every axis; the rest of the kernel is added to the residual
_MATERN_RANK_PER_PART, _MAX_MATERN_RANK = 8, 200  # enough for the translation and the linear deformations of each part
_PART_SEPARATION = 1000  # × the Matérn length: the kernel underflows to zero at this distance
_MIN_MATERN_MODE_COUNT = 15  # modes beyond the number of examples that are retained despite `MAX_BASIS_SIZE`
_MIN_DEFAULT_RANK = 100  # modes that are retained whatever their variance, since they cost little in a fit
_NEGLIGIBLE_VARIANCE_RATIO = 1e-4  # 1% of the standard deviation
_MAX_EXACT_SIZE = 2500  # with more examples and more coordinates than this, a full eigendecomposition takes minutes
_SKETCH_RANK = 1000  # the number of leading directions that are estimated in that case


@dataclass(frozen=True)
class Hyperparameters:
    """The covariance `inflation · S + Matérn(length, deviation) + noise² I`, where S is the sample covariance.

    `deviation`, `length` and `noise` are in the model's units. The defaults give plain PCA. The Matérn term is
    independent between the parts of a shape, so that only the examples couple them.
    """

    inflation: float = 1.0
    deviation: float = 0.0
    length: float = 1.0
    noise: float = 0.0

    def to_dict(self) -> dict[str, float]:
        """Return the hyperparameters under the keys of the model file and of `info --json`."""
        return {"inflation": self.inflation, "deviation": self.deviation, "length": self.length, "noise": self.noise}

    @classmethod
    def from_dict(cls, values: dict[str, float]) -> Hyperparameters:
        """Invert `to_dict`."""
        return cls(*(float(values[key]) for key in ("inflation", "deviation", "length", "noise")))

    def compute_added_covariance(self, points: Array, part_indices: Indices | None = None) -> Array:
        """Return the covariance `(n, n)` of the Matérn and noise terms along one axis at `points`, `(n, d)`.

        Points with different `part_indices`, `(n,)`, are independent.
        """
        points = points if part_indices is None else _separate_parts(points, part_indices, self.length)
        return Matern(self.length, self.deviation)(points, points) + self.noise**2 * np.eye(len(points))


PLAIN_PCA = Hyperparameters()


class SmoothCovariance(NamedTuple):
    """The Matérn and noise terms along one axis at m sites: a `factor`, `(m, q)`, and `residual` variances, `(m,)`."""

    factor: Array
    residual: Array

    def select_sites(self, site_indices: Indices | slice) -> SmoothCovariance:
        return SmoothCovariance(self.factor[site_indices], self.residual[site_indices])


def expand_smooth_covariance(reference: Shape, landmarks: Array, hyperparameters: Hyperparameters) -> SmoothCovariance:
    """Expand the Matérn and noise terms on the points of `reference`, followed by `landmarks`, `(k, d)`."""
    if hyperparameters.deviation == 0:
        factor = np.empty((len(reference) + len(landmarks), 0))
    else:
        kernel = Matern(hyperparameters.length, hyperparameters.deviation)
        points, part_indices = reference.points, reference.vertex_part_indices
        if reference.part_count > 1:
            nearest_indices = [((points - landmark) ** 2).sum(axis=1).argmin() for landmark in landmarks]
            landmarks = _separate_parts(landmarks, part_indices[nearest_indices], hyperparameters.length)
            points = _separate_parts(points, part_indices, hyperparameters.length)
        rank = min(max(_MATERN_RANK, _MATERN_RANK_PER_PART * reference.part_count), _MAX_MATERN_RANK, len(reference))
        expansion = expand_scalar(kernel, points, reference.weights, rank=rank)
        factor = np.concatenate([expansion.basis, expansion(landmarks)])
        factor *= np.sqrt(expansion.variances)
    truncated_variances = np.maximum(hyperparameters.deviation**2 - np.vecdot(factor, factor), 0)
    return SmoothCovariance(factor, truncated_variances + hyperparameters.noise**2)


def estimate_process(
    sites: Array, weights: Array, inflation: float, smooth: SmoothCovariance, rank: int | None = None
) -> GaussianProcess:
    """Return the process of the examples' `sites`, `(s, m, d)`, which are overwritten.

    Its basis is orthonormal under the `weights` of the first sites. It has at most `rank` modes; by default only modes
    of negligible variance are discarded.
    """
    example_count, site_count, dimension = sites.shape
    mean = sites.mean(axis=0)
    sites -= mean
    sites *= np.sqrt(inflation / max(example_count - 1, 1))
    deviations, discarded_variances = _compress_deviations(sites)

    def compute_factor(chunk: slice) -> Array:
        scalar_factor, start = smooth.factor[chunk], len(deviations)
        factor = np.zeros((len(scalar_factor), dimension, start + dimension * scalar_factor.shape[1]))
        factor[..., :start] = deviations[:, chunk].transpose(1, 2, 0)
        for axis in range(dimension):  # the Kronecker product with the identity
            factor[:, axis, start + axis :: dimension] = scalar_factor
        return factor

    min_variance = IDENTICAL_SHAPE_TOLERANCE * mean.var(axis=0).sum()
    max_rank = max(MAX_BASIS_SIZE // (site_count * dimension), example_count + _MIN_MATERN_MODE_COUNT)
    count_modes = partial(_count_retained_modes, min_variance, max_rank, rank)
    return diagonalise_factor(mean, compute_factor, weights, smooth.residual + discarded_variances, count_modes)


def _separate_parts(points: Array, part_indices: Indices, length: float) -> Array:
    """Append a coordinate to `points`, `(n, d)`, that makes parts independent under a kernel of this `length`."""
    return np.column_stack([points, _PART_SEPARATION * length * part_indices])


def _compress_deviations(deviations: Array) -> tuple[Array, Array | float]:
    """Return fewer rows `(q, m, d)` with the scatter matrix of `deviations`, and the discarded variance per site."""
    rows = deviations.reshape(len(deviations), -1)
    if min(rows.shape) > _MAX_EXACT_SIZE:  # Halko, Martinsson and Tropp's randomised range finder, one power iteration
        sketch = rows @ (rows.T @ np.random.default_rng(0).standard_normal((len(rows), _SKETCH_RANK)))
        compressed = (np.linalg.qr(sketch)[0].T @ rows).reshape(_SKETCH_RANK, *deviations.shape[1:])
        discarded = np.einsum("smd,smd->m", deviations, deviations) - np.einsum("smd,smd->m", compressed, compressed)
        return compressed, np.maximum(discarded, 0) / deviations.shape[2]
    return reduce_columns(rows.T).T.reshape(-1, *deviations.shape[1:]), 0.0


def _count_retained_modes(min_variance: float, max_rank: int, rank: int | None, variances: Array) -> int:
    if rank is None:
        significant_count = count_modes_for_variance(variances, (1 - _NEGLIGIBLE_VARIANCE_RATIO) * variances.sum())
        rank = min(max(significant_count, _MIN_DEFAULT_RANK), max_rank)
    return min(rank, int((variances > min_variance).sum()))
