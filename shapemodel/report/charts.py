"""Embedding of matplotlib figures in a page."""

import base64
import io
from collections.abc import Callable

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def render_chart(draw: Callable[..., Axes], width: float, height: float) -> str:
    """Return the SVG data URI of what `draw(ax=…)` draws in a figure of `width` × `height` inches."""
    figure, file = Figure((width, height), layout="constrained"), io.BytesIO()
    draw(ax=figure.add_subplot())
    with rc_context({"svg.hashsalt": "shapemodel"}):  # a fixed salt and no date make the output reproducible
        figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
    return _create_data_uri("image/svg+xml", file)


def render_image_figure(draw: Callable[..., Figure], width: float, height: float) -> str:
    """Return the JPEG data URI of what `draw(figure=…)` draws over an image, in `width` × `height` inches."""
    file = io.BytesIO()
    figure = draw(figure=Figure((width, height), layout="constrained"))
    figure.savefig(file, format="jpeg", dpi=150, pil_kwargs={"quality": 85})
    return _create_data_uri("image/jpeg", file)


def _create_data_uri(media_type: str, file: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.getvalue()).decode()}"
