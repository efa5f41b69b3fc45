"""Detection of plane polylines that cross themselves."""

from collections.abc import Sequence

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape

_SCREENING_POINT_COUNT = 64  # a loop of significant area survives subsampling to this many points
_MAX_POINT_COUNT = 1000  # bounds the number of segment pairs
_MIN_LOOP_AREA = 0.01  # × the total area of all loops: resampling a narrow spine makes smaller, harmless loops
_JITTER = 1e-9  # × the extent: puts the vertices in general position, so that a contact is zero or two crossings
_SWEEP_DIRECTION = np.exp(1j)  # oblique, since pixel outlines have long runs of equal x or y


def find_self_intersections(polylines: Sequence[Shape]) -> dict[int, Array]:
    """Return, by index in `polylines`, the position `(2,)` of a crossing between two loops of significant area."""
    if not polylines:
        return {}
    starts, ends, polyline_indices = _create_segments(polylines, _SCREENING_POINT_COUNT)
    crossing_segments, _ = _find_crossings(starts, ends, polyline_indices)
    positions = {
        index: _locate_largest_loop(polylines[index])
        for index in sorted(set(polyline_indices[crossing_segments[:, 0]].tolist()))
    }
    return {index: position for index, position in positions.items() if position is not None}


def _create_segments(polylines: Sequence[Shape], max_point_count: int) -> tuple[Array, Array, Indices]:
    """Return the complex start and end of each segment of the subsampled `polylines`, and its polyline's index.

    Each polyline is translated and scaled into the disc of radius 1 about the origin.
    """
    samples = [polyline.points[:: _get_stride(polyline, max_point_count)] for polyline in polylines]
    counts = np.array([len(sample) for sample in samples])
    first_indices, polyline_indices = counts.cumsum() - counts, np.repeat(np.arange(len(counts)), counts)
    points = np.concatenate(samples) @ [1, 1j]
    points -= points[first_indices][polyline_indices]
    points /= np.maximum(np.maximum.reduceat(np.abs(points), first_indices), np.finfo(float).tiny)[polyline_indices]
    points += _JITTER * np.exp(1j * (np.arange(len(points)) - first_indices[polyline_indices]) ** 2)
    successors, last_indices = np.arange(1, len(points) + 1), first_indices + counts - 1
    successors[last_indices] = np.where([polyline.closed for polyline in polylines], first_indices, last_indices)
    return points, points[successors], polyline_indices


def _get_stride(polyline: Shape, max_point_count: int) -> int:
    return -(-len(polyline) // max_point_count)


def _find_crossings(starts: Array, ends: Array, polyline_indices: Indices) -> tuple[Indices, Array]:
    """Return the pairs `(c, 2)` of crossing segments of one polyline, and the fraction along each at which they cross.

    Sweep and prune: only segments whose projections on one direction overlap are tested.
    """
    projections = (np.array([starts, ends]) * _SWEEP_DIRECTION).real + 3 * polyline_indices
    lower, upper = projections.min(axis=0), projections.max(axis=0)
    order = np.argsort(lower)
    counts = np.searchsorted(lower[order], upper[order]) - np.arange(1, len(order) + 1)
    counts = np.maximum(counts, 0)
    ranks = np.repeat(np.arange(len(order)), counts)
    first, second = order[ranks], order[ranks + 1 + np.arange(len(ranks)) - (counts.cumsum() - counts)[ranks]]
    is_adjacent = (starts[first] == ends[second]) | (ends[first] == starts[second])
    first, second = first[~is_adjacent], second[~is_adjacent]
    first_edges, second_edges = ends[first] - starts[first], ends[second] - starts[second]
    offsets = (starts[second] - starts[first]).conj()
    with np.errstate(divide="ignore", invalid="ignore"):  # parallel or empty segments do not cross
        fractions = (offsets * np.array([second_edges, first_edges])).imag / (first_edges.conj() * second_edges).imag
    is_crossing = ((fractions > 0) & (fractions < 1)).all(axis=0)
    return np.column_stack([first, second])[is_crossing], fractions.T[is_crossing]


def _locate_largest_loop(polyline: Shape) -> Array | None:
    """Return a vertex beside the crossing whose smaller loop is largest, or None if no such loop is significant.

    Exchanging the two outgoing branches at each crossing splits the curve into simple loops (Seifert circles), two at
    each crossing. Where two sides of an outline overlap slightly, one of the two is a thin sliver.
    """
    starts, ends, polyline_indices = _create_segments([polyline], _MAX_POINT_COUNT)
    segments, fractions = _find_crossings(starts, ends, polyline_indices)
    if len(segments) == 0:
        return None
    from scipy.sparse import csgraph, csr_array

    crossing_points = starts[segments] + fractions * (ends - starts)[segments]
    order = np.argsort(np.concatenate([np.arange(len(starts)), (segments + fractions).ravel()]))
    nodes = np.concatenate([starts, crossing_points.ravel()])[order]
    crossing_nodes = np.argsort(order)[len(starts) :].reshape(-1, 2)
    successors = np.roll(np.arange(len(nodes)), -1)  # an open curve is closed by a chord that crosses nothing
    successors[crossing_nodes] = successors[crossing_nodes[:, ::-1]]
    graph = csr_array((np.ones(len(nodes)), successors, np.arange(len(nodes) + 1)))
    loop_indices = csgraph.connected_components(graph, directed=False)[1]
    areas = np.abs(np.bincount(loop_indices, (nodes.conj() * nodes[successors]).imag))
    smaller_areas = areas[loop_indices[crossing_nodes]].min(axis=1)
    if not smaller_areas.max() > _MIN_LOOP_AREA * areas.sum():
        return None
    return np.asarray(polyline.points[segments[smaller_areas.argmax(), 0] * _get_stride(polyline, _MAX_POINT_COUNT)])
