"""The figure of specimens before and after correspondence."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.checks.arguments import validate_integer, validate_type
from shapemodel.checks.shapes import ShapesLike, as_shapes
from shapemodel.correspondence.result import Correspondence
from shapemodel.errors import create_unknown_name_error
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.plot import palette
from shapemodel.plot.axes import truncate_label
from shapemodel.plot.grid_layout import GridLayout, centre_shapes
from shapemodel.plot.primitives import draw_labels, draw_links, draw_outlines, draw_surface
from shapemodel.plot.projection import View, compute_view_matrix, project_shape
from shapemodel.plot.specimens import MAX_CAPTION_LENGTH, compute_overlay_opacity
from shapemodel.plot.wireframe import Links, create_wireframe

_MARKER_COUNT = 24  # per curve; the colours of more markers are indistinguishable
_CHECKERBOARD_CELLS_PER_RADIUS = 3


def correspondence(
    shapes: ShapesLike,
    found: Correspondence | AlignedSet,
    count: int = 5,
    *,
    links: Links | None = None,
    view: View = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw input specimens above their aligned versions, in which corresponding points have the same colour.

    Each input keeps its orientation, and is scaled to its aligned size.

    Parameters
    ----------
    shapes : dict or list
        The input of `correspond`.
    found : Correspondence or AlignedSet
        Its result, or a model's `examples`.
    count : int
        The number of specimens, evenly spaced through the set. For curves and point sets, a last column superimposes
        all specimens.
    """
    validate_type("found", found, Correspondence | AlignedSet)
    validate_integer("count", count, minimum=1)
    aligned = found if isinstance(found, AlignedSet) else found.aligned
    mean, aligned_shapes = aligned.mean, aligned.get_shapes()
    input_shapes = as_shapes(shapes, mean.closed)
    if missing_ids := [specimen_id for specimen_id in aligned.ids if specimen_id not in input_shapes]:
        raise create_unknown_name_error("shape", missing_ids[0], input_shapes)
    indices = select_even_indices(len(aligned), count)
    is_surface, view_matrix = mean.kind == "surface", compute_view_matrix(mean, view)
    wireframe = create_wireframe(mean, aligned, links)
    drawn_ids = [aligned.ids[index] for index in indices] if is_surface else aligned.ids
    scales = {key: pose.scale for key, pose in zip(aligned.ids, aligned.poses, strict=True)}
    input_row = [centre_shapes([project_shape(input_shapes[key], view_matrix / scales[key])])[0] for key in drawn_ids]
    aligned_row = centre_shapes([project_shape(aligned_shapes[key], view_matrix) for key in drawn_ids])
    captions = [
        truncate_label(aligned.ids[index], MAX_CAPTION_LENGTH) + "\n(reflected)" * int(aligned.mirrored[index])
        for index in indices
    ] + [f"All {len(aligned):,}"] * (not is_surface)
    layout = GridLayout.from_shapes(input_row + aligned_row, 2, len(captions))
    ax = layout.set_up_axes(ax, captions, ["Input", "Aligned"])
    ax.tick_params("x", labelsize="small")
    if is_surface:
        colours = _compute_checkerboard_colours(project_shape(mean, view_matrix))
        for column, (input_shape, aligned_shape) in enumerate(zip(input_row, aligned_row, strict=True)):
            draw_surface(ax, layout.move_to_cell(input_shape, 0, column))
            draw_surface(ax, layout.move_to_cell(aligned_shape, 1, column), colours)
        return ax
    for row, row_shapes in enumerate((input_row, aligned_row)):
        for column, index in enumerate(indices):
            shape = layout.move_to_cell(row_shapes[index], row, column)
            _draw_index_markers(ax, shape)
            draw_links(ax, [shape], wireframe, palette.GREY)
        superimposed_shapes = [layout.move_to_cell(shape, row, len(indices)) for shape in row_shapes]
        draw_outlines(ax, superimposed_shapes, palette.BLUE, 0.6, alpha=compute_overlay_opacity(len(row_shapes)))
    draw_labels(ax, layout.move_to_cell(aligned_row[0], 1, 0), wireframe)
    return ax


def _draw_index_markers(ax: Axes, shape: Shape) -> None:
    """Draw `shape` with evenly spaced vertices coloured by index. Vertex 0 has a larger marker."""
    indices = np.unique(np.linspace(0, len(shape) - 1, _MARKER_COUNT, dtype=int, endpoint=not shape.closed))
    colours = colormaps[palette.SEQUENTIAL](indices / len(shape))
    draw_outlines(ax, [shape], palette.GREY, 0.8)
    x, y = shape.points[indices, :2].T
    ax.scatter(x, y, np.where(indices, 13, 45), colours, linewidths=0, zorder=3)


def _compute_checkerboard_colours(mean: Shape) -> Array:
    """Return an RGBA colour per vertex of the projected `mean`: a horizontal gradient times a checkerboard."""
    x = mean.points[:, 0]
    colours = colormaps[palette.SEQUENTIAL](0.2 + 0.8 * (x - x.min()) / np.ptp(x))
    is_light = (mean.points[:, :2] * _CHECKERBOARD_CELLS_PER_RADIUS // mean.radius).sum(axis=1) % 2 == 0
    return np.asarray(np.where(is_light[:, None], (1 + colours) / 2, colours))
