"""Figures of sets of shapes: superimposed, or side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.analysis.group_comparison import GroupComparison
from shapemodel.checks.arguments import validate_integer, validate_type
from shapemodel.checks.shapes import ShapesLike, as_shapes
from shapemodel.errors import InputError
from shapemodel.geometry.shape import Shape
from shapemodel.plot import palette
from shapemodel.plot.axes import (
    LEGEND_RIGHT,
    LITERAL_TEXT,
    add_legend,
    get_or_create_axes,
    style_shape_axes,
    truncate_label,
)
from shapemodel.plot.grid_layout import GridLayout, centre_shapes
from shapemodel.plot.groups import group_ids
from shapemodel.plot.primitives import draw_labels, draw_links, draw_outlines, draw_shapes, draw_signed_surfaces
from shapemodel.plot.projection import View, compute_view_matrix, project_shape
from shapemodel.plot.wireframe import NO_WIREFRAME, Links, Wireframe, create_wireframe

MAX_CAPTION_LENGTH = 18  # characters that fit in a grid cell

_CAPTION_FRACTION = 0.2  # of the longer side of a shape


def overlay(
    shapes: ShapesLike | AlignedSet,
    groups: Mapping[str, str] | None = None,
    *,
    links: Links | None = None,
    view: View = None,
    ax: Axes | None = None,
) -> Axes:
    """Superimpose shapes without aligning them. Surfaces are drawn as their vertices.

    Parameters
    ----------
    shapes : dict, list or AlignedSet
    groups : dict, optional
        The group of each id, which selects its colour. Links are drawn on the mean of each group.
    """
    specimens, wireframe = _as_specimens(shapes, links)
    return _draw_overlay(specimens, groups, wireframe, view, ax)


def gallery(
    shapes: ShapesLike | AlignedSet,
    *,
    columns: int | None = None,
    links: Links | None = None,
    view: View = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw shapes in a grid of `columns` columns at one scale, with the ids of a dict or an AlignedSet."""
    specimens, wireframe = _as_specimens(shapes, links)
    captions = list(specimens) if isinstance(shapes, Mapping | AlignedSet) else []
    return draw_gallery(list(specimens.values()), captions, wireframe, columns, view, ax)


def group_means(
    comparison: GroupComparison, *, links: Links | None = None, view: View = None, ax: Axes | None = None
) -> Axes:
    """Superimpose the mean shapes of the groups of `compare_groups`.

    Surfaces are drawn side by side, coloured by their displacement along the normal from the average of the means.
    """
    validate_type("comparison", comparison, GroupComparison)
    means = list(comparison.means.values())
    average = means[0].with_points(np.mean([mean.points for mean in means], axis=0))
    if average.kind != "surface":
        wireframe = create_wireframe(average, comparison.aligned, links)
        return _draw_overlay(comparison.means, {name: name for name in comparison.means}, wireframe, view, ax)
    ax, arranged_means = _arrange_in_grid(means, list(comparison.means), None, view, ax, right_margin=0.9)
    displacements = np.vecdot([mean.points - average.points for mean in means], average.normals)
    draw_signed_surfaces(ax, arranged_means, displacements, "Difference from average")
    return ax


def draw_gallery(
    shapes: Sequence[Shape],
    captions: Sequence[str],
    wireframe: Wireframe,
    column_count: int | None,
    view: View,
    ax: Axes | None,
) -> Axes:
    """Draw `shapes` in a grid. Only the first has landmark labels."""
    ax, arranged_shapes = _arrange_in_grid(shapes, captions, column_count, view, ax)
    draw_shapes(ax, arranged_shapes)
    draw_links(ax, arranged_shapes, wireframe, palette.BLUE)
    draw_labels(ax, arranged_shapes[0], wireframe)
    return ax


def compute_overlay_opacity(shape_count: int) -> float:
    return float(np.clip(2.5 / np.sqrt(shape_count), 0.08, 0.9))


def _arrange_in_grid(
    shapes: Sequence[Shape],
    captions: Sequence[str],
    column_count: int | None,
    view: View,
    ax: Axes | None,
    right_margin: float = 0.0,
) -> tuple[Axes, list[Shape]]:
    """Set up axes with one captioned cell per shape. Return them, and the projected shapes in their cells."""
    if column_count is None:
        column_count = int(np.ceil(np.sqrt(len(shapes))))
    validate_integer("columns", column_count, minimum=1)
    view_matrix, row_count = compute_view_matrix(shapes[0], view), -(-len(shapes) // column_count)
    centred_shapes = [centre_shapes([project_shape(shape, view_matrix)])[0] for shape in shapes]
    layout = GridLayout.from_shapes(centred_shapes, row_count, column_count, _CAPTION_FRACTION * bool(captions))
    ax = layout.set_up_axes(ax, right_margin=right_margin)
    arranged_shapes = layout.arrange_shapes(centred_shapes)
    font_size = min(8, 60 / max(column_count, row_count))
    style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "top", **LITERAL_TEXT}
    for index, caption in enumerate(captions):
        anchor = layout.cell_size[0] * (index % column_count), arranged_shapes[index].points[:, 1].min()
        ax.annotate(truncate_label(caption, MAX_CAPTION_LENGTH), anchor, (0, -3), size=font_size, **style)
    return ax, arranged_shapes


def _draw_overlay(
    specimens: Mapping[str, Shape], groups: Mapping[str, str] | None, wireframe: Wireframe, view: View, ax: Axes | None
) -> Axes:
    first_shape = next(iter(specimens.values()))
    view_matrix, ids_by_group = compute_view_matrix(first_shape, view), group_ids(list(specimens), groups)
    is_surface, opacity = first_shape.kind == "surface", compute_overlay_opacity(len(specimens))
    line_width = 0.4 if is_surface else 1.5 * opacity**0.5
    ax, handles = get_or_create_axes(ax, 6, 5), {}
    for group_index, (group, ids) in enumerate(ids_by_group.items()):
        shapes = [project_shape(specimens[specimen_id], view_matrix) for specimen_id in ids]
        colour = palette.get_colour(group_index)
        style: dict[str, Any] = (
            {"linestyle": palette.get_line_style(group_index)}
            if first_shape.kind == "curve"
            else {"marker": palette.get_marker(group_index)}
        )
        handles[group] = draw_outlines(ax, shapes, colour, line_width, alpha=opacity, rasterized=is_surface, **style)
        if wireframe.labels or len(wireframe.edges):
            mean = shapes[0].with_points(np.mean([shape.points for shape in shapes], axis=0))
            draw_links(ax, [mean], wireframe, colour)
            if group_index == 0:
                draw_labels(ax, mean, wireframe)
    if groups is not None:
        add_legend(ax, handles, **LEGEND_RIGHT)
    return style_shape_axes(ax)


def _as_specimens(shapes: ShapesLike | AlignedSet, links: Links | None) -> tuple[dict[str, Shape], Wireframe]:
    """Return the shapes by id, and their common wireframe."""
    if isinstance(shapes, AlignedSet):
        return shapes.get_shapes(), create_wireframe(shapes.mean, shapes, links)
    specimens = as_shapes([shapes] if isinstance(shapes, Shape) else shapes)
    if not specimens:
        raise InputError("shapes is empty; expected at least one shape")
    point_counts = {len(shape) for shape in specimens.values()}
    if len(point_counts) == 1:
        return specimens, create_wireframe(next(iter(specimens.values())), None, links)
    if links is not None:
        raise InputError(
            f"links requires shapes with equal point counts; got {min(point_counts)} to {max(point_counts)}"
        )
    return specimens, NO_WIREFRAME
