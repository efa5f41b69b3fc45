"""Covariance functions of deformation fields, their composition rules, and their low-rank expansion."""

from shapemodel.kernels.expansion import Expansion, expand, expand_scalar
from shapemodel.kernels.kernel import Kernel
from shapemodel.kernels.smooth import BSpline, Gaussian, Matern, multiscale
from shapemodel.kernels.structured import Outer, anisotropic, mirror_symmetric, sample_covariance, spatially_varying

__all__ = [
    "BSpline",
    "Expansion",
    "Gaussian",
    "Kernel",
    "Matern",
    "Outer",
    "anisotropic",
    "expand",
    "expand_scalar",
    "mirror_symmetric",
    "multiscale",
    "sample_covariance",
    "spatially_varying",
]
