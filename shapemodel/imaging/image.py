"""Two-dimensional images and three-dimensional intensity volumes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import validate_limit
from shapemodel.imaging.grid import Grid

_ORTHONORMALITY_TOLERANCE = 1e-2  # headers store direction cosines with few digits


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """A 2D image. The coordinate x is the column, y is the row, and pixel centres are at integers.

    Parameters
    ----------
    pixels : (height, width) or (height, width, channel_count) array
        Stored as float32 `(height, width, channel_count)`. Unsigned integers are scaled to the range 0 to 1.
    """

    pixels: Array

    def __post_init__(self) -> None:
        values = np.asarray(self.pixels)
        pixels = np.atleast_3d(_convert_intensities("pixels", values, 2, (2, 3), "(height, width[, channel_count])"))
        if values.dtype.kind == "u":
            pixels /= np.iinfo(values.dtype).max
        object.__setattr__(self, "pixels", pixels)

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def channel_count(self) -> int:
        return int(self.pixels.shape[2])

    @property
    def grid(self) -> Grid:
        return Grid.from_shape(self.pixels.shape[:2])

    def __repr__(self) -> str:
        return f"Image({self.grid.format_size()}, {self.channel_count} channel{'s' * (self.channel_count > 1)})"


class Volume:
    """A 3D intensity image, such as a CT or MR scan.

    The centre of `voxels[k, j, i]` is at `origin + direction @ (spacing * (i, j, k))`, as in SimpleITK.

    Parameters
    ----------
    voxels : (depth, height, width) array
        On any intensity scale. Stored as float32.
    spacing : float or (3,) array
    origin : (3,) array
    direction : (3, 3) array, optional
        Orthonormal columns, right- or left-handed. The default is the identity.

    Attributes
    ----------
    voxels : (depth, height, width) array
    grid : Grid
    """

    def __init__(
        self,
        voxels: ArrayLike,
        spacing: ArrayLike = 1.0,
        origin: ArrayLike = (0.0, 0.0, 0.0),
        direction: ArrayLike | None = None,
    ) -> None:
        self.voxels = _convert_intensities("voxels", np.asarray(voxels), 3, (3,), "(depth, height, width)")
        spacing, origin = np.asarray(spacing, dtype=float), np.asarray(origin, dtype=float)
        direction = np.eye(3) if direction is None else np.asarray(direction, dtype=float)
        if spacing.shape not in ((), (3,)) or not (np.isfinite(spacing) & (spacing > 0)).all():
            raise InputError(f"spacing must be one or three positive numbers; got {spacing.tolist()}")
        if origin.shape != (3,) or not np.isfinite(origin).all():
            raise InputError(f"origin must be three finite numbers; got {origin.tolist()}")
        if direction.shape != (3, 3) or not np.allclose(
            direction.T @ direction, np.eye(3), atol=_ORTHONORMALITY_TOLERANCE
        ):
            raise InputError(f"direction must be an orthonormal 3 × 3 matrix; got {direction.tolist()}")
        self.grid = Grid(self.voxels.shape, origin, direction * spacing)

    def __repr__(self) -> str:
        return f"Volume({self.grid})"


type ImageData = Image | Volume


def as_image(image: Image | ArrayLike) -> Image:
    """Convert an array of pixels to an `Image`; return an `Image` unchanged."""
    return image if isinstance(image, Image) else Image(np.asarray(image))


def as_image_data(image: ImageData | ArrayLike) -> ImageData:
    """Convert an array of pixels to an `Image`; return an `Image` or a `Volume` unchanged."""
    return image if isinstance(image, Volume) else as_image(image)


def _convert_intensities(name: str, values: Array, dimension: int, axis_counts: tuple[int, ...], layout: str) -> Array:
    """Validate the array parameter `name`, whose first `dimension` axes are spatial, and convert it to float32."""
    if values.ndim not in axis_counts or values.size == 0 or values.dtype.kind not in "buif":
        raise InputError(f"{name} must be numbers of shape {layout}; got {values.dtype} of shape {values.shape}")
    validate_limit("pixels", int(np.prod(values.shape[:dimension])))
    intensities = values.astype(np.float32, copy=False)
    if not np.isfinite([intensities.min(), intensities.max()]).all():
        raise InputError(f"{name} must be finite; got {np.count_nonzero(~np.isfinite(intensities))} NaN or infinite")
    return intensities
