"""Compiled bilinear and trilinear interpolation."""

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array


@compile_function()
def interpolate_linearly(intensities: Array, indices: Array, values: Array) -> None:
    """Fill `values`, `(k, c)`, with `intensities`, `(depth, height, width, c)`, at continuous `indices`, `(k, d)`.

    A 2D image has depth 1. Indices outside the array are clamped to its border.
    """
    depth, height, width, channel_count = intensities.shape
    for point_index in range(len(indices)):
        x = min(max(0.0, indices[point_index, 0]), width - 1.0)
        y = min(max(0.0, indices[point_index, 1]), height - 1.0)
        z = min(max(0.0, indices[point_index, -1]), depth - 1.0)
        i0, j0, k0 = int(x), int(y), int(z)
        i1, j1 = min(i0 + 1, width - 1), min(j0 + 1, height - 1)
        u, v, w = x - i0, y - j0, z - k0
        for channel in range(channel_count):
            total = 0.0
            for k in range(k0, k0 + 1 + (w > 0)):
                first_row = (1 - u) * intensities[k, j0, i0, channel] + u * intensities[k, j0, i1, channel]
                second_row = (1 - u) * intensities[k, j1, i0, channel] + u * intensities[k, j1, i1, channel]
                total += (w if k > k0 else 1 - w) * ((1 - v) * first_row + v * second_row)
            values[point_index, channel] = total
