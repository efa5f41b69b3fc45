"""Cross-validation of a band: the user's observation is made of each example, and completed by a model without it."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy

from shapemodel.calibration.band_scaling import BandCalibration
from shapemodel.calibration.folds import train_fold_processes
from shapemodel.calibration.held_out_fits import CalibrationTargets, HeldOutProblem, observe_sites
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.measures import compute_enclosed_volumes
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.mesh.topology import is_closed_surface
from shapemodel.model.process import GaussianProcess
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.decimated_mean import get_decimated_mean
from shapemodel.registration.targets import build_point_targets

OBSERVED_DISTANCE = 0.05  # relative to the radius: a site this close to an observation counts as observed
_MAX_SUPPORT_RADIUS = 0.12  # relative to the radius: the farthest that a subsampled point represents the shape
_EXAMPLE_COUNT = 40  # held-out fits: they determine a 90% quantile to about a tenth
_LOG_DEVIATION_STEP = 0.2  # changes the scale factor by much less than its sampling error
_MAX_CACHED_COUNT = 64
_PROBE_COUNT = 100  # sites per example at which the error is measured
_MIN_UNOBSERVED_FRACTION = 0.05  # of the vertices: with fewer, one factor serves all sites


class _Fold(NamedTuple):
    """A process trained without the held-out `examples`, `(example_count, site_count, d)`."""

    process: GaussianProcess
    examples: Array


_folds_by_model: WeakKeyDictionary[ShapeModel, list[_Fold]] = WeakKeyDictionary()
_calibrations_by_model: WeakKeyDictionary[ShapeModel, dict[tuple[bytes, int, bool], BandCalibration]] = (
    WeakKeyDictionary()
)


def cross_validate_band(model: ShapeModel, observation: CalibrationTargets, *, fixed_pose: bool) -> BandCalibration:
    """Return the calibration of fits to `observation`, which is no correction if the model has no usable examples."""
    if model.examples is None or model.hyperparameters is None:
        return BandCalibration()
    vertex_indices, mean = get_decimated_mean(model)
    site_indices = np.concatenate([vertex_indices, np.arange(len(model.reference), len(model.process.mean))])
    if not (folds := _get_folds(model, site_indices)):
        return BandCalibration()
    unobserved_weights = _compute_unobserved_weights(model.process.mean, observation, mean.radius)
    probe_sets = _select_probes(unobserved_weights[site_indices], mean, bool(observation.closest))

    decimated_indices = np.zeros(len(model.process.mean), dtype=np.intp)
    decimated_indices[site_indices] = np.arange(len(site_indices))
    observation = CalibrationTargets(
        *([targets._replace(vertices=decimated_indices[targets.vertices]) for targets in part] for part in observation)
    )
    fits = [
        HeldOutProblem(fold.process, mean, observation, probe_sets, model.rigid, fixed_pose).fit_examples(fold.examples)
        for fold in folds
    ]
    errors, *observed_errors = map(np.concatenate, zip(*(fit.error_sets for fit in fits), strict=True))
    log_volume_errors = None
    if is_closed_surface(mean):
        true_points = np.concatenate([fold.examples[:, : len(mean)] for fold in folds])
        fitted_points = np.concatenate([fit.compute_points() for fit in fits])
        true_volumes, fitted_volumes = (compute_enclosed_volumes(mean, p) for p in (true_points, fitted_points))
        log_volume_errors = np.log(true_volumes / fitted_volumes)
    noise_variance_fraction = float(np.mean([fit.noise_variance_fraction for fit in fits]))
    return BandCalibration(
        errors, log_volume_errors, next(iter(observed_errors), None), unobserved_weights, noise_variance_fraction
    )


def cross_validate_isotropic_band(
    model: ShapeModel, site_indices: Indices, deviation: float, *, fixed_pose: bool
) -> BandCalibration:
    """Return `cross_validate_band` for `site_indices` observed with the standard `deviation` along every axis.

    The deviation is rounded, so that the targets of a batch share a few cached results.
    """
    level = round(np.log(deviation) / _LOG_DEVIATION_STEP)
    calibrations, key = _calibrations_by_model.setdefault(model, {}), (site_indices.tobytes(), level, fixed_pose)
    if key not in calibrations:
        if len(calibrations) == _MAX_CACHED_COUNT:
            calibrations.clear()
        sites, rounded = BarycentricPoints.from_vertices(site_indices), np.exp(level * _LOG_DEVIATION_STEP)
        observation = CalibrationTargets([build_point_targets(*sites, model.process.mean[site_indices], rounded)], [])
        calibrations[key] = cross_validate_band(model, observation, fixed_pose=fixed_pose)
    return calibrations[key]


def _get_folds(model: ShapeModel, site_indices: Indices) -> list[_Fold]:
    """Return the model's folds on `site_indices`, which are the same in every call for one model."""
    if model.examples is not None and model not in _folds_by_model:
        is_decimated, sites = len(site_indices) < len(model.process.mean), model.examples.sites
        folds = train_fold_processes(model, _EXAMPLE_COUNT, site_indices if is_decimated else None)
        _folds_by_model[model] = [_Fold(process, sites[np.ix_(indices, site_indices)]) for process, indices in folds]
    return _folds_by_model[model]


def _compute_unobserved_weights(sites: Array, observation: CalibrationTargets, radius: float) -> Array:
    """Return 0 for each of `sites` that `observation` covers, rising to 1 at `OBSERVED_DISTANCE` from those."""
    distances = np.full(len(sites), np.inf)
    for targets in observation.known:
        distances = np.minimum(distances, scipy.spatial.KDTree(observe_sites(targets, sites).points).query(sites)[0])
    for targets in observation.closest:
        tree = scipy.spatial.KDTree(observe_sites(targets, sites).points)
        support_radius = min(0.7 * np.median(tree.query(tree.data, k=2)[0][:, 1]), _MAX_SUPPORT_RADIUS * radius)
        distances = np.minimum(distances, tree.query(sites)[0] - support_radius)
    return np.asarray(np.clip(distances / (OBSERVED_DISTANCE * radius), 0, 1))


def _select_probes(unobserved_weights: Array, mean: Shape, vertices_only: bool) -> list[Indices]:
    """Return evenly spaced unobserved vertices and observed sites or, if either is lacking, one set of all vertices."""
    unobserved = np.flatnonzero(unobserved_weights[: len(mean)] == 1)
    observed = np.flatnonzero(unobserved_weights[: len(mean) if vertices_only else None] < 1e-6)
    is_split = len(unobserved) > _MIN_UNOBSERVED_FRACTION * len(mean) and len(observed)
    index_sets = [unobserved, observed] if is_split else [np.arange(len(mean))]
    return [indices[select_even_indices(len(indices), _PROBE_COUNT)] for indices in index_sets]
