"""Coordinates for the rotation and scale of a pose, relative to a base pose.

The matrix maps the observation *to the model's frame*. In that frame a constraint on the shape contains no product of
pose and coefficients, which keeps the posterior close to Gaussian.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.pose import ROTATION_GENERATORS, compute_cayley_rotations, compute_skew_matrices

_COMPLEX_UNITS = np.array([[1.0, 0.0, 0.0, 1.0], [0.0, -1.0, 1.0, 0.0]])  # 1 and i as flattened 2 × 2 matrices


class PoseParameterisation(Protocol):
    @property
    def size(self) -> int:
        """The number of coordinates."""

    def compute_matrices(self, coordinates: Array) -> tuple[Array, Array]:
        """Return the matrices, `(c, d, d)`, and the logs of their scales, `(c,)`."""

    def compute_log_haar_density(self, coordinates: Array) -> Array:
        """Return the log-density, in these coordinates, of a uniform rotation and a uniform log scale."""

    def pull_back_gradient(self, coordinates: Array, rotation_gradient: Array, log_scale_gradient: Array) -> Array:
        """Return the gradient of the log Haar density plus a function with these gradients by a further increment."""


@dataclass(frozen=True)
class FixedPose:
    """No coordinates: the pose is known."""

    dimension: int
    size = 0

    def compute_matrices(self, coordinates: Array) -> tuple[Array, Array]:
        return np.tile(np.eye(self.dimension), (len(coordinates), 1, 1)), np.zeros(len(coordinates))

    def compute_log_haar_density(self, coordinates: Array) -> Array:
        return np.zeros(len(coordinates))

    def pull_back_gradient(self, coordinates: Array, rotation_gradient: Array, log_scale_gradient: Array) -> Array:
        return coordinates


@dataclass(frozen=True)
class ComplexPose:
    """Rotation and scale in the plane as multiplication by `1 + a + ib`, in which landmarks are exactly linear."""

    size = 2

    def compute_matrices(self, coordinates: Array) -> tuple[Array, Array]:
        entries = coordinates @ _COMPLEX_UNITS + _COMPLEX_UNITS[0]
        return entries.reshape(-1, 2, 2), np.log(entries[:, 0] ** 2 + entries[:, 1] ** 2) / 2

    def compute_log_haar_density(self, coordinates: Array) -> Array:
        return np.asarray(-np.log((1 + coordinates[:, 0]) ** 2 + coordinates[:, 1] ** 2))

    def pull_back_gradient(self, coordinates: Array, rotation_gradient: Array, log_scale_gradient: Array) -> Array:
        conjugate = 1 + coordinates[:, 0] - 1j * coordinates[:, 1]
        return (
            np.asarray((log_scale_gradient - 2 + 1j * rotation_gradient[:, 0]) / conjugate).view(float).reshape(-1, 2)
        )


@dataclass(frozen=True)
class CayleyPose:
    """The Cayley vector of the rotation, followed by the log of the scale if `has_scale`."""

    dimension: int
    has_scale: bool

    @property
    def size(self) -> int:
        return self._rotation_size + self.has_scale

    def compute_matrices(self, coordinates: Array) -> tuple[Array, Array]:
        log_scale = coordinates[:, self._rotation_size :].sum(axis=1)
        rotations = compute_cayley_rotations(coordinates[:, : self._rotation_size])
        return np.exp(log_scale)[:, None, None] * rotations, log_scale

    def compute_log_haar_density(self, coordinates: Array) -> Array:
        vectors = coordinates[:, : self._rotation_size]
        return np.asarray((1 - self.dimension) * np.log1p(np.vecdot(vectors, vectors) / 4))

    def pull_back_gradient(self, coordinates: Array, rotation_gradient: Array, log_scale_gradient: Array) -> Array:
        vectors = coordinates[:, : self._rotation_size]
        if self.dimension == 3:
            cross_products = np.vecdot(compute_skew_matrices(vectors), rotation_gradient[:, None])
            rotation_gradient = rotation_gradient - cross_products / 2
        gradient = (rotation_gradient + (1 - self.dimension) / 2 * vectors) / (1 + np.vecdot(vectors, vectors) / 4)[
            :, None
        ]
        return np.column_stack([gradient, log_scale_gradient]) if self.has_scale else np.asarray(gradient)

    @property
    def _rotation_size(self) -> int:
        return len(ROTATION_GENERATORS[self.dimension])
