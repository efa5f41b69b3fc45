"""The method of Hladůvka and Bühler, "MDL Spline Models: Gradient and Polynomial Reparameterisations".

Shapes are cubic splines and warps are polynomials. Between the warped knots of all the shapes every integrand is then a
polynomial, which Gauss–Legendre quadrature integrates exactly. Equation numbers are the paper's.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapemodel.correspondence.curves.corner_detection import detect_corners
from shapemodel.correspondence.curves.curve_table import CurveTable, sample_curves
from shapemodel.correspondence.curves.point_extraction import WarpSolution
from shapemodel.correspondence.curves.warps import backpropagate_softmax, create_bernstein_warps
from shapemodel.correspondence.description_length import compute_thodberg_derivatives, compute_thodberg_terms
from shapemodel.correspondence.optimisers import bracket_minimum, minimise_cost
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.splines import CORNER_TENSION, fit_tension_spline
from shapemodel.parallel import Rng

_DEFAULT_WEIGHT_COUNT = 4  # the paper's choice for hands
_SEGMENT_COUNT = 56  # of the spline through an input curve, before its corners are added
_MAX_EXACT_SIZE = 3_000_000  # shapes times nodes: exact quadrature takes time cubic in the number of shapes
_PANEL_COUNT = 128  # uniform quadrature panels for larger sets
_NEWTON_STEP_COUNT = 3  # from linear interpolation in 257 values to full precision


class PolynomialDescriptionLength:
    """The description length of `splines[part][specimen]` on the unit interval, under Bernstein warps.

    The variables are the log-weights `(parts, s, weight_count)`. `length_fractions` weight the parts' integrals.
    """

    def __init__(
        self, splines: Sequence[Sequence[Any]], weight_count: int, length_fractions: Sequence[float] = (1.0,)
    ) -> None:
        self.splines, self.length_fractions = splines, length_fractions
        self.family = create_bernstein_warps(weight_count)
        # The integrands have degree 6 w.
        self.gauss_nodes, self.gauss_weights = np.polynomial.legendre.leggauss(3 * weight_count + 1)
        self.start = np.zeros((len(splines), len(splines[0]), weight_count))

    def compute_covariance(self, log_weights: Array) -> Array:
        """C `(s, s)` of equation 6."""
        return _compute_gram([self._compute_deviations(index, values)[0] for index, values in enumerate(log_weights)])

    def __call__(self, log_weights: Array) -> float:
        """Algorithm 1, which needs no eigenvectors."""
        return float(compute_thodberg_terms(np.linalg.eigvalsh(self.compute_covariance(log_weights))).sum())

    def compute_gradient(self, log_weights: Array) -> Array:
        """Algorithm 2. Equation 12 is evaluated from the left, so that no Jacobian is formed."""
        samples = [self._compute_deviations(index, values) for index, values in enumerate(log_weights)]
        eigenvalues, eigenvectors = np.linalg.eigh(_compute_gram([deviations for deviations, _, _ in samples]))
        wrt_covariance = eigenvectors * compute_thodberg_derivatives(eigenvalues) @ eigenvectors.T  # equations 13, 14
        gradients = []
        for splines, weights, (deviations, basis, quadrature_roots) in zip(
            self.splines, self.family.compute_weights(log_weights), samples, strict=True
        ):
            wrt_shapes = 2 * np.tensordot(wrt_covariance, deviations, 1)
            velocities = np.array([spline(warp, 1) for spline, warp in zip(splines, weights @ basis.T, strict=True)])
            wrt_warps = np.einsum("sqd,sqd->sq", wrt_shapes, velocities) * quadrature_roots  # equation 15
            gradients.append(backpropagate_softmax(weights, wrt_warps @ basis))
        return np.array(gradients)

    def _compute_deviations(self, part_index: int, log_weights: Array) -> tuple[Array, Array, Array]:
        """V `(s, q, d)` of equation 5, the warp basis `(q, w)`, and the roots `(q,)` of the weights that scale V."""
        splines, weights = self.splines[part_index], self.family.compute_weights(log_weights)
        breakpoints = self._find_breakpoints(splines, weights)
        half_widths = np.diff(breakpoints)[:, None] / 2
        basis = self.family.basis((breakpoints[:-1, None] + half_widths * (1 + self.gauss_nodes)).ravel())
        quadrature_roots = np.sqrt(self.length_fractions[part_index] * half_widths * self.gauss_weights).ravel()
        shapes = np.array([spline(warp) for spline, warp in zip(splines, weights @ basis.T, strict=True)])
        return (shapes - shapes.mean(axis=0)) * quadrature_roots[:, None], basis, quadrature_roots

    def _find_breakpoints(self, splines: Sequence[Any], weights: Array) -> Array:
        """The sorted parameters that some shape's warp maps to one of its knots."""
        knots = np.concatenate([spline.x for spline in splines])
        if len(splines) * len(knots) * len(self.gauss_nodes) > _MAX_EXACT_SIZE:
            return np.linspace(0, 1, _PANEL_COUNT + 1)
        grid, basis = np.linspace(0, 1, 257), self.family.basis
        warps = weights @ basis(grid).T
        roots = np.concatenate([np.interp(spline.x, warp, grid) for spline, warp in zip(splines, warps, strict=True)])
        knot_weights = weights.repeat([len(spline.x) for spline in splines], axis=0)
        for _ in range(_NEWTON_STEP_COUNT):
            residuals = np.vecdot(knot_weights, basis(roots)) - knots
            roots = np.clip(roots - residuals / (np.vecdot(knot_weights, basis(roots, 1)) + 1e-12), 0, 1)
        return np.sort(np.concatenate([[0], roots, [1]]))


def optimise_bernstein_warps(
    specimens: Sequence[Sequence[Shape]],
    parts: list[CurveTable],
    options: CorrespondenceOptions,
    rng: Rng,
    on_iteration: Callable[[], None],
) -> WarpSolution:
    """The paper's warps for `parts`, the tables of `specimens` with initialised poses."""
    splines, arc_length_splines = zip(*map(fit_splines, zip(*specimens, strict=True), parts, strict=True), strict=True)
    weight_count = options.weights or _DEFAULT_WEIGHT_COUNT
    length = PolynomialDescriptionLength(splines, weight_count, [part.length_fraction for part in parts])

    def compute_cost(variables: Array) -> float:
        return length(subtract_specimen_mean(variables))

    def compute_gradient(variables: Array) -> Array:
        return subtract_specimen_mean(length.compute_gradient(subtract_specimen_mean(variables)))

    start = bracket_minimum(compute_cost, length.start, rng) if options.bracket else length.start
    optimiser = options.optimiser or "conjugate-gradients"
    variables, history = minimise_cost(compute_cost, compute_gradient, start, on_iteration, optimiser)
    log_weights = subtract_specimen_mean(variables)

    def evaluate_warps(part_index: int, parameters: Array) -> Array:
        pairs = zip(arc_length_splines[part_index], length.family(log_weights[part_index], parameters), strict=True)
        return np.array([spline(warp)[:, 0] for spline, warp in pairs])

    eigenvalues, eigenvectors = np.linalg.eigh(length.compute_covariance(log_weights))
    return WarpSolution(parts, evaluate_warps, eigenvectors**2 @ compute_thodberg_terms(eigenvalues), history)


def fit_splines(curves: Sequence[Shape], table: CurveTable) -> tuple[list[Any], list[Any]]:
    """For each curve of `table`, a spline with tension at its corners, and one for its arc-length parameter."""
    splines, arc_length_splines, uniform_knots = [], [], np.linspace(0, 1, _SEGMENT_COUNT + 1)
    spacing = 1 / _SEGMENT_COUNT
    for index, curve in enumerate(curves):
        corners = np.unique(table.directions[index] * (detect_corners(curve, spacing) - table.origins[index]) % 1)
        corners = corners[(np.diff(corners, prepend=0) > spacing / 4) & (corners < 1 - spacing / 4)]
        is_retained = (abs(uniform_knots[:, None] - corners) > spacing / 2).all(axis=1) | (uniform_knots % 1 == 0)
        knots = np.union1d(uniform_knots[is_retained], corners)
        points = sample_curves(table[index : index + 1], knots)[0, : table.dimension].T
        tensions = CORNER_TENSION * np.isin(knots, corners)
        splines.append(fit_tension_spline(knots, points, tensions))
        arc_length_splines.append(fit_tension_spline(knots, knots[:, None], tensions))
    return splines, arc_length_splines


def subtract_specimen_mean(log_weights: Array) -> Array:
    """Centre `log_weights` `(parts, s, w)`, so that the warps cannot jointly undersample a variable region."""
    return np.asarray(log_weights - log_weights.mean(axis=1, keepdims=True))


def _compute_gram(deviations: list[Array]) -> Array:
    return np.asarray(sum(rows @ rows.T for rows in (values.reshape(len(values), -1) for values in deviations)))
