"""The `Kernel` base class, and the composition rules that preserve positive semi-definiteness."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import validate_callable, validate_number
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, as_float_array

_DIAGONAL_BLOCK_SIZE = 32  # points per call in `Kernel.diagonal`: balances call overhead against unused entries
_MIN_LENGTH, _MAX_LENGTH = 1e-60, 1e60  # products of two squared lengths neither underflow nor overflow


class Kernel(ABC):
    """The covariance of the displacements at two points. A subclass needs to define only `__call__`.

    `a + b` adds two kernels, `a * b` multiplies them elementwise, and `2 * a` doubles the variance.
    """

    __array_ufunc__ = None  # makes the product of a NumPy scalar and a kernel call `__rmul__`

    @abstractmethod
    def __call__(self, x: Array, y: Array) -> Array:
        """Return the covariances `(n, m, d, d)` between points `x`, `(n, d)`, and `y`, `(m, d)`.

        A scalar kernel returns `(n, m)`; the displacements along the axes are then independent and identically
        distributed.
        """

    def diagonal(self, x: Array) -> Array:
        """Return the covariance of each of the points `x` with itself, `(n, d, d)` or `(n,)`."""
        blocks = np.split(x, range(_DIAGONAL_BLOCK_SIZE, len(x), _DIAGONAL_BLOCK_SIZE))
        return np.concatenate([np.einsum("ii...->i...", self(block, block)) for block in blocks])

    def factorise(self, dimension: int) -> tuple[Kernel, Array]:
        """Return a kernel and a constant `(d, d)` matrix. If that kernel is scalar, their product equals this one."""
        return self, np.eye(dimension)

    def transformed(self, matrix: ArrayLike) -> Kernel:
        """Return `Bᵀ k(x, y) B` for an `(r, d)` `matrix` B, whose rows are the directions of displacement."""
        rows = np.array(as_float_array("matrix", matrix), ndmin=2)
        if rows.ndim != 2 or not np.abs(rows).max(initial=0) < _MAX_LENGTH:
            raise InputError(f"matrix must have shape (r, d) and finite entries; got {rows}")
        return Transformed(self, rows)

    def composed(self, function: Callable[[Array], Array]) -> Kernel:
        """Return `k(f(x), f(y))` for a `function` f that maps points `(n, d)` to `(n, e)`."""
        validate_callable("function", function)
        return Composed(self, function)

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return Product(self, other)
        validate_positive("scale", other, _MIN_LENGTH**2, _MAX_LENGTH**2)
        return Scaled(self, float(other))

    __rmul__ = __mul__


def validate_positive(parameter: str, value: float, minimum: float = _MIN_LENGTH, maximum: float = _MAX_LENGTH) -> None:
    """Require that the `value` of a kernel parameter is between `minimum` and `maximum`."""
    validate_number(f"a kernel's {parameter}", value)
    if not minimum <= value <= maximum:
        raise InputError(
            f"a kernel's {parameter} must be a positive number from {minimum:g} to {maximum:g}; got {value}"
        )


def validate_kernel_dimension(kernel_dimension: int, dimension: int) -> None:
    """Require that the size of a kernel's matrices equals the `dimension` of the points."""
    if kernel_dimension != dimension:
        raise InputError(f"the kernel has the wrong dimension: it is {kernel_dimension}D, but is used in {dimension}D")


def as_matrices(values: Array, dimension: int, point_axis_count: int = 2) -> Array:
    """Convert scalar or matrix kernel `values`, whose leading axes index points, to matrices `(..., d, d)`."""
    if values.ndim == point_axis_count:
        return np.asarray(values[..., None, None] * np.eye(dimension))
    validate_kernel_dimension(values.shape[-1], dimension)
    return values


@dataclass(frozen=True)
class Sum(Kernel):
    """`k₁ + k₂`: the covariance of the sum of two independent deformations."""

    first: Kernel
    second: Kernel

    def __call__(self, x: Array, y: Array) -> Array:
        return _add_values(self.first(x, y), self.second(x, y), 2)

    def diagonal(self, x: Array) -> Array:
        return _add_values(self.first.diagonal(x), self.second.diagonal(x), 1)


@dataclass(frozen=True)
class Product(Kernel):
    """The elementwise product `k₁ ∘ k₂`. A scalar kernel multiplies every entry of a matrix-valued one."""

    first: Kernel
    second: Kernel

    def __call__(self, x: Array, y: Array) -> Array:
        return _multiply_values(self.first(x, y), self.second(x, y))

    def diagonal(self, x: Array) -> Array:
        return _multiply_values(self.first.diagonal(x), self.second.diagonal(x))


@dataclass(frozen=True)
class Scaled(Kernel):
    """`scale · k`, for a positive `scale`."""

    kernel: Kernel
    scale: float

    def __call__(self, x: Array, y: Array) -> Array:
        return self.scale * self.kernel(x, y)

    def diagonal(self, x: Array) -> Array:
        return self.scale * self.kernel.diagonal(x)

    def factorise(self, dimension: int) -> tuple[Kernel, Array]:
        kernel, matrix = self.kernel.factorise(dimension)
        return kernel, self.scale * matrix


@dataclass(frozen=True, eq=False)
class Transformed(Kernel):
    """`Bᵀ k B`, where B is `matrix`."""

    kernel: Kernel
    matrix: Array

    def __call__(self, x: Array, y: Array) -> Array:
        return self._transform_values(self.kernel(x, y), 2)

    def diagonal(self, x: Array) -> Array:
        return self._transform_values(self.kernel.diagonal(x), 1)

    def factorise(self, dimension: int) -> tuple[Kernel, Array]:
        kernel, matrix = self.kernel.factorise(len(self.matrix))
        return kernel, self.matrix.T @ matrix @ self.matrix

    def _transform_values(self, values: Array, point_axis_count: int) -> Array:
        if values.ndim == point_axis_count:
            return np.asarray(values[..., None, None] * (self.matrix.T @ self.matrix))
        validate_kernel_dimension(values.shape[-1], len(self.matrix))
        return np.tensordot(values, np.einsum("ia,jb->ijab", self.matrix, self.matrix))


@dataclass(frozen=True)
class Composed(Kernel):
    """`k(f(x), f(y))`, where f is `function`."""

    kernel: Kernel
    function: Callable[[Array], Array]

    def __call__(self, x: Array, y: Array) -> Array:
        return self.kernel(self.function(x), self.function(y))

    def diagonal(self, x: Array) -> Array:
        return self.kernel.diagonal(self.function(x))


def _add_values(first: Array, second: Array, point_axis_count: int) -> Array:
    if first.ndim == second.ndim == point_axis_count:
        return np.asarray(first + second)
    dimension = max(first, second, key=np.ndim).shape[-1]
    first, second = (as_matrices(values, dimension, point_axis_count) for values in (first, second))
    return np.asarray(first + second)


def _multiply_values(first: Array, second: Array) -> Array:
    if first.ndim != second.ndim:
        scalars, matrices = sorted([first, second], key=np.ndim)
        return np.asarray(scalars[..., None, None] * matrices)
    validate_kernel_dimension(first.shape[-1], second.shape[-1])
    return np.asarray(first * second)
