"""The speed-up of `--jobs 2` for each long command, start-up included."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import IS_QUICK, measure_time, print_table, run_script

import shapemodel as sm
from shapemodel.datasets.hands import hands
from shapemodel.datasets.surfaces import knobbed_surfaces

COMMAND_SCRIPT = """
import contextlib, json, os, sys
from shapemodel.cli.app import main
try:
    with open(os.devnull, "w") as null, contextlib.redirect_stdout(null), contextlib.redirect_stderr(null):
        main()
except SystemExit as exit:
    assert exit.code in (0, 3), f"exit status {exit.code} of {sys.argv[1:]}"
times = os.times()
print(json.dumps([times.user + times.system, times.children_user + times.children_system]))
"""


def create_commands(directory: Path) -> dict[str, list[object]]:
    """Write the inputs into `directory`, and return the arguments of each command by its description."""
    scale = 1 if IS_QUICK else 10
    curve_count, target_count, fragment_count, mesh_count = 200 * scale, 100 * scale, 6 * scale, 3 * scale + 1
    curves = hands(curve_count, per_segment=2, rng=0)
    landmarks = {key: curve.points[::16] for key, curve in curves.items()}
    training_ids = list(curves)[:30]
    model = sm.build_model(
        [curves[key] for key in training_ids], landmarks=[landmarks[key] for key in training_ids], corresponded=True
    )
    fragments = {
        key: sm.Shape.curve(curve.points[: 2 * len(curve) // 3], closed=False)
        for key, curve in list(curves.items())[-fragment_count:]
    }
    sm.fit(model, sm.PointLikelihood(next(iter(fragments.values()))), rng=0)  # fills the cache of compiled functions
    sm.save_model(directory / "model.npz", model)
    sm.write_landmarks(directory / "targets.csv", dict(list(landmarks.items())[-target_count:]))
    sm.write_shapes(directory / "curves", curves)
    sm.write_shapes(directory / "subset", dict(list(curves.items())[:100]))
    sm.write_shapes(directory / "fragments", fragments)
    fit = ["fit", directory / "model.npz", "-o", directory / "fits"]
    commands = {
        f"fit, {target_count:,} landmark sets": [*fit, "--landmarks", directory / "targets.csv"],
        f"fit, {fragment_count} fragments": [*fit, "--points", directory / "fragments"],
    }
    if IS_QUICK:
        return commands
    sm.correspond([curves[key] for key in training_ids])  # these two fill the cache as well
    sm.correspond(knobbed_surfaces(3, resolution=500, rng=0))
    sm.write_shapes(directory / "meshes", knobbed_surfaces(mesh_count, resolution=5000, rng=0))
    return commands | {
        f"scores, {curve_count:,} curves": ["scores", directory / "model.npz", directory / "curves"],
        f"build, {curve_count:,} curves": ["build", directory / "curves", "-o", directory / "curves.npz"],
        f"build, {mesh_count} meshes": ["build", directory / "meshes", "-o", directory / "meshes.npz"],
        "validate, 100 curves": ["validate", directory / "subset"],
    }


def measure_jobs(arguments: list[object], jobs: int) -> tuple[float, float, float]:
    """Return the wall time of a command, and the processor time of its main process and of all its workers."""
    start_time = time.perf_counter()
    main_seconds, worker_seconds = run_script(COMMAND_SCRIPT, *arguments, "--quiet", "--jobs", jobs)
    return time.perf_counter() - start_time, main_seconds, worker_seconds


def measure_machine_limit() -> float:
    """Return the throughput of two independent processes over that of one. It is below 2 if they share a core."""
    code = "import numpy as np; x = np.ones((64, 64)); [np.sqrt(x @ x) for _ in range(100_000)]; print(0)"
    single_seconds, _ = measure_time(lambda: run_script(code), repeats=2)
    with ThreadPoolExecutor(2) as executor:
        double_seconds, _ = measure_time(lambda: list(executor.map(run_script, [code, code])), repeats=2)
    return 2 * single_seconds / double_seconds


def measure_speed_ups(commands: dict[str, list[object]]):
    for description, arguments in commands.items():
        parallel_seconds, main_seconds, worker_seconds = measure_jobs(arguments, 2)
        serial_seconds, serial_processor_seconds, _ = measure_jobs(arguments, 1)
        predicted_ratio = serial_processor_seconds / (main_seconds + worker_seconds / 2)
        yield (
            description,
            serial_seconds,
            serial_seconds / parallel_seconds,
            main_seconds,
            worker_seconds,
            predicted_ratio,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        # The last column assumes that the main process and the workers never overlap; it does not depend on the load.
        header = ["Command", "1 job, s", "Speed-up", "Main, processor s", "Workers, processor s", "Predicted speed-up"]
        print_table("Two jobs against one", header, measure_speed_ups(create_commands(Path(temporary_directory))))
    print(f"\nTwo independent processes reach {measure_machine_limit():.2f}.")
