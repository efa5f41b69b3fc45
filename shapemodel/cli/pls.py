"""`shapemodel pls`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import shapemodel as sm
from shapemodel.cli import analysis_options, options
from shapemodel.errors import InputError


def pls(
    model_file: options.ModelFile,
    second_model_file: Annotated[
        Path | None, Argument(metavar="[SECOND_MODEL]", help="A model of another shape of the same specimens.")
    ] = None,
    data: Annotated[
        Path | None, Option("--data", metavar="TABLE", help="Numeric variables, with a row for each specimen.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        Option("--column", metavar="NAME", help="A column of --data to use; by default all. Repeatable."),
    ] = None,
    standardise: Annotated[bool, Option("--standardise", help="Scale each column to unit variance.")] = False,
    output: analysis_options.OutputTable = None,
    individuals: analysis_options.Individuals = None,
    permutations: analysis_options.Permutations = 9999,
    seed: options.Seed = 0,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Relate shape to another shape or to a table, by two-block partial least squares.

    Beside NAME.csv go NAME-scores.csv, NAME-loadings.csv, and the shapes along the first axis in NAME-shapes.
    """
    from shapemodel.analysis.scores import Scores
    from shapemodel.analysis.specimen_data import Table, select_table_columns
    from shapemodel.export.analysis_tables import write_pls

    scores = sm.scores(sm.load_model(model_file))
    other: Scores | Table
    if data and not second_model_file:
        other = select_table_columns(scores, sm.read_specimen_table(data), columns or None)
    elif second_model_file and not data and not columns:
        other = sm.scores(sm.load_model(second_model_file))
    else:
        raise InputError("expected one second block: either SECOND_MODEL, or --data with any --column")
    result = sm.fit_pls(
        scores,
        other,
        standardise=standardise,
        individuals=analysis_options.read_individuals(individuals),
        permutations=permutations,
        rng=seed,
    )
    analysis_options.report_results([result], report)
    if output:
        write_pls(output, result)
