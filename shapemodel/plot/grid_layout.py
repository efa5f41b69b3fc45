"""Layout of shapes in a grid on one axes, at a common scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.plot import palette
from shapemodel.plot.axes import LITERAL_TEXT, get_or_create_axes
from shapemodel.plot.projection import compute_box_centre

# As fractions of the longer side of the shapes' bounding box.
_CELL_PADDING = 0.12
_POINT_SET_PADDING = 0.25  # includes the landmark labels
_MIN_CELL_SIZE = (0.6, 0.35)  # the width that a caption needs, and the height that a row label needs

_CELL_INCHES = 1.7
_MAX_FIGURE_INCHES = 11.0


@dataclass(frozen=True)
class GridLayout:
    """Cells of `cell_size`, `(width, height)`, indexed from the top left. Point sets are separated by grid lines."""

    row_count: int
    column_count: int
    cell_size: Array
    has_grid_lines: bool

    @staticmethod
    def from_shapes(
        shapes: Sequence[Shape], row_count: int, column_count: int, caption_fraction: float = 0.0
    ) -> GridLayout:
        """Return a layout whose cells fit any of the centred `shapes`, plus `caption_fraction` of their longer side."""
        extent = 2 * np.max([np.abs(shape.points[:, :2]).max(axis=0) for shape in shapes], axis=0)
        longer_side, is_point_set = extent.max(), shapes[0].kind == "points"
        padding = _POINT_SET_PADDING if is_point_set else _CELL_PADDING
        relative_size = np.maximum(extent / longer_side, _MIN_CELL_SIZE) + padding + np.array([0, caption_fraction])
        return GridLayout(row_count, column_count, longer_side * relative_size, is_point_set)

    def move_to_cell(self, shape: Shape, row: int, column: int) -> Shape:
        return shape.with_points(shape.points + np.append(self.cell_size * [column, -row], 0))

    def arrange_shapes(self, shapes: Sequence[Shape]) -> list[Shape]:
        """Move `shapes` to successive cells, in row-major order."""
        return [self.move_to_cell(shape, *divmod(index, self.column_count)) for index, shape in enumerate(shapes)]

    def set_up_axes(
        self,
        ax: Axes | None,
        column_labels: Sequence[str] = (),
        row_labels: Sequence[str] = (),
        right_margin: float = 0.0,
    ) -> Axes:
        """Set the limits of `ax` to the grid, and label it. A new figure is `right_margin` inches wider."""
        grid_size = self.cell_size * [self.column_count, self.row_count]
        width, height = grid_size * min(_CELL_INCHES / self.cell_size.max(), _MAX_FIGURE_INCHES / grid_size.max())
        ax = get_or_create_axes(
            ax, width + 0.1 + 0.9 * bool(row_labels) + right_margin, height + 0.1 + 0.3 * bool(column_labels)
        )
        cell_width, cell_height = self.cell_size
        left, top = -cell_width / 2, cell_height / 2
        right, bottom = left + grid_size[0], top - grid_size[1]
        ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", frame_on=False)
        ax.set_xticks(cell_width * np.arange(len(column_labels)), column_labels, **LITERAL_TEXT)
        ax.set_yticks(-cell_height * np.arange(len(row_labels)), row_labels, **LITERAL_TEXT)
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        ax.grid(False)
        if self.has_grid_lines:
            xs, ys = (
                left + cell_width * np.arange(1, self.column_count),
                top - cell_height * np.arange(1, self.row_count),
            )
            ax.vlines(xs, bottom, top, palette.LIGHT_GREY, linewidths=0.6)
            ax.hlines(ys, left, right, palette.LIGHT_GREY, linewidths=0.6)
        return ax


def centre_shapes(shapes: Sequence[Shape]) -> list[Shape]:
    """Translate all `shapes` by one offset, so that their joint bounding box is centred on the origin."""
    centre = compute_box_centre(np.concatenate([shape.points for shape in shapes]))
    return [shape.with_points(shape.points - centre) for shape in shapes]
