"""Posterior checks of whether any shape of the model explains the observation."""

import numpy as np
import scipy

from shapemodel.fitting.problem import Problem
from shapemodel.fitting.strategies import ModeSample
from shapemodel.registration.solver import linearise

_MAX_NOISE_RATIO = 5.0  # to the typical noise: more is not digitising error, but a misfit absorbed by the noise
_FALSE_ALARM_PROBABILITY = 1e-3  # of the χ² test, for the model's own shapes
_MISSPECIFICATION_FACTOR = 3.0  # by which a real specimen's χ² statistic may exceed that threshold


def collect_fit_warnings(problem: Problem, sample: ModeSample) -> tuple[str, ...]:
    """Return the reasons, if any, to conclude that no shape of the model explains the observation."""
    fit_warnings = [warning for term in problem.terms for warning in term.fit_warnings]
    placement, noise = sample.optimum.placement, np.median(sample.draws.noise, axis=(0, 1))
    if (noise > _MAX_NOISE_RATIO * problem.noise * min(1, placement.pose.scale / problem.scale)).any():
        radius = problem.radius * placement.pose.scale
        fit_warnings.append(f"the inferred noise is {noise.max():.3g}, for a shape of radius {radius:.3g}")

    statistic, degrees_of_freedom = float(placement.coefficients @ placement.coefficients), problem.process.rank
    if problem.has_all_targets:
        targets = problem.compute_targets(problem.instantiate(placement, sample.optimum.noise))
        residuals = linearise(problem.process, placement, targets)[0]
        statistic, degrees_of_freedom = statistic + residuals @ residuals, len(residuals)
    if statistic > _MISSPECIFICATION_FACTOR * scipy.special.chdtri(degrees_of_freedom, _FALSE_ALARM_PROBABILITY):
        score = np.sqrt(statistic / degrees_of_freedom)
        fit_warnings.append(f"the data are {score:.1f} standard deviations from the model's prediction")
    return tuple(fit_warnings)
