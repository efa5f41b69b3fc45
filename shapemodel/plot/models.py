"""Figures of a model's modes, variances and samples."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from shapemodel.analysis.mode_selection import DisplayModes, select_display_modes
from shapemodel.checks.arguments import validate_integer, validate_number, validate_type
from shapemodel.errors import InputError
from shapemodel.model.shape_model import ShapeModel
from shapemodel.parallel import Rng
from shapemodel.plot import palette
from shapemodel.plot.axes import LEGEND_ABOVE, add_legend, get_or_create_axes, style_chart_axes
from shapemodel.plot.grid_layout import GridLayout, centre_shapes
from shapemodel.plot.primitives import draw_labels, draw_links, draw_outlines, draw_shapes, draw_signed_surfaces
from shapemodel.plot.projection import View, compute_view_matrix, project_shape
from shapemodel.plot.specimens import draw_gallery
from shapemodel.plot.wireframe import Links, create_wireframe

_COLUMN_COLOURS = (palette.BLUE, palette.BLACK, palette.VERMILION)


def modes(
    model: ShapeModel,
    count: int = 3,
    *,
    deviations: float = 2.0,
    links: Links | None = None,
    view: View = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one row per mode: the mean, and the shapes at ±`deviations` standard deviations.

    Curves and point sets are drawn over the mean. Surfaces are coloured by their displacement along the normal.

    Parameters
    ----------
    model : ShapeModel
    count : int
        The maximum number of modes.
    deviations : float
    """
    display_modes = _select_nonempty_modes(model, count)
    validate_number("deviations", deviations, minimum=0, exclusive=True)
    mean, view_matrix = display_modes.mean, compute_view_matrix(display_modes.mean, view)
    wireframe, is_surface = create_wireframe(mean, model.examples, links), mean.kind == "surface"
    offsets = np.array([sign * deviations * mode for mode in display_modes.displacements for sign in (-1, 0, 1)])
    shapes = centre_shapes([project_shape(mean.with_points(mean.points + offset), view_matrix) for offset in offsets])
    layout = GridLayout.from_shapes(shapes, len(display_modes.displacements), 3)
    ax = layout.set_up_axes(
        ax,
        [f"−{deviations:g} SD", "Mean", f"+{deviations:g} SD"],
        [
            f"{name}\n{ratio:.1%}"
            for name, ratio in zip(display_modes.names, display_modes.variance_ratios, strict=False)
        ],
        right_margin=0.9 * is_surface,
    )
    arranged_shapes = layout.arrange_shapes(shapes)
    if is_surface:
        draw_signed_surfaces(ax, arranged_shapes, np.vecdot(offsets, mean.normals), "Displacement along the normal")
        return ax
    backgrounds = layout.arrange_shapes([shapes[1]] * len(shapes))
    draw_outlines(ax, backgrounds, palette.LIGHT_GREY, 1)
    draw_links(ax, backgrounds, wireframe, palette.LIGHT_GREY)
    for column, colour in enumerate(_COLUMN_COLOURS):
        draw_shapes(ax, arranged_shapes[column::3], colour)
        draw_links(ax, arranged_shapes[column::3], wireframe, colour)
    draw_labels(ax, arranged_shapes[1], wireframe)
    return ax


def variance(model: ShapeModel, count: int = 10, *, ax: Axes | None = None) -> Axes:
    """Plot the explained variance ratio of the first `count` modes, and its cumulative sum."""
    return draw_variance_chart(_select_nonempty_modes(model, count), get_or_create_axes(ax, 5, 3.4))


def draw_variance_chart(display_modes: DisplayModes, ax: Axes) -> Axes:
    ratios = display_modes.variance_ratios[: len(display_modes.displacements)]
    mode_numbers = np.arange(1, len(ratios) + 1)
    bars = ax.bar(mode_numbers, ratios, color=palette.BLUE)
    (line,) = ax.plot(mode_numbers, ratios.cumsum(), "o-", color=palette.VERMILION, markersize=4, clip_on=False)
    ax.set_ylim(0, 1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(ax, {"Per mode": bars[0], "Cumulative": line}, **LEGEND_ABOVE)
    return style_chart_axes(ax, display_modes.label_prefix, "Explained variance")


def samples(
    model: ShapeModel,
    count: int = 12,
    *,
    columns: int | None = None,
    rng: Rng = None,
    links: Links | None = None,
    view: View = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `count` random instances of `model` in a grid of `columns` columns."""
    validate_type("model", model, ShapeModel)
    validate_integer("count", count, minimum=1)
    wireframe = create_wireframe(model.reference, model.examples, links)
    return draw_gallery(model.sample(count, rng), (), wireframe, columns, view, ax)


def _select_nonempty_modes(model: ShapeModel, count: int) -> DisplayModes:
    validate_type("model", model, ShapeModel)
    validate_integer("count", count, minimum=1)
    if model.rank == 0:
        raise InputError("model has rank 0, because its examples have identical shapes; expected at least one mode")
    return select_display_modes(model, count)
