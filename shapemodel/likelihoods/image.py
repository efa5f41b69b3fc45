"""An image or volume as an observation of a shape."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.appearance.active_shape_search import LandmarkConstraint
from shapemodel.appearance.appearance_model import Profiles
from shapemodel.appearance.localisation import SearchHints, locate_shape
from shapemodel.calibration.band_scaling import BandCalibration
from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError
from shapemodel.imaging.image import ImageData, as_image_data
from shapemodel.imaging.pyramid import Pyramid
from shapemodel.likelihoods.gaussian_targets import build_gaussian_term
from shapemodel.likelihoods.landmarks import LandmarkLikelihood
from shapemodel.likelihoods.product import Observation, Product
from shapemodel.likelihoods.protocol import Instances
from shapemodel.likelihoods.term import BindingContext, LikelihoodTerm
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.solver import Placement, Targets

IMAGE_GRID_KEY = "image_grid"
"""The key of the fitted image's `Grid` in `Posterior.metadata`."""


class ImageLikelihood(Observation):
    """A 2D image or a volume that shows the shape at an unknown position.

    `fit` searches the whole image, and then samples a Gaussian approximation of the likelihood about the best result.
    In 2D the shape may have any rotation; in a volume its orientation must be within about 20° of the examples'. If
    the object is absent, partly occluded or partly outside the image, the band is wider and the fit is `poor`.
    `pose=`, `start=` and a `LandmarkLikelihood` in the same product guide the search.

    Parameters
    ----------
    image : Image, Volume, array `(height, width[, channel_count])`, or a function that returns one
        A function is called when the image is needed, so that a batch holds one image at a time.
    profiles : Profiles
        From `learn_profiles` or `load_profiles`, for the model that will be fitted.
    """

    def __init__(self, image: ImageData | ArrayLike | Callable[[], ImageData], profiles: Profiles) -> None:
        validate_type("profiles", profiles, Profiles)
        self.image = image if callable(image) else as_image_data(image)
        self.profiles = profiles
        self.landmark_likelihoods: tuple[LandmarkLikelihood, ...] = ()

    def bind(self, model: ShapeModel, context: BindingContext) -> list[LikelihoodTerm]:
        self.profiles.validate_model(model)
        landmark_terms = Product(self.landmark_likelihoods).bind(model, context) if self.landmark_likelihoods else []
        landmark_starts = []
        for term in landmark_terms:
            with suppress(InputError):  # landmarks that do not fix the pose still rank the detections
                landmark_starts += term.initialise_placements() if term.initialise_placements else []
        constraints = [_create_constraint(model, term) for term in landmark_terms]
        pyramid = Pyramid.from_image(as_image_data(self.image() if callable(self.image) else self.image))
        hints = SearchHints(context.pose, context.start, constraints, landmark_starts)
        result = locate_shape(model, self.profiles, pyramid, hints)
        statistics, placement = result.statistics, result.approximation.placement
        has_volume_errors = result.is_detected and len(statistics.log_volume_errors) > 0
        calibration = BandCalibration(log_volume_errors=statistics.log_volume_errors if has_volume_errors else None)
        image_term = build_gaussian_term(
            result.approximation.adjust_curvature(statistics.variance_factor),
            fit_warnings=result.fit_warnings,
            is_detected=result.is_detected,
            metadata={IMAGE_GRID_KEY: pyramid.grid},
            initialise_placements=lambda: [placement],
            needs_annealing=False,
            calibrate_band=lambda _: calibration,
        )
        return [image_term, *landmark_terms]

    def merge(self, other: object) -> ImageLikelihood | None:
        """Absorb landmarks, so that they can guide the search."""
        if not isinstance(other, LandmarkLikelihood):
            return None
        merged = copy(self)
        merged.landmark_likelihoods = (*self.landmark_likelihoods, other)
        return merged


def _create_constraint(model: ShapeModel, term: LikelihoodTerm) -> LandmarkConstraint:
    """Express a landmark term as functions of a placement."""
    process = term.select_sites(model.process)

    def create_instance(placement: Placement, noise: float) -> Instances:
        points = placement.with_rank(process.rank).compute_sites(process)
        return Instances(points[None], np.array([placement.pose.scale]), np.array([noise]))

    def compute_targets(placement: Placement, noise: float) -> Targets:
        assert term.compute_targets is not None
        targets = term.compute_targets(create_instance(placement, noise))
        return targets._replace(vertices=term.site_indices[targets.vertices])

    def compute_log_density(placement: Placement, noise: float) -> float:
        return float(term.log_density(create_instance(placement, noise))[0])

    return LandmarkConstraint(compute_targets, compute_log_density)
