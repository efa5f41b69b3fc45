"""Nearest neighbours between oriented points. The distance includes the normals, which separates thin walls."""

import numpy as np

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.pose import Pose

NORMAL_SCALE = 0.22  # in radii: opposite normals are as distant as points on different regions of the shape
_INDEX_MASK = np.int32(2**13 - 1)  # the low bits of a squared distance, which carry an index through the minimum
_MAX_KEY = np.iinfo(np.int32).max


def stack_oriented_points(points: Array, normals: Array) -> Array:
    """Concatenate `points` `(..., n, 3)`, in radii, and scaled unit `normals` into oriented points `(..., n, 6)`."""
    return np.concatenate([points, NORMAL_SCALE * normals], axis=-1)


def transform_oriented_points(samples: Array, pose: Pose, normal_orientation: int = 1) -> Array:
    """Apply `pose` to the oriented points `samples` `(m, 6)`, and multiply their normals by `normal_orientation`."""
    return np.hstack([pose(samples[:, :3]), normal_orientation * samples[:, 3:] @ pose.rotation.T])


def match_nearest_neighbours(source: Array, target: Array) -> tuple[Indices, Indices]:
    """Match each of the oriented points `source` `(c, n, 6)` to its nearest in `target` `(m, 6)`, and conversely.

    Returns the source indices and target indices of the pairs, both `(c, n + m)`: first those of the source points,
    then those of the target points. n and m are at most 8,192.
    """
    source_count = source.shape[1]
    source_indices, target_indices = np.full((2, len(source), source_count + len(target)), _MAX_KEY, dtype=np.int32)
    _minimise_keys(
        np.ascontiguousarray(source, np.float32),
        np.ascontiguousarray(target.T, np.float32),
        source_indices,
        target_indices,
    )
    source_indices[:, :source_count], target_indices[:, source_count:] = np.arange(source_count), np.arange(len(target))
    return source_indices & _INDEX_MASK, target_indices & _INDEX_MASK


def match_posed_samples(source: Array, target: Array) -> tuple[Indices, Indices, Array]:
    """Return the pairs of `match_nearest_neighbours`, and their mean squared distance `(c,)`."""
    rows, columns = match_nearest_neighbours(source, target)
    flat_rows = rows + source.shape[1] * np.arange(len(source))[:, None]
    offsets = (source.reshape(-1, 6).take(flat_rows, axis=0) - target.take(columns, axis=0)).reshape(len(source), -1)
    return rows, columns, np.vecdot(offsets, offsets) / rows.shape[1]


@compile_function(fastmath={"contract"})
def _minimise_keys(source: Array, target: Array, source_keys: Indices, target_keys: Indices) -> None:
    """Search by brute force: in six dimensions and at these sizes, vector instructions are faster than a tree.

    A key is the bit pattern of a squared distance, which sorts as the distance does, with an index in its low bits.
    """
    x, y, z, u, v, w = target[0], target[1], target[2], target[3], target[4], target[5]
    for member in range(len(source)):
        column_keys = source_keys[member, source.shape[1] :]
        for row in range(source.shape[1]):
            point, row_key = source[member, row], np.int32(_MAX_KEY)
            a, b, c, d, e, f = point[0], point[1], point[2], point[3], point[4], point[5]
            for column in range(len(x)):
                position = (x[column] - a) ** 2 + (y[column] - b) ** 2 + (z[column] - c) ** 2
                total = position + (u[column] - d) ** 2 + (v[column] - e) ** 2 + (w[column] - f) ** 2
                bits = np.float32(total).view(np.int32) & ~_INDEX_MASK
                row_key = min(row_key, np.int32(bits | column))
                column_keys[column] = min(column_keys[column], np.int32(bits | row))
            target_keys[member, row] = row_key
