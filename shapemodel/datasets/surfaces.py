"""Synthetic closed surfaces with a known ground-truth correspondence."""

import numpy as np
import scipy

from shapemodel.checks.arguments import validate_integer
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.mesh.repair import orient_outward
from shapemodel.parallel import Rng, create_generator

_SEMI_AXES = np.array([30.0, 19.0, 14.0])
# Three different protrusions, positioned so that the shape has no rotational or mirror symmetry.
_KNOB_DIRECTIONS = normalise_vectors(np.array([[0.55, 0.8, 0.1], [-0.4, 0.1, 0.9], [-0.6, -0.8, -0.1]]))
_KNOB_HEIGHTS = np.array([0.6, 0.9, 0.45])
_KNOB_WIDTHS = np.array([0.27, 0.3, 0.2])
_MIN_RESOLUTION = 12


def knobbed_surfaces(count: int = 12, *, resolution: int = 1000, rng: Rng = 0) -> dict[str, Shape]:
    """Generate ellipsoids with three protrusions, in one frame, whose vertices correspond by index.

    Eight parameters vary: three semi-axes, three protrusion heights, a bend and a twist.

    Parameters
    ----------
    count : int
        Number of surfaces.
    resolution : int
        Vertices per surface. A seed gives the same shapes at every resolution.
    rng : int or Generator
        Seed of the shape parameters.

    Returns
    -------
    dict of Shape
        The surfaces by id.
    """
    validate_integer("count", count, minimum=1)
    validate_integer("resolution", resolution, minimum=_MIN_RESOLUTION)
    validate_limit("points in a shape", resolution)
    validate_limit("numbers in one array", 3 * count * resolution)
    sphere = _create_fibonacci_sphere(resolution)
    return {
        f"pebble_{number:0{len(str(count))}}": sphere.with_points(_deform_sphere(sphere.points, parameters))
        for number, parameters in enumerate(create_generator(rng).normal(size=(count, 8)), 1)
    }


def _create_fibonacci_sphere(vertex_count: int) -> Shape:
    """Triangulate the Fibonacci lattice on the unit sphere."""
    indices = np.arange(vertex_count)
    heights, angles = 1 - (2 * indices + 1) / vertex_count, indices * np.pi * (3 - np.sqrt(5))
    planar = np.sqrt(1 - heights**2) * np.exp(1j * angles)
    points = np.column_stack([planar.real, planar.imag, heights])
    return orient_outward(Shape(points, scipy.spatial.ConvexHull(points).simplices))


def _deform_sphere(directions: Array, parameters: Array) -> Array:
    """Map unit `directions` `(n, 3)` to the surface with the standard normal shape `parameters` `(8,)`."""
    axis_parameters, height_parameters, (bend, twist) = np.split(parameters, [3, 6])
    profiles = np.exp((directions @ _KNOB_DIRECTIONS.T - 1) / _KNOB_WIDTHS**2)
    heights = profiles @ (_KNOB_HEIGHTS * np.exp(0.2 * height_parameters))
    x, y, z = (directions * (1 + heights[:, None]) * _SEMI_AXES * np.exp(0.08 * axis_parameters)).T
    axial = x / _SEMI_AXES[0]
    transverse = (y + 1j * z) * np.exp(0.1j * twist * axial) + 0.08j * bend * x * axial
    return np.column_stack([x, transverse.real, transverse.imag])
