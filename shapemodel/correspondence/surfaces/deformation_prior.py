"""The Gaussian-process prior on template deformations: learned modes plus a multiscale smooth kernel."""

from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array
from shapemodel.kernels import Kernel, expand_scalar
from shapemodel.kernels.expansion import Expansion

# The kernel is a sum of Gaussians whose lengths halve; lengths and deviations are in radii. The first leaves the
# proportions nearly unconstrained. The other deviations decrease more slowly than their lengths, because a process or
# cusp varies strongly relative to its size.
_MAX_LENGTH = 2.26
_DEVIATIONS = (0.9, 0.14, 0.08, 0.045, 0.026, 0.015)
_MIN_CORRELATION = 1e-30  # avoids slow subnormal numbers
_NODES_PER_FUNCTION = 2  # quadrature nodes of the Nyström approximation


class DeformationPrior(NamedTuple):
    """A low-rank Gaussian process on n sites whose smooth part is isotropic, and so is stored once for all axes.

    A coefficient vector has one entry per mode, followed by three per eigenfunction, one for each axis.

    Attributes
    ----------
    mean : (n, 3) array
    modes : (s, n, 3) single-precision array
        Learned deformations, scaled to one standard deviation.
    eigenfunctions : (n, r) single-precision array
        The kernel's `√λᵢ φᵢ`.
    """

    mean: Array
    modes: Array
    eigenfunctions: Array

    @property
    def rank(self) -> int:
        return len(self.modes) + 3 * len(self.eigenfunctions.T)

    def __call__(self, coefficients: Array) -> Array:
        """Compute the sites `(n, 3)` for `coefficients` of all modes and of any number of leading eigenfunctions."""
        return self.mean + self.compute_displacements(coefficients).T

    def compute_displacements(self, coefficients: Array) -> Array:
        """Compute the displacements of the sites, `(3, n)`."""
        single, mode_count = coefficients.astype(np.float32), len(self.modes)
        by_axis = single[mode_count:].reshape(-1, 3).T.copy()
        learned = single[:mode_count] @ self.modes.reshape(mode_count, self.mean.size)
        # Three matrix-vector products take half the time of one product with a three-column matrix.
        return np.asarray(np.matvec(self.eigenfunctions[:, : by_axis.shape[1]], by_axis) + learned.reshape(-1, 3).T)

    def apply_transpose(self, point_gradient: Array) -> Array:
        """Apply the transpose of `compute_displacements` to `point_gradient` `(3, n)`, giving `(rank,)`."""
        single = np.ascontiguousarray(point_gradient, np.float32)
        learned = self.modes.reshape(len(self.modes), single.size) @ single.T.ravel()
        return np.concatenate([learned, np.vecmat(single, self.eigenfunctions).T.ravel()])

    def select_sites(self, sites: slice, function_count: int | None = None) -> DeformationPrior:
        """Return a view of the prior on `sites`, with the leading `function_count` eigenfunctions."""
        return DeformationPrior(self.mean[sites], self.modes[:, sites], self.eigenfunctions[sites, :function_count])


class _DyadicGaussianKernel(Kernel):
    """The sum of Gaussians, from one exponential: halving a length raises the correlation to the fourth power."""

    def __call__(self, x: Array, y: Array) -> Array:
        values = np.exp(scipy.spatial.distance.cdist(x, y, "sqeuclidean") / (-2 * _MAX_LENGTH**2))
        _sum_scales(values.reshape(-1))
        return np.asarray(values)

    def diagonal(self, x: Array) -> Array:
        return np.full(len(x), np.square(_DEVIATIONS).sum())


@compile_function(fastmath=True)
def _sum_scales(values: Array) -> None:
    """Replace each correlation at `_MAX_LENGTH` by the covariance summed over all scales."""
    for index in range(len(values)):
        correlation, total = values[index], 0.0
        for deviation in _DEVIATIONS:
            total += deviation**2 * correlation
            correlation = max(correlation, _MIN_CORRELATION) ** 4
        values[index] = total


def expand_smooth_kernel(samples: Array, function_count: int) -> Expansion:
    """Expand the kernel on `samples` `(m, 3)` of a surface of unit radius, every prefix of which is uniform."""
    return expand_scalar(_DyadicGaussianKernel(), samples[: _NODES_PER_FUNCTION * function_count], rank=function_count)


def evaluate_eigenfunctions(expansion: Expansion, points: Array) -> Array:
    """Evaluate `√λᵢ φᵢ` at `points` `(n, 3)`, giving `(n, r)` in single precision."""
    return np.asarray(expansion(points) * np.sqrt(expansion.variances), dtype=np.float32)
