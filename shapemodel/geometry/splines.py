"""Cubic splines in tension."""

from typing import Any

import numpy as np
import scipy

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array

CORNER_TENSION = 1000.0
"""A node tension that approximates a corner: the spline's velocity at that node is nearly zero."""


def fit_tension_spline(knots: Array, points: Array, tensions: Array | float = 0.0) -> Any:
    """Return the C¹ piecewise cubic S of minimum bending energy through `points`, `(n, d)`, at `knots`, `(n,)`.

    It minimises `∫ |S″|² + Σ νᵢ |S′(knotᵢ)|² / h`, where ν are the node `tensions` and h is the mean knot spacing.
    Zero tension gives the natural spline; as the tension grows, S tends to the polygon.

    Returns
    -------
    scipy.interpolate.PPoly
    """
    spacings = np.diff(knots)
    chord_terms = np.pad(3 * np.diff(points, axis=0) / spacings[:, None] ** 2, ((1, 1), (0, 0)))
    off_diagonal = np.pad(1 / spacings, 1)
    diagonal = 2 * (off_diagonal[:-1] + off_diagonal[1:]) + tensions / (2 * spacings.mean())
    bands = [off_diagonal[:-1], diagonal, off_diagonal[1:]]
    velocities = scipy.linalg.solve_banded((1, 1), bands, chord_terms[:-1] + chord_terms[1:])
    return scipy.interpolate.CubicHermiteSpline(knots, points, velocities)


def sample_tension_spline(nodes: Array, tensions: Array | float, per_segment: int) -> Array:
    """Sample the spline through `nodes`, `(n, d)`, at `per_segment` points on each segment and at the last node."""
    if per_segment < 1:
        raise InputError(f"per_segment must be at least 1; got {per_segment}")
    parameters = np.arange((len(nodes) - 1) * per_segment + 1) / per_segment
    return np.asarray(fit_tension_spline(np.arange(len(nodes)), nodes, tensions)(parameters))
