"""The pinhole camera, which projects 3D points to pixel coordinates."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import validate_number, validate_type
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, as_float_array
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.pose import Pose

_MIN_SQUARED_SINE = 0.01  # of the tilt, so that the two poses of a face-on view remain distinct
_RANK_TOLERANCE = 1e-9  # for the determinant of unit rows


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera that looks along its z axis, with x to the right and y down the image.

    Parameters
    ----------
    focal : float, optional
        The focal length in pixels. Without it the projection is orthographic.
    centre : (x, y)
        The principal point, in pixels.
    pose : Pose
        From world coordinates to the camera's frame; needed only to combine a view with other observations.
    pixel_transform : (2, 2) array
        The aspect ratio, skew and handedness of the pixel grid, applied before `centre` is added.
    """

    focal: float | None = None
    centre: tuple[float, float] = (0.0, 0.0)
    pose: Pose = field(default_factory=lambda: Pose.identity(3))
    pixel_transform: Array = field(default_factory=lambda: np.eye(2))

    def __post_init__(self) -> None:
        if self.focal is not None:
            validate_number("focal", self.focal, minimum=0, exclusive=True)
        validate_type("pose", self.pose, Pose)
        values = {"centre": self.centre, "pixel_transform": self.pixel_transform, "pose.rotation": self.pose.rotation}
        for (name, value), shape in zip(values.items(), [(2,), (2, 2), (3, 3)], strict=True):
            array = as_float_array(name, value)
            if array.shape != shape or not np.isfinite(array).all():
                raise InputError(f"{name} must be finite numbers of shape {shape}; got {value!r}")

    @staticmethod
    def from_matrix(matrix: ArrayLike, visible_point: ArrayLike | None = None) -> Camera:
        """Decompose a projection matrix.

        Parameters
        ----------
        matrix : (3, 4) array
            Maps `(X, Y, Z, 1)` to `w · (column, row, 1)`, at any scale. The last row of an orthographic camera is
            `(0, 0, 0, w)`.
        visible_point : (3,) array, optional
            A point in front of the camera. Without it, the image is assumed not to be mirrored.
        """
        matrix = _validate_matrix(matrix)
        if not matrix[2, :3].any():
            transform, axes = scipy.linalg.rq(matrix[:2, :3] / matrix[2, 3], mode="economic")
            zoom = float(np.sqrt(abs(np.linalg.det(transform))))
            pose = Pose(np.vstack([axes, np.cross(*axes)]), np.zeros(3), zoom)
            return Camera(None, tuple(matrix[:2, 3] / matrix[2, 3]), pose, transform / zoom)
        depth = np.linalg.det(matrix[:, :3]) if visible_point is None else matrix[2] @ np.append(visible_point, 1)
        matrix = matrix / np.copysign(np.linalg.norm(matrix[2, :3]), depth)
        intrinsics, rotation = scipy.linalg.rq(matrix[:, :3])
        signs = np.sign(np.diag(intrinsics))
        signs[0] = signs[1] * signs[2] * np.sign(np.linalg.det(rotation))  # the rotation must be proper
        intrinsics, rotation = intrinsics * signs, signs[:, None] * rotation
        pose, focal = Pose(rotation, np.linalg.solve(intrinsics, matrix[:, 3])), float(intrinsics[1, 1])
        return Camera(focal, tuple(intrinsics[:2, 2]), pose, intrinsics[:2, :2] / focal)

    @cached_property
    def matrix(self) -> Array:
        """The projection matrix, `(3, 4)`, scaled so that w is the depth, or 1 if the camera is orthographic."""
        extrinsics = np.column_stack([self.pose.scale * self.pose.rotation, self.pose.translation])
        if self.focal is None:
            extrinsics[2] = 0, 0, 0, 1
        intrinsics = np.eye(3)
        intrinsics[:2] = np.column_stack([(self.focal or 1) * np.asarray(self.pixel_transform), self.centre])
        return np.asarray(intrinsics @ extrinsics)

    @property
    def viewpoint(self) -> Array:
        """The centre of projection as a homogeneous unit vector `(4,)`, at infinity if the camera is orthographic."""
        return np.asarray(np.linalg.svd(self.matrix)[2][-1])

    def __call__(self, points: Array) -> Array:
        """Project `points`, `(..., 3)`, to pixel coordinates `(..., 2)`, which are NaN behind the camera."""
        homogeneous = points @ self.matrix[:, :3].T + self.matrix[:, 3]
        return np.asarray(homogeneous[..., :2] / np.where(homogeneous[..., 2:] > 0, homogeneous[..., 2:], np.nan))

    def compute_jacobian(self, points: Array) -> Array:
        """Return the derivative of the pixel coordinates with respect to `points`, `(..., 2, 3)`."""
        homogeneous = (points @ self.matrix[:, :3].T + self.matrix[:, 3])[..., None]
        depths = homogeneous[..., 2:, :]
        return np.asarray((self.matrix[:2, :3] - homogeneous[..., :2, :] / depths * self.matrix[2, :3]) / depths)

    def back_project_lines(self, pixels: Array, normals: Array) -> Array:
        """Return the planes that project to the lines through `pixels` with `normals`, both `(m, 2)`.

        A plane is a row `(a, b, c, d)` with a unit normal `(a, b, c)`; `a X + b Y + c Z + d` is the signed distance.
        """
        planes = np.column_stack([normals, -np.vecdot(normals, pixels)]) @ self.matrix
        return np.asarray(planes / np.linalg.norm(planes[:, :3], axis=1, keepdims=True))

    def estimate_poses(self, points: Array, pixels: Array) -> list[Pose]:
        """Return the two poses under which weak perspective best maps `points`, `(k, 3)`, to `pixels`, `(k, 2)`.

        They differ in the sign of the tilt, which only full perspective or the relief of the points determines.
        """
        pixels = (pixels - self.centre) @ np.linalg.inv(self.pixel_transform).T
        centroid, pixel_centroid = points.mean(axis=0), pixels.mean(axis=0)
        axes = np.linalg.svd(points - centroid, full_matrices=False)[2]
        # The two major axes determine the view even of a planar shape: foreshortening gives their depths up to a sign.
        affine_map = np.linalg.lstsq((points - centroid) @ axes[:2].T, pixels - pixel_centroid)[0].T
        _, (zoom, foreshortened_zoom), directions = np.linalg.svd(affine_map)
        zoom = zoom or compute_centroid_radius(pixels) / compute_centroid_radius(points)
        axis_depths = np.sqrt(max(1 - (foreshortened_zoom / zoom) ** 2, _MIN_SQUARED_SINE)) * directions[1]
        scale, depth = (zoom, 0.0) if self.focal is None else (self.pose.scale, self.focal / zoom * self.pose.scale)
        position = np.append(pixel_centroid * scale / zoom, depth)
        poses = []
        for sign in (1, -1):
            left, _, right = np.linalg.svd(np.vstack([affine_map / zoom, sign * axis_depths]), full_matrices=False)
            columns = left @ right
            rotation = np.column_stack([columns, np.cross(*columns.T)]) @ np.vstack([axes[:2], np.cross(*axes[:2])])
            poses.append(self.pose.inverse() @ Pose(rotation, position - scale * rotation @ centroid, float(scale)))
        return poses


def as_camera(camera: Camera | ArrayLike) -> Camera:
    """Convert a projection matrix to a `Camera`; return a `Camera` unchanged."""
    return camera if isinstance(camera, Camera) else Camera.from_matrix(camera)


def _validate_matrix(matrix: ArrayLike) -> Array:
    values = as_float_array("matrix", matrix)
    if values.shape != (3, 4) or not np.isfinite(values).all():
        raise InputError(f"a projection matrix must be 3 × 4 finite numbers; got {values.tolist()}")
    rows = (
        values[:, :3] if values[2, :3].any() else np.vstack([values[:2, :3], values[2, 3] * np.cross(*values[:2, :3])])
    )
    if abs(np.linalg.det(rows)) <= _RANK_TOLERANCE * np.linalg.norm(rows, axis=1).prod():
        raise InputError(f"the projection matrix is singular; got {values.tolist()}")
    return values
