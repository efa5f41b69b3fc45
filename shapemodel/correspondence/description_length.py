"""Description lengths of a set of curves or surfaces, as functions of its deviations V `(s, m)` from the mean.

`C = V Vᵀ` is the Gram matrix, and `noise` the standard deviation σ below which variation is not modelled.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array

THODBERG_THRESHOLD_SD = 0.01  # relative to the radius: the square root of Thodberg's threshold variance per specimen
_MAX_MODE_COUNT = 32  # of a fixed covariance; later modes are mostly noise


def compute_log_determinant(deviations: Array, noise: float) -> tuple[float, Array]:
    """`log det(I + C/σ²)`, a smooth form of Thodberg's objective, and its gradient `(s, m)` with respect to V."""
    gram = deviations @ deviations.T
    gram.flat[:: len(gram) + 1] += noise**2
    lower = scipy.linalg.cholesky(gram, lower=True, check_finite=False)
    inverse = scipy.linalg.lapack.dpotri(lower, lower=True)[0]
    gradient = scipy.linalg.blas.dsymm(2.0, inverse, deviations.T, side=1, lower=True).T
    return float(2 * np.log(lower.diagonal() / noise).sum()), gradient


def compute_specimen_description_lengths(deviations: Array, noise: float) -> Array:
    """Split the log-determinant into terms `(s,)`, by each specimen's contribution to the variance of each mode."""
    variances, loadings = np.linalg.eigh(deviations @ deviations.T)
    return np.asarray(loadings**2 @ np.log1p(variances.clip(0) / noise**2))


@dataclass(frozen=True, eq=False)
class FixedCovariance:
    """The covariance `Σ = Vᵀ V` of a training set, as its leading `modes` `(r, m)` and their `variances` `(r,)`."""

    modes: Array
    variances: Array
    noise: float

    @staticmethod
    def from_deviations(deviations: Array, noise: float) -> FixedCovariance:
        """Truncate the singular value decomposition of `deviations`."""
        _, singular_values, modes = np.linalg.svd(deviations, full_matrices=False)
        return FixedCovariance(modes[:_MAX_MODE_COUNT], singular_values[:_MAX_MODE_COUNT] ** 2, noise)

    def __call__(self, deviations: Array) -> tuple[Array, Array]:
        """The increase `log(1 + v (σ² I + Σ)⁻¹ vᵀ)` of the log-determinant for each new row v, and its gradient.

        The rows are multiplied one at a time, so that even rounding does not depend on the other rows.
        """
        coefficients = np.matvec(self.modes, deviations) * (self.variances / (self.variances + self.noise**2))
        solved = (deviations - np.vecmat(coefficients, self.modes)) / self.noise**2
        squared_distances = np.vecdot(deviations, solved)
        return np.log1p(squared_distances), solved * (2 / (1 + squared_distances))[:, None]


def compute_thodberg_terms(eigenvalues: Array) -> Array:
    """The terms of Thodberg's objective for the s `eigenvalues` of an unnormalised C, with threshold `λc = s σ²`."""
    ratios = eigenvalues / (len(eigenvalues) * THODBERG_THRESHOLD_SD**2)
    return np.asarray(np.minimum(ratios, 1) + np.log(np.maximum(ratios, 1)))


def compute_thodberg_derivatives(eigenvalues: Array) -> Array:
    """The derivatives of `compute_thodberg_terms` with respect to the `eigenvalues`."""
    return np.asarray(1 / np.maximum(eigenvalues, len(eigenvalues) * THODBERG_THRESHOLD_SD**2))
