"""Observations of the model's named landmarks."""

from copy import copy
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import validate_type
from shapemodel.checks.landmarks import LandmarksLike, as_landmarks
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices, as_float_array
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.imaging.camera import Camera
from shapemodel.likelihoods.corresponding_points import CorrespondingPointDensity
from shapemodel.likelihoods.gaussian_targets import build_gaussian_term
from shapemodel.likelihoods.noise import Normal, StudentT, validate_standard_deviation
from shapemodel.likelihoods.product import Observation
from shapemodel.likelihoods.term import BindingContext, LikelihoodTerm, NoiseModel
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.initialisation.landmarks import initialise_by_landmarks
from shapemodel.registration.solver import Placement, Targets

_GAUGE_DEVIATION = 0.01  # relative to the landmarks' radius; any value gives the same shapes


class LandmarkLikelihood(Observation):
    """Some of the model's named landmarks, observed on a new specimen.

    Parameters
    ----------
    landmarks : mapping from names to positions, or Landmarks
        Missing landmarks (NaN) are ignored.
    noise : float, (d, d) array or (k, d, d) array, optional
        A standard deviation, or the covariance of all landmarks or of each. By default the covariances in `landmarks`;
        landmarks without one share a standard deviation, which is inferred.
    robust : bool
        Whether the noise follows a Student-t distribution, so that a misplaced landmark has little effect.
    camera : Camera, optional
        For 2D landmarks in an image of a 3D model.
    """

    def __init__(
        self,
        landmarks: LandmarksLike,
        noise: ArrayLike | None = None,
        *,
        robust: bool = False,
        camera: Camera | None = None,
    ) -> None:
        validate_type("camera", camera, Camera | None)
        parsed = as_landmarks(landmarks)
        self.landmarks = Landmarks(parsed.names, parsed.points, _resolve_covariances(parsed, noise)).drop_missing()
        self.robust, self.camera = robust, camera
        if not self.landmarks:
            raise InputError("every landmark is missing")

    def bind(self, model: ShapeModel, context: BindingContext) -> list[LikelihoodTerm]:
        self._validate_model(model)
        observed, camera = self.landmarks.points, self.camera
        site_indices = len(model.reference) + np.array(model.landmarks.get_indices(self.landmarks.names))
        mean, residual_variance = model.process.mean[site_indices], float(model.process.residual[site_indices].mean())
        radius = float(compute_centroid_radius(observed)) if camera else None
        if radius is not None and camera and camera.focal:  # from the model's units to pixels
            residual_variance *= (radius / max(float(compute_centroid_radius(mean)), model.mean.radius / 10)) ** 2
        variances, axes = np.linalg.eigh(np.nan_to_num(np.asarray(self.landmarks.covariances)))
        distribution = StudentT() if self.robust else Normal()
        density = CorrespondingPointDensity(observed, axes.mT, variances, residual_variance, distribution, camera)
        options = {"rigid": model.rigid, "robust": self.robust, "allow_reflection": context.allow_reflection}
        is_depth_observed = camera is None or (camera.focal is not None and model.rigid)
        term = LikelihoodTerm(
            density.log_density,
            site_indices,
            noise_model=NoiseModel(density.infers_noise, residual_variance, observed.size, radius, variances.min()),
            observed_points=None if camera else observed,
            gradient=density.compute_gradient,
            compute_targets=density.compute_targets,
            initialise_placements=partial(initialise_by_landmarks, mean, observed, camera, **options),
            build_gauge=None if is_depth_observed else partial(self._build_depth_gauge, site_indices, mean),
            viewpoint=camera.viewpoint if camera else None,
            is_linear_gaussian=density.is_linear_gaussian,
            correspondence="known",
        )
        return [term]

    def merge(self, other: object) -> LandmarkLikelihood | None:
        """Return both sets of landmarks as one observation with one noise level, if they have the same options."""
        if not isinstance(other, LandmarkLikelihood) or (other.robust, other.camera) != (self.robust, self.camera):
            return None
        first, second, merged = self.landmarks, other.landmarks, copy(self)
        if first.points.shape[1] != second.points.shape[1]:
            return None
        covariances = np.concatenate([np.asarray(first.covariances), np.asarray(second.covariances)])
        merged.landmarks = Landmarks(first.names + second.names, np.vstack([first.points, second.points]), covariances)
        return merged

    def _validate_model(self, model: ShapeModel) -> None:
        dimension = self.landmarks.points.shape[1]
        if not model.names:
            raise InputError(
                "the model names no landmarks: build it with some, or name points on its reference with "
                "--model-landmarks (`with_landmarks` in Python)"
            )
        if self.camera and (model.dimension, dimension) != (3, 2):
            raise InputError(
                f"camera needs 2D landmarks of a 3D model; got {dimension}D landmarks and a {model.dimension}D model"
            )
        if not self.camera and dimension != model.dimension:
            raise InputError(f"the landmarks are {dimension}D, but the model is {model.dimension}D")

    def _build_depth_gauge(self, site_indices: Indices, mean: Array, placement: Placement) -> LikelihoodTerm:
        """Return a term that fixes the most central landmark at its depth in `placement`; one view leaves it free."""
        assert self.camera is not None
        central = [np.linalg.norm(mean - mean.mean(axis=0), axis=1).argmin()]
        points = placement.pose(mean)
        whitening = self.camera.pose.rotation[None, 2:] / (_GAUGE_DEVIATION * compute_centroid_radius(points))
        targets = Targets(*BarycentricPoints.from_vertices(site_indices[central]), points[central], whitening)
        return build_gaussian_term(targets, correspondence="known")


def _resolve_covariances(landmarks: Landmarks, noise: ArrayLike | None) -> Array:
    """Return a validated covariance for each landmark, `(k, d, d)`, which is NaN where the noise is inferred."""
    count, dimension = landmarks.points.shape
    full_shape = (count, dimension, dimension)
    if noise is None:
        values = np.full(full_shape, np.nan) if landmarks.covariances is None else landmarks.covariances
    elif (values := as_float_array("noise", noise)).ndim == 0:
        values = validate_standard_deviation(float(values)) ** 2 * np.eye(dimension)
    if values.shape not in (full_shape, full_shape[1:]):
        raise InputError(f"noise must be a number or have shape {full_shape[1:]} or {full_shape}; got {values.shape}")
    covariances = np.broadcast_to(values, full_shape)
    for name, covariance in zip(landmarks.names, covariances, strict=True):
        if not np.isnan(covariance).all() and not _is_positive_definite(covariance):
            raise InputError(f"the covariance of landmark {name!r} is not symmetric and positive definite")
    return covariances


def _is_positive_definite(matrix: Array) -> bool:
    is_symmetric = np.isfinite(matrix).all() and np.abs(matrix - matrix.T).max() <= 1e-6 * matrix.max()
    return bool(is_symmetric and np.linalg.eigvalsh(matrix)[0] > 0)
