"""`shapemodel anova`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import shapemodel as sm
from shapemodel.cli import analysis_options, options
from shapemodel.errors import InputError


def anova(
    model_file: options.ModelFile,
    formula: Annotated[
        str, Option("--formula", metavar="F", help="The terms in R's notation, such as 'log(size) + species * site'.")
    ],
    data: Annotated[
        Path | None, Option("--data", metavar="TABLE", help="The formula's variables, with a row for each specimen.")
    ] = None,
    output: analysis_options.OutputTable = None,
    ss_type: Annotated[str, Option("--ss-type", metavar="I|II|III", help="The type of sums of squares.")] = "I",
    tree: Annotated[
        Path | None, Option("--tree", metavar="NEWICK", help="A phylogeny, for generalised least squares.")
    ] = None,
    individuals: analysis_options.Individuals = None,
    pairwise: Annotated[
        list[str] | None,
        Option(
            "--pairwise", metavar="FACTOR[:FACTOR]", help="Compare the groups' means, slopes and disparity. Repeatable."
        ),
    ] = None,
    mapped_terms: Annotated[
        list[str] | None, Option("--map", metavar="TERM", help="Test this term at every point. Repeatable.")
    ] = None,
    removed_terms: Annotated[
        list[str] | None, Option("--remove", metavar="TERM", help="Write shapes corrected for this term. Repeatable.")
    ] = None,
    fitted: Annotated[bool, Option("--fitted", help="Write the fitted shapes.")] = False,
    permutations: analysis_options.Permutations = 9999,
    seed: options.Seed = 0,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Fit a linear model of shape (Procrustes ANOVA), and test its terms by permutation.

    `size` in the formula is centroid size. Beside NAME.csv, the options write NAME-pairwise.csv, NAME-maps,
    NAME-corrected and NAME-fitted.
    """
    from shapemodel.analysis.pairwise import compare_all_quantities
    from shapemodel.export.analysis_tables import write_anova

    if (fitted or removed_terms) and not output:
        raise InputError("--fitted and --remove write shapes, and so require -o")
    result = sm.fit_linear_model(
        sm.scores(sm.load_model(model_file)),
        formula,
        sm.read_specimen_table(data) if data else None,
        ss_type=ss_type,
        individuals=analysis_options.read_individuals(individuals),
        tree=sm.read_tree(tree) if tree else None,
        permutations=permutations,
        rng=seed,
    )
    corrected = result.remove_effects(*removed_terms) if removed_terms else None
    comparisons = [
        comparison for groups in pairwise or () for comparison in compare_all_quantities(result, groups, seed)
    ]
    effect_maps = [sm.map_effect(result, term, rng=seed) for term in dict.fromkeys(mapped_terms or ())]
    analysis_options.report_results([result, *comparisons, *effect_maps], report)
    if output:
        write_anova(output, result, comparisons, effect_maps, result.predict_shapes() if fitted else None, corrected)
