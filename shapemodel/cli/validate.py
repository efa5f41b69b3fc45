"""`shapemodel validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

import shapemodel as sm
from shapemodel.cli import options
from shapemodel.cli.console import EXIT_UNRELIABLE_RESULT
from shapemodel.cli.correspondence_options import add_correspondence_options

if TYPE_CHECKING:
    from shapemodel.correspondence.options import OptionKeywords


@add_correspondence_options
def validate(
    inputs: options.Inputs,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            callback=options.validate_output_directory,
            help="The directory for specimens.csv and modes.csv.",
        ),
    ] = None,
    closed: options.Closed = None,
    labels: options.Labels = None,
    landmarks: options.LandmarksFile = None,
    individuals: options.Individuals = None,
    fold_count: Annotated[int, Option("--folds", min=2, help="The number of cross-validation folds.")] = 4,
    fragments: Annotated[bool, Option("--fragments", help="Complete from fragments, not from landmarks.")] = False,
    limit: Annotated[
        int | None,
        Option("--limit", min=4, help="The maximum number of specimens: by default 300 curves or 48 surfaces."),
    ] = None,
    pca: Annotated[bool, Option("--pca", help="Validate plain PCA.")] = False,
    rank: Annotated[int | None, Option("--rank", help="The maximum number of modes of each fold's model.")] = None,
    *,
    correspondence: OptionKeywords,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Cross-validate a model of the input.

    It reports the error and band coverage of completions, and the number of modes to keep.
    """
    from shapemodel.cli.inputs import read_column, read_specimens
    from shapemodel.export.validation import get_validation_paths, write_validation
    from shapemodel.io.atomic import get_transaction

    if output:
        get_transaction().validate_replaceable(get_validation_paths(output))
    shapes, landmark_sets = read_specimens(
        inputs,
        closed=closed,
        corresponded=correspondence["corresponded"],
        labels=labels,
        landmarks=landmarks,
        quiet=quiet,
    )
    specimens: Any = shapes or landmark_sets
    with sm.on_cluster(scheduler):
        validation = sm.validate(
            specimens,
            landmarks=landmark_sets if shapes else None,
            individuals=read_column(individuals) if individuals else None,
            folds=fold_count,
            fragments=fragments,
            limit=limit,
            pca=pca,
            rank=rank,
            rng=seed,
            jobs=jobs,
            progress=not quiet,
            **correspondence,
        )
    print(validation)
    if output:
        write_validation(output, validation)
    if report:
        sm.report.validation_page(validation, report)
    if validation.failures:
        raise Exit(EXIT_UNRELIABLE_RESULT)
