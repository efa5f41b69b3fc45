"""Every command and the main Python calls, on a small input and on one ten times as large, with peak memory.

Commands include start-up. Their baseline is release 0.1.0 or, for a command that it lacks, its `scores`.
The other scripts compare single features with peers.
"""

import os
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import scipy.spatial
from measure import IS_QUICK, measure_command, measure_process, measure_time, print_table

import shapemodel as sm
from shapemodel.geometry.polyline import resample
from shapemodel.io.manifest import MANIFEST_NAME

SEED = 2718  # not one that the code was developed on
SIZES = (1,) if IS_QUICK else (1, 10)

# The small input, and the command line, in which {} is the size. Later commands use the results of earlier ones.
COMMAND_LINES = [
    ("100 curves", "check curves"),
    ("100 curves", "convert curves -o out/all.tps"),
    ("100 curves", "correspond curves --open -o out/corresponded"),
    ("100 curves", "build curves --open --landmarks landmarks.csv -o out/model.npz"),
    ("100 examples", "info out/model.npz"),
    ("100 samples", "sample out/model.npz -n {}00 -o out/samples"),
    ("100 curves", "validate curves --open --landmarks landmarks.csv"),
    ("1 target", "fit out/model.npz --landmarks target.csv -o out/fit"),
    ("10 targets", "fit out/model.npz --landmarks targets.csv -o out/fits"),
    ("1 fragment", "fit out/model.npz --points fragments -o out/completions"),
    ("100 curves", "scores out/model.npz curves --groups groups.csv:group -o out/scores.csv"),
    ("100 examples", "anova out/model.npz --data groups.csv --formula size+group*age"),
    ("100 examples", "asymmetry out/model.npz --data groups.csv --individual individual --side side"),
    ("100 examples", "pls out/model.npz --data groups.csv --column age"),
    ("100 examples", "signal out/model.npz --tree tree.nwk"),
    ("100 examples", "classify out/model.npz --groups groups.csv:group -o out/classes"),
    ("100 examples", "export out/model.npz -o out/exported"),
    ("100 curves", "build curves --open --corresponded -o out/reported.npz --report out/model.html"),
    ("8 images", "build traced --open --corresponded --images images -o out/appearance.npz"),
    ("1 image", "fit out/appearance.npz --image new_images -o out/segmented"),
    ("2,000 vertices", "prior mesh.ply -o out/prior.npz"),
    ("6 × 2,000 vertices", "build meshes -o out/meshes.npz"),
][: 12 if IS_QUICK else None]
NEW_COMMANDS = ("anova", "asymmetry", "pls", "signal", "classify", "export")


class Inputs:
    """Synthetic specimens in memory and on disk. `size` multiplies their number or, for meshes, their vertices."""

    def __init__(self, root, size):
        self.size, self.directory = size, Path(root, str(size))
        self.curves = sm.datasets.hands(100 * size, rng=SEED)
        self.groups = {key: "abc"[index // 2 % 3] for index, key in enumerate(self.curves)}
        landmarks = {key: shape.points[::32] for key, shape in self.curves.items()}
        self.model = sm.build_model(self.curves, corresponded=True, landmarks=landmarks)
        targets = sm.datasets.hands(10 * size, rng=SEED + 1)
        self.target_landmarks = {key: shape.points[::32] for key, shape in targets.items()}
        self.fragments = {
            key: sm.Shape.curve(resample(targets[key], 300).points[60:255], closed=False)
            for key in list(targets)[:size]
        }
        meshes = sm.datasets.knobbed_surfaces(6, resolution=2000 * size, rng=SEED)
        outlines, images = sm.datasets.photographs(sm.datasets.hands(8 * size, rng=SEED), rng=SEED)

        shape_sets = {"curves": self.curves, "meshes": meshes, "fragments": self.fragments, "traced": outlines}
        for name, shapes in shape_sets.items():
            sm.write_shapes(self.directory / name, shapes)
        sm.write_shape(self.directory / "mesh.ply", next(iter(meshes.values())))
        sm.write_landmarks(self.directory / "landmarks.csv", landmarks)
        sm.write_landmarks(self.directory / "targets.csv", self.target_landmarks)
        sm.write_landmarks(self.directory / "target.csv", dict(list(self.target_landmarks.items())[:size]))
        self._write_tables()
        for path in self.directory.rglob(MANIFEST_NAME):  # the baseline would warn about them
            path.unlink()
        for name, ids in {"images": list(images), "new_images": list(images)[:size]}.items():
            (self.directory / name).mkdir()
            for key in ids:
                pixels = (255 * images[key].pixels).astype(np.uint8)
                PIL.Image.fromarray(pixels).save(self.directory / name / f"{key}.png")

    def _write_tables(self):
        rows = (
            f"{key},{group},{index * 37 % 101},i{index // 2},{'LR'[index % 2]}\n"
            for index, (key, group) in enumerate(self.groups.items())
        )
        (self.directory / "groups.csv").write_text("shape,group,age,individual,side\n" + "".join(rows))
        clades = np.array_split(list(self.curves), 10)
        newick = ",".join("(" + ",".join(f"{key}:1" for key in clade) + "):1" for clade in clades)
        (self.directory / "tree.nwk").write_text(f"({newick});")


def measure_command_line(inputs, line):
    """Return the cost of `line`, and the processor time of the baseline over its own."""
    os.chdir(inputs.directory)
    arguments = [*line.format(inputs.size).split(), *["--quiet"] * (not line.startswith("info"))]
    baseline_arguments = ["scores", "out/model.npz", "--quiet"] if arguments[0] in NEW_COMMANDS else arguments
    commands = [
        partial(measure_command, *arguments),
        partial(measure_command, *(word.replace("out/", "baseline/") for word in baseline_arguments), baseline=True),
    ]
    # The first run on the small input may compile. `validate` uses only code that `build` has compiled.
    run_count = 2 if inputs.size == 1 and arguments[0] != "validate" else 1
    cost, baseline_cost = (min(run() for _ in range(run_count)) for run in commands)
    return cost, baseline_cost.processor_seconds / cost.processor_seconds


def tabulate_commands(input_sets):
    for description, line in COMMAND_LINES:
        costs, ratios = zip(*(measure_command_line(inputs, line) for inputs in input_sets), strict=True)
        name, *words = line.split()
        options = [word for word in words if word.startswith("--") and word not in ("--open", "--data")]
        columns = [cost.processor_seconds for cost in costs], [cost.megabytes for cost in costs], ratios
        yield f"`{' '.join([name, *options])}`", description, *map(format_values, columns)


def format_values(values):
    return ", ".join(f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values)


def align_by_arc_length(inputs):
    resampled = [resample(shape, 128).points for shape in inputs.curves.values()]
    return [scipy.spatial.procrustes(resampled[0], points)[1] for points in resampled]


def compute_plain_pca(inputs):
    mean = inputs.model.mean.points
    points = np.array([scipy.spatial.procrustes(mean, shape.points)[1] for shape in inputs.curves.values()])
    return np.linalg.svd((points - points.mean(axis=0)).reshape(len(points), -1), full_matrices=False)


def sample_dense_gaussian(inputs):
    factor = inputs.model.process.factor.reshape(-1, inputs.model.rank)
    return np.random.default_rng(0).multivariate_normal(np.zeros(len(factor)), factor @ factor.T, 1000 * inputs.size)


def read_with_numpy(inputs):
    return [np.loadtxt(path, delimiter=",", skiprows=1) for path in (inputs.directory / "curves").glob("*.csv")]


def write_with_numpy(inputs):
    for key, shape in inputs.curves.items():
        np.savetxt(inputs.directory / f"{key}.txt", shape.points, delimiter=",")


def fit_targets(inputs, create_likelihood, targets):
    likelihoods = {key: create_likelihood(target) for key, target in targets.items()}
    return [posterior.ess for _, posterior in sm.fit_each(inputs.model, likelihoods, rng=0)]


CALLS = [
    ("read_shapes", lambda inputs: sm.read_shapes(inputs.directory / "curves"), read_with_numpy),
    ("write_shapes", lambda inputs: sm.write_shapes(inputs.directory / "written", inputs.curves), write_with_numpy),
    ("correspond", lambda inputs: sm.correspond(inputs.curves), align_by_arc_length),
    ("correspond_to", lambda inputs: sm.correspond_to(inputs.model, inputs.curves), align_by_arc_length),
    ("build_model(corresponded)", lambda inputs: sm.build_model(inputs.curves, corresponded=True), compute_plain_pca),
    ("sample(1000)", lambda inputs: inputs.model.sample(1000 * inputs.size, rng=0), sample_dense_gaussian),
    ("scores", lambda inputs: sm.scores(inputs.model), compute_plain_pca),
    ("compare_groups", lambda inputs: sm.compare_groups(sm.scores(inputs.model), inputs.groups), compute_plain_pca),
    (
        "fit_each(10 landmark sets)",
        lambda inputs: fit_targets(inputs, sm.LandmarkLikelihood, inputs.target_landmarks),
        compute_plain_pca,
    ),
    (
        "fit_each(1 fragment)",
        lambda inputs: fit_targets(inputs, sm.PointLikelihood, inputs.fragments),
        compute_plain_pca,
    ),
]


def measure_peak_megabytes(function):
    tracemalloc.start()
    function()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def tabulate_calls(input_sets):
    for name, call, baseline in CALLS:
        megabytes = [measure_peak_megabytes(partial(call, inputs)) for inputs in input_sets]
        seconds, baseline_seconds = (
            np.array([measure_time(partial(function, inputs), clock=time.process_time)[0] for inputs in input_sets])
            for function in (call, baseline)
        )
        columns = format_values(seconds), format_values(megabytes), baseline.__name__.replace("_", " ")
        yield f"`{name}`", *columns, format_values(seconds / baseline_seconds)


def tabulate_start_up(inputs):
    os.chdir(inputs.directory)
    functions = {
        "`python -c 'import emcee'`": partial(measure_process, sys.executable, "-c", "import emcee"),
        "`shapemodel --help`": partial(measure_command, "--help"),
        "`shapemodel fit --landmarks`, one target": partial(
            measure_command, "fit", "out/model.npz", "--landmarks", "target.csv", "-o", "out/fit", "--quiet"
        ),
    }
    seconds = {name: min(function().processor_seconds for _ in range(3)) for name, function in functions.items()}
    baseline_seconds = next(iter(seconds.values()))
    return [(name, value, value / baseline_seconds) for name, value in seconds.items()]


def main():
    with tempfile.TemporaryDirectory() as root:
        input_sets = [Inputs(root, size) for size in SIZES]
        header = ["Command", "Small input", "Processor seconds", "Peak MB", "Times as fast as 0.1.0"]
        print_table("Commands", header, tabulate_commands(input_sets))
        print_table("Start-up", ["", "Processor seconds", "Times importing emcee"], tabulate_start_up(input_sets[0]))
        header = ["Call", "Processor seconds", "Peak MB", "Baseline", "Times the baseline's time"]
        print_table("Python calls on 100 curves", header, tabulate_calls(input_sets))
        os.chdir(Path(root).parent)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sm.ShapeWarning)
    main()
