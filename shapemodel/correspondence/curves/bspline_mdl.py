"""The default method: B-spline warps, initialised by elastic matching, that minimise the description length."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from shapemodel.correspondence.batched_bfgs import minimise_rows
from shapemodel.correspondence.curves.curve_table import CELL_COUNT, CurveTable, sample_curves
from shapemodel.correspondence.curves.elastic_matching import match_elastically
from shapemodel.correspondence.curves.features import NOISE_SD, FeatureModel
from shapemodel.correspondence.curves.point_extraction import WarpSolution
from shapemodel.correspondence.curves.warped_curves import WarpedCurves
from shapemodel.correspondence.description_length import compute_log_determinant, compute_specimen_description_lengths
from shapemodel.correspondence.optimisers import minimise_cost
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.geometry.arrays import Array, Indices

_MEAN_ITERATION_COUNT = 3  # of elastic matching to the mean and averaging
_STIFFNESS = 5.0  # of those matches, which need only pair the right features
_STEP_COUNT = 100


def optimise_bspline_warps(
    parts: list[CurveTable], options: CorrespondenceOptions, on_iteration: Callable[[], None]
) -> WarpSolution:
    """Minimise the joint description length of `parts`, whose poses are initialised, by preconditioned L-BFGS."""
    curves = WarpedCurves(parts, options)
    start = curves.fit_variables(list(map(_match_to_mean, parts)))
    hessian = curves.approximate_hessians(start).mean(axis=0) * (NOISE_SD**2 * len(start) / 2)
    preconditioner = np.linalg.inv(np.linalg.cholesky(hessian))

    def compute_preconditioned_cost(steps: Array) -> tuple[float, Array]:
        cost, gradient = compute_joint_cost(curves, start + steps @ preconditioner)
        # A warp or rotation common to all curves changes no correspondence, so the mean is fixed.
        return cost, (gradient - gradient.mean(axis=0)) @ preconditioner.T

    steps, history = minimise_cost(compute_preconditioned_cost, None, np.zeros_like(start), on_iteration)
    variables = start + steps @ preconditioner
    deviations, penalties, _ = curves(variables, np.arange(len(variables)))
    lengths = compute_specimen_description_lengths(deviations, NOISE_SD) + penalties
    return WarpSolution(parts, partial(curves.evaluate_warps, variables), lengths, history)


def optimise_new_warps(parts: list[CurveTable], options: CorrespondenceOptions, model: FeatureModel) -> WarpSolution:
    """Minimise, independently for each specimen of `parts`, the description length that it adds to `model`."""
    curves = WarpedCurves(parts, options, model)
    start = curves.fit_variables(list(map(_match_to_target, parts, model.mean_curves, strict=True)))
    variables, lengths = minimise_rows(
        partial(compute_added_costs, curves, model), start, curves.approximate_hessians(start)
    )
    return WarpSolution(parts, partial(curves.evaluate_warps, variables), lengths, np.empty(0))


def compute_joint_cost(curves: WarpedCurves, variables: Array) -> tuple[float, Array]:
    """The description length of all `curves` plus their penalties, and its gradient `(s, m)`."""
    deviations, penalties, pull_back = curves(variables, np.arange(len(variables)))
    length, gradient = compute_log_determinant(deviations, NOISE_SD)
    return float(length + penalties.sum()), pull_back(gradient)


def compute_added_costs(
    curves: WarpedCurves, model: FeatureModel, variables: Array, indices: Indices
) -> tuple[Array, Array]:
    """The cost `(s,)` that each of the `curves` at `indices` adds to `model`, and its gradient `(s, m)`."""
    deviations, penalties, pull_back = curves(variables, indices)
    lengths, gradient = model.covariance(deviations)
    return lengths + penalties, pull_back(gradient)


def compute_warped_mean(table: CurveTable, parameters: Array, warps: Array) -> CurveTable:
    """The mean of the curves under `warps` `(s, q)`, sampled at `parameters` `(q,)`, as a table of one curve."""
    resampled_warps = np.array([np.interp(np.linspace(0, 1, CELL_COUNT + 1), parameters, warp) for warp in warps])
    return replace(table[:1], values=sample_curves(table, resampled_warps).mean(axis=0, keepdims=True))


def _match_to_target(table: CurveTable, target: CurveTable) -> Array:
    """The elastic warps `(s, _STEP_COUNT + 1)` from the single curve of `target` to each curve of `table`."""
    pairs = np.column_stack([np.zeros(len(table), dtype=np.intp), np.arange(len(table))])
    shifts, rotation = np.zeros(len(table)), np.eye(table.dimension)
    return match_elastically(target, [table], pairs, shifts, rotation, stiffness=_STIFFNESS, step_count=_STEP_COUNT)[1]


def _match_to_mean(table: CurveTable) -> Array:
    """Elastic warps at uniform parameters whose mean is a pure shift. The first target is the most typical curve."""
    typical_index = int(((table.values - table.values.mean(axis=0)) ** 2).sum(axis=(1, 2)).argmin())
    target = table[typical_index : typical_index + 1]
    for _ in range(_MEAN_ITERATION_COUNT):
        warps = _match_to_target(table, target)
        mean_warp = warps.mean(axis=0)
        parameters = (mean_warp - mean_warp[0]) / (mean_warp[-1] - mean_warp[0])
        target = compute_warped_mean(table, parameters, warps)
    return np.array([np.interp(np.linspace(0, 1, len(parameters)), parameters, warp) for warp in warps])
