"""`shapemodel build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import shapemodel as sm
from shapemodel.cli import options
from shapemodel.cli.correspondence_options import add_correspondence_options
from shapemodel.errors import prefix_errors

if TYPE_CHECKING:
    from shapemodel.correspondence.options import OptionKeywords


@add_correspondence_options
def build(
    inputs: options.Inputs,
    output: options.OutputModel,
    closed: options.Closed = None,
    landmarks: options.LandmarksFile = None,
    labels: options.Labels = None,
    image_directory: Annotated[
        Path | None,
        Option("--images", metavar="DIR", help="Images or volumes named like the specimens, to train for fit --image."),
    ] = None,
    individuals: options.Individuals = None,
    pca: Annotated[
        bool, Option("--pca", help="Plain PCA, which underestimates the variance of new specimens.")
    ] = False,
    rank: Annotated[
        int | None, Option("--rank", help="The number of modes; by default all that have appreciable variance.")
    ] = None,
    *,
    correspondence: OptionKeywords,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Learn a model from curves, surfaces or landmarks."""
    from shapemodel.building.from_shapes import correspond_examples, validate_build_arguments
    from shapemodel.cli.inputs import read_column, read_specimens
    from shapemodel.io.models import validate_model_path

    validate_model_path(output)
    images = sm.read_images(image_directory) if image_directory else None
    shapes, landmark_sets = read_specimens(
        inputs,
        closed=closed,
        corresponded=correspondence["corresponded"],
        landmarks=landmarks,
        labels=labels,
        images=images,
        quiet=quiet,
    )
    individuals_by_id = read_column(individuals) if individuals else None
    validate_build_arguments(shapes or landmark_sets, rank, individuals_by_id)
    if images:
        from shapemodel.appearance.input_validation import validate_training_images

        with prefix_errors(image_directory):
            validate_training_images(next(iter(shapes.values()), None), list(shapes), images)
    with sm.on_cluster(scheduler):
        examples = (shapes, landmark_sets) if shapes else (landmark_sets, None)
        result = correspond_examples(*examples, rng=seed, jobs=jobs, progress=not quiet, **correspondence)
    del shapes, examples  # frees the memory of large meshes
    model = sm.build_model(result, pca=pca, rank=rank, individuals=individuals_by_id)
    if images:
        sm.save_profiles(output, model, sm.learn_profiles(model, images, progress=not quiet))
    else:
        sm.save_model(output, model)
    if "gap" in result.quality:
        print(_format_surface_quality(result), end="\n\n")
    print(model)
    if report:
        settings = {name: value for name, value in correspondence.items() if not isinstance(value, list)}
        sm.report.model_page(
            model, report, result, settings | {"pca": pca, "rank": rank, "seed": seed}, title=output.name
        )


def _format_surface_quality(result: sm.Correspondence) -> str:
    from shapemodel.formatting import format_table

    metrics = zip(result.ids, result.quality["gap"], result.quality["flipped"], strict=True)
    rows = [(specimen_id, f"{distance:.3g}", f"{fraction:.2%}") for specimen_id, distance, fraction in metrics]
    return (
        f"{format_table([('shape', 'gap', 'flipped'), *rows])}\n"
        "gap: the mean distance between the registered mesh and the input, in the input's units\n"
        "flipped: the percentage of its triangles whose normals oppose those of the input"
    )
