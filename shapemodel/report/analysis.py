"""The report of statistical analyses: one section per result, with its summary, figures and table."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from shapemodel import plot
from shapemodel.analysis.anova import Anova
from shapemodel.analysis.asymmetry import Asymmetry
from shapemodel.analysis.classification import Classification
from shapemodel.analysis.group_comparison import GroupComparison
from shapemodel.analysis.pairwise import PairwiseComparison
from shapemodel.analysis.phylogeny import PhylogeneticSignal
from shapemodel.analysis.pls import PartialLeastSquares
from shapemodel.analysis.pointwise import EffectMap
from shapemodel.analysis.regression import Regression
from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError
from shapemodel.io.paths import PathLike
from shapemodel.report.charts import render_chart
from shapemodel.report.page import format_number, write_page

type AnalysisResult = (
    Anova
    | Asymmetry
    | Classification
    | EffectMap
    | GroupComparison
    | PairwiseComparison
    | PartialLeastSquares
    | PhylogeneticSignal
    | Regression
)

_MAX_ROW_COUNT = 1000  # of a table; the commands write complete ones as CSV
_MAX_COLUMN_COUNT = 20


class _Layout(NamedTuple):
    heading: str
    figures: dict[str, Callable[..., Axes]]
    is_table_collapsed: bool = False


_LAYOUTS: dict[type, _Layout] = {
    Anova: _Layout("Linear model", {"Variance explained by each term": plot.anova}),
    Asymmetry: _Layout("Asymmetry", {"Variance components": plot.anova, "Directional asymmetry": plot.asymmetry}),
    Classification: _Layout(
        "Classification", {"Canonical scores": plot.canonical_scores, "Confusion matrix": plot.confusion}, True
    ),
    EffectMap: _Layout("Per-point test", {"Location of the effect": plot.effect_map}, True),
    GroupComparison: _Layout("Group comparison", {"Group means": plot.group_means}),
    PairwiseComparison: _Layout("Pairwise comparison", {"Differences between groups": plot.pairwise}),
    PartialLeastSquares: _Layout("Partial least squares", {"Scores on the first pair of axes": plot.pls}),
    PhylogeneticSignal: _Layout("Phylogenetic signal", {"Permutation distribution of K": plot.phylogenetic_signal}),
    Regression: _Layout("Regression", {"Regression scores": plot.regression}),
}
_COLUMN_DEFINITIONS = {
    "df": "degrees of freedom.",
    "ss": "sum of squares.",
    "ms": "mean square, ss / df.",
    "r_squared": "the fraction of the total sum of squares that the term explains.",
    "f": "the F statistic.",
    "z": "the effect size: the standard score of the statistic in its permutation distribution.",
    "p": "the permutation p-value; it is at least 1 / (permutations + 1).",
}


def analysis_page(
    results: AnalysisResult | Sequence[AnalysisResult], path: PathLike, *, title: str | None = None
) -> None:
    """Write the summary, the figures and the table of each analysis.

    Parameters
    ----------
    results : result or list of results
        Of linear models, pairwise comparisons, per-point tests, asymmetry, classification, PLS, phylogenetic signal,
        `compare_groups` or `regress`.
    path : path
    title : str, optional
        The name of the study.
    """
    validate_type("title", title, str | None)
    result_list = list(results) if isinstance(results, list | tuple) else [results]
    if not result_list:
        raise InputError("results is empty; expected at least one analysis result")
    for result in result_list:
        validate_type("results", result, AnalysisResult.__value__)
    sections = [_create_section(result) for result in result_list]
    write_page(path, "analysis.html", title=title, sections=sections)


def _create_section(result: Any) -> dict[str, Any]:
    layout, table = _LAYOUTS[type(result)], result.table() if hasattr(result, "table") else {}
    columns = dict(islice(table.items(), _MAX_COLUMN_COUNT))
    # Lines with aligned columns repeat the table or a figure, unless there is no table.
    lines = str(result).splitlines()
    return {
        "heading": f"{layout.heading}: {result.formula}" if isinstance(result, Anova) else layout.heading,
        "paragraphs": [line for line in lines if "  " not in line],
        "preformatted_lines": [] if table else [line for line in lines if "  " in line],
        "charts": {caption: render_chart(partial(draw, result), 4.5, 3.6) for caption, draw in layout.figures.items()},
        "column_names": list(columns),
        "rows": [list(map(_format_cell, row)) for row in islice(zip(*columns.values(), strict=True), _MAX_ROW_COUNT)],
        "is_table_truncated": len(table) > len(columns)
        or any(len(column) > _MAX_ROW_COUNT for column in table.values()),
        "is_table_collapsed": layout.is_table_collapsed,
        "definitions": {name: _COLUMN_DEFINITIONS[name] for name in columns if name in _COLUMN_DEFINITIONS},
    }


def _format_cell(value: object) -> str:
    return format_number(value) if isinstance(value, float) else "" if value is None else str(value)
