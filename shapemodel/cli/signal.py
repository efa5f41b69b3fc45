"""`shapemodel signal`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import shapemodel as sm
from shapemodel.cli import analysis_options, options


def signal(
    model_file: options.ModelFile,
    tree: Annotated[
        Path, Option("--tree", metavar="NEWICK", help="A phylogeny whose tips are the specimens or individuals.")
    ],
    output: analysis_options.OutputTable = None,
    individuals: analysis_options.Individuals = None,
    permutations: analysis_options.Permutations = 9999,
    seed: options.Seed = 0,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Measure the phylogenetic signal in shape (multivariate K)."""
    from shapemodel.io.tabular.sheets import write_columns

    result = sm.measure_phylogenetic_signal(
        sm.scores(sm.load_model(model_file)),
        sm.read_tree(tree),
        individuals=analysis_options.read_individuals(individuals),
        permutations=permutations,
        rng=seed,
    )
    analysis_options.report_results([result], report)
    if output:
        write_columns(output, result.table())
