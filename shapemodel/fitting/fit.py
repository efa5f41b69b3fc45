"""From a model and an observation to a posterior: mode search, sampling, calibration and checks."""

import warnings
from functools import partial

import numpy as np

from shapemodel.calibration.band_scaling import BandCalibration
from shapemodel.checks.arguments import validate_integer, validate_type
from shapemodel.errors import ConvergenceWarning, InputError, emit_warning
from shapemodel.fitting.band_calibration import calibrate_band
from shapemodel.fitting.goodness_of_fit import collect_fit_warnings
from shapemodel.fitting.mode_search import search_modes
from shapemodel.fitting.posterior import Posterior
from shapemodel.fitting.posterior_mode import PosteriorMode
from shapemodel.fitting.prior import Prior
from shapemodel.fitting.problem import Candidate, Problem, build_problem
from shapemodel.fitting.state_space import Draws
from shapemodel.fitting.strategies import ModeSample, select_strategy
from shapemodel.geometry.pose import Pose
from shapemodel.likelihoods.product import ObservationLike, Product
from shapemodel.likelihoods.term import BindingContext
from shapemodel.model.shape_model import ShapeModel
from shapemodel.parallel import Rng, create_generator, limit_blas_threads
from shapemodel.sampling.diagnostics import MAX_R_HAT, MIN_ESS
from shapemodel.sampling.proposals import Mixture, ProposalLike

_MIN_STEP_COUNT = 8  # split R-hat needs four draws in each half of a chain
_PILOT_STEP_COUNT = 30


def fit(
    model: ShapeModel,
    observation: ObservationLike,
    *,
    pose: Pose | None = None,
    start: Pose | None = None,
    mirror: bool = True,
    prior: Prior | None = None,
    proposal: ProposalLike | Mixture | None = None,
    budget: int | None = None,
    widen: bool = True,
    rng: Rng = None,
) -> Posterior:
    """Fit a model to an observation by Metropolis-Hastings.

    Parameters
    ----------
    model : ShapeModel
    observation : likelihood, function or list of them
        Such as `LandmarkLikelihood`, `PointLikelihood`, their product, or a function from a shape's points to a
        log-density.
    pose : Pose, optional
        The known pose, from the model's frame to the observation's; `Pose.identity(d)` if they are the same.
        By default it is inferred.
    start : Pose, optional
        The initial value of an unknown pose, in place of the global search.
    mirror : bool
        Whether the search also tries the mirror image of the model. It is chosen only if it clearly fits better.
    prior : Prior, optional
        Of scale and noise.
    proposal : Proposal, emcee move or Mixture, optional
        By default the fastest that the likelihood allows.
    budget : int, optional
        The maximum number of steps per chain after warm-up.
    widen : bool
        Whether draws and bands are calibrated by cross-validation on the model's examples.
    rng : seed or Generator

    Returns
    -------
    Posterior
        A warning is issued if it has not converged, is a poor fit, is ambiguous or is mirrored.
    """
    _validate_arguments(model, {"pose": pose, "start": start}, prior, budget)
    rng, product, modes = create_generator(rng), Product(observation), []
    context = BindingContext(pose, start, rng, allow_reflection=mirror and pose is None and start is None)
    with limit_blas_threads():
        problem, placements = build_problem(model, product, prior or Prior(), context)
        for candidate, weight in search_modes(problem, placements):
            local_problem, sample = _sample_mode(problem, candidate, proposal, budget, rng)
            modes.append(
                PosteriorMode(
                    weight,
                    _resample_gauges(problem, sample.draws, rng),
                    sample.optimum.placement,
                    sample.diagnostics,
                    sample.acceptance,
                    sample.divergence_count,
                    calibrate_band(problem, local_problem, sample) if widen else BandCalibration(),
                    collect_fit_warnings(local_problem, sample),
                    all(term.is_detected for term in local_problem.terms),
                    sample.is_restricted,
                )
            )

    seed = int(rng.integers(2**63))
    refit = partial(
        fit, pose=pose, start=start, mirror=mirror, prior=prior, proposal=proposal, budget=budget, widen=widen, rng=seed
    )
    observed_sets = [term.observed_points for term in problem.terms if term.observed_points is not None]
    observed = np.concatenate([np.empty((0, model.dimension)), *observed_sets])
    metadata = {key: value for term in problem.terms for key, value in term.metadata.items()}
    posterior = Posterior(model, product, observed, tuple(modes), refit, metadata)
    _emit_warnings(posterior, report_mirrored=context.allow_reflection)
    return posterior


def _sample_mode(
    problem: Problem,
    candidate: Candidate,
    proposal: ProposalLike | Mixture | None,
    max_step_count: int | None,
    rng: np.random.Generator,
) -> tuple[Problem, ModeSample]:
    """Return the local approximation of `problem` around `candidate`, and a sample of it."""
    local_problem = problem.approximate_locally(candidate)
    if any(term.needs_recentring for term in local_problem.terms):
        pilot = select_strategy(local_problem.terms, None).sample_mode(local_problem, candidate, _PILOT_STEP_COUNT, rng)
        local_problem = problem.approximate_locally(candidate := pilot.centre)
    strategy = select_strategy(local_problem.terms, proposal)
    return local_problem, strategy.sample_mode(local_problem, candidate, max_step_count, rng)


def _resample_gauges(problem: Problem, draws: Draws, rng: np.random.Generator) -> Draws:
    """Return `draws` with exact draws from the prior of each degree of freedom that the chains held fixed."""
    for term in problem.terms:
        if term.resample_gauge:
            translation, scale = term.resample_gauge(draws.translation, draws.scale, rng)
            draws = draws._replace(translation=translation, scale=scale)
    return draws


def _validate_arguments(
    model: ShapeModel, poses: dict[str, Pose | None], prior: Prior | None, budget: int | None
) -> None:
    validate_type("model", model, ShapeModel)
    validate_type("prior", prior, Prior | None)
    if model.rank == 0:
        raise InputError("the model has no modes to fit: its examples are all the same shape")
    if budget is not None:
        validate_integer("budget", budget, minimum=_MIN_STEP_COUNT)
    for name, pose in poses.items():
        validate_type(name, pose, Pose | None)
        if pose is not None and len(pose.translation) != model.dimension:
            raise InputError(f"{name} is {len(pose.translation)}D, but the model is {model.dimension}D")


def _emit_warnings(posterior: Posterior, *, report_mirrored: bool) -> None:
    if not all(mode.diagnostics.converged for mode in posterior.placements):
        warnings.warn(
            f"the chains did not converge: R-hat {posterior.r_hat:.4f} (needs < {MAX_R_HAT}), ESS {posterior.ess:.0f} "
            f"(needs {MIN_ESS}); the band may be wrong, and a larger budget may help",
            ConvergenceWarning,
            stacklevel=3,
        )
    if posterior.poor:
        emit_warning(f"poor fit: {'; '.join(posterior.placements[0].fit_warnings)}")
    if posterior.ambiguous:
        weights = ", ".join(f"{mode.weight:.0%}" for mode in posterior.placements)
        emit_warning(f"{len(posterior.placements)} placements are probable ({weights}); the band covers them all")
    if posterior.mirrored and report_mirrored:
        emit_warning("the specimen is a mirror image of the model, which was reflected to fit it")
