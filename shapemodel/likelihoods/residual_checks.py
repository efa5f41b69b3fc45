"""Checks of whether the most probable shape explains points without correspondence. Each returns its fit warnings."""

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape

_MAX_RELATIVE_ERROR = 0.015  # of the radius: specimens of the model's own class are matched to under 0.01
_MAX_STANDARDISED_ERROR = 3  # in standard deviations of the stated noise and the model's residual
_MAX_CORRELATION = 0.25  # of neighbouring residuals; that of independent noise is zero, or negative after fitting
_COVERAGE_SPACING_RATIO = 2.0  # a vertex is uncovered if no point lies within this multiple of the points' spacing
_MAX_UNCOVERED_FRACTION = 0.2


def check_residual_correlation(fitted: Shape, observed: Array, residuals: Array, deviation: float) -> tuple[str, ...]:
    """Warn if the `residuals` of the `observed` points, `(m, d)`, exceed `deviation` and are spatially correlated."""
    rms_error = np.sqrt(np.vecdot(residuals, residuals).mean())
    if not rms_error > max(_MAX_RELATIVE_ERROR * fitted.radius, _MAX_STANDARDISED_ERROR * deviation):
        return ()
    if fitted.kind == "curve":  # the points are ordered, and the nearest one may lie across a thin part
        neighbour_indices = np.roll(np.arange(len(observed)), 1)
    else:
        neighbour_indices = scipy.spatial.KDTree(observed).query(observed, k=min(2, len(observed)))[1].T[-1]
    if np.vecdot(residuals, residuals[neighbour_indices]).mean() <= _MAX_CORRELATION * rms_error**2:
        return ()
    return (f"the points deviate systematically from the shape, by {rms_error / fitted.radius:.1%} of its radius",)


def check_coverage(fitted: Shape, observed: Array) -> tuple[str, ...]:
    """Warn if the `observed` points, `(m, d)`, which should cover all of `fitted`, leave much of it uncovered."""
    tree = scipy.spatial.KDTree(observed)
    spacing = np.median(tree.query(observed, k=3)[0][:, 2])
    fraction = fitted.weights @ (tree.query(fitted.points)[0] > _COVERAGE_SPACING_RATIO * spacing)
    if fraction <= _MAX_UNCOVERED_FRACTION:
        return ()
    return (f"the points are declared complete, but {fraction:.0%} of the shape is not covered by them",)
