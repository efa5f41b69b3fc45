"""Fits to rendered silhouettes, beside a pose-only fit of the mean shape with the same search."""

import time
import warnings
from functools import partial

import numpy as np
from measure import IS_QUICK, get_public_data_path, measure_time, print_table
from scipy.spatial.transform import Rotation

import shapemodel as sm
from shapemodel.registration.silhouette_search import build_objective, estimate_initial_poses
from shapemodel.registration.solver import Placement
from shapemodel.spatial.closest_points import find_closest_points

SEED = 2718  # not one that the code was developed on
TARGET_COUNT = 2 if IS_QUICK else 5
IMAGE_SIZE = 512
# The azimuths of the views, and the fraction of the image rows that is kept.
CASES = {"Two views": ((0, 90), 1.0), "Two views, a third cut off": ((0, 90), 0.65), "One view": ((0,), 1.0)}


def load_data():
    """Return the name of the data set, a model, and held-out meshes."""
    directory = None if IS_QUICK else get_public_data_path("femurs")
    if directory:
        meshes = list(sm.read_shapes(directory / "meshes").values())
    else:
        meshes = list(sm.datasets.knobbed_surfaces(20 + TARGET_COUNT, resolution=2000, rng=SEED).values())
    model = sm.build_model(meshes[:-TARGET_COUNT], corresponded=not directory)
    return "femurs" if directory else "synthetic surfaces", model, meshes[-TARGET_COUNT:]


def create_camera(mesh, azimuth):
    """Return a camera at eight radii that looks across the long axis of `mesh`, which runs down the image."""
    centre = mesh.weights @ mesh.points
    long_axis, second_axis, _ = np.linalg.svd(mesh.points - centre, full_matrices=False)[2]
    axes = np.array([second_axis, long_axis, np.cross(second_axis, long_axis)])
    rotation = Rotation.from_euler("y", azimuth, degrees=True).as_matrix() @ axes
    pose = sm.Pose(rotation, np.array([0, 0, 8 * mesh.radius]) - rotation @ centre)
    focal = 0.45 * IMAGE_SIZE / np.abs(sm.Camera(1.0, pose=pose)(mesh.points)).max()
    return sm.Camera(focal, (IMAGE_SIZE / 2, IMAGE_SIZE / 2), pose)


def fit_shape(model, likelihood):
    posterior = sm.fit(model, likelihood, rng=0)
    return posterior.band(0.9), posterior.converged


def fit_pose_only(model, likelihood):
    poses = estimate_initial_poses(model, likelihood.silhouettes, np.random.default_rng(0), allow_reflection=False)
    objective = build_objective(model, likelihood.silhouettes, poses[0], fixed_pose=False)
    process = model.process[: len(model.reference)]
    iterates = [objective.minimise_cost(process, Placement(pose, np.zeros(0)), [(4, 0, 7)]) for pose in poses]
    return model.mean.with_points(min(iterates, key=lambda iterate: iterate.cost).placement.pose(model.mean.points))


def measure_error(surface, truth):
    pairs = (surface, truth), (truth, surface)
    return np.mean([second.weights @ find_closest_points(first, second.points).distances for first, second in pairs])


def measure_case(model, truths, azimuths, row_fraction):
    rng, rows = np.random.default_rng(SEED), []
    for truth in truths:
        cameras = [create_camera(truth, azimuth) for azimuth in rng.uniform(0, 360) + np.array(azimuths)]
        size = int(row_fraction * IMAGE_SIZE), IMAGE_SIZE
        likelihood = sm.SilhouetteLikelihood([sm.render_silhouette(truth, view, size) for view in cameras], cameras)
        if not rows:
            fit_shape(model, likelihood)  # loads the compiled code
        seconds, (band, converged) = measure_time(partial(fit_shape, model, likelihood), clock=time.process_time)
        pose_seconds, posed_mean = measure_time(partial(fit_pose_only, model, likelihood), clock=time.process_time)
        is_covered = find_closest_points(truth, band.centre.points).distances <= band.half_width
        errors = measure_error(band.centre, truth), measure_error(posed_mean, truth)
        rows.append((*errors, band.centre.weights @ is_covered, converged, seconds, seconds / pose_seconds))
    return np.mean(rows, axis=0).tolist()


def main():
    name, model, truths = load_data()
    cases = list(CASES.items())[: 1 if IS_QUICK else None]
    print_table(
        f"Silhouettes of {len(truths)} held-out {name}",
        ["Views", "Error", "Pose-only error", "Coverage", "Converged", "Processor seconds", "Times pose-only"],
        ([title, *measure_case(model, truths, *case)] for title, case in cases),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", sm.ShapeWarning)
    main()
