import numpy as np
import pytest

import shapemodel as sm
from shapemodel.geometry.polyline import interpolate_curve
from shapemodel.likelihoods.curve_distances import build_curve_term
from shapemodel.likelihoods.point_subsampling import Trace
from shapemodel.likelihoods.term import NoiseModel
from shapemodel.spatial.closest_points import find_closest_points

ANGLES = np.linspace(0, 2 * np.pi, 100, endpoint=False)
CIRCLE = sm.Shape.curve(np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), closed=True)


def bind_points(curve, observed, complete=False, trace=None):
    """Return the log-density of `observed` at unit variance, and its gradient, as functions of the curve's vertices."""
    term = build_curve_term(
        np.arange(len(curve)), curve, observed, NoiseModel(known_variance=1), trace, complete=complete
    )

    def instantiate(points):
        return sm.Instances(points[None, term.site_indices], np.ones(1), np.zeros(1))

    def compute_gradient(points):
        gradient = np.zeros(points.shape)
        np.add.at(gradient, term.site_indices, term.gradient(instantiate(points)).points[0])
        return gradient

    return lambda points: term.log_density(instantiate(points))[0], compute_gradient


@pytest.mark.parametrize("start", [0.1, 0.8])
@pytest.mark.parametrize("direction", [1, -1])
def test_density_of_fragment_is_that_of_uniform_points_between_two_uniform_ends(rng, start, direction):
    parameters = start + np.sort(rng.uniform(0, 0.9, 20))[::direction]
    log_density, _ = bind_points(CIRCLE, interpolate_curve(CIRCLE, parameters))
    expected = -18 * np.log(np.ptp(parameters) * CIRCLE.measure) - 2 * np.log(CIRCLE.measure)
    assert log_density(CIRCLE.points) == pytest.approx(expected)


def test_density_of_complete_curve_is_divided_by_its_length_for_each_point(rng):
    log_density, _ = bind_points(CIRCLE, interpolate_curve(CIRCLE, rng.random(20)), complete=True)
    assert log_density(CIRCLE.points) == pytest.approx(-20 * np.log(CIRCLE.measure))


def test_spike_between_two_points_costs_more_than_one_in_a_gap():
    log_density, _ = bind_points(CIRCLE, CIRCLE.points[np.r_[0:40:2, 60:90:2]])

    def compute_cost(tip):
        points = CIRCLE.points.copy()
        points[tip] *= 1.5
        return log_density(CIRCLE.points) - log_density(points)

    assert compute_cost(50) == pytest.approx(compute_cost(95))
    assert compute_cost(21) > 10 * compute_cost(50)


def test_covered_length_is_clamped_to_traced_length():
    log_density, _ = bind_points(CIRCLE, CIRCLE.points[0:61:4], trace=Trace(0.6 * CIRCLE.measure, 61))
    points = CIRCLE.points.copy()
    points[1:4] = np.linspace(points[0], points[4], 5)[1:4]
    length_ratio = CIRCLE.measure / CIRCLE.with_points(points).measure
    assert log_density(points) - log_density(CIRCLE.points) == pytest.approx(2 * np.log(length_ratio))


def test_every_point_of_a_trace_counts_against_a_spike():
    traced_length, points = 0.6 * CIRCLE.measure, CIRCLE.points.copy()
    log_density, _ = bind_points(CIRCLE, CIRCLE.points[0:61:4], trace=Trace(traced_length, 61))
    points[10] *= 1.5
    excess = CIRCLE.with_points(points).measure - CIRCLE.measure
    expected = 59 * np.log((1 + excess / traced_length) / 1.03) + 2 * np.log1p(excess / CIRCLE.measure)
    assert log_density(CIRCLE.points) - log_density(points) == pytest.approx(expected)


def test_point_stays_on_its_side_of_a_thin_spine():
    spine = sm.Shape.curve([[0, 0], [10, 0], [10, 1], [0, 1]], closed=True)
    log_density, _ = bind_points(spine, np.array([[5.0, 0.0]]))
    assert log_density(spine.points - [0, 1]) - log_density(spine.points) == pytest.approx(-0.5)


@pytest.mark.parametrize("dimension", [2, 3])
def test_distances_and_gradient_are_exact_on_open_and_closed_parts(rng, dimension):
    ring = np.column_stack([CIRCLE.points, 0.3 * np.sin(2 * ANGLES)])[::4, :dimension]
    parts = [sm.Shape.curve(ring[:12] + 3, False), sm.Shape.curve(ring, True), sm.Shape.curve(ring - 3, True)]
    curve = sm.Shape.join(parts)
    observed = [interpolate_curve(parts[0], rng.random(6)), interpolate_curve(parts[1], rng.uniform(0.7, 1.3, 9))]
    observed = rng.normal(np.concatenate([*observed, (curve.points[11:12] + curve.points[12:13]) / 2]), 0.05)
    squared_sum = (find_closest_points(curve, observed).distances ** 2).sum()
    log_density, _ = bind_points(curve, observed, complete=True)
    assert log_density(curve.points) == pytest.approx(-squared_sum / 2 - len(observed) * np.log(curve.measure))

    log_density, compute_gradient = bind_points(curve, observed)
    steps = 1e-6 * np.eye(curve.points.size).reshape(-1, *curve.points.shape)
    expected = [(log_density(curve.points + step) - log_density(curve.points - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(compute_gradient(curve.points).ravel(), expected, atol=1e-5)
