"""Figures of classification and of partial least squares."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from shapemodel.analysis.classification import Classification
from shapemodel.analysis.pls import PartialLeastSquares
from shapemodel.checks.arguments import validate_type
from shapemodel.plot import palette
from shapemodel.plot.axes import LEGEND_RIGHT, add_legend, get_or_create_axes, style_chart_axes
from shapemodel.plot.groups import UNGROUPED
from shapemodel.plot.heat_map import draw_heat_map
from shapemodel.plot.scatter import draw_grouped_scatter


def canonical_scores(classification: Classification, *, ax: Axes | None = None) -> Axes:
    """Plot the specimens on the first two canonical axes; with two groups, draw histograms along the only axis."""
    validate_type("classification", classification, Classification)
    ax, positions = get_or_create_axes(ax, 7), classification.canonical_scores
    ratios, unknown_count = classification.canonical_variance_ratios, len(positions) - len(classification.labels)
    axis_labels = [f"CV {number} ({ratio:.1%})" for number, ratio in enumerate(ratios[:2], 1)]
    if positions.shape[1] > 1:
        ids = list(map(str, range(len(positions))))  # an unknown specimen may share its id with a known one
        draw_grouped_scatter(ax, ids, positions[:, :2], dict(zip(ids, classification.labels, strict=False)))
        ax.set_aspect("equal", adjustable="datalim")
        return style_chart_axes(ax, *axis_labels)
    labels, handles = np.array([*classification.labels, *[""] * unknown_count]), {}
    bins = np.histogram_bin_edges(positions, "sqrt").tolist()
    for index, group in enumerate([*classification.groups, ""][: len(set(labels))]):
        values, colour = positions[labels == group, 0], palette.get_colour(index)
        ax.hist(values, bins, color=colour, alpha=0.6)
        handles[group or UNGROUPED] = ax.patches[-1]
    add_legend(ax, handles, **LEGEND_RIGHT)
    return style_chart_axes(ax, axis_labels[0], "Specimens")


def confusion(classification: Classification, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated confusion matrix, coloured by the fraction of each true group."""
    validate_type("classification", classification, Classification)
    counts, names = classification.confusion_matrix, classification.groups
    labels = {(row, column): str(count) for (row, column), count in np.ndenumerate(counts)}
    ax = draw_heat_map(
        ax, counts / counts.sum(axis=1, keepdims=True), labels, names, names, "Fraction of the true group"
    )
    ax.set_title(f"{classification.accuracy:.1%} correct", fontsize="medium")
    return style_chart_axes(ax, "Predicted group", "True group")


def pls(result: PartialLeastSquares, groups: Mapping[str, str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot the scores of the two blocks on their first pair of axes, coloured by the `groups` of `result.ids`."""
    validate_type("result", result, PartialLeastSquares)
    ax, positions = get_or_create_axes(ax), np.column_stack([result.first_scores[:, 0], result.second_scores[:, 0]])
    draw_grouped_scatter(ax, result.ids, positions, groups)
    ax.locator_params(nbins=6)
    ax.set_title(f"r = {result.correlations[0]:.3f}, p = {result.p_value:.2g}", fontsize="medium")
    return style_chart_axes(ax, "PLS 1 of the first block", "PLS 1 of the second block")
