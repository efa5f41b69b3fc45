"""Similarity transforms, and the Cayley parameterisation of rotations."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, as_float_array

ROTATION_GENERATORS = {
    2: np.array([[[0.0, -1.0], [1.0, 0.0]]]),
    3: np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1),
}
"""By dimension, the skew-symmetric matrices of the infinitesimal rotations about each axis."""

_IDENTITIES = {2: np.eye(2), 3: np.eye(3)}
_ORTHOGONALITY_TOLERANCE = 0.05  # Frobenius norm of RRᵀ − I: accepts a rotation that was typed with two decimals


@dataclass(frozen=True, eq=False)
class Pose:
    """The similarity transform `x ↦ scale · rotation @ x + translation`.

    Parameters
    ----------
    rotation : (d, d) array
        An orthogonal matrix. For a mirrored specimen it includes the reflection.
    translation : (d,) array
    scale : float
        Positive.
    """

    rotation: Array
    translation: Array
    scale: float = 1.0

    def __post_init__(self) -> None:
        rotation = as_float_array("rotation", self.rotation)
        translation = as_float_array("translation", self.translation)
        if rotation.shape not in ((2, 2), (3, 3)) or translation.shape != rotation.shape[:1]:
            raise InputError(
                "rotation and translation must have shapes (d, d) and (d,), with d = 2 or 3; "
                f"got {rotation.shape} and {translation.shape}"
            )
        # NaN passes both comparisons, so that an optimiser can construct a diverged step and then reject it.
        defect = rotation.dot(rotation.T) - _IDENTITIES[len(rotation)]
        if np.vdot(defect, defect) > _ORTHOGONALITY_TOLERANCE**2:
            raise InputError(f"rotation must be an orthogonal matrix, without scaling; got {rotation.tolist()}")
        if not isinstance(self.scale, float | Real) or self.scale <= 0:
            raise InputError(f"scale must be a positive number; got {self.scale!r}")
        object.__setattr__(self, "rotation", rotation)
        object.__setattr__(self, "translation", translation)

    @staticmethod
    def identity(dimension: int) -> Pose:
        """Return the identity transform in `dimension` dimensions."""
        if not isinstance(dimension, int | np.integer) or dimension not in (2, 3):
            raise InputError(f"dimension must be 2 or 3; got {dimension!r}")
        return Pose(np.eye(dimension), np.zeros(dimension))

    @staticmethod
    def reflection(dimension: int) -> Pose:
        """Return the reflection that negates the first coordinate."""
        return Pose(np.diag(np.r_[-1, np.ones(dimension - 1)]), np.zeros(dimension))

    @property
    def handedness(self) -> int:
        """The sign of the determinant: −1 if the pose includes a reflection, and otherwise 1."""
        return int(np.sign(np.linalg.det(self.rotation)))

    def __call__(self, points: Array) -> Array:
        """Transform `points`, `(..., d)`."""
        points = as_float_array("points", points)
        if points.shape[-1:] != self.translation.shape:
            raise InputError(f"points must have shape (..., {len(self.translation)}); got shape {points.shape}")
        return np.asarray(points @ (self.scale * self.rotation.T) + self.translation)

    def __matmul__(self, other: Pose) -> Pose:
        """Return the composition that applies `other`, then this pose."""
        if not isinstance(other, Pose):
            return NotImplemented
        translation = self(other.translation)
        return _create_unchecked_pose(self.rotation @ other.rotation, translation, self.scale * other.scale)

    def inverse(self) -> Pose:
        """Return the inverse transform."""
        return _create_unchecked_pose(self.rotation.T, -self.translation @ self.rotation / self.scale, 1 / self.scale)


def _create_unchecked_pose(rotation: Array, translation: Array, scale: float) -> Pose:
    """Construct a pose that is derived from valid ones, without the cost of validation."""
    pose = object.__new__(Pose)
    vars(pose).update(rotation=rotation, translation=translation, scale=scale)
    return pose


def compute_skew_matrices(rotation_vectors: Array) -> Array:
    """Return the skew-symmetric matrices `(..., d, d)` of `rotation_vectors`: `(..., 1)` in 2D, `(..., 3)` in 3D."""
    generators = ROTATION_GENERATORS[2 if rotation_vectors.shape[-1] == 1 else 3]
    flattened = rotation_vectors @ generators.reshape(len(generators), -1)
    return np.asarray(flattened).reshape(*rotation_vectors.shape[:-1], *generators.shape[1:])


def compute_cayley_rotations(rotation_vectors: Array) -> Array:
    """Return the rotations `(I − G/2)⁻¹ (I + G/2)`, `(..., d, d)`, where G are the vectors' skew-symmetric matrices.

    To first order, the norm of a rotation vector is the angle in radians.
    """
    skew = compute_skew_matrices(rotation_vectors)
    factor = 1 / (1 + np.vecdot(rotation_vectors, rotation_vectors) / 4)
    return np.asarray(np.eye(skew.shape[-1]) + factor[..., None, None] * (skew + skew @ skew / 2))


def compute_nearest_rotation(matrices: Array) -> Array:
    """Return the proper rotation that is nearest, in Frobenius norm, to each of `matrices`, `(..., d, d)`."""
    left, _, right = np.linalg.svd(matrices)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return np.asarray(left @ right)
