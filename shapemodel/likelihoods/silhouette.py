"""Observations of a surface's silhouette in calibrated views."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.calibration.held_out_silhouettes import cross_validate_silhouettes
from shapemodel.errors import InputError, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.imaging.camera import Camera, as_camera
from shapemodel.imaging.image import Image, as_image
from shapemodel.imaging.silhouette import SILHOUETTES_KEY, extract_silhouette, orient_cameras
from shapemodel.likelihoods.gaussian_targets import build_gaussian_term
from shapemodel.likelihoods.product import Observation
from shapemodel.likelihoods.protocol import Instances
from shapemodel.likelihoods.term import BindingContext, LikelihoodTerm
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.silhouette_objective import TangentResiduals
from shapemodel.registration.silhouette_search import (
    build_objective,
    estimate_initial_poses,
    estimate_scale_distribution,
    search_placements,
)
from shapemodel.registration.solver import Placement, Targets

_GAUGE_STIFFNESS = 100.0  # relative to the depth prior; any large value gives the same posterior
_OUTLIER_RESIDUAL = 3.0  # in units of the noise
_MAX_OUTLIER_FRACTION = 0.2  # of the contours; more is a poor fit


class SilhouetteLikelihood(Observation):
    """Binary masks of a surface in one or more calibrated views.

    The fitted surface is in the cameras' world coordinates. A single perspective view does not separate size from
    depth, so it takes the size from the model's examples, whose units the world must then have.

    Parameters
    ----------
    masks : sequence of (height, width) arrays or Images
        The object is where a mask exceeds the middle of its range. It may be truncated by the image border.
    cameras : sequence of Cameras or (3, 4) projection matrices
        One for each mask. Pixel coordinates are (column, row), with pixel centres at integers.

    Attributes
    ----------
    silhouettes : list of Silhouette
        The contour and the camera of each view.
    """

    def __init__(self, masks: Sequence[Image | ArrayLike], cameras: Sequence[Camera | ArrayLike]) -> None:
        if not all(isinstance(views, Sequence | np.ndarray) for views in (masks, cameras)):
            raise InputError("masks and cameras must be lists, with one entry for each view")
        if len(masks) != len(cameras) or not len(masks):
            raise InputError(f"expected one camera for each mask; got {len(masks)} masks and {len(cameras)} cameras")
        silhouettes = []
        for index, (mask, camera) in enumerate(zip(masks, cameras, strict=True)):
            with prefix_errors(f"view {index + 1}"):
                silhouettes.append(extract_silhouette(_threshold_mask(mask), as_camera(camera)))
        self.silhouettes = orient_cameras(silhouettes)

    def merge(self, other: object) -> SilhouetteLikelihood | None:
        """Return the views of both observations as one, since they are searched together."""
        if not isinstance(other, SilhouetteLikelihood):
            return None
        merged = copy(self)
        merged.silhouettes = orient_cameras(self.silhouettes + other.silhouettes)
        return merged

    def bind(self, model: ShapeModel, context: BindingContext) -> list[LikelihoodTerm]:
        if model.reference.kind != "surface":
            raise InputError(f"silhouettes need a model of a surface; got a model of {model.reference!r}")
        if known_pose := context.pose or context.start:
            poses = [known_pose]
        else:
            poses = estimate_initial_poses(
                model, self.silhouettes, context.rng, allow_reflection=context.allow_reflection
            )
        constraints = {"rigid": model.rigid, "fixed_pose": context.pose is not None}
        objective = build_objective(model, self.silhouettes, poses[0], fixed_pose=constraints["fixed_pose"])
        contour_objective, process = replace(objective, prior_targets=None), model.process[: len(model.reference)]

        def approximate_locally(placement: Placement, _: float) -> LikelihoodTerm:
            refined_objective, optimum = objective.estimate_noise(process, placement, **constraints)
            points = optimum.placement.compute_sites(process)
            if (residuals := refined_objective.match_surface(points)) is None:
                raise InputError("the fitted surface is not visible in every view; check the projection matrices")
            sites, noise_ratio = residuals.sites.interpolate(points), refined_objective.noise[0] / objective.noise[0]
            return replace(
                _build_tangent_term(residuals.reweight_points(sites)[0]),
                fit_warnings=_collect_fit_warnings(
                    noise_ratio * residuals.compute_residuals(sites), residuals.precisions
                ),
                calibrate_band=lambda mode: cross_validate_silhouettes(
                    model, objective, mode.pose, context.rng, **constraints
                ),
            )

        term = LikelihoodTerm(
            lambda instances: -np.array([contour_objective.evaluate_surface(points)[1] for points in instances.points]),
            np.arange(len(model.reference)),
            metadata={SILHOUETTES_KEY: self.silhouettes},
            compute_targets=lambda instance: contour_objective.evaluate_surface(instance.points[0])[0],
            initialise_placements=partial(search_placements, model, objective, poses, **constraints),
            needs_annealing=False,
            approximate_locally=approximate_locally,
        )
        if objective.prior_targets is None:
            return [term]
        camera = self.silhouettes[0].camera
        build_gauge = partial(_build_depth_gauge, model, camera, objective.prior_targets)
        return [replace(term, build_gauge=build_gauge, viewpoint=camera.viewpoint)]


def _build_depth_gauge(model: ShapeModel, camera: Camera, depth_prior: Targets, _: Placement) -> LikelihoodTerm:
    """Return a term that fixes the depth while the chains run, after which it is drawn from its prior.

    This is exact, because a motion along the rays of the only viewpoint changes no projection.
    """

    def resample_depth(translation: Array, scale: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        scores = rng.standard_normal(scale.shape)
        if camera.focal is None:
            direction = depth_prior.whitening[0, 0]
            return translation + scores[..., None] * direction / (direction @ direction), scale
        median_scale, log_scale_deviation = estimate_scale_distribution(model)
        new_scale, centre = median_scale * np.exp(log_scale_deviation * scores), camera.pose.inverse().translation
        return centre + (new_scale / scale)[..., None] * (translation - centre), new_scale

    gauge_targets = depth_prior._replace(whitening=_GAUGE_STIFFNESS * depth_prior.whitening)
    return build_gaussian_term(gauge_targets, resample_gauge=resample_depth)


def _threshold_mask(mask: Image | ArrayLike) -> Array:
    intensities = as_image(mask).pixels.mean(axis=2)
    lowest, highest = intensities.min(), intensities.max()
    return np.asarray(intensities > ((lowest + highest) / 2 if highest > lowest else 0))


def _build_tangent_term(residuals: TangentResiduals) -> LikelihoodTerm:
    """Return the smooth term that keeps the matches of `residuals` fixed. This is the density that is sampled."""
    site_residuals = residuals._replace(sites=BarycentricPoints.from_vertices(np.arange(len(residuals.precisions))))

    def compute_gradient(instances: Instances) -> Instances:
        zeros = np.zeros(len(instances.points))
        return Instances(residuals.compute_gradient(instances.points), zeros, zeros)

    def compute_targets(instance: Instances) -> Targets:
        return site_residuals.compute_targets(instance.points[0])

    return LikelihoodTerm(
        lambda instances: residuals.compute_log_density(instances.points),
        *residuals.sites,
        gradient=compute_gradient,
        compute_targets=compute_targets,
    )


def _collect_fit_warnings(residuals: Array, weights: Array) -> tuple[str, ...]:
    fraction = np.average(np.abs(residuals) > _OUTLIER_RESIDUAL, weights=weights)
    return (f"{fraction:.0%} of the contour is not explained by the model",) * int(fraction > _MAX_OUTLIER_FRACTION)
