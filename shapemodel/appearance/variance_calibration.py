"""Calibration of an appearance model on cross-validated fits of the training images."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.appearance.active_shape_search import ActiveShapeSearch, SearchCandidate
from shapemodel.appearance.appearance_model import HeldOutStatistics
from shapemodel.appearance.false_edges import find_suspect_edge
from shapemodel.appearance.fit_checks import MIN_UNOCCLUDED_VISIBILITY
from shapemodel.appearance.gaussian_approximation import GaussianApproximation, approximate_likelihood
from shapemodel.calibration.band_scaling import CALIBRATION_LEVEL
from shapemodel.errors import emit_warning
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.measures import compute_volume
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.registration.predictive_variance import compute_predictive_deviations
from shapemodel.registration.solver import Placement, take_gauss_newton_step
from shapemodel.registration.targets import build_point_targets

_BAND_QUANTILE = NormalDist().inv_cdf((1 + CALIBRATION_LEVEL) / 2)  # the band's half-width in standard deviations
_VARIANCE_FACTOR_RANGE = (0.25, 4096.0)
_BISECTION_COUNT = 8
_FALSE_POSITIVE_RATE = 0.025  # of the false edge test, if its score is normal
_START_DEVIATION = 0.03  # in radii, for all points jointly: the start resembles the truth as a detection would


class HeldOutFit(NamedTuple):
    """The fit of an image that was left out of training.

    Attributes
    ----------
    approximation : GaussianApproximation
    errors : (m,) array
        The distance from each profile point to the true boundary.
    false_edge_score : float
    log_volume_error : float
        `log(true volume / fitted volume)`; NaN for a curve.
    """

    approximation: GaussianApproximation
    errors: Array
    false_edge_score: float
    log_volume_error: float


def search_near_truth(search: ActiveShapeSearch, example: Shape, pose: Pose) -> list[SearchCandidate]:
    """Return the result of each level of a search that starts near `pose(example)`."""
    profile_points, process = search.profile_points, search.process
    positions = pose(profile_points.compute_frames(example.points).positions)
    deviation = _START_DEVIATION * np.sqrt(len(positions)) * pose.scale * search.model_radius
    targets = build_point_targets(*profile_points.centres, positions, deviation)
    placement = take_gauss_newton_step(process, Placement(pose, np.zeros(process.rank)), targets, rigid=search.rigid)
    candidates: list[SearchCandidate] = []
    for level in range(len(search.appearance.levels)):
        candidates.append(search.optimise_level(candidates[-1].placement if candidates else placement, level))
    return candidates


def evaluate_held_out_fit(search: ActiveShapeSearch, candidate: SearchCandidate, truth: Shape) -> HeldOutFit:
    """Complete the fit from a `candidate` of the finest level, and compare it with `truth` in physical coordinates."""
    from shapemodel.spatial.closest_points import find_closest_points

    candidate = search.optimise_level(candidate.placement, candidate.level, is_final=True)
    approximation = approximate_likelihood(search, candidate, search.weigh_inliers(candidate.response, candidate.level))
    errors = find_closest_points(truth, approximation.estimate.frames.positions).distances
    log_volume_error = np.nan
    if truth.kind == "surface":
        fitted = truth.with_points(approximation.placement.compute_sites(search.process)[: len(truth)])
        log_volume_error = np.log(compute_volume(truth) / compute_volume(fitted))
    score = find_suspect_edge(approximation).score
    return HeldOutFit(approximation, errors, score, log_volume_error)


def compute_statistics(fits: list[HeldOutFit], median_log_likelihoods: Array) -> HeldOutStatistics:
    """Summarise `fits`, and find by bisection the smallest variance factor whose band covers their errors.

    Fits that would be flagged as occluded are left out, because the band of a flagged fit has no nominal coverage.
    """
    visible_fraction = np.median([fit.approximation.inlier_weights.mean() for fit in fits])
    min_visible_fraction = MIN_UNOCCLUDED_VISIBILITY * visible_fraction
    fits = [fit for fit in fits if fit.approximation.inlier_weights.mean() >= min_visible_fraction]
    lower, upper = _VARIANCE_FACTOR_RANGE
    for _ in range(_BISECTION_COUNT):
        factor = np.sqrt(lower * upper)
        coverage = np.mean([fit.errors <= _BAND_QUANTILE * _compute_normal_deviations(fit, factor) for fit in fits])
        lower, upper = (lower, factor) if coverage >= CALIBRATION_LEVEL else (factor, upper)
    if upper == _VARIANCE_FACTOR_RANGE[1]:
        emit_warning(
            f"the band covers only {coverage:.0%} of the boundary in cross-validation, not {CALIBRATION_LEVEL:.0%}; "
            "the model may have too few examples or modes"
        )
    squared_distances = [np.sum(fit.approximation.placement.coefficients**2) for fit in fits]
    log_volume_errors = np.array([fit.log_volume_error for fit in fits])
    scores = [fit.false_edge_score for fit in fits]
    score_quantile = scipy.special.stdtrit(len(fits) - 1, 1 - _FALSE_POSITIVE_RATE) * np.sqrt(1 + 1 / len(fits))
    return HeldOutStatistics(
        median_log_likelihoods,
        visible_fraction=max(float(visible_fraction), 1 / median_log_likelihoods.shape[1]),
        squared_mahalanobis_distance=float(max(squared_distances)),
        variance_factor=float(upper),
        max_false_edge_score=float(np.median(scores) + score_quantile * np.std(scores)),
        log_volume_errors=log_volume_errors[np.isfinite(log_volume_errors)],
    )


def _compute_normal_deviations(fit: HeldOutFit, variance_factor: float) -> Array:
    """Compute each profile point's posterior standard deviation along its normal, by the Laplace approximation."""
    approximation = fit.approximation
    targets = approximation.build_targets(approximation.estimate.precisions / variance_factor)
    probes = targets._replace(whitening=approximation.estimate.frames.normals[:, None])
    return compute_predictive_deviations(
        approximation.process, approximation.placement, targets, probes, approximation.free_parameters
    )[1]
