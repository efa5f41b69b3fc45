"""The compiled projection of a few directed points onto a polyline that changes at every call.

Arrays have one row per coordinate, with z = 0 in the plane. Segment i joins vertices i and i + 1, so that every loop
over the segments vectorises; at this size, that is faster than refitting a tree.
"""

from typing import Any, NamedTuple

import numpy as np

from shapemodel.compilation import FAST_MATH, compile_function
from shapemodel.geometry.arrays import Array, Indices

_VECTOR_LENGTH = 32  # float32 values in one unrolled iteration; a remainder would run as a slow scalar loop
_MIN_COSINE = np.float32(-0.5)  # a segment more than 120° from a query's direction is on the other side of a fold
_FAR = np.float32(1e18)  # a coordinate whose square is still finite in float32


class DirectedQueries(NamedTuple):
    """The `points`, `(3, m)`, and for each a unit vector along the polyline, or zero, in `directions`, `(3, m)`.

    `breaks` are the segments that join two parts, and so do not exist.
    """

    points: Array
    directions: Array
    breaks: Indices
    is_planar: bool


class Projection(NamedTuple):
    """The `segments`, `(m,)`, that are closest to the queries, and the `fractions` of their lengths at which they are.

    `residuals`, `(3, m)`, lead from there to the queries. `lengths`, `(s,)`, and the unit `tangents`, `(3, s)`, are
    those of all segments, and zero at breaks.
    """

    segments: Indices
    fractions: Array
    residuals: Array
    lengths: Array
    tangents: Array


@compile_function(fastmath=FAST_MATH, error_model="numpy")
def project_queries(vertices: Array, queries: DirectedQueries) -> Projection:
    """Return the closest point to each query on the segments of `vertices`, `(3, s + 1)`, that do not oppose it."""
    points, directions, breaks, is_planar = queries
    segment_count, query_count = vertices.shape[1] - 1, points.shape[1]
    lengths, tangents = np.empty(segment_count), np.empty((3, segment_count))
    for index in range(segment_count):
        x, y = vertices[0, index + 1] - vertices[0, index], vertices[1, index + 1] - vertices[1, index]
        z = vertices[2, index + 1] - vertices[2, index]
        length = np.sqrt(x * x + y * y + z * z + 1e-300)
        lengths[index], tangents[0, index], tangents[1, index], tangents[2, index] = (
            length,
            x / length,
            y / length,
            z / length,
        )

    # Starts, tangents and lengths, relative to the first query and the whole length, so that float32 is enough.
    table = np.zeros((7, -(-segment_count // _VECTOR_LENGTH) * _VECTOR_LENGTH), np.float32)
    inverse_unit = 1 / lengths.sum()
    for axis in range(3):
        origin = points[axis, 0]
        for index in range(segment_count):
            table[axis, index] = (vertices[axis, index] - origin) * inverse_unit
            table[3 + axis, index] = tangents[axis, index]
    for index in range(segment_count):
        table[6, index] = lengths[index] * inverse_unit
    for index in range(segment_count, table.shape[1]):
        table[0, index] = _FAR
    for index in breaks:
        table[0, index], lengths[index], tangents[0, index], tangents[1, index], tangents[2, index] = _FAR, 0, 0, 0, 0

    columns = np.arange(table.shape[1], dtype=np.int32)  # a loop index would widen the search to 64 bits
    index_mask = np.int32(2 ** np.ceil(np.log2(len(columns))) - 1)
    segments, fractions, residuals = np.empty(query_count, np.intp), np.empty(query_count), np.empty(points.shape)
    for index in range(query_count):
        point = (
            np.float32((points[0, index] - points[0, 0]) * inverse_unit),
            np.float32((points[1, index] - points[1, 0]) * inverse_unit),
            np.float32((points[2, index] - points[2, 0]) * inverse_unit),
        )
        direction = np.float32(directions[0, index]), np.float32(directions[1, index]), np.float32(directions[2, index])
        if is_planar:  # a constant flag lets the compiler drop the third axis
            segments[index] = _search_table(table, point, direction, columns, index_mask, False)
        else:
            segments[index] = _search_table(table, point, direction, columns, index_mask, True)
    for index in range(query_count):
        segment = segments[index] = min(segments[index], segment_count - 1)  # with NaN, any column may be returned
        distance = 0.0
        for axis in range(3):
            distance += tangents[axis, segment] * (points[axis, index] - vertices[axis, segment])
        distance = min(max(distance, 0.0), lengths[segment])
        fractions[index] = 1.0 if distance == lengths[segment] else distance / lengths[segment]
        for axis in range(3):
            residuals[axis, index] = points[axis, index] - vertices[axis, segment] - distance * tangents[axis, segment]
    return Projection(segments, fractions, residuals, lengths, tangents)


@compile_function(fastmath=FAST_MATH, forceinline=True)
def _search_table(table: Array, point: Any, direction: Any, columns: Indices, index_mask: Any, has_depth: bool) -> int:
    """Return the column of `table` whose segment is closest to `point`, among those that do not oppose `direction`.

    The index is packed into the low bits of the float32 squared distance. Non-negative floats sort as their bit
    patterns do, and the minimum of integers vectorises.
    """
    best, zero = np.int32(2**31 - 1), np.float32(0)
    for column in range(table.shape[1]):
        x, y, z = point[0] - table[0, column], point[1] - table[1, column], point[2] - table[2, column]
        u, v, w = table[3, column], table[4, column], table[5, column]
        t = min(max(x * u + y * v + (z * w if has_depth else zero), zero), table[6, column])
        x, y, z = x - t * u, y - t * v, z - t * w
        cosine = direction[0] * u + direction[1] * v + (direction[2] * w if has_depth else zero)
        cost = np.float32(x * x + y * y + (z * z if has_depth else zero) + max(_MIN_COSINE - cosine, zero))
        best = min(best, np.int32((cost.view(np.int32) & ~index_mask) | columns[column]))
    return int(best & index_mask)
