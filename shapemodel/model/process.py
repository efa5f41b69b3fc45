"""A low-rank Gaussian process on a finite set of sites: the points of a reference, followed by its landmarks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.limits import validate_limit
from shapemodel.kernels.chunks import iterate_chunks
from shapemodel.kernels.spectrum import EIGENVALUE_TOLERANCE, compute_descending_eigenpairs


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """The Karhunen–Loève expansion `mean + Σ αᵢ √λᵢ φᵢ` on m sites, with independent standard normal coefficients α.

    Attributes
    ----------
    mean : (m, d) array
        Positions, not displacements.
    basis : (m, d, r) array
        The eigenfunctions φ.
    variances : (r,) array
        The eigenvalues λ, descending.
    residual : (m,) array
        The variance per axis that the expansion omits. It is added to the observation noise, and not to samples.
    """

    mean: Array
    basis: Array
    variances: Array
    residual: Array

    @property
    def rank(self) -> int:
        return len(self.variances)

    @property
    def factor(self) -> Array:
        """`√λᵢ φᵢ`, `(m, d, r)`: the Jacobian of the sites with respect to the coefficients."""
        return np.asarray(self.basis * np.sqrt(self.variances))

    @property
    def covariances(self) -> Array:
        """The marginal covariance of each site, without the residual, `(m, d, d)`."""
        factors = (self[chunk].factor for chunk in iterate_chunks(len(self.mean)))
        return np.concatenate([factor @ factor.mT for factor in factors])

    @property
    def site_variances(self) -> Array:
        """The trace of each of `covariances`, `(m,)`."""
        return np.asarray(np.einsum("mdr,mdr,r->m", self.basis, self.basis, self.variances))

    def __call__(self, coefficients: Array) -> Array:
        """Return the positions of the sites, `(..., m, d)`, for `coefficients`, `(..., r)`."""
        positions = (coefficients * np.sqrt(self.variances)) @ self.basis.reshape(self.mean.size, self.rank).T
        positions += self.mean.ravel()
        return np.asarray(positions.reshape(*coefficients.shape[:-1], *self.mean.shape))

    def __getitem__(self, site_indices: Indices | list[int] | slice) -> GaussianProcess:
        """Return the process at `site_indices`, with the same coefficients."""
        mean, basis, residual = self.mean[site_indices], self.basis[site_indices], self.residual[site_indices]
        return GaussianProcess(mean, basis, self.variances, residual)

    def select_leading_modes(self, rank: int) -> GaussianProcess:
        """Return the first `rank` terms of the expansion, with the residual unchanged."""
        return replace(self, basis=np.ascontiguousarray(self.basis[..., :rank]), variances=self.variances[:rank])

    def truncate(self, rank: int) -> GaussianProcess:
        """Return the first `rank` terms of the expansion, with the variance of the others added to the residual."""
        discarded = replace(self, basis=self.basis[..., rank:], variances=self.variances[rank:])
        residual = self.residual + discarded.site_variances / self.mean.shape[1]
        return replace(self.select_leading_modes(rank), residual=residual)

    @staticmethod
    def from_factor(mean: Array, factor: Array, weights: Array, residual: Array | None = None) -> GaussianProcess:
        """Return the process `mean + factor @ α`, with a basis that is orthonormal under `weights`.

        `factor` is `(m, d, q)`. `weights`, `(n,)`, belongs to the first n sites.
        """
        residual = np.zeros(len(mean)) if residual is None else residual
        return diagonalise_factor(mean, factor.__getitem__, weights, residual)


def diagonalise_factor(
    mean: Array,
    compute_factor: Callable[[slice], Array],
    weights: Array,
    residual: Array,
    count_modes: Callable[[Array], int] = len,
) -> GaussianProcess:
    """Compute `GaussianProcess.from_factor` without storing the factor; `compute_factor` returns a slice of its sites.

    `count_modes` maps the descending variances to the number to retain. The others are added to the residual.
    """
    column_count = compute_factor(slice(0, 1)).shape[2]
    gram = np.zeros((column_count, column_count))
    for chunk in iterate_chunks(len(weights)):
        weighted = _flatten_sites(compute_factor(chunk) * np.sqrt(weights[chunk])[:, None, None])
        gram += weighted.T @ weighted
    eigenvalues, eigenvectors = compute_descending_eigenpairs(gram)
    significant = eigenvalues[eigenvalues > eigenvalues.max(initial=0) * EIGENVALUE_TOLERANCE]
    variances = significant[: count_modes(significant)]
    validate_limit("numbers in one array", mean.size * len(variances))
    transform = eigenvectors[:, : len(variances)] / np.sqrt(variances)
    basis, residual = np.empty((*mean.shape, len(variances))), residual.copy()
    for chunk in iterate_chunks(len(mean)):
        factor, modes = compute_factor(chunk), basis[chunk]
        np.matmul(_flatten_sites(factor), transform, out=_flatten_sites(modes))
        if len(variances) < len(significant):
            discarded = np.einsum("mdr,mdr->m", factor, factor) - np.einsum("mdr,mdr->mr", modes, modes) @ variances
            residual[chunk] += np.maximum(discarded, 0) / mean.shape[1]
    return GaussianProcess(mean, basis, variances, residual)


def _flatten_sites(factor: Array) -> Array:
    """Reshape `(m, d, r)` to `(m d, r)`; the explicit sizes allow r = 0."""
    return factor.reshape(factor.shape[0] * factor.shape[1], factor.shape[2])
