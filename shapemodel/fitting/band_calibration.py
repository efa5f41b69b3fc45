"""The choice of a mode's band calibration: a term's own, or cross-validation of all terms' targets."""

import numpy as np

from shapemodel.calibration.band_cross_validation import cross_validate_band, cross_validate_isotropic_band
from shapemodel.calibration.band_scaling import BandCalibration
from shapemodel.calibration.held_out_fits import CalibrationTargets
from shapemodel.fitting.problem import Problem
from shapemodel.fitting.strategies import ModeSample
from shapemodel.registration.solver import Targets


def calibrate_band(problem: Problem, local_problem: Problem, sample: ModeSample) -> BandCalibration:
    """Return the calibration for `sample` of `local_problem`, the local approximation of `problem`.

    There is no correction if a term can neither calibrate itself nor be observed on the model's examples.
    """
    placement, observation = sample.optimum.placement, CalibrationTargets([], [])
    for term in local_problem.terms:
        if term.calibrate_band:
            return term.calibrate_band(placement)
    pose, noise, fixed_pose = placement.pose, np.median(sample.draws.noise, axis=(0, 1)), problem.pose is not None
    if len(problem.terms) == 1 and (term := problem.terms[0]).is_linear_gaussian and term.correspondence:
        variance = term.noise_model.compute_variance(np.array(pose.scale), noise[0]) / term.likelihood_weight
        deviation = float(np.sqrt(variance) / pose.scale)
        return cross_validate_isotropic_band(problem.model, term.site_indices, deviation, fixed_pose=fixed_pose)
    for term, view in zip(problem.terms, problem.instantiate(placement, noise), strict=True):
        if term.correspondence is None or term.compute_targets is None:
            return BandCalibration()
        vertices, weights, points, whitening = term.compute_targets(view)
        if term.site_weights is not None:
            weights = (weights[..., None] * term.site_weights[vertices]).reshape(len(points), -1)
        model_whitening = term.likelihood_weight**0.5 * whitening @ (pose.scale * pose.rotation)
        targets = Targets(
            term.site_indices[vertices].reshape(weights.shape), weights, pose.inverse()(points), model_whitening
        )
        (observation.known if term.correspondence == "known" else observation.closest).append(targets)
    return cross_validate_band(problem.model, observation, fixed_pose=fixed_pose)
