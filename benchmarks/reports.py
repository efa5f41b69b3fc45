"""Processor time of `validate`, the figures and the pages, beside the release, and its growth with input size."""

import io
import tempfile
import time
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure
from measure import IS_QUICK, measure_command, measure_time, print_table, run_script

import shapemodel as sm
from shapemodel.io.manifest import MANIFEST_NAME

SEED = 2718
SIZES = (30, 300) if IS_QUICK else (100, 1000)  # specimens; a surface has ten times as many vertices

# Uses only the API that the release shares. One fit stands for all, since a page's cost does not depend on its values.
TIMING_SCRIPT = """
import gc, io, json, sys, tempfile, time, warnings
from pathlib import Path
from matplotlib.figure import Figure
import shapemodel as sm

warnings.simplefilter("ignore")
seed, *sizes = map(int, sys.argv[1:])
page_path = Path(tempfile.mkdtemp(), "page.html")

def save_figure(draw, *arguments):
    draw(*arguments, ax=Figure((7, 5), layout="constrained").add_subplot()).figure.savefig(io.BytesIO())

def create_tasks(size):
    curves = sm.datasets.hands(size, rng=seed)
    landmarks = {key: curve.points[::32] for key, curve in curves.items()}
    model = sm.build_model(curves, landmarks=landmarks, corresponded=True, pca=True)
    posterior = sm.fit(model, sm.LandmarkLikelihood(next(iter(landmarks.values()))), widen=False, rng=0)
    fits, scores = dict.fromkeys(curves, sm.report.slimmed(posterior)), sm.scores(model)
    surfaces = sm.datasets.knobbed_surfaces(8, resolution=10 * size, rng=seed)
    surface_model = sm.build_model(surfaces, corresponded=True, pca=True)
    return {
        "plot.overlay, curves": lambda: save_figure(sm.plot.overlay, curves),
        "plot.gallery, curves": lambda: save_figure(sm.plot.gallery, list(curves.values())),
        "plot.morphospace, curves": lambda: save_figure(sm.plot.morphospace, scores),
        "plot.modes, surfaces": lambda: save_figure(sm.plot.modes, surface_model),
        "model_page, curves": lambda: sm.report.model_page(model, page_path),
        "model_page, surfaces": lambda: sm.report.model_page(surface_model, page_path),
        "fit_page, curves": lambda: sm.report.fit_page(fits, page_path),
    }

durations = {}
for size in [8, *sizes]:  # the first size loads modules and fonts
    for name, task in create_tasks(size).items():
        gc.collect()  # otherwise a task pays for collecting the figures of the previous one
        start_time = time.process_time()
        task()
        durations.setdefault(name, []).append(time.process_time() - start_time)
page_path.unlink()
page_path.parent.rmdir()
print(json.dumps({name: values[1:] for name, values in durations.items()}))
"""


def measure_figures_and_pages():
    current = run_script(TIMING_SCRIPT, SEED, *SIZES)
    baseline = None if IS_QUICK else run_script(TIMING_SCRIPT, SEED, *SIZES, baseline=True)
    for name, (small, large) in current.items():
        yield name, small, large, large / small, baseline[name][1] / large if baseline else "–"


def measure_validation(directory):
    counts = (12,) if IS_QUICK else (12, 100, 300)  # `validate` subsamples a larger set to 300
    for count in counts:
        curves = sm.datasets.hands(count, rng=SEED)
        curves_path, landmarks_path = directory / str(count), directory / f"{count}.csv"
        sm.write_shapes(curves_path, curves)
        (curves_path / MANIFEST_NAME).unlink()  # the release would warn about it
        sm.write_landmarks(landmarks_path, {key: curve.points[::32] for key, curve in curves.items()})
        arguments = "validate", curves_path, "--open", "--landmarks", landmarks_path, "--quiet"
        run_count = 2 if count == counts[0] else 1  # the first run may compile
        seconds, baseline_seconds = (
            min(measure_command(*arguments, baseline=is_baseline).processor_seconds for _ in range(run_count))
            for is_baseline in (False, True)
        )
        yield count, seconds, baseline_seconds, baseline_seconds / seconds


def render_with_gallery(mesh):
    sm.plot.gallery(mesh, ax=Figure((5, 5)).add_subplot()).figure.savefig(io.BytesIO())


def render_with_trisurf(mesh):
    ax = Figure((5, 5)).add_subplot(projection="3d")
    ax.plot_trisurf(*mesh.points.T, triangles=mesh.cells)
    ax.set_axis_off()
    ax.figure.savefig(io.BytesIO())


def measure_surface_rendering():
    for vertex_count in (5000,) if IS_QUICK else (5000, 50_000):
        (mesh,) = sm.datasets.knobbed_surfaces(1, resolution=vertex_count).values()
        seconds, peer_seconds = (
            measure_time(partial(render, mesh), 2, time.process_time)[0]
            for render in (render_with_gallery, render_with_trisurf)
        )
        yield f"{vertex_count:,}", seconds, peer_seconds, peer_seconds / seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        header = ["Curves", "Processor seconds", "Release", "Times faster"]
        print_table("`validate` with landmarks", header, measure_validation(Path(temporary_directory)))
    header = ["Call", *(f"Seconds at {size:,}" for size in SIZES), "Growth", "Times faster than the release"]
    print_table("Figures and pages, by specimens or tens of vertices", header, measure_figures_and_pages())
    header = ["Vertices", "Processor seconds", "plot_trisurf", "Times faster"]
    print_table("A surface as PNG", header, measure_surface_rendering())
