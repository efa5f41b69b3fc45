"""Multi-start, coarse-to-fine active shape search."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapemodel.appearance.appearance_model import AppearanceModel
from shapemodel.appearance.boundary_estimate import BoundaryEstimate
from shapemodel.appearance.profile_model import sample_profiles
from shapemodel.appearance.profile_points import LocalFrames, ProfilePoints
from shapemodel.appearance.profile_response import MAX_OFFSET, ProfileResponse
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.imaging.pyramid import Pyramid
from shapemodel.model.process import GaussianProcess
from shapemodel.registration.iteration import run_gauss_newton
from shapemodel.registration.non_maximum_suppression import suppress_non_maxima
from shapemodel.registration.solver import Placement, Targets
from shapemodel.registration.targets import concatenate_targets


@dataclass(frozen=True)
class SearchSettings:
    """The constants of the search."""

    start_count: int
    restart_round_count: int  # restarts from random shapes free a part that lies on the edge of a neighbouring part
    restart_count: int  # per round
    likelihood_weight: float  # before the final steps; with dense profile points, 1 lets the shape follow clutter
    search_step_count: int  # Gauss-Newton steps per level
    final_step_count: int = 5
    finalist_count: int = 3
    coarsest_rank: int = 20  # doubles at each level; the final steps use all modes
    min_spacing: float = 0.6  # in pixels or voxels: finer levels are skipped in an image of low resolution
    prior_weight: float = 2.0  # in ranking candidates, because neighbouring profiles are correlated
    min_landmark_deviation: float = 0.02  # in radii, while a landmark guides the search
    duplicate_distance: float = 0.5  # in samples: candidates that are this close at every point converge together
    max_scale_ratio: float = 1.5  # per level: beyond it the shape is collapsing or diverging


# By dimension. In a volume the orientation and the size are known approximately, so fewer starts suffice.
_SETTINGS = {
    2: SearchSettings(
        start_count=32, restart_round_count=2, restart_count=8, likelihood_weight=1.0, search_step_count=3
    ),
    3: SearchSettings(
        start_count=8, restart_round_count=2, restart_count=2, likelihood_weight=0.1, search_step_count=5
    ),
}


class LandmarkConstraint(NamedTuple):
    """Observed landmarks, as functions of a placement and of the standard deviation allowed to them."""

    compute_targets: Callable[[Placement, float], Targets]
    compute_log_density: Callable[[Placement, float], float]


class SearchCandidate(NamedTuple):
    """A local optimum of the profile likelihood at one level."""

    placement: Placement
    level: int
    response: ProfileResponse
    log_posterior: float

    @property
    def centre(self) -> Array:
        return np.asarray(self.response.frames.positions.mean(axis=0))

    def is_distinct_object(self, other: SearchCandidate) -> bool:
        """Test whether the centres of the two candidates are more than a radius apart."""
        return bool(np.linalg.norm(self.centre - other.centre) > max(self.response.radius, other.response.radius))


@dataclass(frozen=True, eq=False)
class ActiveShapeSearch:
    """The search for one model in one image.

    Attributes
    ----------
    model_radius : float
        In the model's frame.
    min_radius : float
        In physical units. A smaller candidate has zero probability.
    """

    pyramid: Pyramid
    appearance: AppearanceModel
    profile_points: ProfilePoints
    process: GaussianProcess
    model_radius: float
    rigid: bool
    fixed_pose: bool = False
    constraints: tuple[LandmarkConstraint, ...] = ()
    min_radius: float = 0.0

    def find_candidates(self, starts: list[Placement]) -> list[SearchCandidate]:
        """Return the best few local optima, in descending order, from `starts` in descending order of priority."""
        settings = self._settings
        starts = sorted(starts, key=self._compute_landmark_cost)[: settings.start_count]
        candidates = self._run_levels(starts, 0, len(self.appearance.levels) - 1, settings.finalist_count)
        size = settings.restart_round_count, settings.restart_count, self.process.rank
        for coefficients in np.random.default_rng(0).standard_normal(size):
            pose, level = candidates[0].placement.pose, candidates[0].level
            restarted = self._run_levels([Placement(pose, row) for row in coefficients], min(1, level), level, 1)
            candidates = self._rank_candidates(candidates + [other for other in restarted if other.level == level])
        return candidates

    def optimise_level(self, start: Placement, level: int, *, is_final: bool = False) -> SearchCandidate:
        """Maximise the profile likelihood of `level`. If `is_final`, use all modes, and only the visible points."""
        responses = []

        def estimate_boundary(placement: Placement) -> BoundaryEstimate:
            responses.append(response := self.compute_response(placement, level))
            weights = self.weigh_inliers(response, level) if is_final else self._settings.likelihood_weight
            return response.estimate_boundary().apply_weights(weights)

        placement = self.optimise_placement(start, estimate_boundary, level, is_final=is_final)[0]
        response = responses[-1]
        deviation = self._compute_landmark_deviation(response.radius, level)
        log_prior = sum(constraint.compute_log_density(placement, deviation) for constraint in self.constraints)
        log_prior -= placement.coefficients @ placement.coefficients / 2
        # Samples that are closer than the pixels are redundant.
        sample_weight = np.sqrt(min(response.spacing / self.pyramid.grid.mean_spacing, 1))
        log_posterior = sample_weight * response.log_likelihoods.sum() + self._settings.prior_weight * log_prior
        return SearchCandidate(
            placement, level, response, float(log_posterior) if response.radius >= self.min_radius else -np.inf
        )

    def optimise_placement(
        self,
        start: Placement,
        estimate_boundary: Callable[[Placement], BoundaryEstimate],
        level: int,
        *,
        is_final: bool,
    ) -> tuple[Placement, BoundaryEstimate]:
        """Step toward `estimate_boundary(placement)` and the landmarks; return the result and its estimate."""
        estimates = []

        def evaluate_placement(placement: Placement) -> tuple[Targets, None]:
            estimates.append(estimate := estimate_boundary(placement))
            deviation = self._compute_landmark_deviation(estimate.radius, level)
            landmark_targets = [constraint.compute_targets(placement, deviation) for constraint in self.constraints]
            return concatenate_targets([estimate.build_targets(self.profile_points), *landmark_targets]), None

        placement = run_gauss_newton(
            self.process if is_final else self._level_processes[level],
            start,
            evaluate_placement,
            self._settings.final_step_count if is_final else self._settings.search_step_count,
            rigid=self.rigid,
            fixed_pose=self.fixed_pose,
            max_scale_ratio=self._settings.max_scale_ratio,
        ).placement
        return placement.with_rank(self.process.rank), estimates[-1]

    def compute_frames(self, placement: Placement) -> LocalFrames:
        """Compute the frames of the profile points on a shape that uses the leading modes."""
        processes = (process for process in self._level_processes if process.rank == len(placement.coefficients))
        points = next(processes, self.process)(placement.coefficients)
        return self.profile_points.compute_frames(points).apply_pose(placement.pose)

    def compute_response(self, placement: Placement, level: int) -> ProfileResponse:
        """Evaluate the profile likelihood of `level` along the normals of the placed shape."""
        frames, radius = self.compute_frames(placement), placement.pose.scale * self.model_radius
        spacing = self.appearance.compute_spacing(level, radius)
        profiles = sample_profiles(self.pyramid, frames.positions, frames.normals, spacing, MAX_OFFSET)
        log_ratios = self.appearance.levels[level].compute_log_ratios(profiles)
        return ProfileResponse(frames, spacing, radius, log_ratios, self.pyramid.grid.contains_points(frames.positions))

    def weigh_inliers(self, response: ProfileResponse, level: int) -> Array:
        """Compute the inlier weights `(m,)` of a response at `level`."""
        medians = self.appearance.statistics.median_log_likelihoods[level]
        return response.compute_inlier_weights(medians, self.profile_points.pooling)

    def _run_levels(
        self, starts: list[Placement], first_level: int, last_level: int, min_count: int
    ) -> list[SearchCandidate]:
        """Optimise level by level, and retain the better half of the candidates, but at least `min_count`."""
        min_spacing = self._settings.min_spacing * self.pyramid.grid.spacing.min()
        for level in range(first_level, last_level + 1):
            candidates = self._rank_candidates([self.optimise_level(start, level) for start in starts])
            retained = candidates[: max(len(starts) // 2, min_count)]
            if max(candidate.response.spacing for candidate in retained[:min_count]) / 2 < min_spacing:
                break
            if not any(map(candidates[0].is_distinct_object, retained)):  # a second object must be reported
                retained += list(filter(candidates[0].is_distinct_object, candidates))[:1]
            starts = [candidate.placement for candidate in retained]
        return candidates

    def _rank_candidates(self, candidates: list[SearchCandidate]) -> list[SearchCandidate]:
        """Sort by descending log posterior, and remove duplicates."""
        positions = np.array([candidate.response.frames.positions for candidate in candidates])

        def is_duplicate(index: int, other_indices: Indices) -> Array:
            distances = np.abs(positions[other_indices] - positions[index]).max(axis=(1, 2))
            return np.asarray(distances <= self._settings.duplicate_distance * candidates[index].response.spacing)

        log_posteriors = np.array([candidate.log_posterior for candidate in candidates])
        return [candidates[index] for index in suppress_non_maxima(log_posteriors, is_duplicate)]

    def _compute_landmark_deviation(self, radius: float, level: int) -> float:
        return max(self.appearance.compute_spacing(level, radius) / 2, self._settings.min_landmark_deviation * radius)

    def _compute_landmark_cost(self, start: Placement) -> float:
        """Compute the negative log-density of the landmarks at the tolerance of the coarsest level."""
        deviation = self.appearance.compute_spacing(0, start.pose.scale * self.model_radius)
        return -sum(constraint.compute_log_density(start, deviation) for constraint in self.constraints)

    @property
    def _settings(self) -> SearchSettings:
        return _SETTINGS[self.pyramid.grid.dimension]

    @cached_property
    def _level_processes(self) -> list[GaussianProcess]:
        ranks = [self._settings.coarsest_rank * 2**level for level in range(len(self.appearance.levels))]
        return [self.process.select_leading_modes(rank) for rank in ranks]
