"""Eigendecompositions of covariance and Gram matrices."""

import numpy as np

from shapemodel.geometry.arrays import Array

EIGENVALUE_TOLERANCE = 1e-13  # × the largest eigenvalue: a smaller eigenvalue is rounding error


def compute_descending_eigenpairs(covariance: Array) -> tuple[Array, Array]:
    """Return the descending eigenvalues `(r,)` of `covariance`, `(r, r)`, and the eigenvectors as columns."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return eigenvalues[::-1], eigenvectors[:, ::-1]


def compute_canonical_signs(vectors: Array) -> Array:
    """Return the sign `(r,)` of the entry of largest magnitude in each of `vectors`, `(r, D)`."""
    return np.where(vectors.max(axis=1) >= -vectors.min(axis=1), 1, -1)


def count_modes_for_variance(variances: Array, target_variance: float) -> int:
    """Return the number of leading `variances` whose sum reaches `target_variance`, or all if it does not."""
    return min(int(np.searchsorted(variances.cumsum(), target_variance)) + 1, len(variances))


def reduce_columns(values: Array) -> Array:
    """Rows with the same inner products as those of `values`, `(u, D)`, in at most u columns."""
    if values.shape[1] <= len(values):
        return values
    eigenvalues, eigenvectors = np.linalg.eigh(values @ values.T)
    return np.asarray(eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)))
