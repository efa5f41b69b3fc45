"""Gaussian process regression: the closed-form posterior given noisy positions of sites in the model's frame."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.landmarks import as_landmarks
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices, as_float_array
from shapemodel.kernels.spectrum import compute_descending_eigenpairs
from shapemodel.model.process import GaussianProcess

type ObservedPositions = Mapping[Any, ArrayLike]
"""Positions by landmark name or by point index."""

_DEFAULT_NOISE = 0.01  # × the radius: the typical error of manual digitising
_MIN_NOISE = 1e-7  # × the radius: a regularisation, since zero noise makes the equations singular
_MAX_NOISE = 1e100  # its square is finite


def condition_process(
    process: GaussianProcess, site_indices: Indices, positions: Array, noise_covariances: Array
) -> GaussianProcess:
    """Return the posterior given `positions`, `(k, d)`, of the sites, with `noise_covariances`, `(k, d, d)`.

    With the whitened factor A and the whitened offsets b, the coefficients are `N((I + AᵀA)⁻¹ Aᵀ b, (I + AᵀA)⁻¹)`.
    The residual variance of the process is added to the noise.
    """
    observed = process[site_indices]
    total_noise = noise_covariances + observed.residual[:, None, None] * np.eye(positions.shape[1])
    whitening = np.linalg.inv(np.linalg.cholesky(total_noise))
    design = (whitening @ observed.factor).reshape(positions.size, process.rank)
    offsets = (whitening @ (positions - observed.mean)[..., None]).ravel()
    left, singular_values, right = np.linalg.svd(design, full_matrices=False)
    mean = process((offsets @ left * singular_values / (1 + singular_values**2)) @ right)
    covariance_root = np.eye(process.rank) - right.T * (1 - 1 / np.hypot(1, singular_values)) @ right
    covariance_root *= np.sqrt(process.variances)
    eigenvalues, eigenvectors = compute_descending_eigenpairs(covariance_root.T @ covariance_root)
    variances = np.maximum(eigenvalues, np.finfo(float).eps * eigenvalues.max(initial=0))
    basis = process.basis.reshape(mean.size, process.rank) @ np.ascontiguousarray(eigenvectors)
    return GaussianProcess(mean, basis.reshape(process.basis.shape), variances, process.residual)


def as_observations(
    observed: ObservedPositions, noise: ArrayLike | None, covariance: ArrayLike | None, radius: float, dimension: int
) -> tuple[Array, Array]:
    """Convert the arguments of `ShapeModel.posterior` to positions `(k, d)` and noise covariances `(k, d, d)`."""
    if not isinstance(observed, Mapping):
        raise InputError(f"observed must be a mapping by landmark name or point index; got {reprlib.repr(observed)}")
    landmarks = as_landmarks(observed)
    count = len(landmarks)
    if landmarks.points.shape[1] != dimension:
        raise InputError(f"the model is {dimension}D, but the observed points are {landmarks.points.shape[1]}D")
    deviations = as_float_array("noise", _DEFAULT_NOISE * radius if noise is None else noise)
    if deviations.shape not in ((), (count,)) or not ((deviations >= 0) & (deviations < _MAX_NOISE)).all():
        raise InputError(f"noise must be one or {count} finite, non-negative standard deviations; got {deviations}")
    matrices = deviations.reshape(-1, 1, 1) ** 2 * np.broadcast_to(np.eye(dimension), (count, dimension, dimension))
    known_covariance = landmarks.covariances if covariance is None and noise is None else covariance
    if known_covariance is not None:
        known = as_float_array("covariance", known_covariance)
        if known.shape not in (matrices.shape, matrices.shape[1:]):
            raise InputError(f"covariance must have shape {matrices.shape[1:]} or {matrices.shape}; got {known.shape}")
        matrices = np.where(np.isnan(known), matrices, known)
    matrices = matrices + (_MIN_NOISE * radius) ** 2 * np.eye(dimension)
    is_symmetric = np.isfinite(matrices).all() and np.allclose(matrices, matrices.mT, atol=0)
    if not is_symmetric or not (np.linalg.eigvalsh(matrices) > 0).all():
        raise InputError("covariance must be finite, symmetric and positive semi-definite")
    return landmarks.points, matrices
