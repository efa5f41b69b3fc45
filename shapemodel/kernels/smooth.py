"""Scalar kernels of smooth deformations. Lengths and standard deviations are in the units of the shape."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add, mul

import numpy as np

from shapemodel.checks.arguments import validate_choice, validate_integer, validate_type
from shapemodel.geometry.arrays import Array
from shapemodel.kernels.kernel import Kernel, validate_positive

_MATERN_POLYNOMIALS = {0.5: [1.0], 1.5: [1.0, 1.0], 2.5: [1 / 3, 1.0, 1.0]}
_MAX_LEVEL_COUNT = 26  # the variance of further levels is below the rounding error of the first


@dataclass(frozen=True)
class Gaussian(Kernel):
    """The squared-exponential kernel `deviation² · exp(−|x − y|² / 2 length²)`, of infinitely smooth deformations.

    Parameters
    ----------
    length : float
        The correlation length: points that are much closer than this move together.
    deviation : float
        The standard deviation of a point's displacement along each axis.
    """

    length: float
    deviation: float = 1.0

    def __post_init__(self) -> None:
        validate_positive("length", self.length)
        validate_positive("deviation", self.deviation)

    def __call__(self, x: Array, y: Array) -> Array:
        values = _compute_squared_distances(x, y)
        values *= -0.5 / self.length**2
        np.exp(values, out=values)
        values *= self.deviation**2
        return values

    def diagonal(self, x: Array) -> Array:
        return np.full(len(x), float(self.deviation) ** 2)


@dataclass(frozen=True)
class Matern(Kernel):
    """The Matérn kernel, which has more variance at fine scales than the Gaussian.

    Parameters
    ----------
    length, deviation : float
        As for `Gaussian`.
    smoothness : 0.5, 1.5 or 2.5
        The deformations are continuous, once differentiable or twice differentiable.
    """

    length: float
    deviation: float = 1.0
    smoothness: float = 1.5

    def __post_init__(self) -> None:
        validate_positive("length", self.length)
        validate_positive("deviation", self.deviation)
        validate_choice("smoothness", self.smoothness, _MATERN_POLYNOMIALS)

    def __call__(self, x: Array, y: Array) -> Array:
        scaled_distances = np.sqrt(_compute_squared_distances(x, y) * (2 * self.smoothness / self.length**2))
        polynomial = np.polyval(_MATERN_POLYNOMIALS[self.smoothness], scaled_distances)
        return np.asarray(self.deviation**2 * polynomial * np.exp(-scaled_distances))

    def diagonal(self, x: Array) -> Array:
        return np.full(len(x), float(self.deviation) ** 2)


@dataclass(frozen=True)
class BSpline(Kernel):
    """The covariance of a cubic B-spline free-form deformation.

    Parameters
    ----------
    spacing : float
        The distance between neighbouring control points.
    deviation : float
        The standard deviation of a control point's displacement along each axis.
    """

    spacing: float
    deviation: float = 1.0

    def __post_init__(self) -> None:
        validate_positive("spacing", self.spacing)
        validate_positive("deviation", self.deviation)

    def __call__(self, x: Array, y: Array) -> Array:
        values = np.full((len(x), len(y)), float(self.deviation) ** 2)
        for first, second in zip(x.T / self.spacing, y.T / self.spacing, strict=True):
            knots = np.unique(np.floor(first)[:, None] + np.arange(-1, 3))
            first_basis, second_basis = (_evaluate_cubic_bspline(axis[:, None] - knots) for axis in (first, second))
            values *= first_basis @ second_basis.T
        return values


def multiscale(kernel: Kernel, levels: int = 3) -> Kernel:
    """Return `Σⱼ 4⁻ʲ k(2ʲx, 2ʲy)` for j below `levels`: each term has half the length and deviation of the last."""
    validate_type("kernel", kernel, Kernel)
    validate_integer("levels", levels, 1, _MAX_LEVEL_COUNT)
    return reduce(add, (4.0**-level * kernel.composed(partial(mul, 2.0**level)) for level in range(levels)))


def _compute_squared_distances(x: Array, y: Array) -> Array:
    """Return SciPy's `cdist(x, y, "sqeuclidean")`, whose import takes longer than most expansions."""
    total = np.zeros((len(x), len(y)))
    differences = np.empty_like(total)
    for first, second in zip(x.T, np.ascontiguousarray(y.T), strict=True):
        np.subtract(first[:, None], second, out=differences)
        differences *= differences
        total += differences
    return total


def _evaluate_cubic_bspline(offsets: Array) -> Array:
    distances = np.abs(offsets)
    return np.asarray((np.maximum(2 - distances, 0) ** 3 - 4 * np.maximum(1 - distances, 0) ** 3) / 6)
