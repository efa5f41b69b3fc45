"""`shapemodel classify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import shapemodel as sm
from shapemodel.cli import analysis_options, options
from shapemodel.cli.out_of_sample import OutOfSampleOptions, add_out_of_sample_options


@add_out_of_sample_options
def classify(
    model_file: options.ModelFile,
    groups: Annotated[str, Option("--groups", metavar="FILE[:COLUMN]", help="The groups of the model's examples.")],
    inputs: Annotated[list[Path] | None, Argument(metavar="[INPUT...]", help="Specimens of unknown group.")] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="DIR", callback=options.validate_output_directory, help="The output directory."
        ),
    ] = None,
    individuals: analysis_options.Individuals = None,
    folds: Annotated[int, Option("--folds", min=2, help="The number of cross-validation folds.")] = 10,
    *,
    out_of_sample: OutOfSampleOptions,
    seed: options.Seed = 0,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Predict groups from shape by linear discriminant analysis, with a cross-validated confusion matrix.

    DIR gets confusion.csv, specimens.csv, probabilities.csv for INPUT, and the shapes along the canonical axes in axes.
    """
    from shapemodel.cli.inputs import read_column
    from shapemodel.export.analysis_tables import write_classification

    model, group_names = sm.load_model(model_file), read_column(groups)
    individual_names = analysis_options.read_individuals(individuals)
    unknown = out_of_sample.compute_scores(model, inputs, quiet) if inputs else None
    result = sm.classify(sm.scores(model), group_names, unknown, individuals=individual_names, folds=folds, rng=seed)
    analysis_options.report_results([result], report)
    if output:
        write_classification(output, result)
