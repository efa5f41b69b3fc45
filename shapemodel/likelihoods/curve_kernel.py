"""The compiled log-likelihood of points on a curve, and its gradient."""

from typing import NamedTuple

import numpy as np

from shapemodel.compilation import FAST_MATH, compile_function
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.likelihoods.polyline_projection import DirectedQueries, Projection, project_queries


class LengthFactor(NamedTuple):
    """The density `ℓ⁻ᵃ L⁻ᵇ` of the points' positions along a curve of length L, of which they cover the length ℓ.

    a is `covered_exponent`, and b is `whole_exponent`. ℓ is the sum of the arcs between linked points, but at least
    `min_length`. A row of `links`, `(k, 4)`, has the indices of two points, and those of the first and the last vertex
    of their part, if it is closed, or else one vertex index twice.
    """

    links: Indices
    covered_exponent: float
    whole_exponent: float
    min_length: float


class SlidingPenalty(NamedTuple):
    """Observed point i stays near the position `fractions[i]` on segment `anchors[i]`, along `directions[:, i]`.

    Each direction is divided by the standard deviation along it. With empty arrays, there is no penalty.
    """

    anchors: Indices
    fractions: Array
    directions: Array


class CurveData(NamedTuple):
    """Points `observed` at Gaussian distances from the polyline through the sites."""

    observed: DirectedQueries
    length_factor: LengthFactor
    sliding: SlidingPenalty


@compile_function(fastmath=FAST_MATH, error_model="numpy")
def evaluate_curve(data: CurveData, points: Array, variance: float, gradient: Array) -> tuple[float, float]:
    """The kernel of `CurveData`."""
    projection, squared_sum = project_queries(points, data.observed), 0.0
    segments, fractions, residuals, _, _ = projection
    gradient.fill(0)
    for index, segment in enumerate(segments):
        for axis in range(3):
            weighted_residual = residuals[axis, index] / variance
            squared_sum += weighted_residual * residuals[axis, index]
            gradient[axis, segment] += (1 - fractions[index]) * weighted_residual
            gradient[axis, segment + 1] += fractions[index] * weighted_residual
    residual_count = len(segments) * (1 if data.observed.is_planar else 2)
    log_density = -(squared_sum + residual_count * np.log(variance)) / 2
    log_density += _add_length_factor(data.length_factor, projection, gradient)
    log_density += _add_sliding_penalty(data.sliding, data.observed.points, points, gradient)
    return log_density, (squared_sum - residual_count) / 2


@compile_function(fastmath=FAST_MATH, error_model="numpy", forceinline=True)
def _add_length_factor(factor: LengthFactor, projection: Projection, gradient: Array) -> float:
    """Return the logarithm of `factor`, and add its gradient to `gradient`."""
    links, covered_exponent, whole_exponent, min_length = factor
    segments, fractions, residuals, lengths, tangents = projection
    positions, whole_length = np.empty(len(lengths) + 1), 0.0  # the arc length at each vertex
    for index in range(len(lengths)):
        positions[index] = whole_length
        whole_length += lengths[index]
    positions[-1] = whole_length

    # The covered length, and its derivatives with respect to the positions of the vertices and of the closest points.
    covered_length, vertex_weights, point_weights = 1e-300, np.zeros(len(positions)), np.zeros(len(segments))
    for link in range(len(links)):
        first, second, start, stop = links[link, 0], links[link, 1], links[link, 2], links[link, 3]
        arc = positions[segments[second]] + fractions[second] * lengths[segments[second]]
        arc -= positions[segments[first]] + fractions[first] * lengths[segments[first]]
        period = positions[stop] - positions[start]
        if abs(arc) > period / 2 > 0:  # the shorter arc passes the first vertex of a closed part
            winding = np.sign(arc)
            arc -= winding * period
            vertex_weights[stop] -= np.sign(arc) * winding
            vertex_weights[start] += np.sign(arc) * winding
        covered_length += abs(arc)
        point_weights[second] += np.sign(arc)
        point_weights[first] -= np.sign(arc)

    covered_weight = -covered_exponent / covered_length if covered_length > min_length else 0.0
    for index, segment in enumerate(segments):
        if point_weights[index]:  # zero within a run of points
            vertex_weights[segment + (fractions[index] == 1)] += point_weights[index]
            weight = covered_weight * point_weights[index] if 0 < fractions[index] < 1 else 0.0
            for axis in range(3):
                tilt = residuals[axis, index] / lengths[segment]
                gradient[axis, segment] -= weight * (tangents[axis, segment] + tilt)
                gradient[axis, segment + 1] += weight * tilt
    length_weights, total = positions, -whole_exponent / whole_length  # a length adds to all later positions
    for index in range(len(lengths)):
        total -= covered_weight * vertex_weights[index]
        length_weights[index] = total
    for axis in range(3):
        for index in range(len(lengths)):
            gradient[axis, index] -= length_weights[index] * tangents[axis, index]
        for index in range(len(lengths)):
            gradient[axis, index + 1] += length_weights[index] * tangents[axis, index]
    return float(-covered_exponent * np.log(max(covered_length, min_length)) - whole_exponent * np.log(whole_length))


@compile_function(fastmath=FAST_MATH, error_model="numpy", forceinline=True)
def _add_sliding_penalty(penalty: SlidingPenalty, observed: Array, points: Array, gradient: Array) -> float:
    """Return the log-density of `penalty`, and add its gradient to `gradient`."""
    (anchors, fractions, directions), log_density = penalty, 0.0
    for index, anchor in enumerate(anchors):
        t, residual = fractions[index], 0.0
        for axis in range(3):
            offset = observed[axis, index] - (1 - t) * points[axis, anchor] - t * points[axis, anchor + 1]
            residual += directions[axis, index] * offset
        log_density -= residual * residual / 2
        for axis in range(3):
            gradient[axis, anchor] += (1 - t) * residual * directions[axis, index]
            gradient[axis, anchor + 1] += t * residual * directions[axis, index]
    return log_density
