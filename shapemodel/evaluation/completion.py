"""Completion of a held-out specimen from part of it, and the error and band coverage of the result.

Specimens have already been reflected to the model's handedness, so the fits do not search mirror images.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from shapemodel.calibration.band_cross_validation import OBSERVED_DISTANCE
from shapemodel.calibration.band_scaling import CALIBRATION_LEVEL
from shapemodel.fitting.bands import Band
from shapemodel.fitting.fit import fit
from shapemodel.fitting.posterior import Posterior
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.barycentric import sample_barycentric_points
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.polyline import interpolate_curve
from shapemodel.geometry.shape import Shape
from shapemodel.likelihoods.landmarks import LandmarkLikelihood
from shapemodel.mesh.topology import remove_unused_vertices
from shapemodel.model.shape_model import ShapeModel

type CompletionTask = Literal["landmarks", "fragment", "other landmarks"]
"""What is observed of a held-out specimen. The last value is for specimens that consist of landmarks only."""

_OBSERVED_FRACTION = 2 / 3  # of a specimen's length, area or landmarks
_FRAGMENT_POINT_COUNT = 200
_EVALUATION_POINT_COUNT = 300  # on the unobserved part


@dataclass(frozen=True, eq=False)
class Completion:
    """The completion of one held-out specimen. Lengths are in % of its radius, and shapes are in its input frame.

    Attributes
    ----------
    error : float
        The symmetric mean distance between the unobserved part of the truth and the inferred part of the mean.
    coverage : float
        The fraction of the inferred part of the mean whose distance to the truth is at most the band's half-width.
    truth_coverage : float
        The fraction of the unobserved part of the truth whose distance to the mean is at most the half-width at the
        closest point.
    half_width : float
        The band's mean half-width over the inferred part.
    converged : bool
    truth : Shape
    observed : (point_count, dimension) array
    band : Band
        Its centre is the posterior mean.
    """

    error: float
    coverage: float
    truth_coverage: float
    half_width: float
    converged: bool
    truth: Shape
    observed: Array
    band: Band


def complete_from_landmarks(
    model: ShapeModel, truth: Shape, landmarks: Landmarks, rng: np.random.Generator
) -> Completion:
    """Complete a whole curve or surface from those of its `landmarks` that `model` defines."""
    posterior = fit(model, LandmarkLikelihood(landmarks.select(model.names)), mirror=False, rng=rng)
    return _evaluate_completion(posterior, truth, truth, None)


def complete_from_fragment(model: ShapeModel, truth: Shape, rng: np.random.Generator) -> Completion:
    """Complete a random third of a curve or surface from the remainder, without correspondence."""
    from shapemodel.likelihoods.points import PointLikelihood

    fragment, unobserved_part = (_split_curve if truth.kind == "curve" else _split_surface)(truth, rng)
    posterior = fit(model, PointLikelihood(fragment), mirror=False, rng=rng)
    return _evaluate_completion(posterior, truth, unobserved_part, fragment)


def complete_hidden_landmarks(model: ShapeModel, landmarks: Landmarks, rng: np.random.Generator) -> Completion:
    """Complete the third of `landmarks` nearest to a random one of them from the others."""
    landmarks = landmarks.select(model.names).drop_missing()
    order = np.argsort(np.linalg.norm(landmarks.points - rng.choice(landmarks.points), axis=1))
    observed_count = max(round(_OBSERVED_FRACTION * len(landmarks)), model.dimension)
    unobserved_indices, observed_indices = np.split(order, [max(len(landmarks) - observed_count, 1)])
    observation = landmarks.select(landmarks.names[index] for index in observed_indices)
    posterior = fit(model, LandmarkLikelihood(observation), mirror=False, rng=rng)
    band, truth = posterior.band(CALIBRATION_LEVEL), Shape(landmarks.points)
    model_indices = np.array(model.landmarks.get_indices(landmarks.names))[unobserved_indices]
    distances = np.linalg.norm(band.centre.points[model_indices] - truth.points[unobserved_indices], axis=1)
    half_widths = band.half_width[model_indices]
    error, half_width = (100 * np.mean([distances, half_widths], axis=1) / truth.radius).tolist()
    coverage = float(np.mean(distances <= half_widths))  # landmarks correspond, so both directions are equal
    return Completion(error, coverage, coverage, half_width, posterior.converged, truth, posterior.observed, band)


def _evaluate_completion(
    posterior: Posterior, truth: Shape, unobserved_part: Shape, fragment: Shape | None
) -> Completion:
    """Measure distances in both directions: either alone is small for a mean that is too long or too short."""
    from shapemodel.spatial.closest_points import find_closest_points

    band = posterior.band(CALIBRATION_LEVEL)
    mean, weights = band.centre, band.centre.weights
    true_points = sample_barycentric_points(unobserved_part, _EVALUATION_POINT_COUNT).interpolate(
        unobserved_part.points
    )
    closest_points = find_closest_points(mean, true_points)
    closest_half_widths = closest_points.barycentric_points.interpolate(band.half_width)
    truth_distance = float(closest_points.distances.mean())
    truth_coverage = float(np.mean(closest_points.distances <= closest_half_widths))
    if fragment is not None:
        weights = weights * (find_closest_points(fragment, mean.points).distances > OBSERVED_DISTANCE * truth.radius)
    if weights.any():
        distances = find_closest_points(truth, mean.points).distances
        vertex_values = [distances, distances <= band.half_width, band.half_width]
        mean_distance, coverage, half_width = np.average(vertex_values, axis=1, weights=weights).tolist()
    else:  # the whole mean lies on the fragment
        mean_distance, coverage, half_width = truth_distance, 0.0, 0.0
    to_percent = 100 / truth.radius
    return Completion(
        error=to_percent * (truth_distance + mean_distance) / 2,
        coverage=coverage,
        truth_coverage=truth_coverage,
        half_width=to_percent * half_width,
        converged=posterior.converged,
        truth=truth,
        observed=posterior.observed,
        band=band,
    )


def _split_curve(curve: Shape, rng: np.random.Generator) -> tuple[Shape, Shape]:
    """Return the observed and unobserved parts: the longest polyline loses a random arc, or if open a random end."""
    *other_parts, longest_part = sorted(curve.parts(), key=lambda part: part.measure)
    parameters = np.linspace(0, 1, round(_FRAGMENT_POINT_COUNT / _OBSERVED_FRACTION))
    parameters = parameters + rng.random() if longest_part.closed else parameters[:: rng.choice([-1, 1])]
    observed_points, unobserved_points = np.split(interpolate_curve(longest_part, parameters), [_FRAGMENT_POINT_COUNT])
    return Shape.join([Shape.curve(observed_points, False), *other_parts]), Shape.curve(unobserved_points, False)


def _split_surface(surface: Shape, rng: np.random.Generator) -> tuple[Shape, Shape]:
    """Return the observed and unobserved parts: the triangles on either side of a plane with a random normal."""
    order = np.argsort((surface.points @ rng.standard_normal(surface.dimension))[surface.cells].mean(axis=1))
    observed_count = np.searchsorted(surface.cell_measures[order].cumsum(), _OBSERVED_FRACTION * surface.measure)
    observed_cells, unobserved_cells = np.split(surface.cells[order], [observed_count.clip(1, len(order) - 1)])
    return remove_unused_vertices(surface.points, observed_cells), remove_unused_vertices(
        surface.points, unobserved_cells
    )
