"""Gaussian processes whose covariance is, or includes, a kernel."""

from dataclasses import replace

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.expansion import expand
from shapemodel.kernels.kernel import Kernel
from shapemodel.model.process import GaussianProcess, diagonalise_factor


def create_kernel_process(
    kernel: Kernel, reference: Shape, landmarks: Array, rank: int | None, share: float | None
) -> GaussianProcess:
    """Return the process of `kernel` whose mean is the points of `reference`, followed by `landmarks`, `(k, d)`."""
    expansion = expand(kernel, reference.points, reference.weights, rank=rank, share=share)
    sites = np.concatenate([reference.points, landmarks])
    basis = np.concatenate([expansion.basis, expansion(landmarks)]) if len(landmarks) else expansion.basis
    diagonal = kernel.diagonal(sites)
    total_variances = diagonal if diagonal.ndim == 1 else np.einsum("mdd->m", diagonal) / reference.dimension
    process = GaussianProcess(sites, basis, expansion.variances, total_variances)
    return replace(process, residual=np.maximum(total_variances - process.site_variances / reference.dimension, 0))


def add_covariance(process: GaussianProcess, other: GaussianProcess, weights: Array) -> GaussianProcess:
    """Return the process with the mean of `process` and the sum of the covariances of `process` and `other`."""

    def compute_factor(chunk: slice) -> Array:
        return np.concatenate([process[chunk].factor, other[chunk].factor], axis=2)

    return diagonalise_factor(process.mean, compute_factor, weights, process.residual + other.residual)
