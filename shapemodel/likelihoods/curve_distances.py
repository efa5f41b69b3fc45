"""The likelihood of points on a curve around one mode: Gaussian distances, with an optional sliding penalty."""

from functools import partial

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.likelihoods.curve_kernel import CurveData, LengthFactor, SlidingPenalty
from shapemodel.likelihoods.kernel_term import build_kernel_term
from shapemodel.likelihoods.point_kernels import as_coordinate_rows
from shapemodel.likelihoods.point_subsampling import Trace, find_gaps
from shapemodel.likelihoods.polyline_projection import DirectedQueries, project_queries
from shapemodel.likelihoods.protocol import Instances
from shapemodel.likelihoods.term import LikelihoodTerm, NoiseModel
from shapemodel.registration.solver import Targets
from shapemodel.registration.targets import build_closest_point_targets, concatenate_targets
from shapemodel.spatial.closest_points import ClosestPoints

# The standard deviations of sliding, in radii, where the curvature is one per radius: one for each restriction.
_SLIDING_DEVIATIONS = (0.07, 0.025)
_LENGTH_TOLERANCE = 0.03  # of a trace: a draw may be this much longer at no cost, so that mere roughness is free
_MAX_CURVATURE = 1.5  # per radius: a sharper corner holds its points in place by itself
_CURVATURE_WINDOW = 3  # intervals between observed points over which the curvature is averaged
_NO_SLIDING_PENALTY = SlidingPenalty(np.empty(0, np.intp), np.empty(0), np.empty((3, 0)))


def build_curve_term(
    site_indices: Indices,
    fitted: Shape,
    observed: Array,
    noise_model: NoiseModel,
    trace: Trace | None,
    *,
    complete: bool,
) -> LikelihoodTerm:
    """Return the Gaussian term of the ordered points `observed`, `(m, d)`, around the most probable curve, `fitted`.

    `fitted` is on the model's `site_indices`. Each point stays on segments that run the same way as its closest one
    there, so that it does not cross to the other side of a thin spine. Only points that were selected from a dense
    `trace` are known to lie in this order on one run of the curve, so that sliding may be restricted.
    """
    parts = list(zip(fitted.part_vertex_indices, (part.closed for part in fitted.parts()), strict=True))
    vertex_indices = np.concatenate([np.append(indices, indices[: int(closed)]) for indices, closed in parts])
    part_stops = np.cumsum([len(indices) + closed for indices, closed in parts])
    points = as_coordinate_rows(observed)
    queries = DirectedQueries(points, 0 * points, part_stops[:-1] - 1, fitted.dimension == 2)
    segments, fractions, _, lengths, tangents = project_queries(
        as_coordinate_rows(fitted.points[vertex_indices]), queries
    )
    length_factor = LengthFactor(np.empty((0, 4), np.intp), 0.0, float(len(observed)), 0.0)
    if not complete:
        vertex_positions, links = np.append(0, lengths.cumsum()), []
        positions = vertex_positions[segments] + fractions * lengths[segments]
        for (indices, closed), stop in zip(parts, part_stops - 1, strict=True):
            start = stop + 1 - closed - len(indices)
            on_part = np.flatnonzero((segments >= start) & (segments < stop))
            period = vertex_positions[stop] - vertex_positions[start] if closed else None
            pairs = on_part[_link_neighbours(observed[on_part], positions[on_part], period)]
            links += [[*pair, start, stop if closed else start] for pair in pairs]
        # The two ends are uniform on the whole curve, and the other points are uniform between them.
        traced_length, point_count = trace or (0.0, len(links) + 1)
        min_length = (1 + _LENGTH_TOLERANCE) * traced_length
        exponent = max(point_count - 2.0, 0.0) if links else 0.0
        length_factor = LengthFactor(np.array(links, np.intp).reshape(-1, 4), exponent, 2.0, min_length)
    queries = queries._replace(directions=np.ascontiguousarray(tangents[:, segments]))
    noise_model = noise_model._replace(residual_count=len(observed) * (fitted.dimension - 1))

    def build_term(data: CurveData, sliding_deviations: tuple[float, ...]) -> LikelihoodTerm:
        def restrict(instance: Instances) -> LikelihoodTerm:
            sliding = _build_sliding_penalty(queries, instance.points[0], fitted.radius, sliding_deviations[0])
            return build_term(data._replace(sliding=sliding), sliding_deviations[1:])

        return build_kernel_term(
            data,
            noise_model,
            site_indices=site_indices[vertex_indices],
            compute_targets=partial(_compute_targets, data, noise_model),
            restrict=restrict if sliding_deviations else None,
        )

    is_restrictable = trace is not None and len(observed) > _CURVATURE_WINDOW + 1
    return build_term(
        CurveData(queries, length_factor, _NO_SLIDING_PENALTY), _SLIDING_DEVIATIONS if is_restrictable else ()
    )


def _link_neighbours(points: Array, positions: Array, period: float | None) -> Indices:
    """Return the pairs of `points`, `(k, 2)`, that are neighbours by their arc-length `positions`, except across gaps.

    On a closed curve of length `period`, the longest arc is a gap as well.
    """
    if len(points) < 2:
        return np.empty((0, 2), np.intp)
    order = np.argsort(positions)
    if period is not None:
        order = np.roll(order, -np.diff(positions[order], prepend=positions.max() - period).argmax())
    return np.column_stack([order[:-1], order[1:]])[~find_gaps(points[order], closed=False)]


def _build_sliding_penalty(
    queries: DirectedQueries, sites: Array, radius: float, relative_deviation: float
) -> SlidingPenalty:
    """Return the penalty that anchors the observed points at their closest points on the polyline through `sites`.

    Sliding along a straight part is linear in the coefficients, and does not slow the chains. So the precision is
    proportional to the squared curvature of the trace.
    """
    chords = np.diff(queries.points.T, axis=0)
    tangents, spacing = normalise_vectors(chords), np.median(np.linalg.norm(chords, axis=1))
    angles = np.linalg.norm(tangents[_CURVATURE_WINDOW:] - tangents[:-_CURVATURE_WINDOW], axis=1)
    curvatures = np.pad(angles, (_CURVATURE_WINDOW + 1) // 2, mode="edge") / (_CURVATURE_WINDOW * spacing)
    inverse_deviations = np.minimum(curvatures, _MAX_CURVATURE / radius) / relative_deviation
    directions = normalise_vectors(np.gradient(queries.points.T, axis=0)) * inverse_deviations[:, None]
    segments, fractions, *_ = project_queries(as_coordinate_rows(sites), queries)
    return SlidingPenalty(segments, fractions, as_coordinate_rows(directions))


def _compute_targets(data: CurveData, noise_model: NoiseModel, instance: Instances) -> Targets:
    sites, (anchors, anchor_fractions, directions) = instance.points[0], data.sliding
    segments, fractions, residuals, _, _ = project_queries(as_coordinate_rows(sites), data.observed)
    observed, residuals, directions = (
        rows[: sites.shape[1]].T for rows in (data.observed.points, residuals, directions)
    )
    distances = np.sqrt(np.vecdot(residuals, residuals))
    closest = ClosestPoints(observed - residuals, distances, segments, *_as_barycentric(segments, fractions))
    inverse_deviation = noise_model.compute_variance(instance.scale, instance.noise) ** -0.5
    target_sets = [build_closest_point_targets(sites, closest, observed, inverse_deviation.repeat(len(observed)))]
    if len(anchors):
        target_sets.append(Targets(*_as_barycentric(anchors, anchor_fractions), observed, directions[:, None]))
    return concatenate_targets(target_sets)


def _as_barycentric(segments: Indices, fractions: Array) -> tuple[Indices, Array]:
    return segments[:, None] + np.arange(2), np.column_stack([1 - fractions, fractions])
