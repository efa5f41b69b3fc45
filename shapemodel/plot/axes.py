"""Creation and styling of axes, legends and colour bars."""

from collections.abc import Mapping
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError

LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties for user-supplied strings, in which `$` must not start mathtext."""

LEGEND_BELOW: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 4, "columnspacing": 1.2}
LEGEND_RIGHT: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
LEGEND_ABOVE: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 3}

_MAX_LABEL_LENGTH = 32  # characters; longer labels shrink the axes under constrained layout
_MAX_LEGEND_ROW_COUNT = 20


def get_or_create_axes(ax: Axes | None, width: float = 6.0, height: float = 4.2) -> Axes:
    """Return `ax` or, if it is None, the axes of a new figure of `width` × `height` inches."""
    validate_type("ax", ax, Axes | None)
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=(width, height), dpi=150, layout="constrained").add_subplot()
    if ax.name != "rectilinear":
        raise InputError(f"ax must be rectilinear axes; got projection={ax.name!r}. Use view= to rotate a 3D shape")
    return ax


def style_shape_axes(ax: Axes) -> Axes:
    """Set equal aspect, fit the limits to the data and hide the frame."""
    ax.set_aspect("equal")
    ax.margins(0.03)
    ax.autoscale_view()
    ax.set_axis_off()
    return ax


def style_chart_axes(ax: Axes, x_label: str, y_label: str) -> Axes:
    """Label both axes and hide the top and right spines."""
    ax.set_xlabel(x_label, **LITERAL_TEXT)
    ax.set_ylabel(y_label, **LITERAL_TEXT)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def add_legend(ax: Axes, handles: Mapping[str, Artist], **legend_options: Any) -> None:
    """Add a legend of `handles`, keyed by label."""
    options: dict[str, Any] = {"ncols": 1 + (len(handles) - 1) // _MAX_LEGEND_ROW_COUNT, **legend_options}
    # Labels are set afterwards, because matplotlib omits those that start with an underscore.
    legend = ax.legend(list(handles.values()), [" "] * len(handles), frameon=False, fontsize="small", **options)
    for text, label in zip(legend.get_texts(), handles, strict=True):
        text.set(text=truncate_label(label), **LITERAL_TEXT)


def add_colour_bar(ax: Axes, colour_scale: ScalarMappable, label: str) -> None:
    colour_bar = ax.figure.colorbar(colour_scale, cax=ax.inset_axes((1.03, 0.2, 0.025, 0.6)))
    colour_bar.set_label(label, fontsize="small")
    colour_bar.ax.tick_params(labelsize="small")


def truncate_label(label: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Replace the middle of a label longer than `max_length` by an ellipsis, since ids mostly differ at their ends."""
    end_length = (max_length - 1) // 2
    return label if len(label) <= max_length else f"{label[:end_length]}…{label[-end_length:]}"
