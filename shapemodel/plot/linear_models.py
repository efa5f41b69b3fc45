"""Figures of linear models and their tests: terms, pairwise differences, effect maps and asymmetry."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba

from shapemodel.analysis.anova import Anova
from shapemodel.analysis.asymmetry import Asymmetry
from shapemodel.analysis.pairwise import PairwiseComparison
from shapemodel.analysis.permutation import SIGNIFICANCE_LEVEL
from shapemodel.analysis.phylogeny import PhylogeneticSignal
from shapemodel.analysis.pointwise import EffectMap
from shapemodel.checks.arguments import validate_type
from shapemodel.plot import palette
from shapemodel.plot.axes import (
    LITERAL_TEXT,
    add_colour_bar,
    get_or_create_axes,
    style_chart_axes,
    style_shape_axes,
    truncate_label,
)
from shapemodel.plot.deformations import deformation
from shapemodel.plot.heat_map import draw_heat_map
from shapemodel.plot.primitives import draw_outlines, draw_surface, draw_wireframe
from shapemodel.plot.projection import View, compute_view_matrix, project_shape
from shapemodel.plot.wireframe import Links, create_wireframe

_MAGNIFIED_DISPLACEMENT = 0.1  # the largest arrow of directional asymmetry, relative to the radius
_MAX_MAGNIFICATION = 100  # a smaller asymmetry is numerical error, and should stay invisible


def anova(result: Anova | Asymmetry, *, ax: Axes | None = None) -> Axes:
    """Draw the fraction of the variance in each row of an ANOVA table, with the terms' p-values."""
    validate_type("result", result, Anova | Asymmetry)
    table = result.table()
    rows = list(zip(table["term"], table["r_squared"], table["p"], strict=True))
    names, ratios, p_values = zip(*(rows[:-1] if isinstance(result, Anova) else rows), strict=True)
    ax = get_or_create_axes(ax, 6, 1 + 0.4 * len(names))
    colours = [
        palette.LIGHT_GREY if p is None else palette.BLUE if p <= SIGNIFICANCE_LEVEL else palette.GREY for p in p_values
    ]
    bars = ax.barh(range(len(names)), ratios, color=colours)
    ax.bar_label(bars, ["" if p is None else f"p = {p:.2g}" for p in p_values], padding=4, size="small")
    ax.set_yticks(range(len(names)), list(map(truncate_label, names)), **LITERAL_TEXT)
    ax.set(xlim=(0, 1.25 * max(ratios) or 1), ylim=(len(names) - 0.4, -0.6))
    return style_chart_axes(ax, "R²", "")


def pairwise(comparison: PairwiseComparison, *, ax: Axes | None = None) -> Axes:
    """Draw the distance between each pair of groups as a colour, with its Holm-adjusted p-value."""
    validate_type("comparison", comparison, PairwiseComparison)
    names = list(comparison.estimates)
    distances, labels = np.full((len(names) - 1, len(names) - 1), np.nan), {}
    for pair in comparison.pairs:
        cell = names.index(pair.second) - 1, names.index(pair.first)
        distances[cell], labels[cell] = pair.distance, f"{pair.adjusted_p:.2g}"
    ax = draw_heat_map(ax, distances, labels, names[1:], names[:-1], f"Difference in {comparison.quantity}")
    ax.set_title("Adjusted p-values", fontsize="medium")
    return ax


def effect_map(result: EffectMap, *, links: Links | None = None, view: View = None, ax: Axes | None = None) -> Axes:
    """Colour the significant points of the mean shape by the displacement that the term explains."""
    validate_type("result", result, EffectMap)
    mean = result.scores.shape_at([])
    view_matrix, ax = compute_view_matrix(mean, view), get_or_create_axes(ax, 6, 5)
    shape, points = project_shape(mean, view_matrix), result.scores.pca.mean @ view_matrix
    colour_scale = ScalarMappable(Normalize(0, result.displacements.max() or 1), palette.SEQUENTIAL)
    colours = np.where(
        result.is_significant[:, None], colour_scale.to_rgba(result.displacements), to_rgba(palette.LIGHT_GREY)
    )
    areas = np.full(len(points), 70.0)
    if mean.kind == "surface":
        draw_surface(ax, shape, colours[: len(mean)])
        points, colours, areas = (values[len(mean) :] for values in (points, colours, areas))
    elif mean.kind == "curve":
        draw_outlines(ax, [shape], palette.LIGHT_GREY)
        areas[: len(mean)] = 18
    draw_wireframe(ax, shape, create_wireframe(mean, result.scores.aligned, links))
    ax.scatter(points[:, 0], points[:, 1], areas, colours, linewidths=0, zorder=3)
    add_colour_bar(ax, colour_scale, "RMS displacement")
    title = f"{truncate_label(result.term)} (grey: adjusted p > {SIGNIFICANCE_LEVEL})"
    ax.set_title(title, fontsize="medium", pad=14, **LITERAL_TEXT)
    return style_shape_axes(ax)


def asymmetry(
    result: Asymmetry,
    *,
    magnify: float | None = None,
    links: Links | None = None,
    view: View = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw directional asymmetry: the displacement from the symmetric mean to the mean of the first side.

    By default, `magnify` makes the largest displacement a tenth of the radius.
    """
    validate_type("result", result, Asymmetry)
    (side, target), mean = next(iter(result.side_means.items())), result.symmetric_components.mean
    if magnify is None:
        largest = np.linalg.norm(target.points - mean.points, axis=1).max() / mean.radius
        magnify = max(round(_MAGNIFIED_DISPLACEMENT / max(largest, _MAGNIFIED_DISPLACEMENT / _MAX_MAGNIFICATION)), 1)
    edges = create_wireframe(mean, result.symmetric_components, links).edges
    ax = deformation(mean, target, magnify=magnify, links=(edges + 1).tolist(), view=view, ax=ax)
    title = f"Directional asymmetry ({truncate_label(side)}), p = {result.effects['side'].p_value:.2g}"
    ax.set_title(title, fontsize="medium", **LITERAL_TEXT)
    return ax


def phylogenetic_signal(signal: PhylogeneticSignal, *, ax: Axes | None = None) -> Axes:
    """Draw the observed K against its permutation distribution."""
    validate_type("signal", signal, PhylogeneticSignal)
    ax = get_or_create_axes(ax)
    ax.hist(signal.null_distribution.round(12), 40, color=palette.LIGHT_GREY)
    ax.axvline(signal.k, color=palette.VERMILION)
    ax.set_title(f"Observed K = {signal.k:.3f}, p = {signal.p_value:.2g}", fontsize="medium")
    return style_chart_axes(ax, "K", "Permutations")
