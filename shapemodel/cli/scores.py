"""`shapemodel scores`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import shapemodel as sm
from shapemodel.cli import analysis_options, options
from shapemodel.cli.out_of_sample import OutOfSampleOptions, add_out_of_sample_options
from shapemodel.errors import InputError, prefix_errors


@add_out_of_sample_options
def scores(
    model_file: options.ModelFile,
    inputs: Annotated[
        list[Path] | None, Argument(metavar="[INPUT...]", help="The specimens; by default the model's examples.")
    ] = None,
    output: analysis_options.OutputTable = None,
    groups: Annotated[
        str | None, Option("--groups", metavar="FILE[:COLUMN]", help="Compare the mean shapes of these groups.")
    ] = None,
    regress: Annotated[
        str | None,
        Option("--regress", metavar="size|FILE[:COLUMN]", help="Regress shape on log size, or on a numeric column."),
    ] = None,
    individuals: analysis_options.Individuals = None,
    permutations: analysis_options.Permutations = 9999,
    *,
    out_of_sample: OutOfSampleOptions,
    seed: options.Seed = 0,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Compute principal component scores, detect outliers, and test one factor or covariate.

    Beside NAME.csv, tests go to NAME-tests.csv, mean shapes to NAME-means, and a regression's shapes to NAME-trend.
    For several factors or covariates, use `anova`.
    """
    from shapemodel.cli.inputs import read_column
    from shapemodel.export.analysis_tables import write_scores

    model = sm.load_model(model_file)
    group_names = read_column(groups) if groups else None
    covariate = _read_numbers(regress) if regress and regress != "size" else None
    test_options: dict[str, Any] = {"permutations": permutations, "rng": seed}
    test_options["individuals"] = analysis_options.read_individuals(individuals)
    with sm.on_cluster(scheduler):
        specimen_scores = out_of_sample.compute_scores(model, inputs, quiet) if inputs else sm.scores(model)

    comparison = regression = None
    if groups and group_names is not None:
        with prefix_errors(options.parse_column_argument(groups)[0]):
            comparison = sm.compare_groups(specimen_scores, group_names, **test_options)
    if regress == "size":
        regression = sm.regress(specimen_scores, **test_options)
    elif regress:
        path, column = options.parse_column_argument(regress)
        with prefix_errors(path):
            regression = sm.regress(specimen_scores, covariate, name=column or path.stem, **test_options)
    print(*(result for result in (specimen_scores, comparison, regression) if result is not None), sep="\n\n")
    if output:
        write_scores(output, specimen_scores, comparison, regression)


def _read_numbers(argument: str) -> dict[str, object]:
    """The column `FILE[:COLUMN]` as numbers by id. Other text is kept, so that `regress` can name its specimen."""
    from shapemodel.cli.inputs import read_column
    from shapemodel.io.text_parsing import MISSING_VALUE_TOKENS, is_number, parse_numbers

    cells = read_column(argument)
    numeric = {name: cell for name, cell in cells.items() if is_number(cell) or cell.lower() in MISSING_VALUE_TOKENS}
    try:
        values = parse_numbers(list(numeric.values()), int)
    except InputError:  # its line numbers would be wrong, as the cells are sorted by id
        raise InputError(f"{argument}: commas are ambiguous; use one decimal mark and no thousands separator") from None
    return {**cells, **dict(zip(numeric, values.tolist(), strict=True))}
