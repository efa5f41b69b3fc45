"""Compiled log-likelihoods of points without correspondence, each with its gradient.

A kernel takes its data, the shape's sites as a `(3, n)` array (z = 0 in the plane) and the variance of a residual. It
writes the gradient with respect to the sites into `gradient`, `(3, n)`, and returns the log-likelihood and its
derivative with respect to the log of the variance.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from shapemodel.compilation import FAST_MATH, compile_function
from shapemodel.geometry.arrays import Array
from shapemodel.likelihoods.curve_kernel import CurveData, evaluate_curve


class PatchData(NamedTuple):
    """Points `observed`, `(3, m)`, at Gaussian distances from quadric patches of a surface, one patch at each site.

    A patch has the unit normal n, in `normals`, `(3, m)`, and the shape operator K, in `curvatures`, `(3, 3, m)`. With
    e the offset of the observed point from the site, the residual is `n·e + ½ eᵀ K e`.
    """

    observed: Array
    normals: Array
    curvatures: Array


@compile_function(fastmath=FAST_MATH, error_model="numpy")
def evaluate_patches(data: PatchData, points: Array, variance: float, gradient: Array) -> tuple[float, float]:
    """The kernel of `PatchData`."""
    observed, normals, curvatures = data
    point_count, squared_sum = observed.shape[1], 0.0
    for index in range(point_count):
        x, y = observed[0, index] - points[0, index], observed[1, index] - points[1, index]
        z = observed[2, index] - points[2, index]
        kx = curvatures[0, 0, index] * x + curvatures[0, 1, index] * y + curvatures[0, 2, index] * z
        ky = curvatures[1, 0, index] * x + curvatures[1, 1, index] * y + curvatures[1, 2, index] * z
        kz = curvatures[2, 0, index] * x + curvatures[2, 1, index] * y + curvatures[2, 2, index] * z
        nx, ny, nz = normals[0, index], normals[1, index], normals[2, index]
        residual = (nx + kx / 2) * x + (ny + ky / 2) * y + (nz + kz / 2) * z
        weight = residual / variance
        squared_sum += weight * residual
        gradient[0, index], gradient[1, index] = weight * (nx + kx), weight * (ny + ky)
        gradient[2, index] = weight * (nz + kz)
    return -(squared_sum + point_count * np.log(variance)) / 2, (squared_sum - point_count) / 2


_KERNELS: dict[type, Any] = {CurveData: evaluate_curve, PatchData: evaluate_patches}


def evaluate_kernel(data: Any, points: Array, variance: float, gradient: Array) -> tuple[float, float]:
    """Call the kernel for the type of `data`. In compiled code, the kernel is selected at compile time."""
    result: tuple[float, float] = _KERNELS[type(data)](data, points, variance, gradient)
    return result


@overload(evaluate_kernel, strict=False)
def _select_kernel(data: Any, points: Any, variance: Any, gradient: Any) -> Callable[..., tuple[float, float]]:
    kernel = _KERNELS[data.instance_class]
    return lambda data, points, variance, gradient: kernel(data, points, variance, gradient)


@compile_function(error_model="numpy")
def evaluate_batch(data: Any, points: Array, variances: Array) -> tuple[Array, Array, Array]:
    """Return the log-likelihoods of c shapes, `points`, `(c, n, d)`, and both gradients of the kernel for each."""
    batch_size, site_count, dimension = points.shape
    values, variance_gradients, point_gradients = np.empty(batch_size), np.empty(batch_size), np.empty(points.shape)
    sites, gradient = np.zeros((3, site_count)), np.empty((3, site_count))
    for index in range(batch_size):
        for axis in range(dimension):
            for site in range(site_count):
                sites[axis, site] = points[index, site, axis]
        values[index], variance_gradients[index] = evaluate_kernel(data, sites, variances[index], gradient)
        for axis in range(dimension):
            for site in range(site_count):
                point_gradients[index, site, axis] = gradient[axis, site]
    return values, point_gradients, variance_gradients


def as_coordinate_rows(points: Array) -> Array:
    """Return `points`, `(m, d)`, in the kernels' layout, `(3, m)`."""
    rows = np.zeros((3, len(points)))
    rows[: points.shape[1]] = points.T
    return rows
