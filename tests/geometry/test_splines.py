import numpy as np
from scipy.interpolate import CubicSpline

from shapemodel.geometry.polyline import project_onto_curve
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.splines import CORNER_TENSION, fit_tension_spline, sample_tension_spline


def test_spline_without_tension_is_the_natural_spline(rng):
    knots, points, parameters = np.sort(rng.random(7)), rng.normal(size=(7, 2)), np.linspace(0, 1, 30)
    np.testing.assert_allclose(
        fit_tension_spline(knots, points)(parameters), CubicSpline(knots, points, bc_type="natural")(parameters)
    )


def test_second_derivative_jumps_by_tension_times_velocity(rng):
    tensions, interior_knots = rng.uniform(0, 9, 6), np.arange(1, 5)
    spline = fit_tension_spline(np.arange(6), rng.normal(size=(6, 3)), tensions)
    jumps = spline(interior_knots + 1e-10, 2) - spline(interior_knots - 1e-10, 2)
    np.testing.assert_allclose(jumps, tensions[interior_knots, None] * spline(interior_knots, 1), atol=1e-7)


def test_spline_with_corner_tension_approximates_the_polygon(rng):
    nodes = rng.normal(size=(6, 2))
    assert (
        project_onto_curve(Shape.curve(nodes, False), sample_tension_spline(nodes, CORNER_TENSION, 10))[1].max() < 0.005
    )
