"""The uncertainty of a least-squares fit, by the Laplace approximation."""

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.model.process import GaussianProcess
from shapemodel.registration.solver import Placement, Targets, build_normal_equations, linearise

_RIDGE = 1e-9  # relative to the diagonal: an unconstrained direction gets a large but finite variance
_TINY = np.finfo(float).tiny


def compute_step_covariance(
    process: GaussianProcess, placement: Placement, targets: Targets, free_indices: Indices
) -> Array:
    """Return the posterior covariance of a Gauss-Newton step, which is zero outside `free_indices`."""
    precision, block = build_normal_equations(process, placement, targets)[0], np.ix_(free_indices, free_indices)
    np.einsum("ii->i", precision)[:] += _RIDGE * precision.diagonal() + _TINY
    inverse_factor = scipy.linalg.lapack.dtrtri(np.linalg.cholesky(precision[block]), lower=True)[0]
    covariance = np.zeros_like(precision)
    covariance[block] = inverse_factor.T @ inverse_factor
    return covariance


def compute_predictive_deviations(
    process: GaussianProcess, placement: Placement, targets: Targets, probes: Targets, free_indices: Indices
) -> tuple[Array, Array]:
    """Return the covariance of a step with the k whitened residuals of `probes`, `(p, k)`, and their deviations."""
    jacobian = linearise(process, placement, probes)[1]
    cross_covariance = jacobian @ compute_step_covariance(process, placement, targets, free_indices)
    return cross_covariance.T, np.sqrt(np.maximum(np.vecdot(jacobian, cross_covariance), _TINY))
