"""The global search: from many initial placements to the few distinct modes that are worth sampling.

Each placement is optimised by Gauss-Newton while the noise is annealed, and ranked by the Laplace estimate of its
marginal likelihood.
"""

from typing import NamedTuple

import numpy as np

from shapemodel.fitting.joint_density import JointDensity
from shapemodel.fitting.problem import Candidate, Problem
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.model.process import GaussianProcess
from shapemodel.registration.iteration import run_gauss_newton
from shapemodel.registration.non_maximum_suppression import suppress_non_maxima
from shapemodel.registration.solver import (
    Placement,
    Targets,
    build_normal_equations,
    count_pose_parameters,
    select_free_parameters,
)
from shapemodel.sampling.laplace import compute_log_mass


class SearchStage(NamedTuple):
    """One stage of the annealing.

    Attributes
    ----------
    noise_multiplier : float
        The noise, relative to the typical noise.
    mode_count : int, optional
        The number of leading modes that are optimised; by default all.
    step_count, retained_count : int
        The numbers of Gauss-Newton steps, and of candidates that go on.
    min_reflection_gain : float
        The lead in log marginal likelihood that the best mirror image needs for any mirror image to go on.
    """

    noise_multiplier: float
    mode_count: int | None
    step_count: int
    retained_count: int
    min_reflection_gain: float


class SearchSettings(NamedTuple):
    """The constants of the search. Distances are root-mean-square, relative to the radius.

    Attributes
    ----------
    beam_width : float
        A candidate whose log marginal likelihood trails the best by more than this is dropped.
    duplicate_distance : float
        Candidates this close converge to the same optimum.
    mode_distance : float
        Chains mix between optima this close, so they count as one mode.
    reflection_penalty : float
        Subtracted from the log marginal likelihood of a mirror image, so that none is chosen on noise.
    """

    stages: tuple[SearchStage, ...] = (
        SearchStage(8, 24, 2, 16, 1),
        SearchStage(4, 24, 3, 10, 2),
        SearchStage(2, 100, 4, 6, 4),
        SearchStage(1, None, 4, 4, 6),
        SearchStage(0.6, None, 4, 4, 8),
        SearchStage(0.4, None, 3, 4, 8),
    )
    beam_width: float = 25.0
    refinement_step_count: int = 8
    duplicate_distance: float = 0.0625
    mode_distance: float = 0.25
    reflection_penalty: float = 15.0
    min_weight: float = 0.05
    max_mode_count: int = 4
    max_laplace_count: int = 16


SETTINGS = SearchSettings()


class _Track(NamedTuple):
    """A candidate at the `current` stage, and at the stage where its marginal likelihood was `best`.

    `log_sum` is the sum over the stages so far of the best log marginal likelihood up to each.
    """

    current: Candidate
    best: Candidate
    log_sum: float = 0.0


def search_modes(problem: Problem, placements: list[Placement]) -> list[tuple[Candidate, float]]:
    """Return the distinct modes with their weights, in descending weight."""
    noise = problem.noise * problem.infers_noise
    candidates = [Candidate(placement.with_rank(problem.model.rank), noise) for placement in placements]
    needs_annealing = any(term.needs_annealing for term in problem.terms if term.compute_targets)
    is_unimodal = all(term.is_linear_gaussian for term in problem.terms)
    if len(candidates) == 1 and (is_unimodal or not needs_annealing):
        return [(candidates[0], 1.0)]
    if needs_annealing:
        candidates = _anneal(problem, candidates)
    elif problem.has_any_targets:
        candidates = [refine_mode(problem, candidate) for candidate in candidates]
    else:
        candidates = _optimise_by_laplace(problem, candidates)
    return _weigh_modes(problem, candidates)


def refine_mode(problem: Problem, candidate: Candidate) -> Candidate:
    """Return the optimum of `problem` next to `candidate`, at the same noise."""
    if not problem.has_any_targets:
        return candidate
    return _optimise(problem, problem.process, candidate.placement, candidate.noise, SETTINGS.refinement_step_count)


def _anneal(problem: Problem, candidates: list[Candidate]) -> list[Candidate]:
    """Return the candidates that survive all stages, each at the noise that maximises its marginal likelihood.

    They are ranked by their mean log marginal likelihood over the stages. The last stages alone would prefer a wrong,
    larger shape, whose many small modes can follow any detail that the examples lack.
    Mirror images are pruned separately, so that they do not displace the direct placements of a symmetric shape.
    """
    tracks_by_handedness: dict[int, list[_Track]] = {}
    for candidate in candidates:
        tracks_by_handedness.setdefault(candidate.placement.pose.handedness, []).append(_Track(candidate, candidate))
    for stage in SETTINGS.stages:
        tracks_by_handedness = {
            sign: _run_stage(problem, stage, tracks) for sign, tracks in tracks_by_handedness.items()
        }
        if len(tracks_by_handedness) == 2:
            direct, reflected = (tracks_by_handedness[sign][0].current.log_marginal_likelihood for sign in (1, -1))
            if reflected - direct < stage.min_reflection_gain:
                del tracks_by_handedness[-1]
            elif reflected - direct > SETTINGS.reflection_penalty + SETTINGS.beam_width:
                del tracks_by_handedness[1]
    best_candidates = [track.best for tracks in tracks_by_handedness.values() for track in tracks]
    return [
        track.best._replace(log_marginal_likelihood=track.log_sum / len(SETTINGS.stages))
        for track in tracks_by_handedness[_select_handedness(best_candidates)]
    ]


def _run_stage(problem: Problem, stage: SearchStage, tracks: list[_Track]) -> list[_Track]:
    """Return the best distinct `tracks` after `stage`, best first."""
    process = problem.process.select_leading_modes(stage.mode_count or problem.process.rank)
    # A known noise is inflated only in the stages above the typical noise.
    noise = problem.noise * stage.noise_multiplier * (problem.infers_noise | (stage.noise_multiplier > 1))
    candidates = [_optimise(problem, process, track.current.placement, noise, stage.step_count) for track in tracks]
    retained: list[_Track] = []
    for index in _select_distinct(problem, candidates, SETTINGS.duplicate_distance, stage.retained_count):
        current, best = candidates[index], tracks[index].best
        if (
            retained
            and current.log_marginal_likelihood < retained[0].current.log_marginal_likelihood - SETTINGS.beam_width
        ):
            break
        is_best_inflated = best.noise[~problem.infers_noise].any()
        is_improved = is_best_inflated or current.log_marginal_likelihood >= best.log_marginal_likelihood
        best = current if is_improved else best
        retained.append(_Track(current, best, tracks[index].log_sum + best.log_marginal_likelihood))
    return retained


def _optimise(problem: Problem, process: GaussianProcess, start: Placement, noise: Array, step_count: int) -> Candidate:
    """Return the candidate after Gauss-Newton steps on the modes of `process`."""

    def evaluate(placement: Placement) -> tuple[Targets, float]:
        instance = problem.instantiate(placement, noise, process)
        log_scale_score = np.log(placement.pose.scale / problem.scale) / problem.scale_spread
        return problem.compute_targets(instance), log_scale_score**2 / 2 - problem.compute_log_likelihood(instance)[0]

    constraints, dimension = (
        {"rigid": problem.model.rigid, "fixed_pose": problem.pose is not None},
        problem.model.dimension,
    )
    placement, targets, cost = run_gauss_newton(process, start, evaluate, step_count, **constraints)
    if not np.isfinite(cost):
        return Candidate(placement.with_rank(problem.model.rank), noise)
    precision, pose_size = build_normal_equations(process, placement, targets)[0], count_pose_parameters(dimension)
    # The uncertainty of a pose is bounded by its range: one radian, a factor of e, and one radius.
    precision[np.diag_indices(pose_size)] += np.repeat([1, problem.radius**-2], [pose_size - dimension, dimension])
    free_indices = select_free_parameters(process, **constraints)
    log_determinant = np.linalg.slogdet(precision[free_indices][:, free_indices])[1]
    noise_scores = np.log((noise / problem.noise)[problem.infers_noise]) / problem.noise_spread
    log_volume = dimension * np.log(placement.pose.scale) - (log_determinant + noise_scores @ noise_scores) / 2
    return Candidate(placement.with_rank(problem.model.rank), noise, float(log_volume - cost))


def _optimise_by_laplace(problem: Problem, candidates: list[Candidate]) -> list[Candidate]:
    """Return the optima next to the most probable distinct `candidates`, from values of the log-density alone."""
    scored = [
        each._replace(log_marginal_likelihood=problem.compute_log_likelihood(problem.instantiate(*each[:2]))[0])
        for each in candidates
    ]
    optima = []
    for index in _select_distinct(problem, scored, SETTINGS.duplicate_distance, SETTINGS.max_laplace_count):
        density = JointDensity.around(problem, candidates[index])
        gaussian, space = density.fit_gaussian(candidates[index]), density.space
        # The translation coordinates are in the units of the base pose.
        log_mass = compute_log_mass(density.log_density, gaussian) + space.dimension * np.log(space.base.scale)
        mode = space.decode(gaussian.centre[None])
        optima.append(Candidate(mode.get_placement(0), mode.noise[0], log_mass))
    return optima


def _select_handedness(candidates: list[Candidate]) -> int:
    """Return −1 if a mirror image is clearly the most probable of `candidates`, and otherwise 1."""
    signs = np.array([candidate.placement.pose.handedness for candidate in candidates])
    scores = [candidate.log_marginal_likelihood for candidate in candidates]
    return int(signs[np.argmax(scores - SETTINGS.reflection_penalty * (signs < 0))])


def _weigh_modes(problem: Problem, candidates: list[Candidate]) -> list[tuple[Candidate, float]]:
    handedness = _select_handedness(candidates)
    candidates = [candidate for candidate in candidates if candidate.placement.pose.handedness == handedness]
    indices = _select_distinct(problem, candidates, SETTINGS.mode_distance, SETTINGS.max_mode_count)
    modes = [candidates[index] for index in indices]
    log_ratios = np.nan_to_num([mode.log_marginal_likelihood - modes[0].log_marginal_likelihood for mode in modes])
    weights = np.exp(log_ratios)
    weights[1:] *= weights[1:] >= SETTINGS.min_weight * weights.sum()
    return [(mode, float(weight / weights.sum())) for mode, weight in zip(modes, weights, strict=True) if weight]


def _select_distinct(problem: Problem, candidates: list[Candidate], min_distance: float, max_count: int) -> Indices:
    """Return the indices of the best candidates that are at least `min_distance` radii apart, best first."""
    process = problem.model.process[select_even_indices(len(problem.model.reference), 64)]
    shapes = np.array([candidate.placement.compute_sites(process) for candidate in candidates])

    def is_duplicate(index: int, other_indices: Indices) -> Array:
        distances = np.sqrt(((shapes[other_indices] - shapes[index]) ** 2).sum(axis=2).mean(axis=1))
        return np.asarray(distances <= min_distance * problem.radius * candidates[index].placement.pose.scale)

    return suppress_non_maxima([each.log_marginal_likelihood for each in candidates], is_duplicate, max_count)
