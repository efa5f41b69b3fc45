"""Gaussian estimates of where the boundary crosses each normal, and their least-squares targets."""

from typing import NamedTuple

import numpy as np

from shapemodel.appearance.profile_points import LocalFrames, ProfilePoints
from shapemodel.geometry.arrays import Array
from shapemodel.registration.solver import Targets

_ANCHOR_DEVIATION = 0.2  # in radii: the joint effect of a weak anchor at every point, which keeps the pose finite


class BoundaryEstimate(NamedTuple):
    """The boundary crosses normal i of `frames` at the distance `offsets[i]`, with inverse variance `precisions[i]`.

    `radius` is that of the shape. All lengths are physical.
    """

    frames: LocalFrames
    offsets: Array
    precisions: Array
    radius: float

    @property
    def points(self) -> Array:
        """The estimated crossings, `(m, d)`."""
        return np.asarray(self.frames.positions + self.offsets[:, None] * self.frames.normals)

    def apply_weights(self, weights: Array | float) -> BoundaryEstimate:
        """Multiply the precisions by `weights`."""
        return self._replace(precisions=weights * self.precisions)

    def build_targets(self, profile_points: ProfilePoints, tangential_precisions: Array | float = 0.0) -> Targets:
        """Build targets at the estimated crossings for the `profile_points` that the frames belong to."""
        point_count, dimension = self.frames.positions.shape
        precisions = np.column_stack(np.broadcast_arrays(self.precisions, *[tangential_precisions] * (dimension - 1)))
        precisions += (_ANCHOR_DEVIATION * self.radius) ** -2 / point_count
        whitening = np.sqrt(precisions)[..., None] * self.frames.axes
        return Targets(*profile_points.centres, self.points, whitening)
