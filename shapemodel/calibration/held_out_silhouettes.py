"""Cross-validation of a silhouette fit, by rendering held-out examples with the same cameras."""

from dataclasses import replace

import numpy as np

from shapemodel.calibration.band_scaling import BandCalibration
from shapemodel.calibration.folds import train_fold_processes
from shapemodel.errors import InputError
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.measures import compute_volume
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.imaging.rendering import render_silhouette
from shapemodel.imaging.silhouette import extract_silhouette
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.predictive_variance import compute_predictive_deviations
from shapemodel.registration.silhouette_objective import SilhouetteObjective
from shapemodel.registration.solver import Placement, Targets, select_free_parameters

_EXAMPLE_COUNT = 12
_PROBE_COUNT = 200  # vertices of each example


def cross_validate_silhouettes(
    model: ShapeModel, objective: SilhouetteObjective, pose: Pose, rng: np.random.Generator, **constraints: bool
) -> BandCalibration:
    """Return the errors of fits to the model's examples, each at `pose` and fitted by a model learned without it."""
    errors, log_volume_errors = [], []
    probe_indices = select_even_indices(len(model.reference), _PROBE_COUNT)
    for fold_process, example_indices in train_fold_processes(model, _EXAMPLE_COUNT):
        assert model.examples is not None
        process = fold_process[: len(model.reference)]
        for points in pose(model.examples.points[example_indices]):
            truth = model.reference.with_points(points)
            try:
                silhouettes = [
                    extract_silhouette(render_silhouette(truth, view.camera, view.size), view.camera)
                    for view in objective.silhouettes
                ]
            except InputError:  # this example does not appear in a truncated view
                continue
            if (prior := objective.prior_targets) is not None:  # the truth must be a draw from the prior
                direction = prior.whitening[:, 0] / (prior.whitening**2).sum()
                centre = BarycentricPoints(*prior[:2]).interpolate(points)
                prior = prior._replace(points=centre + rng.standard_normal() * direction)
            held_out = replace(objective, silhouettes=silhouettes, prior_targets=prior)
            placement, targets, cost = held_out.estimate_noise(process, Placement(pose, np.zeros(0)), **constraints)[1]
            if not np.isfinite(cost):
                continue
            fitted = truth.with_points(placement.compute_sites(process))
            probe_points, normals = fitted.points[probe_indices], fitted.normals[probe_indices]
            probes = Targets(*BarycentricPoints.from_vertices(probe_indices), probe_points, normals[:, None])
            free_indices = select_free_parameters(process, **constraints)
            deviations = compute_predictive_deviations(process, placement, targets, probes, free_indices)[1]
            errors.append(np.abs(np.vecdot(normals, points[probe_indices] - probe_points)) / deviations)
            if truth.closed:
                log_volume_errors.append(np.log(compute_volume(truth) / compute_volume(fitted)))
    return BandCalibration(
        np.array(errors) if errors else None, np.array(log_volume_errors) if log_volume_errors else None
    )
