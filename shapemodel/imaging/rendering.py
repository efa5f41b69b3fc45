"""Rendering of a surface's silhouette."""

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import validate_integer
from shapemodel.compilation import compile_function
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.camera import Camera, as_camera


def render_silhouette(surface: Shape, camera: Camera | ArrayLike, size: tuple[int, int]) -> Array:
    """Render the mask of the pixel centres that a surface covers.

    Parameters
    ----------
    surface : Shape
        In world coordinates. Triangles with a vertex behind the camera are omitted.
    camera : Camera or (3, 4) projection matrix
    size : (height, width)

    Returns
    -------
    (height, width) array of bool
    """
    if not isinstance(surface, Shape) or surface.kind != "surface":
        raise InputError(f"surface must be a Shape with triangles; got {surface!r}")
    if np.shape(size) != (2,):
        raise InputError(f"size must be (height, width); got {size!r}")
    for length in size:
        validate_integer("size", length, minimum=1)
    validate_limit("pixels", size[0] * size[1])
    return rasterise_triangles(as_camera(camera)(surface.points), surface.cells, *size)


@compile_function(error_model="numpy")
def rasterise_triangles(pixels: Array, cells: Indices, height: int, width: int) -> Array:
    """Return the mask `(height, width)` of the pixel centres inside any triangle `cells` of `pixels`, `(n, 2)`."""
    mask = np.zeros((height, width), np.bool_)
    for cell in range(len(cells)):
        y0, y1, y2 = pixels[cells[cell, 0], 1], pixels[cells[cell, 1], 1], pixels[cells[cell, 2], 1]
        if np.isnan(y0 + y1 + y2):
            continue
        first_row, last_row = max(np.ceil(min(y0, y1, y2)), 0), min(np.floor(max(y0, y1, y2)), height - 1)
        for row in range(int(min(first_row, height)), int(max(last_row, -1)) + 1):
            left, right = np.inf, -np.inf
            for corner in range(3):
                # A canonical order of the endpoints gives adjacent triangles identical crossings, so no gap opens.
                a, b = cells[cell, corner], cells[cell, (corner + 1) % 3]
                a, b = min(a, b), max(a, b)
                fraction = (row - pixels[a, 1]) / (pixels[b, 1] - pixels[a, 1])
                if 0 <= fraction <= 1:
                    x = pixels[a, 0] + fraction * (pixels[b, 0] - pixels[a, 0])
                    left, right = min(left, x), max(right, x)
            for column in range(int(min(max(np.ceil(left), 0), width)), int(min(max(np.floor(right) + 1, 0), width))):
                mask[row, column] = True
    return mask
