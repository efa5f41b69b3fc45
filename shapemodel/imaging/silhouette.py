"""The contour of a binary mask in a calibrated view."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.imaging.camera import Camera

SILHOUETTES_KEY = "silhouettes"
"""The key of a fit's views in `Posterior.metadata`."""

_CONTOUR_BLUR = 1.0  # pixels: removes the staircase of a binary boundary
_NORMAL_BLUR = 2.0  # pixels: directions need more smoothing than positions
_CROP_MARGIN = 10  # pixels: exceeds the support of both blurs
_MIN_COMPONENT_FRACTION = 0.01  # of the largest component's area; smaller ones are segmentation noise
_MIN_RAY_SINE = 0.02  # rays that are more nearly parallel than this do not determine a depth


@dataclass(frozen=True, eq=False)
class Silhouette:
    """The boundary of an object in one view, without the part that lies on the image border.

    Attributes
    ----------
    camera : Camera
    size : (height, width)
    points, normals : (m, 2) arrays
        Contour points about one pixel apart, in order along each contour, and their outward unit normals.
    border_points : (k, 2) array
        The pixels of the image border that the object covers; none unless it is truncated.
    """

    camera: Camera
    size: tuple[int, int]
    points: Array
    normals: Array
    border_points: Array

    @cached_property
    def radius(self) -> float:
        """The root-mean-square distance of the contour from its centroid, in pixels."""
        return float(compute_centroid_radius(self.points))

    def contains_pixels(self, pixels: Array) -> Array:
        """Return whether each of `pixels`, `(m, 2)`, lies within the image."""
        return np.asarray(((pixels >= 0) & (pixels <= np.subtract(self.size[::-1], 1))).all(axis=1))


def extract_silhouette(mask: Array, camera: Camera) -> Silhouette:
    """Trace the half-level contour of the boolean `mask`, `(height, width)`, after a blur."""
    import contourpy

    if not mask.any() or mask.all():
        raise InputError(f"the mask is {'completely filled' if mask.any() else 'empty'}, so it has no contour")
    (bounds,) = scipy.ndimage.find_objects(mask.view(np.uint8))
    rows, columns = (slice(max(axis.start - _CROP_MARGIN, 0), axis.stop + _CROP_MARGIN) for axis in bounds)
    labels = scipy.ndimage.label(mask[rows, columns])[0]
    areas = np.bincount(labels.ravel())
    areas[0] = 0
    crop = (areas >= _MIN_COMPONENT_FRACTION * areas.max())[labels].astype(np.float32)
    blurred = scipy.ndimage.gaussian_filter(crop, _CONTOUR_BLUR, mode="nearest")
    contours = contourpy.contour_generator(z=blurred).lines(0.5) if min(crop.shape) > 1 else []
    if not contours:
        raise InputError(f"the mask has no region that is wider than a pixel; it has {mask.sum()} foreground pixels")
    points = np.concatenate([np.asarray(contour) for contour in contours])
    blurred = scipy.ndimage.gaussian_filter(crop, _NORMAL_BLUR, mode="nearest")
    gradient = [scipy.ndimage.map_coordinates(values, points.T[::-1], order=1) for values in np.gradient(blurred)]
    angles = np.arctan2(-gradient[0], -gradient[1])
    origin = np.array([columns.start, rows.start])
    pixels = np.argwhere(crop)[:, ::-1] + origin
    is_on_border = ((pixels == 0) | (pixels == np.subtract(mask.shape[::-1], 1))).any(axis=1)
    normals = np.column_stack([np.cos(angles), np.sin(angles)]).astype(float)
    return Silhouette(camera, mask.shape, points + origin, normals, pixels[is_on_border].astype(float))


def triangulate_centroid(silhouettes: list[Silhouette]) -> Array | None:
    """Return the point `(3,)` nearest to the rays through the contours' centroids, or None if they are parallel."""
    planes = np.vstack(
        [view.camera.back_project_lines(view.points.mean(axis=0, keepdims=True), np.eye(2)) for view in silhouettes]
    )
    point, _, rank, _ = np.linalg.lstsq(planes[:, :3], -planes[:, 3], rcond=_MIN_RAY_SINE)
    return point if rank == 3 else None


def orient_cameras(silhouettes: list[Silhouette]) -> list[Silhouette]:
    """Resolve the sign of each projection matrix, so that the triangulated object is in front of every camera."""
    centroid = triangulate_centroid(silhouettes)
    return [replace(view, camera=Camera.from_matrix(view.camera.matrix, centroid)) for view in silhouettes]
