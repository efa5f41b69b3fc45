"""Validation of training images against the shapes that they show."""

from collections.abc import Mapping

from shapemodel.appearance.appearance_model import MIN_RADIUS
from shapemodel.errors import InputError, format_list
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.grid import Grid

MIN_IMAGE_COUNT = 4  # cross-validation needs several images outside each fold
_BORDER_TOLERANCE = 0.05  # in radii, plus one pixel or voxel: a boundary traced along the border may overshoot it
_MAX_OUTSIDE_FRACTION = 0.02  # of a boundary's length or area


def validate_training_images(shape: Shape | None, ids: list[str], images: Mapping[str, object]) -> None:
    """Raise `InputError` unless `shape` is a plane curve or a surface, and enough `ids` have an entry in `images`."""
    if shape is None or not shape.has_normals:
        raise InputError(f"profiles are learned on plane curves or surfaces; got {shape or 'only landmarks'}")
    if not isinstance(images, Mapping):
        raise InputError(f"images must map ids to images, as `read_images` returns; got {type(images).__name__}")
    missing_ids = [specimen_id for specimen_id in ids if specimen_id not in images]
    if (image_count := len(ids) - len(missing_ids)) < MIN_IMAGE_COUNT:
        detail = f"; there is none for {format_list(missing_ids)}, and the images are {format_list(images)}"
        raise InputError(
            f"profiles need at least {MIN_IMAGE_COUNT} images with the same ids as their shapes; got {image_count}"
            + detail * bool(missing_ids)
        )


def validate_dimension(dimension: int, grid: Grid) -> None:
    """Raise `InputError` unless `grid` has the `dimension` of the model."""
    if grid.dimension != dimension:
        expected = "a 2D image" if dimension == 2 else "a volume (wrap a 3D array in `Volume`)"
        raise InputError(f"a {dimension}D model needs {expected}; got an image of {grid.format_size()}")


def validate_boundary(shape: Shape, grid: Grid) -> None:
    """Raise `InputError` unless the physical `shape` lies within `grid` and is large enough to be resolved."""
    validate_dimension(shape.dimension, grid)
    is_inside = grid.contains_points(shape.points, _BORDER_TOLERANCE * shape.radius + grid.spacing.max())
    coordinates = "pixel coordinates (x is the column, y the row)" if grid.dimension == 2 else "physical coordinates"
    if (outside_fraction := shape.weights @ ~is_inside) > _MAX_OUTSIDE_FRACTION:
        raise InputError(
            f"{outside_fraction:.0%} of the shape lies outside its image of {grid.format_size()}; the shape must be "
            f"in the {coordinates} of that image, which must not have been resized or cropped since"
        )
    if (radius := shape.radius / grid.mean_spacing) < MIN_RADIUS / 2:
        raise InputError(
            f"the shape's radius is {radius:.2g} {'pixels' if grid.dimension == 2 else 'voxels'}, and must be at least "
            f"{MIN_RADIUS / 2:g}; the shape must be in the {coordinates} of its image"
        )
