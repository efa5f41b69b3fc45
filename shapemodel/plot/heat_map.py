"""A labelled matrix of non-negative values, drawn as colours."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from shapemodel.geometry.arrays import Array
from shapemodel.plot import palette
from shapemodel.plot.axes import LITERAL_TEXT, add_colour_bar, get_or_create_axes, truncate_label

_MAX_LABELLED_SIZE = 15  # rows; smaller cells have no room for text
_DARK_CELL_FRACTION = 0.6  # of the largest value; a darker cell gets white text


def draw_heat_map(
    ax: Axes | None,
    values: Array,
    cell_labels: Mapping[tuple[int, int], str],
    row_names: Sequence[str],
    column_names: Sequence[str],
    quantity: str,
) -> Axes:
    """Draw the square matrix `values`, in which NaN is blank, with `cell_labels` by row and column index."""
    side = min(2.8 + 0.45 * len(values), 10)
    ax = get_or_create_axes(ax, side + 1.2, side)
    image = ax.imshow(values, palette.SINGLE_HUE, vmin=0, vmax=np.nanmax(values) or 1)
    if len(values) <= _MAX_LABELLED_SIZE:
        for (row_index, column_index), label in cell_labels.items():
            is_dark = values[row_index, column_index] > _DARK_CELL_FRACTION * np.nanmax(values)
            colour = "white" if is_dark else palette.BLACK
            ax.text(column_index, row_index, label, color=colour, ha="center", va="center", size="small")
    ticks = range(len(values))
    ax.set_xticks(
        ticks, list(map(truncate_label, column_names)), rotation=40, ha="right", rotation_mode="anchor", **LITERAL_TEXT
    )
    ax.set_yticks(ticks, list(map(truncate_label, row_names)), **LITERAL_TEXT)
    ax.set_frame_on(False)
    add_colour_bar(ax, image, quantity)
    return ax
