"""Figures of cross-validation results."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError
from shapemodel.evaluation.result import Validation
from shapemodel.plot import palette
from shapemodel.plot.axes import LEGEND_ABOVE, add_legend, get_or_create_axes, style_chart_axes
from shapemodel.plot.primitives import draw_points

METRICS = ("Compactness", "Generalisation", "Specificity")


def quality(validation: Validation, *, ax: Axes | None = None) -> Axes:
    """Plot compactness, generalisation and specificity against the number of modes, one panel each.

    A vertical line marks `validation.recommended_mode_count`.
    """
    validate_type("validation", validation, Validation)
    ax = get_or_create_axes(ax, 9.5, 2.9)
    ax.set_axis_off()
    for column, metric in enumerate(METRICS):
        draw_metric(validation, metric, ax.inset_axes((0.365 * column, 0, 0.27, 1))).set_title(metric)
    return ax


def draw_metric(validation: Validation, metric: str, ax: Axes) -> Axes:
    """Plot one of `METRICS` against the number of modes."""
    values, label = {
        "Compactness": (100 * validation.compactness, "Variance explained (%)"),
        "Generalisation": (validation.generalisation, "Held-out error (% of radius)"),
        "Specificity": (validation.specificity, "To nearest example (% of radius)"),
    }[metric]
    ax.plot(validation.modes, values, "o-", color=palette.BLUE, markersize=3, clip_on=False)
    ax.axvline(validation.recommended_mode_count, color=palette.VERMILION, linewidth=1, linestyle="--")
    ax.set_ylim(0, 100 if metric == "Compactness" else 1.1 * values.max(initial=0) or 1)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    style_chart_axes(ax, "Modes", label).yaxis.label.set_fontsize("small")
    return ax


def completions(validation: Validation, *, ax: Axes | None = None) -> Axes:
    """Plot each held-out specimen's band coverage against its completion error."""
    validate_type("validation", validation, Validation)
    if not validation.completions:
        raise InputError("validation.completions is empty; expected at least one completed specimen")
    ax = get_or_create_axes(ax, 5.5, 3.8)
    positions = np.array([(completion.error, completion.coverage) for completion in validation.completions.values()])
    handles = {
        "Specimen": draw_points(ax, positions, palette.BLUE, 6, alpha=0.8, clip_on=False),
        "Mean": ax.axhline(validation.coverage, color=palette.VERMILION, linewidth=1),
        "Nominal": ax.axhline(validation.level, color=palette.BLACK, linewidth=1, linestyle="--"),
    }
    ax.set(xlim=(0, None), ylim=(0, 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(ax, handles, **LEGEND_ABOVE)
    return style_chart_axes(ax, "Error (% of radius)", "Coverage")
