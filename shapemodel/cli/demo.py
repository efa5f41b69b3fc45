"""`shapemodel demo`."""

import shlex
from collections.abc import Mapping
from pathlib import Path

import shapemodel as sm
from shapemodel.cli import options
from shapemodel.cli.console import print_status
from shapemodel.io.atomic import get_transaction, stage_file

_SAMPLE_COUNT = 12
_OUTPUT_DESCRIPTIONS = {
    "overview.png": "the examples, the modes and the fit in one figure",
    "report.html": "the interactive morphospace, with a slider for each mode",
    "model.npz": "the model",
    "modes.png": "its leading modes",
    "samples": f"{_SAMPLE_COUNT} random shapes",
    "samples.png": "their plot",
    "fit": "the posterior mean, credible band and draws of the held-out specimen",
    "fit.png": "its band and its true outline",
    "input": "the outlines and landmarks, as an example of the input format",
    "trilobites.md": "their source and licence",
}


def demo(output: options.OutputDirectory = Path("demo"), seed: options.Seed = 0, quiet: options.Quiet = False) -> None:
    """Run the whole workflow on 300 bundled trilobites.

    It builds a model, samples it, and fits it to the landmarks of a held-out specimen.
    """
    import numpy as np

    from shapemodel.export.output_directory import write_shape_directory

    get_transaction().validate_replaceable(output / name for name in _OUTPUT_DESCRIPTIONS if Path(name).suffix)
    shapes, landmarks, genera, periods = sm.datasets.load_trilobites()
    held_out_id = list(shapes)[np.random.default_rng(seed).integers(len(shapes))]
    truth, observed = shapes.pop(held_out_id), landmarks.pop(held_out_id)
    _write_inputs(output, shapes, landmarks, {held_out_id: observed})

    print_status(f"Finding correspondence on {len(shapes)} trilobites. The first run also compiles code.", quiet)
    correspondence = sm.correspond(shapes, landmarks=landmarks, rng=seed, progress=not quiet)
    model = sm.build_model(correspondence)
    print(model, end="\n\n")
    samples = {f"sample_{number:02}": shape for number, shape in enumerate(model.sample(_SAMPLE_COUNT, seed), 1)}
    posterior = sm.fit(model, sm.LandmarkLikelihood(observed), rng=seed)
    print(f"Fitted the held-out specimen {held_out_id} to its {len(observed)} landmarks: {posterior!r}\n")

    sm.save_model(output / "model.npz", model)
    write_shape_directory(output / "samples", samples)
    sm.write_posterior(output / "fit", posterior)
    _write_figures(output, shapes, samples, posterior, truth)
    sm.report.model_page(
        model,
        output / "report.html",
        correspondence,
        {"seed": seed},
        groups={"Period": periods, "Genus": genera},
        title="trilobites",
    )
    print(f"In {output}:", *(f"  {name:<15}{text}" for name, text in _OUTPUT_DESCRIPTIONS.items()), sep="\n")
    print(_format_next_steps(output))


def _write_inputs(
    directory: Path,
    shapes: Mapping[str, sm.Shape],
    landmarks: Mapping[str, sm.Landmarks],
    target_landmarks: Mapping[str, sm.Landmarks],
) -> None:
    from importlib.resources import files

    sm.write_shapes(directory / "input" / "outlines.csv", shapes)
    sm.write_landmarks(directory / "input" / "landmarks.csv", landmarks)
    sm.write_landmarks(directory / "input" / "new.csv", target_landmarks)
    with stage_file(directory / "trilobites.md") as temporary_path:
        temporary_path.write_bytes((files("shapemodel_data") / "README.md").read_bytes())


def _write_figures(
    directory: Path,
    shapes: Mapping[str, sm.Shape],
    samples: Mapping[str, sm.Shape],
    posterior: sm.Posterior,
    truth: sm.Shape,
) -> None:
    from matplotlib.figure import Figure

    from shapemodel.plot.overview import draw_overview

    figures = {name: Figure((7, 5.5), dpi=150, layout="constrained") for name in ("modes", "samples", "fit")}
    sm.plot.modes(posterior.model, 4, ax=figures["modes"].add_subplot())
    sm.plot.gallery(samples, ax=figures["samples"].add_subplot())
    sm.plot.posterior(posterior, truth=truth, ax=figures["fit"].add_subplot())
    figures["overview"] = Figure((12, 4.1), dpi=110, layout="constrained")
    draw_overview(shapes, posterior, truth, figures["overview"])
    for name, figure in figures.items():
        with stage_file(directory / f"{name}.png") as temporary_path:
            figure.savefig(temporary_path)


def _format_next_steps(directory: Path) -> str:
    outlines, landmarks, target, model, samples, fits = (
        shlex.quote(str(directory / name))
        for name in (
            "input/outlines.csv",
            "input/landmarks.csv",
            "input/new.csv",
            "my_model.npz",
            "my_samples",
            "my_fit",
        )
    )
    return f"""
Open {directory / "report.html"} in a browser. Then run the steps one by one, on these files or on your own:
  shapemodel build {outlines} --landmarks {landmarks} -o {model}
  shapemodel sample {model} -n 20 -o {samples}
  shapemodel fit {model} --landmarks {target} -o {fits}"""
