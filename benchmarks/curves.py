"""Correspondence of curves: accuracy and speed relative to fdasrsf's Karcher mean and to the release.

The comparison with fdasrsf runs if it is installed. `--large` adds 10,000 curves.
"""

import contextlib
import importlib.util
import io
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from measure import IS_QUICK, get_public_data_path, measure_command, measure_time, print_table

import shapemodel as sm
from shapemodel.alignment.procrustes import align_points, estimate_pose
from shapemodel.geometry.polyline import (
    compute_arc_length_parameters,
    create_uniform_parameters,
    interpolate_curve,
    project_onto_curve,
    resample,
)
from shapemodel.geometry.pose import Pose, compute_cayley_rotations
from shapemodel.parallel import limit_blas_threads

RNG = np.random.default_rng(0)


def resample_from_random_start(curve, point_count):
    """Resample uniformly, so that the vertices reveal no correspondence."""
    parameters = create_uniform_parameters(point_count, curve.closed) + curve.closed * RNG.random()
    return sm.Shape.curve(interpolate_curve(curve, parameters), curve.closed)


def randomise_poses(shapes, landmarks):
    """The curves and their landmarks `(k, d)` in random poses. Directions are kept, as fdasrsf does not search them."""
    curves, landmark_points = [], []
    for name, points in landmarks.items():
        pose = Pose(compute_cayley_rotations(3 * RNG.normal(size=1)), RNG.normal(size=2), np.exp(RNG.normal()))
        curves.append(resample_from_random_start(shapes[name].with_points(pose(shapes[name].points)), 400))
        landmark_points.append(pose(points))
    return curves, landmark_points


def compute_transfer_error(curves, landmarks):
    """The mean distance from a landmark to its mean parameter in the other specimens, in % of the radius."""
    grid = np.linspace(0, 1, len(curves[0].cells) + 1)
    specimens = list(zip(curves, map(compute_arc_length_parameters, curves), landmarks, strict=True))
    parameters = np.array([np.interp(project_onto_curve(c, points)[0], knots, grid) for c, knots, points in specimens])
    if curves[0].closed:
        phases = np.exp(2j * np.pi * parameters)
        predictions = np.angle(phases.sum(axis=0) - phases) / (2 * np.pi) % 1
    else:
        predictions = (parameters.sum(axis=0) - parameters) / (len(parameters) - 1)
    errors = []
    for (curve, knots, points), prediction in zip(specimens, predictions, strict=True):
        predicted_points = interpolate_curve(curve, np.interp(prediction, grid, knots))
        errors.append(np.linalg.norm(predicted_points - points, axis=1).mean() / curve.radius)
    return 100 * float(np.mean(errors))


def run_shapemodel(curves):
    return list(sm.correspond(curves).aligned.originals().values())


def run_fdasrsf(curves, point_count):
    """The curves after alignment to fdasrsf's Karcher mean, in its frames."""
    import fdasrsf

    closed = curves[0].closed
    inputs = np.array([interpolate_curve(curve, np.linspace(0, 1, point_count)) / curve.measure for curve in curves])
    with contextlib.redirect_stdout(io.StringIO()), joblib.parallel_config(backend="sequential"):
        group = fdasrsf.fdacurve(inputs.T, mode="C" if closed else "O", N=point_count)
        group.karcher_mean(cores=1)
        group.srvf_align(cores=1)
    # `betan` omits the start point found for a closed curve, but the aligned velocities `qn` include it.
    outputs = [fdasrsf.curve_functions.q_to_curve(q.T).T for q in group.qn.T] if closed else group.betan.T
    return [sm.Shape.curve(points[: point_count - closed], closed) for points in outputs]


def restore_input_frame(output, curve):
    """Register `output`, a resampled copy of `curve` in another pose, to `curve`."""
    source, target = (resample(shape, 500).points for shape in (output, curve))
    shifted = np.array([np.roll(source, shift, axis=0) for shift in range(500 if curve.closed else 1)])
    best_shift = ((align_points(shifted, target) - target) ** 2).sum(axis=(1, 2)).argmin()
    points = estimate_pose(shifted[best_shift], target)(output.points)
    for _ in range(20):
        points = align_points(points, interpolate_curve(curve, project_onto_curve(curve, points)[0]))
    return output.with_points(points)


def load_data_sets():
    """Yield each set's name, curves, landmarks, and the point count for fdasrsf."""
    synthetic = sm.datasets.hands(6 if IS_QUICK else 16)
    yield "synthetic hands", synthetic, {name: shape.points[::4] for name, shape in synthetic.items()}, 200
    for name, closed, step, point_count in [] if IS_QUICK else [("hands", False, 2, 200), ("hearts", True, 40, 100)]:
        if directory := get_public_data_path(name):
            selected = list(sm.read_landmarks(directory / "landmarks.csv").items())[::step]
            shapes = sm.read_shapes(directory / "outlines", closed=closed)
            yield name, shapes, {key: landmarks.points for key, landmarks in selected}, point_count


def compare_with_fdasrsf():
    for name, shapes, landmarks, point_count in load_data_sets():
        curves, landmark_points = randomise_poses(shapes, landmarks)
        seconds, outputs = measure_time(partial(run_shapemodel, curves), 2, time.process_time)
        peer_seconds, peer_outputs = measure_time(partial(run_fdasrsf, curves, point_count), 1, time.process_time)
        peer_outputs = list(map(restore_input_frame, peer_outputs, curves, strict=True))
        errors = (compute_transfer_error(results, landmark_points) for results in (outputs, peer_outputs))
        yield name, len(curves), *errors, seconds, peer_seconds, peer_seconds / seconds


def generate_outlines(count, point_count):
    """Yield trilobite outlines with smooth random deformations."""
    sources = list(sm.datasets.load_trilobites().shapes.values())
    for index in range(count):
        source = sources[index % len(sources)]
        points = (source.points - source.centroid) / source.radius
        points += 0.04 * np.sin(points @ RNG.normal(size=(2, 2)) + RNG.normal(size=2))
        yield resample_from_random_start(source.with_points(points), point_count)


def compare_with_release():
    sizes = [(100, 200)] if IS_QUICK else [(20, 200), (20, 100_000), (240, 200), (1000, 200)]
    for index, (count, point_count) in enumerate(sizes + [(10_000, 200)] * ("--large" in sys.argv)):
        with tempfile.TemporaryDirectory() as directory:
            sm.write_shapes(Path(directory, "in"), list(generate_outlines(count, point_count)))
            arguments = "build", Path(directory, "in"), "--closed", "--quiet", "-o", Path(directory, "model.npz")
            if index == 0:  # fills the compilation cache of the release
                measure_command(*arguments, baseline=True)
            baseline, cost = measure_command(*arguments, baseline=True), measure_command(*arguments)
            parallel_speedup = cost.seconds / measure_command(*arguments, "--jobs", 2).seconds if count > 400 else ""
        speedup = baseline.processor_seconds / cost.processor_seconds
        yield (
            count,
            point_count,
            cost.processor_seconds,
            baseline.processor_seconds,
            speedup,
            parallel_speedup,
            cost.megabytes,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", sm.ShapeWarning)
    run_shapemodel(list(generate_outlines(3, 50)))  # compiles
    with limit_blas_threads():
        if importlib.util.find_spec("fdasrsf"):
            header = ["Set", "Curves", "Error", "fdasrsf error", "Seconds", "fdasrsf seconds", "Speed-up"]
            print_table(
                "Landmark transfer error in % of the radius, and processor time", header, compare_with_fdasrsf()
            )
        header = ["Curves", "Points each", "Seconds", "Release seconds", "Speed-up", "`--jobs 2` speed-up", "Peak MB"]
        print_table("Processor time of `shapemodel build` on closed outlines", header, compare_with_release())
