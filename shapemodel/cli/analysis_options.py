"""The options that the analysis commands share, and the reading and reporting that go with them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import shapemodel as sm
from shapemodel.cli import options


def _validate_table_path(path: Path | None) -> Path | None:
    if path:
        from shapemodel.export.analysis_tables import validate_table_path

        validate_table_path(path)
    return options.validate_output_file(path)


OutputTable = Annotated[
    Path | None, Option("--output", "-o", metavar="NAME.csv", callback=_validate_table_path, help="The table to write.")
]
Permutations = Annotated[int, Option("--permutations", min=1, help="The number of permutations of each test.")]
Individuals = Annotated[
    str | None,
    Option(
        "--individuals",
        metavar="FILE[:COLUMN]",
        help="The individual of each specimen; by default as the model records.",
    ),
]


def read_individuals(argument: str | None) -> dict[str, str] | None:
    from shapemodel.cli.inputs import read_column

    return read_column(argument) if argument else None


def report_results(results: Sequence[Any], report: Path | None) -> None:
    """Print `results` and, if `report` is given, write them to that HTML page."""
    print(*results, sep="\n\n")
    if report:
        sm.report.analysis_page(results, report)
