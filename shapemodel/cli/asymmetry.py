"""`shapemodel asymmetry`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import shapemodel as sm
from shapemodel.cli import analysis_options, options
from shapemodel.errors import InputError


def asymmetry(
    model_file: options.ModelFile,
    data: Annotated[
        Path | None, Option("--data", metavar="TABLE", help="A table with a row for each specimen.")
    ] = None,
    individual: Annotated[
        str | None,
        Option("--individual", metavar="COLUMN", help="The column of individuals. Repeated specimens are replicates."),
    ] = None,
    pairs: Annotated[
        Path | None, Option("--pairs", metavar="FILE", help="Object symmetry: rows left,right of paired landmarks.")
    ] = None,
    side: Annotated[
        str | None, Option("--side", metavar="COLUMN", help="Matching symmetry: the column of each specimen's side.")
    ] = None,
    output: analysis_options.OutputTable = None,
    permutations: analysis_options.Permutations = 9999,
    seed: options.Seed = 0,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Test directional and fluctuating asymmetry.

    The object symmetry of outlines and surfaces needs neither --pairs nor --side. Beside NAME.csv go
    NAME-individuals.csv, the sides' mean shapes in NAME-sides, and the symmetric components in NAME-symmetric.
    """
    from shapemodel.export.analysis_tables import write_asymmetry

    if bool(data) != bool(individual or side):
        raise InputError("--individual and --side name columns of --data; give --data with at least one of them")
    result = sm.analyse_asymmetry(
        sm.scores(sm.load_model(model_file)),
        sm.read_groups(data, individual) if data and individual else None,
        pairs=sm.read_pairs(pairs) if pairs else None,
        sides=sm.read_groups(data, side) if data and side else None,
        permutations=permutations,
        rng=seed,
    )
    analysis_options.report_results([result], report)
    if output:
        write_asymmetry(output, result)
