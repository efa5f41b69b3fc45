"""Classic principal component analysis of Procrustes coordinates, with every point weighted equally."""

from dataclasses import dataclass

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.tangent_space import project_to_tangent_space
from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.kernels.spectrum import EIGENVALUE_TOLERANCE, compute_canonical_signs, compute_descending_eigenpairs

REPORTED_VARIANCE_RATIO = 0.95  # the fraction of variance by which publications usually count modes
IDENTICAL_SHAPE_TOLERANCE = 1e-18  # variance, relative to the squared size, that rounding in alignment can cause


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """The eigenvectors of the covariance, with divisor `s − 1`, of the specimens' tangent-space coordinates.

    Attributes
    ----------
    ids : tuple of s strings
    mean : (n, d) array
    components : (r, n, d) array
        Orthonormal, with a positive largest entry. Directions without variance are omitted.
    variances : (r,) array
        Descending, in the input's units squared.
    scores : (s, r) array
    pole : (n, d) array, optional
        The shape at which the tangent space touches shape space. None if size is part of shape, so that the
        coordinates are not projected.
    """

    ids: tuple[str, ...]
    mean: Array
    components: Array
    variances: Array
    scores: Array
    pole: Array | None = None

    @property
    def shares(self) -> Array:
        """Each component's fraction of the variance, `(r,)`."""
        return compute_variance_ratios(self.variances)

    @property
    def centroid_size(self) -> float:
        """The root of the summed squared distances of the mean's points from their centroid."""
        return float(np.linalg.norm(self.mean - self.mean.mean(axis=0)))

    def compute_deviations(self, points: Array) -> Array:
        """The tangent-space coordinates, less the mean, of specimens `(..., n, d)` that are aligned to the mean."""
        return (points if self.pole is None else project_to_tangent_space(points, self.pole)) - self.mean

    def compute_scores(self, points: Array) -> Array:
        """The scores `(..., r)` of specimens `(..., n, d)` that are aligned to the mean."""
        return np.tensordot(self.compute_deviations(points), self.components, ((-2, -1), (1, 2)))

    def reconstruct_points(self, scores: Array) -> Array:
        """The tangent-space coordinates `(..., n, d)` that have the leading scores `(..., m)`."""
        count = scores.shape[-1]
        if count > len(self.components):
            raise InputError(f"expected at most {len(self.components)} scores, one for each component; got {count}")
        return np.asarray(self.mean + np.tensordot(scores, self.components[:count], 1))


def principal_components(examples: AlignedSet) -> PrincipalComponents:
    """Principal component analysis of the points of an aligned set.

    Unless the set keeps size, they are first projected onto the tangent space at their mean.
    """
    validate_type("examples", examples, AlignedSet)
    pole, mean, deviations = _compute_deviations(examples)
    eigenvalues, eigenvectors = compute_descending_eigenpairs(_compute_scatter(deviations))
    variances = _remove_rounding_error(eigenvalues, mean)
    axes = np.ascontiguousarray(eigenvectors[:, : np.count_nonzero(variances)].T)
    if len(eigenvalues) == len(deviations):
        axes = axes @ deviations
        axes /= np.sqrt(np.vecdot(axes, axes))[:, None]
    axes *= compute_canonical_signs(axes)[:, None]
    components = axes.reshape(len(axes), *mean.shape)
    return PrincipalComponents(examples.ids, mean, components, variances[: len(axes)], deviations @ axes.T, pole)


def compute_principal_variances(examples: AlignedSet) -> Array:
    """The variances of `principal_components`, padded with zeros to `s − 1` or to the number of coordinates."""
    _, mean, deviations = _compute_deviations(examples)
    return _remove_rounding_error(np.linalg.eigvalsh(_compute_scatter(deviations))[::-1], mean)[: len(examples) - 1]


def compute_variance_ratios(variances: Array) -> Array:
    """Each variance divided by their sum; zeros if that is zero."""
    return np.asarray(variances / (variances.sum() or 1))


def _compute_deviations(examples: AlignedSet) -> tuple[Array | None, Array, Array]:
    """The pole, the mean of the tangent-space coordinates, and the deviations from that mean, `(s, n d)`."""
    pole = None if examples.keep_size else examples.points.mean(axis=0)
    coordinates = examples.points if pole is None else project_to_tangent_space(examples.points, pole)
    mean = coordinates.mean(axis=0)
    return pole, mean, (coordinates - mean).reshape(len(examples), -1)


def _compute_scatter(deviations: Array) -> Array:
    """The smaller of `E Eᵀ` and `Eᵀ E`, divided by `s − 1`, for deviations E. Their non-zero eigenvalues agree."""
    wide = deviations if len(deviations) <= deviations.shape[1] else deviations.T
    return np.asarray(wide @ wide.T / max(len(deviations) - 1, 1))


def _remove_rounding_error(variances: Array, mean: Array) -> Array:
    squared_size = len(mean) * mean.var(axis=0).sum()
    threshold = max(EIGENVALUE_TOLERANCE * variances[0], IDENTICAL_SHAPE_TOLERANCE * squared_size)
    return np.where(variances > threshold, variances, 0)
