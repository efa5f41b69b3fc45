"""Localisation of a model in an image: detection, search, refinement and goodness-of-fit checks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapemodel.appearance.active_shape_search import ActiveShapeSearch, LandmarkConstraint
from shapemodel.appearance.appearance_model import HeldOutStatistics, Profiles
from shapemodel.appearance.false_edges import exclude_false_edges
from shapemodel.appearance.fit_checks import (
    MIN_DETECTED_VISIBILITY,
    MIN_UNOCCLUDED_VISIBILITY,
    NOT_DETECTED_WARNING,
    collect_fit_warnings,
)
from shapemodel.appearance.gaussian_approximation import GaussianApproximation, approximate_likelihood
from shapemodel.appearance.input_validation import validate_dimension
from shapemodel.appearance.search_space import create_search_space
from shapemodel.appearance.template_matching import match_template
from shapemodel.geometry.pose import Pose
from shapemodel.imaging.pyramid import Pyramid
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.solver import Placement

_MAX_AGREEMENT_DISTANCE = 0.1  # in radii: two results that are this close at every point confirm each other


class SearchHints(NamedTuple):
    """What is known about the pose besides the image.

    Attributes
    ----------
    pose : Pose, optional
        The known pose.
    start : Pose, optional
        Restricts the detection to its neighbourhood.
    constraints, landmark_starts : sequences
        The observed landmarks, and the placements that they imply.
    """

    pose: Pose | None = None
    start: Pose | None = None
    constraints: Sequence[LandmarkConstraint] = ()
    landmark_starts: Sequence[Placement] = ()


class Localisation(NamedTuple):
    """The result of `locate_shape`. `visibility` is the visible fraction relative to that of held-out examples."""

    approximation: GaussianApproximation
    statistics: HeldOutStatistics
    visibility: float
    fit_warnings: tuple[str, ...]

    @property
    def is_detected(self) -> bool:
        return self.visibility >= MIN_DETECTED_VISIBILITY


def locate_shape(model: ShapeModel, profiles: Profiles, pyramid: Pyramid, hints: SearchHints) -> Localisation:
    """Find the instance of `model` in an image, in colour if `profiles` allow it and otherwise in grey."""
    validate_dimension(model.dimension, pyramid.grid)
    if pyramid.channel_count not in profiles.appearances:
        pyramid = pyramid.convert_channels(1)
    result = _search_image(model, profiles, pyramid, hints)
    if pyramid.channel_count == 1 or result.visibility >= MIN_UNOCCLUDED_VISIBILITY or len(result.fit_warnings) != 1:
        return result
    # The low visibility may be due only to colours that differ from the examples'.
    grey_result = _search_image(model, profiles, pyramid.convert_channels(1), hints)
    if grey_result.fit_warnings:
        return result
    if not result.is_detected:
        return grey_result
    estimate, grey_estimate = result.approximation.estimate, grey_result.approximation.estimate
    distance = np.abs(
        np.vecdot(estimate.frames.positions - grey_estimate.frames.positions, estimate.frames.normals)
    ).max()
    return result._replace(fit_warnings=()) if distance < _MAX_AGREEMENT_DISTANCE * estimate.radius else result


def _search_image(model: ShapeModel, profiles: Profiles, pyramid: Pyramid, hints: SearchHints) -> Localisation:
    appearance, initial_pose = profiles.appearances[pyramid.channel_count], hints.pose or hints.start
    space = create_search_space(model, profiles, pyramid.grid, initial_pose)
    starts = [] if initial_pose is None else [Placement(initial_pose, np.zeros(model.rank))]
    if hints.pose is None:
        starts += match_template(pyramid, model, profiles.profile_points, appearance.template, space)
    if initial_pose is None:
        starts += hints.landmark_starts
    search = ActiveShapeSearch(
        pyramid,
        appearance,
        profiles.profile_points,
        model.process,
        model.mean.radius,
        model.rigid,
        fixed_pose=hints.pose is not None,
        constraints=tuple(hints.constraints),
        min_radius=0.0 if hints.constraints else space.min_radius,
    )
    candidates = search.find_candidates(starts)
    best = search.optimise_level(candidates[0].placement, candidates[0].level, is_final=True)
    inlier_weights, statistics = search.weigh_inliers(best.response, best.level), appearance.statistics
    visible_fraction = float(inlier_weights.mean())
    visibility = visible_fraction / statistics.visible_fraction if np.isfinite(candidates[0].log_posterior) else 0
    if visibility < MIN_DETECTED_VISIBILITY:
        approximation = approximate_likelihood(search, best, np.zeros_like(inlier_weights))
        return Localisation(approximation, statistics, float(visibility), (NOT_DETECTED_WARNING,))
    if visibility < MIN_UNOCCLUDED_VISIBILITY:
        inlier_weights = best.response.dilate_occlusion(inlier_weights)
    approximation, false_edges = exclude_false_edges(search, best, approximate_likelihood(search, best, inlier_weights))
    fit_warnings = collect_fit_warnings(search, approximation, candidates, visible_fraction, false_edges)
    return Localisation(approximation, statistics, float(visibility), tuple(fit_warnings))
