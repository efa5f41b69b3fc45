"""Orthographic projection to view coordinates: x to the right, y up, and z towards the camera."""

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, as_float_array
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.spectrum import compute_canonical_signs

type View = tuple[float, float] | None
"""Elevation and azimuth in degrees, as in matplotlib's 3D axes."""

_DEFAULT_VIEW = (20.0, -70.0)  # relative to the principal axes; oblique, so that depth is visible


def compute_view_matrix(shape: Shape, view: View = None) -> Array:
    """Return the `(dimension, 3)` matrix from `shape`'s frame to view coordinates: a rotation, or in 2D a padding."""
    if view is not None:
        angles = as_float_array("view", view)
        if angles.shape != (2,) or not np.isfinite(angles).all():
            raise InputError(f"view must be (elevation, azimuth) in degrees; got view={view!r}")
    if shape.dimension == 2:
        return np.eye(2, 3)
    if view is not None:
        return _compute_camera_axes(*angles)
    deviations = shape.points - shape.points.mean(axis=0)
    principal_axes = np.linalg.eigh(deviations.T @ deviations)[1]
    principal_axes *= compute_canonical_signs(principal_axes.T)
    major_axis, middle_axis = principal_axes[:, 2], principal_axes[:, 1]
    principal_frame = np.column_stack([major_axis, np.cross(middle_axis, major_axis), middle_axis])
    return np.asarray(principal_frame @ _compute_camera_axes(*_DEFAULT_VIEW))


def project_shape(shape: Shape, view_matrix: Array) -> Shape:
    return shape.with_points(shape.points @ view_matrix)


def compute_box_centre(points: Array) -> Array:
    """Return the centre of the bounding box of `points`."""
    return np.asarray((points.min(axis=0) + points.max(axis=0)) / 2)


def _compute_camera_axes(elevation_degrees: float, azimuth_degrees: float) -> Array:
    """Return the camera's right, up and backward directions as the columns of a rotation matrix."""
    elevation, azimuth = np.radians([elevation_degrees, azimuth_degrees])
    backward = np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
    return np.column_stack([right, np.cross(backward, right), backward])
