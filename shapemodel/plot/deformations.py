"""The figure of the displacement field between two corresponding shapes."""

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from shapemodel.checks.arguments import validate_number
from shapemodel.checks.shapes import ShapeLike, as_shape
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices, as_float_array
from shapemodel.geometry.shape import Shape
from shapemodel.plot import palette
from shapemodel.plot.axes import LEGEND_BELOW, add_colour_bar, add_legend, get_or_create_axes, style_shape_axes
from shapemodel.plot.primitives import draw_links, draw_outlines, draw_surface, draw_wireframe, find_visible_points
from shapemodel.plot.projection import View, compute_view_matrix, project_shape
from shapemodel.plot.wireframe import Links, create_wireframe

_ARROWS_PER_RADIUS = 12
_GRID_CELL_COUNT = 18  # along the longer side
_SAMPLES_PER_GRID_CELL = 8


def deformation(
    source: ShapeLike,
    target: ShapeLike,
    *,
    magnify: float = 1.0,
    grid: bool = True,
    links: Links | None = None,
    view: View = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw arrows from the points of `source` to the corresponding points of `target`, in the same frame.

    Parameters
    ----------
    source, target : Shape or (vertex_count, dimension) array
        A surface `source` is coloured by the length of the displacement.
    magnify : float
        The factor applied to the displacements.
    grid : bool
        For 2D shapes, also draw a grid warped by the thin-plate spline from `source` to `target`.
    links : pairs of int, optional
        1-based numbers of the landmarks to connect.
    """
    validate_number("magnify", magnify)
    source, target_points = as_shape(source), as_float_array("target", target)
    if target_points.shape != source.points.shape or not np.isfinite(target_points).all():
        raise InputError(
            f"target must have finite points of the source's shape {source.points.shape}; got {target_points.shape}"
        )
    view_matrix, wireframe = compute_view_matrix(source, view), create_wireframe(source, None, links)
    shape, displacements = project_shape(source, view_matrix), (target_points - source.points) @ view_matrix
    ax, arrow_spacing = get_or_create_axes(ax, 6, 5), shape.radius / _ARROWS_PER_RADIUS
    if shape.kind == "surface":
        lengths = np.linalg.norm(displacements, axis=1)
        colour_scale = ScalarMappable(Normalize(0, 1.5 * lengths.max() or 1), palette.SINGLE_HUE)
        draw_surface(ax, shape, colour_scale.to_rgba(lengths))
        add_colour_bar(ax, colour_scale, "Displacement")
        indices = _subsample_on_grid(shape.points, 1.5 * arrow_spacing)
        indices = indices[find_visible_points(shape.points[indices], shape)]
    else:
        indices = np.arange(len(shape)) if shape.kind == "points" else _subsample_on_grid(shape.points, arrow_spacing)
        if grid and source.dimension == 2:
            _draw_warped_grid(ax, shape, magnify * displacements)
        deformed_shape = shape.with_points(shape.points + magnify * displacements)
        handles = {
            "Source": draw_outlines(ax, [shape], palette.GREY),
            "Target" + f" (× {magnify:g})" * (magnify != 1): draw_outlines(ax, [deformed_shape], palette.BLUE),
        }
        draw_links(ax, [shape], wireframe, palette.GREY)
        draw_wireframe(ax, deformed_shape, wireframe, palette.BLUE)
        add_legend(ax, handles, **LEGEND_BELOW)
    origins, vectors = shape.points[indices, :2], magnify * displacements[indices, :2]
    ax.quiver(
        *origins.T, *vectors.T, color=palette.VERMILION, width=0.004, zorder=3, angles="xy", scale_units="xy", scale=1
    )
    ax.update_datalim(origins + vectors)
    return style_shape_axes(ax)


def _subsample_on_grid(points: Array, cell_size: float) -> Indices:
    """Return the index of one point per occupied cell of a regular grid."""
    return np.unique(points // cell_size, axis=0, return_index=True)[1]


def _draw_warped_grid(ax: Axes, shape: Shape, displacements: Array) -> None:
    points = (shape.points - shape.centroid)[:, :2] / shape.radius
    knot_indices = _subsample_on_grid(points, 0.5 / _ARROWS_PER_RADIUS)
    knots = points[knot_indices]
    if np.linalg.matrix_rank(knots - knots[0], tol=1e-6) < 2:
        return  # collinear knots do not determine a thin-plate spline
    spline = scipy.interpolate.RBFInterpolator(knots, displacements[knot_indices, :2], smoothing=1e-4)
    cell_size = np.ptp(points, axis=0).max() / (_GRID_CELL_COUNT - 2)
    cell_counts = np.ceil(np.ptp(points, axis=0) / cell_size).astype(int) + 2
    x, y = (
        minimum + cell_size * (np.arange(cell_count * _SAMPLES_PER_GRID_CELL + 1) / _SAMPLES_PER_GRID_CELL - 1)
        for minimum, cell_count in zip(points.min(axis=0), cell_counts, strict=True)
    )
    nodes = np.stack(np.meshgrid(x, y), axis=-1)
    lines = [*nodes[::_SAMPLES_PER_GRID_CELL], *nodes.swapaxes(0, 1)[::_SAMPLES_PER_GRID_CELL]]
    warped_lines = [Shape.curve(shape.centroid[:2] + shape.radius * line + spline(line), False) for line in lines]
    draw_outlines(ax, warped_lines, palette.LIGHT_GREY, 0.6, zorder=1)
