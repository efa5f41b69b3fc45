"""Scatter plots of specimens: in the space of principal component scores, and against a covariate."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.tri import Triangulation

from shapemodel.analysis.regression import Regression
from shapemodel.analysis.scores import Scores
from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError, create_unknown_name_error
from shapemodel.geometry.arrays import Array, Indices, as_float_array
from shapemodel.geometry.shape import Shape
from shapemodel.plot import palette
from shapemodel.plot.axes import (
    LEGEND_RIGHT,
    LITERAL_TEXT,
    add_legend,
    get_or_create_axes,
    style_chart_axes,
    truncate_label,
)
from shapemodel.plot.groups import group_ids
from shapemodel.plot.primitives import draw_links, draw_shapes
from shapemodel.plot.projection import View, compute_box_centre, compute_view_matrix, project_shape
from shapemodel.plot.wireframe import Links, Wireframe, create_wireframe

_GRID_SIZE = 5  # background shapes along the longer axis
_CELL_FILL_FRACTION = 0.8
_MAX_MARKER_AREA = 36  # square typographic points


def morphospace(
    scores: Scores,
    groups: Mapping[str, str] | None = None,
    *,
    components: tuple[int, int] = (1, 2),
    names: Iterable[str] = (),
    links: Links | None = None,
    view: View = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot specimens by two principal component scores, over a grid of the shapes reconstructed at those scores.

    Parameters
    ----------
    scores : Scores
    groups : dict, optional
        The group of each id, which selects its colour and marker.
    components : pair of int
        1-based component numbers.
    names : iterable of str
        The ids to label, such as `scores.outliers`.
    links : pairs, optional
        Background landmark configurations are drawn as their links or, without links, as a triangulation.
    """
    validate_type("scores", scores, Scores)
    validate_type("names", names, Iterable)
    labelled_ids = [names] if isinstance(names, str) else list(map(str, names))
    if unknown_ids := [specimen_id for specimen_id in labelled_ids if specimen_id not in scores.ids]:
        raise create_unknown_name_error("specimen", unknown_ids[0], scores.ids)
    columns = _as_column_indices(components, len(scores.shares))
    positions = scores.coefficients[:, columns]
    spans = np.maximum(np.ptp(positions, axis=0), 2 * np.sqrt(scores.pca.variances[columns]))
    cell_size = spans.max() / (_GRID_SIZE - 0.5)
    cell_counts = np.maximum(np.ceil(spans / cell_size + 0.1), 2).astype(int)
    cell_offsets = np.array(list(product(*map(range, cell_counts)))) - (cell_counts - 1) / 2
    nodes = compute_box_centre(positions) + cell_size * cell_offsets

    ax = get_or_create_axes(ax, 7 + 1.5 * (groups is not None), 5.2)
    _draw_background_shapes(ax, scores, columns, nodes, cell_size, links, view)
    draw_grouped_scatter(ax, scores.ids, positions, groups)
    for specimen_id in labelled_ids:
        position = positions[scores.ids.index(specimen_id)]
        alignment = "right" if position[0] > nodes[:, 0].mean() else "left"
        label = truncate_label(specimen_id)
        ax.annotate(label, position, (0, 4), textcoords="offset points", ha=alignment, size="x-small", **LITERAL_TEXT)
    lower, upper = nodes[0] - cell_size / 2, nodes[-1] + cell_size / 2
    ax.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]), aspect="equal")
    ax.set_title("Background: shapes reconstructed from the two scores", loc="right", size="small", color=palette.GREY)
    return style_chart_axes(ax, *(f"PC {column + 1} ({scores.shares[column]:.1%})" for column in columns))


def regression(line: Regression, groups: Mapping[str, str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot each specimen's regression score against the covariate, with the fitted line.

    Parameters
    ----------
    line : Regression
        The result of `regress`.
    groups : dict, optional
        The group of each id, which selects its colour and marker.
    """
    validate_type("line", line, Regression)
    ax, limits = get_or_create_axes(ax), np.array([line.values.min(), line.values.max()])
    ax.plot(limits, (limits - line.centre) * np.linalg.norm(line.slope), color=palette.GREY)
    draw_grouped_scatter(ax, line.ids, np.column_stack([line.values, line.shape_scores]), groups)
    ax.set_title(f"R² = {line.effect.r_squared:.3f}, p = {line.p_value:.2g}", fontsize="medium")
    return style_chart_axes(ax, line.covariate, "Regression score")


def draw_grouped_scatter(ax: Axes, ids: Sequence[str], positions: Array, groups: Mapping[str, str] | None) -> None:
    """Draw one marker per id at `positions`, `(specimen_count, 2)`, with a legend unless `groups` is None."""
    indices = {specimen_id: index for index, specimen_id in enumerate(ids)}
    marker_area, handles = np.clip(300 / np.sqrt(len(ids)), 4, _MAX_MARKER_AREA), {}
    for group_index, (group, member_ids) in enumerate(group_ids(ids, groups).items()):
        x, y = positions[[indices[specimen_id] for specimen_id in member_ids]].T
        colour, marker = palette.get_colour(group_index), palette.get_marker(group_index)
        handles[group] = ax.scatter(
            x, y, marker_area, colour, marker=marker, edgecolors="white", linewidths=0.3, zorder=3
        )
    if groups is not None:
        add_legend(ax, handles, markerscale=np.sqrt(_MAX_MARKER_AREA / marker_area), **LEGEND_RIGHT)


def _as_column_indices(components: tuple[int, int], component_count: int) -> Indices:
    numbers = as_float_array("components", components)
    if numbers.shape != (2,) or len(np.intersect1d(numbers, np.arange(1, component_count + 1))) != 2:
        raise InputError(
            f"components must be two different integers from 1 to {component_count}; got components={components!r}"
        )
    return numbers.astype(np.intp) - 1


def _draw_background_shapes(
    ax: Axes, scores: Scores, columns: Indices, nodes: Array, cell_size: float, links: Links | None, view: View
) -> None:
    """Draw at each of `nodes`, `(node_count, 2)`, the shape with those scores on the components `columns`."""
    mean = scores.shape_at(np.zeros(0))
    view_matrix, coefficients = compute_view_matrix(mean, view), np.zeros((len(nodes), columns.max() + 1))
    coefficients[:, columns] = nodes
    shapes = [project_shape(scores.shape_at(row), view_matrix) for row in coefficients]
    scale = _CELL_FILL_FRACTION * cell_size / max(np.ptp(shape.points[:, :2], axis=0).max() for shape in shapes)
    shapes = [
        shape.with_points(scale * (shape.points - compute_box_centre(shape.points)) + np.append(node, 0))
        for node, shape in zip(nodes, shapes, strict=True)
    ]
    if mean.kind != "points":
        draw_shapes(ax, shapes, palette.LIGHT_GREY, 0.8)
        if mean.kind == "surface":  # reduces the contrast of the shading to that of the grey outlines
            ax.add_artist(Rectangle((0, 0), 1, 1, transform=ax.transAxes, color="white", alpha=0.6, zorder=2))
        return
    # Lines only: point markers would be confused with specimens.
    wireframe = create_wireframe(mean, scores.aligned, links)
    if len(wireframe.edges) == 0:
        wireframe = Wireframe((), _compute_delaunay_edges(project_shape(mean, view_matrix)))
    draw_links(ax, shapes, wireframe, palette.LIGHT_GREY, 0.6)


def _compute_delaunay_edges(shape: Shape) -> Indices:
    jitter = 1e-6 * shape.radius * np.random.default_rng(0).standard_normal((len(shape), 2))  # for collinear points
    x, y = (shape.points[:, :2] + jitter).T
    return np.asarray(Triangulation(x, y).edges)
