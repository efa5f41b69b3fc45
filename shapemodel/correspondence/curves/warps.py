"""Reparameterisations of the unit interval, as convex combinations of monotonic splines."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array

_MAX_LOG_RANGE = 20  # between two weights; keeps slopes positive where landmarks out of order collapse an interval


@dataclass(frozen=True, eq=False)
class WarpFamily:
    """The warps `γ(t) = Σ pₖ basisₖ(t)`, with positive weights p that sum to one, so that `γ(1) − γ(0) = 1`.

    Attributes
    ----------
    basis : scipy.interpolate.BSpline
        `basis(t)` has shape `(..., w)`, and `basis(t, 1)` gives the derivatives.
    identity_weights : (w,) array
        The weights of `γ(t) = t`.
    """

    basis: Any
    identity_weights: Array

    def compute_weights(self, log_weights: Array) -> Array:
        """The weights `(..., w)` for unconstrained `log_weights`, which are relative to the identity."""
        relative = np.maximum(log_weights - log_weights.max(axis=-1, keepdims=True), -_MAX_LOG_RANGE)
        unnormalised = self.identity_weights * np.exp(relative)  # half the time of `scipy.special.softmax`
        return np.asarray(unnormalised / unnormalised.sum(axis=-1, keepdims=True))

    def __call__(self, log_weights: Array, parameters: Array) -> Array:
        """The warps with `log_weights` `(..., w)` at `parameters` `(q,)`, as `(..., q)`."""
        return np.asarray(np.matvec(self.basis(parameters), self.compute_weights(log_weights)))

    def __len__(self) -> int:
        return len(self.identity_weights)


def backpropagate_softmax(weights: Array, gradient_wrt_weights: Array) -> Array:
    """The gradient `(..., w)` with respect to the log-weights."""
    return np.asarray(weights * (gradient_wrt_weights - np.vecdot(weights, gradient_wrt_weights)[..., None]))


@cache
def create_clamped_warps(weight_count: int, degree: int = 3) -> WarpFamily:
    """B-spline warps that fix both end points."""
    degree = min(degree, weight_count)
    knots = np.pad(np.linspace(0, 1, weight_count - degree + 2), degree, mode="edge")
    basis = scipy.interpolate.BSpline(knots, np.tri(weight_count + 1, weight_count, -1), degree)
    return WarpFamily(basis, (knots[degree + 1 : -1] - knots[1 : -degree - 1]) / degree)


def create_bernstein_warps(weight_count: int) -> WarpFamily:
    """Integrals of positive sums of Bernstein polynomials, which are B-splines of a single segment."""
    return create_clamped_warps(weight_count, degree=weight_count)


@cache
def create_periodic_warps(weight_count: int) -> WarpFamily:
    """Cubic B-spline warps of a circle. Their mean displacement is zero, so a shift is a separate variable."""
    knots = np.arange(-3, weight_count + 4) / weight_count
    periods = (np.arange(weight_count + 3)[:, None] - np.arange(weight_count)) // weight_count
    means = scipy.interpolate.BSpline(knots, periods, 3).integrate(0, 1)
    basis = scipy.interpolate.BSpline(knots, periods - means + 0.5, 3)
    return WarpFamily(basis, np.full(weight_count, 1 / weight_count))
