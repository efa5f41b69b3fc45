"""Speed of reading and writing files: beside the release, beside peers, and at ten times the size."""

import importlib.util
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK
import trimesh
from measure import BASELINE_COMMIT, IS_QUICK, measure_time, print_table, run_script

import shapemodel as sm

RNG = np.random.default_rng(0)
SPECIMEN_COUNT = 100 if IS_QUICK else 500
REPEAT_COUNT = 1 if IS_QUICK else 3

# Prints the processor time of each task. An untimed first call excludes imports.
TIMING_SCRIPT = """
import json, sys, tempfile, time, warnings
import shapemodel as sm

warnings.simplefilter("ignore")
tasks, repeat_count = json.loads(sys.argv[1]), int(sys.argv[2])

def measure_task(read_name, path, write_name, output_name, repeat_count):
    read = getattr(sm, read_name)
    data, durations = write_name and read(path), []
    for _ in range(repeat_count):
        with tempfile.TemporaryDirectory() as directory:
            start_time = time.process_time()
            getattr(sm, write_name)(f"{directory}/{output_name}", data) if write_name else read(path)
            durations.append(time.process_time() - start_time)
    return min(durations)

for task in tasks[::2]:
    measure_task(*task, 1)
print(json.dumps([measure_task(*task, repeat_count) for task in tasks]))
"""


def format_outline(point_count, delimiter):
    angles = np.linspace(0, 2 * np.pi, point_count, endpoint=False)
    points = (300 + RNG.normal(size=(point_count, 1))) * np.column_stack([np.cos(angles), np.sin(angles)]) + 500
    return "".join(f"{x:.5f}{delimiter}{y:.5f}\n" for x, y in points.tolist())


def create_curve_directory(path, count):
    path.mkdir()
    text = "x,y\n" + format_outline(100, ",")
    for index in range(count):
        (path / f"{index}.csv").write_text(text)


def create_curve_table(path, count):
    rows = format_outline(100, ",").splitlines()
    path.write_text("shape,x,y\n" + "".join(f"s{index},{row}\n" for index in range(count) for row in rows))


def create_landmark_table(path, count):
    rows = [f"point {number},{row}" for number, row in enumerate(format_outline(20, ",").splitlines())]
    path.write_text("shape,landmark,x,y\n" + "".join(f"s{index},{row}\n" for index in range(count) for row in rows))


def create_tps(path, count):
    record = f"LM=20\n{format_outline(20, ' ')}CURVES=1\nPOINTS=100\n{format_outline(100, ' ')}"
    path.write_text("".join(f"{record}ID=s{index}\nSCALE=0.01\n" for index in range(count)))


def create_mesh(path, count):
    """Write a torus of 20 × `count` vertices."""
    trimesh.creation.torus(3, 1, major_sections=count // 5, minor_sections=100).export(path)


def create_label_volume(path, count):
    """Write a ball in a cube of 3,000 × `count` voxels."""
    axis = np.linspace(-1, 1, round((3000 * count) ** (1 / 3)), dtype=np.float32) ** 2
    ball = axis[:, None, None] + axis[:, None] + axis < 0.5
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(ball.view(np.uint8)), path)


# The description, file name, generator and reader of each input, and the writer and name of its output.
CASES = [
    ("CSV files of 100 points", "curves", create_curve_directory, "read_shapes", "write_shapes", "out"),
    ("One table of curves", "curves.csv", create_curve_table, "read_shapes", "write_shapes", "out.csv"),
    ("One table of landmarks", "landmarks.csv", create_landmark_table, "read_landmarks", "write_landmarks", "out.csv"),
    ("TPS", "specimens.tps", create_tps, "read_shapes", "write_shapes", "out.tps"),
    ("PLY", "mesh.ply", create_mesh, "read_shape", "write_shape", "out.ply"),
    ("STL", "mesh.stl", create_mesh, "read_shape", "write_shape", "out.stl"),
    ("OBJ", "mesh.obj", create_mesh, "read_shape", "write_shape", "out.obj"),
    ("Label volume", "labels.nii", create_label_volume, "read_shape", None, None),
]


def compare_with_release(directory):
    labels, tasks = [], []
    for description, name, create_input, read_name, write_name, output_name in CASES:
        paths = [directory / f"{prefix}-{name}" for prefix in ("small", "large")]
        for path, count in zip(paths, (SPECIMEN_COUNT, 10 * SPECIMEN_COUNT), strict=True):
            create_input(path, count)
        for operation, function_name in {"read": None, **({"write": write_name} if write_name else {})}.items():
            labels.append(f"{description}, {operation}")
            tasks += [(read_name, str(path), function_name, output_name) for path in paths]
    current, baseline = (
        np.reshape(run_script(TIMING_SCRIPT, json.dumps(tasks), REPEAT_COUNT, baseline=is_baseline), (-1, 2))
        for is_baseline in (False, True)
    )
    for label, (small, large), (_, baseline_large) in zip(labels, current, baseline, strict=True):
        yield label, small, large, large / small, baseline_large / large


def compare_with_peers(directory):
    def load_curves(path):
        return [np.loadtxt(file, delimiter=",", skiprows=1) for file in path.iterdir()]

    def load_mesh(path):
        return trimesh.load(path, process=path.suffix == ".stl")

    peers = [("curves", "a loop of numpy.loadtxt, without validation", load_curves)]
    peers += [(f"mesh.{suffix}", "trimesh", load_mesh) for suffix in ("ply", "stl", "obj")]
    if importlib.util.find_spec("ktch"):
        from ktch.io import read_tps

        peers.append(("specimens.tps", "ktch", read_tps))
    for name, peer_name, peer_read in peers:
        path = directory / f"large-{name}"
        seconds, peer_seconds = (
            measure_time(lambda read=read, path=path: read(path), REPEAT_COUNT + 1, time.process_time)[0]
            for read in (sm.read_shapes, peer_read)
        )
        yield name, peer_name, seconds, peer_seconds, peer_seconds / seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        print_table(
            f"{SPECIMEN_COUNT:,} specimens or {20 * SPECIMEN_COUNT:,} vertices, and ten times that (processor seconds)",
            ["Task", "Small", "Large", "Growth", f"Speed-up over {BASELINE_COMMIT}"],
            compare_with_release(Path(temporary_directory)),
        )
        print_table(
            "Reading the large inputs beside peers (processor seconds)",
            ["Input", "Peer", "shapemodel", "Peer", "Speed-up"],
            compare_with_peers(Path(temporary_directory)),
        )
