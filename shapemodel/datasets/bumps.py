"""A box with a sliding bump: the standard test of correspondence, with one known mode of variation."""

import numpy as np

from shapemodel.checks.arguments import validate_integer
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.splines import CORNER_TENSION, sample_tension_spline
from shapemodel.parallel import Rng, create_generator

_MEAN_NODES = np.array([[0, 0], [0, 0.25], [0.35, 0.25], [0.5, 0.4], [0.65, 0.25], [1, 0.25], [1, 0]])
_MODE = np.array([[0, 0], [0, 0], [1, 0], [1, 0], [1, 0], [0, 0], [0, 0]])
_TENSIONS = CORNER_TENSION * np.array([1, 1, 1, 0, 1, 1, 1])
_MAX_OFFSET = 0.15  # of the bump from the centre


def bumps(count: int = 10, *, per_segment: int = 16, rng: Rng = 0) -> dict[str, Shape]:
    """Open curves of six spline segments that differ only in the position of the bump.

    Point i of every curve corresponds exactly, so the covariance of the points has rank one.

    Parameters
    ----------
    count : int
        The number of curves. Their bump positions are a stratified sample of a uniform distribution.
    per_segment : int
        The number of points on each segment.
    rng : int or Generator
    """
    validate_integer("count", count, minimum=1)
    validate_integer("per_segment", per_segment, minimum=1)
    offsets = _MAX_OFFSET * (2 * (np.arange(count) + create_generator(rng).random(count)) / count - 1)
    curves = (sample_tension_spline(_MEAN_NODES + offset * _MODE, _TENSIONS, per_segment) for offset in offsets)
    return {f"bump{index:0{len(str(count - 1))}}": Shape.curve(points, False) for index, points in enumerate(curves)}
