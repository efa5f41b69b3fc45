"""Surface correspondence: accuracy and speed beside two peers and the release, and growth with the input's size.

The peers are `trimesh.registration.nricp_amberg`, which needs `rtree`, and coherent point drift (CPD) from `cpdalp`
with the defaults of ALPACA. Neither searches for the pose, so both start from this package's pose, which is not timed.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import trimesh
from cpdalp import DeformableRegistration
from measure import IS_QUICK, get_public_data_path, measure_command, measure_time, print_table, run_script
from scipy.spatial.transform import Rotation

import shapemodel as sm
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.mesh.repair import clean_mesh
from shapemodel.spatial.closest_points import find_closest_points

PUBLIC_SETS = () if IS_QUICK else ("femurs", "hip-joints", "vertebrae", "skulls")
TARGET_COUNT = 1 if IS_QUICK else 2  # the peers are too slow to be run on every specimen
CPD_VOXELS_PER_DIAGONAL, CPD_BOX_SIZE = 55, 25

RELEASE_SCRIPT = """
import sys, time, warnings
import shapemodel as sm
warnings.simplefilter("ignore")
sm.correspond(sm.datasets.knobbed_surfaces(2, resolution=100))
shapes = sm.read_shapes(sys.argv[1])
start_time = time.process_time()
sm.correspond(shapes)
print((time.process_time() - start_time) / len(shapes))
"""


def to_trimesh(shape):
    return trimesh.Trimesh(shape.points, shape.cells, process=False)


def register_nricp(source, landmarks, target):
    """Return the positions of `landmarks` after optimal-step non-rigid ICP of `source` to `target`."""
    points = trimesh.registration.nricp_amberg(to_trimesh(source), to_trimesh(target))
    return find_closest_points(source, landmarks).barycentric_points.interpolate(points)


def register_cpd(source, landmarks, target):
    """Return the positions of `landmarks` after low-rank CPD of voxel-averaged vertices, projected onto `target`."""
    extents = np.ptp(target.points, axis=0)

    def downsample(points):
        voxels = np.floor(points * CPD_VOXELS_PER_DIAGONAL / np.linalg.norm(extents))
        _, indices, counts = np.unique(voxels, axis=0, return_inverse=True, return_counts=True)
        return np.column_stack([np.bincount(indices, column) / counts for column in points.T])

    scale = CPD_BOX_SIZE / extents
    moving, fixed = scale * np.vstack([downsample(source.points), landmarks]), scale * downsample(target.points)
    settings = {"alpha": 2, "beta": 2, "max_iterations": 100, "tolerance": 0.001, "low_rank": True}
    points, _ = DeformableRegistration(X=fixed, Y=moving, **settings).register()
    return find_closest_points(target, points[-len(landmarks) :] / scale).points


def compare_methods(name, shapes, landmarks):
    """Yield each method's error in transferring the first specimen's landmarks to the next ones, and its time."""
    rotations = dict(zip(shapes, Rotation.random(len(shapes), rng=0).as_matrix(), strict=True))
    shapes = {key: shape.with_points(shape.points @ rotations[key]) for key, shape in shapes.items()}
    landmarks = {key: landmarks[key] @ rotations[key] for key in shapes}
    source_id, *target_ids = list(shapes)[: 1 + TARGET_COUNT]

    seconds, correspondence = measure_time(lambda: sm.correspond(shapes), clock=time.process_time)
    seconds, results = seconds / len(shapes), correspondence.aligned.originals()
    locations = find_closest_points(results[source_id], landmarks[source_id]).barycentric_points
    offsets = [locations.interpolate(results[key].points) - landmarks[key] for key in target_ids]
    yield name, "shapemodel", float(np.linalg.norm(offsets, axis=-1).mean()), seconds, ""

    if not IS_QUICK:
        with tempfile.TemporaryDirectory() as directory:
            write_meshes(directory, shapes)
            release_seconds = run_script(RELEASE_SCRIPT, directory, baseline=True)
        yield "", "release 0.1.0", "", release_seconds, release_seconds / seconds

    poses = dict(zip(correspondence.ids, correspondence.aligned.poses, strict=True))
    meshes = {key: clean_mesh(shapes[key].with_points(poses[key].inverse()(shapes[key].points))) for key in shapes}
    source_landmarks = poses[source_id].inverse()(landmarks[source_id])
    for method, register in [("nricp_amberg", register_nricp), ("CPD", register_cpd)][: 1 if IS_QUICK else 2]:
        start_time = time.process_time()
        offsets = [
            poses[key](register(meshes[source_id], source_landmarks, meshes[key])) - landmarks[key]
            for key in target_ids
        ]
        peer_seconds = (time.process_time() - start_time) / len(target_ids)
        yield "", method, float(np.linalg.norm(offsets, axis=-1).mean()), peer_seconds, peer_seconds / seconds


def compare_on_all_sets():
    synthetic = knobbed_surfaces(6, resolution=2000)
    yield from compare_methods("6 synthetic", synthetic, {key: shape.points[::20] for key, shape in synthetic.items()})
    for name in PUBLIC_SETS:
        if directory := get_public_data_path(name):
            shapes, landmarks = sm.read_shapes(directory / "meshes"), sm.read_landmarks(directory / "landmarks.csv")
            yield from compare_methods(f"{len(shapes)} {name}", shapes, {key: landmarks[key].points for key in shapes})


def write_meshes(directory, shapes):
    for key, shape in shapes.items():
        to_trimesh(shape).export(Path(directory, f"{key}.ply"))


def measure_growth(count, resolution):
    with tempfile.TemporaryDirectory() as input_directory, tempfile.TemporaryDirectory() as output_directory:
        write_meshes(input_directory, knobbed_surfaces(count, resolution=resolution))
        cost = measure_command("correspond", input_directory, "-o", output_directory, "--jobs", 1, "--quiet")
    return count, resolution, cost.processor_seconds, cost.megabytes


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sm.correspond(knobbed_surfaces(2))  # compiles the kernels
    if "--growth" not in sys.argv:
        header = ["Set", "Method", "Landmark error", "Processor seconds per mesh", "Speed-up of shapemodel"]
        print_table("Surface correspondence", header, compare_on_all_sets())
    if "--peers" not in sys.argv:
        sizes = [(4, 5000)] if IS_QUICK else [(20, 5000), (200, 5000), (4, 100_000), (4, 1_000_000)]
        header = ["Meshes", "Vertices each", "Processor seconds", "Peak MB"]
        print_table("shapemodel correspond, start-up included", header, (measure_growth(*size) for size in sizes))
