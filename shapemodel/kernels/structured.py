"""Kernels with spatial structure: low-rank, mirror-symmetric, spatially varying, anisotropic and empirical."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import validate_callable, validate_number, validate_type
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, as_float_array
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.kernels.interpolation import Interpolant
from shapemodel.kernels.kernel import Kernel, validate_kernel_dimension


@dataclass(frozen=True)
class Outer(Kernel):
    """`f(x) f(y)ᵀ`: the covariance of the deformation f multiplied by a standard normal coefficient.

    Parameters
    ----------
    function : callable
        Maps points `(n, d)` to displacements `(n, d)`, or to r independent displacements `(n, d, r)`. If it returns
        `(n,)`, the kernel is scalar, and in a product it scales the deformations of the other kernel.
    """

    function: Callable[[Array], Array]

    def __post_init__(self) -> None:
        validate_callable("function", self.function)

    def __call__(self, x: Array, y: Array) -> Array:
        first, second = self._evaluate_function(x), self._evaluate_function(y)
        if first.ndim == 1:
            return np.outer(first, second)
        return np.tensordot(np.atleast_3d(first), np.atleast_3d(second), (2, 2)).transpose(0, 2, 1, 3)

    def _evaluate_function(self, points: Array) -> Array:
        values = as_float_array("the result of function", self.function(points))
        if values.shape[:1] != (len(points),) or values.ndim > 3:
            raise InputError(
                f"function must return shape (n,), (n, d) or (n, d, r) for n = {len(points)} points; got {values.shape}"
            )
        return values


@dataclass(frozen=True, eq=False)
class Mirrored(Kernel):
    """The covariance of `(u(x) + M u(m(x))) / √2`, with its cross terms multiplied by `symmetry`.

    u has the covariance `kernel`; m is the reflection in the plane of `normal` and `point`, and M is its matrix.
    """

    kernel: Kernel
    normal: Array
    point: Array
    symmetry: float

    def __call__(self, x: Array, y: Array) -> Array:
        dimension = len(self.normal)
        validate_kernel_dimension(dimension, x.shape[1])
        reflection = np.eye(dimension) - 2 * np.outer(self.normal, self.normal)
        translation, matrices = self.point - self.point @ reflection, np.array([np.eye(dimension), reflection])
        first_sides, second_sides = ((points, points @ reflection + translation) for points in (x, y))
        values = np.array([[self.kernel(first, second) for second in second_sides] for first in first_sides])
        weights = np.array([[1, self.symmetry], [self.symmetry, 1]]) / 2
        coefficients = np.einsum("st,sai,tjb->stijab", weights, matrices, matrices)
        if values.ndim == 4:
            return np.tensordot(values, np.einsum("stiiab->stab", coefficients), ((0, 1), (0, 1)))
        validate_kernel_dimension(values.shape[-1], dimension)
        return np.tensordot(values, coefficients, ((0, 1, 4, 5), (0, 1, 2, 3)))


def mirror_symmetric(kernel: Kernel, normal: ArrayLike, point: ArrayLike = 0.0, symmetry: float = 1.0) -> Kernel:
    """Return a kernel whose deformations are symmetric about a line (2D) or a plane (3D).

    Parameters
    ----------
    kernel : Kernel
    normal, point : (d,) arrays
        The normal of the line or plane, and a point on it.
    symmetry : float
        From 0, where the two sides vary as under `kernel`, to 1, where they are exact mirror images.
    """
    validate_type("kernel", kernel, Kernel)
    validate_number("symmetry", symmetry, 0, 1)
    direction, origin = as_float_array("normal", normal), as_float_array("point", point)
    if direction.ndim != 1 or not direction.any() or not np.isfinite(direction).all():
        raise InputError(f"normal must be a finite, non-zero vector; got {direction}")
    if origin.shape not in ((), direction.shape) or not np.isfinite(origin).all():
        raise InputError(f"point must have {len(direction)} finite coordinates, like normal; got {origin}")
    return Mirrored(kernel, normalise_vectors(direction), np.broadcast_to(origin, direction.shape), symmetry)


def spatially_varying(region: Callable[[Array], Array], inside: Kernel, outside: Kernel) -> Kernel:
    """Return `χ(x) χ(y) inside + (1 − χ(x)) (1 − χ(y)) outside`; `region` maps points `(n, d)` to χ, `(n,)`."""
    validate_callable("region", region)
    validate_type("inside", inside, Kernel)
    validate_type("outside", outside, Kernel)
    return Outer(region) * inside + Outer(lambda points: 1.0 - region(points)) * outside


def anisotropic(kernel: Kernel, deviations: ArrayLike, axes: ArrayLike | None = None) -> Kernel:
    """Return `kernel` with the displacement along each of `axes` multiplied by the corresponding one of `deviations`.

    `axes` is `(r, d)`, one axis per row; the default is the coordinate axes.
    """
    validate_type("kernel", kernel, Kernel)
    factors = np.atleast_1d(as_float_array("deviations", deviations))
    directions = (
        np.eye(len(factors)) if axes is None else normalise_vectors(np.atleast_2d(as_float_array("axes", axes)))
    )
    if factors.shape != directions.shape[:1] or not (factors >= 0).all():
        raise InputError(f"deviations must be {len(directions)} non-negative numbers, one per axis; got {factors}")
    return kernel.transformed(factors[:, None] * directions)


def sample_covariance(examples: ArrayLike, reference: Shape) -> Kernel:
    """Return the sample covariance of aligned `examples`, `(s, n, d)`, whose points correspond to `reference`.

    At any other position the kernel takes its value at the closest point on `reference`.
    """
    validate_type("reference", reference, Shape)
    points = as_float_array("examples", examples)
    if points.shape[1:] != reference.points.shape or len(points) < 2:
        raise InputError(f"examples must be at least two arrays of shape {reference.points.shape}; got {points.shape}")
    deviations = (points - points.mean(axis=0)) / np.sqrt(len(points) - 1)
    return Outer(Interpolant(reference, np.ascontiguousarray(deviations.transpose(1, 2, 0))))
