"""Synthetic articulated hands with known correspondence."""

import numpy as np

from shapemodel.checks.arguments import validate_integer
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.splines import sample_tension_spline
from shapemodel.parallel import Rng, create_generator

# From the little finger to the thumb, in palm lengths: each digit's base point, angle, length and width.
_KNUCKLES = np.array([[-0.36, 0.88], [-0.13, 0.98], [0.11, 1.0], [0.35, 0.95], [0.47, 0.32]])
_ANGLES = np.radians([116, 100, 88, 74, 35])
_LENGTHS = np.array([0.62, 0.80, 0.88, 0.78, 0.62])
_WIDTHS = np.array([0.16, 0.18, 0.19, 0.19, 0.22])

# A digit's nine nodes, as fractions of its length and of its width.
_AXIAL_OFFSETS = np.array([0.15, 0.48, 0.8, 0.95, 1, 0.95, 0.8, 0.48, 0.15])
_LATERAL_OFFSETS = np.array([0.5, 0.5, 0.45, 0.3, 0, -0.3, -0.45, -0.5, -0.5])
_OUTER_EDGE = np.array([[-0.3, -0.2], [-0.31, 0], [-0.41, 0.27], [-0.45, 0.58]])
_THUMB_WEB = np.array([[0.44, 0.72], [0.45, 0.54]])
_INNER_EDGE = np.array([[0.45, 0.14], [0.32, 0], [0.3, -0.2]])


def hands(count: int = 16, *, per_segment: int = 4, rng: Rng = 0) -> dict[str, Shape]:
    """Outlines of 56 spline segments, open at the wrist, whose digits vary in angle, length and width.

    Point i of every outline corresponds exactly.

    Parameters
    ----------
    count : int
        The number of outlines.
    per_segment : int
        The number of points on each segment; 1 gives only the 57 nodes.
    rng : int or Generator
    """
    validate_integer("count", count, minimum=1)
    validate_integer("per_segment", per_segment, minimum=1)
    generator = create_generator(rng)
    curves = (sample_tension_spline(_sample_nodes(generator), 0.0, per_segment) for _ in range(count))
    return {f"hand{index:0{len(str(count - 1))}}": Shape.curve(points, False) for index, points in enumerate(curves)}


def _sample_nodes(generator: np.random.Generator) -> Array:
    """The spline nodes `(57, 2)` of one random hand."""

    def sample_uniform(half_width: float, count: int = 1) -> Array:
        return generator.uniform(-half_width, half_width, count)

    angles = _ANGLES + (0.1 + sample_uniform(0.3)) * (_ANGLES - _ANGLES[2]) + sample_uniform(0.08)
    angles += sample_uniform(1, 5) * [0.04, 0.04, 0.04, 0.04, 0.2]
    lengths = _LENGTHS * (1 + sample_uniform(0.15) + sample_uniform(0.1, 5))
    widths = _WIDTHS * (1 + sample_uniform(0.1))
    directions = np.exp(1j * angles)[:, None]
    offsets = directions * (np.outer(lengths, _AXIAL_OFFSETS) + 1j * np.outer(widths, _LATERAL_OFFSETS))
    digits = _KNUCKLES[:, None] + np.stack([offsets.real, offsets.imag], axis=-1)
    webs = (_KNUCKLES[:3, None] + _KNUCKLES[1:4, None]) / 2 + [0, 0.03]
    connectors = [*webs, _THUMB_WEB, _INNER_EDGE]
    return np.concatenate([_OUTER_EDGE, *(nodes for pair in zip(digits, connectors, strict=True) for nodes in pair)])
