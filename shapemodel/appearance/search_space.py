"""The rotations, sizes and positions over which a shape is sought in an image or volume."""

from typing import NamedTuple

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.appearance.appearance_model import MIN_RADIUS, Profiles
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.pose import Pose, compute_cayley_rotations
from shapemodel.imaging.grid import Grid
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.non_maximum_suppression import suppress_non_maxima

_SCALE_STEP = 2**0.25
_PLANE_ROTATION_COUNT = 32
_PERTURBATION_ANGLE = np.radians(20)  # about an expected orientation
_CLUSTER_ANGLE = np.radians(45)  # examples whose orientations differ by less share one expected orientation
_MAX_CLUSTER_COUNT = 6
_MIN_SIZE_RATIO = 0.5  # in photographs: the smallest radius that is sought, relative to the smallest example's
_MAX_EXTENT_RATIO = 3.0  # the largest ratio of image extent to radius that is sought, relative to the examples'
_MAX_RELATIVE_RADIUS = 0.6  # of the image extent: most of a larger outline would be outside the image
_MIN_PHYSICAL_SIZE_RATIO = 0.75  # in volumes: the smallest radius that is accepted, relative to the smallest example's


class SearchSpace(NamedTuple):
    """The poses that the detector matches.

    Attributes
    ----------
    rotations : (k, d, d) array
    radii : (s,) array
        Of the shape, in physical units.
    min_radius : float
        A search result with a smaller radius has collapsed onto another structure.
    centre : (d,) array, optional
        If given, centroids are sought within one radius of it along each axis of the image.
    """

    rotations: Array
    radii: Array
    min_radius: float
    centre: Array | None = None


def create_search_space(model: ShapeModel, profiles: Profiles, grid: Grid, start: Pose | None) -> SearchSpace:
    """Select the neighbourhood of `start`, or else all poses that the examples make plausible on `grid`."""
    if start is not None:
        exponents = np.zeros(1) if model.rigid else np.arange(-1.0, 2)
        radii = start.scale * model.mean.radius * _SCALE_STEP**exponents
        return SearchSpace(_perturb_rotations(start.rotation[None]), radii, 0.0, start(model.mean.centroid))
    if grid.dimension == 2:
        angles = np.linspace(0, 2 * np.pi, _PLANE_ROTATION_COUNT, endpoint=False)
        rotations = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]]).transpose(2, 0, 1)
        radii = np.array([model.mean.radius]) if model.rigid else _select_photograph_radii(profiles, grid)
        return SearchSpace(rotations, radii, radii[0] / _SCALE_STEP)
    if model.examples is None:
        raise InputError("the model has no examples to take the orientation in the volume from; give `start=`")
    radii = model.mean.radius * np.array([pose.scale for pose in model.examples.poses])
    # The geometric centres of equal intervals that cover the examples' sizes, each at most one scale step wide.
    scale_count = max(int(np.ceil(np.log(radii.max() / radii.min()) / np.log(_SCALE_STEP))), 1)
    searched_radii = np.geomspace(radii.min(), radii.max(), 2 * scale_count + 1)[1::2]
    rotations = _perturb_rotations(_cluster_rotations(model.examples))
    return SearchSpace(rotations, searched_radii, _MIN_PHYSICAL_SIZE_RATIO * radii.min())


def _select_photograph_radii(profiles: Profiles, grid: Grid) -> Array:
    """Select radii in pixels, from half the examples' size (in pixels or relative to the image) upward."""
    expected_radius = profiles.min_relative_radius * grid.extent
    reference_radius = max(min(profiles.min_radius, expected_radius), expected_radius / _MAX_EXTENT_RATIO)
    min_radius = max(_MIN_SIZE_RATIO * reference_radius, MIN_RADIUS)
    max_radius = max(_MAX_RELATIVE_RADIUS * grid.extent, 2 * expected_radius)
    if min_radius > max_radius:
        raise InputError(f"an image of {grid.format_size()} is too small for a shape of radius {min_radius:.3g}")
    scale_count = 1 + int(np.log(max_radius / min_radius) / np.log(_SCALE_STEP))
    return np.asarray(min_radius * _SCALE_STEP ** np.arange(scale_count))


def _cluster_rotations(examples: AlignedSet) -> Array:
    """Average the 3D orientations of `examples` within clusters, such as left and right or supine and prone."""
    rotations = np.array([pose.rotation for pose in examples.poses])
    is_close = np.einsum("aij,bij->ab", rotations, rotations) > 1 + 2 * np.cos(_CLUSTER_ANGLE)
    centres = suppress_non_maxima(
        is_close.sum(axis=1), lambda index, others: is_close[index, others], _MAX_CLUSTER_COUNT
    )
    left, _, right = np.linalg.svd(np.tensordot(is_close[centres], rotations, axes=1))
    return np.asarray(left @ right)


def _perturb_rotations(rotations: Array) -> Array:
    """Return each of `rotations`, `(k, d, d)`, and its perturbations about evenly distributed axes."""
    dimension, golden_ratio = rotations.shape[1], (1 + 5**0.5) / 2
    if dimension == 2:
        directions = np.array([[-1], [-0.5], [0], [0.5], [1]])
    else:  # the centre and the vertices of an icosahedron
        vertices = [np.roll([0, y, z * golden_ratio], shift) for y in (-1, 1) for z in (-1, 1) for shift in range(3)]
        directions = np.vstack([np.zeros(3), vertices]) / np.hypot(1, golden_ratio)
    perturbations = compute_cayley_rotations(_PERTURBATION_ANGLE * directions)
    return (perturbations[:, None] @ rotations).reshape(-1, dimension, dimension)
