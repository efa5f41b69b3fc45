"""A fit to silhouettes, drawn in each of its views."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError
from shapemodel.fitting.posterior import Posterior
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.rendering import rasterise_triangles
from shapemodel.imaging.silhouette import SILHOUETTES_KEY, Silhouette
from shapemodel.plot import palette
from shapemodel.plot.axes import LEGEND_BELOW, add_legend, get_or_create_axes, style_shape_axes

_RASTER_SIZE = 900  # pixels along the longer side of a view
_MARGIN = 0.12  # between views, relative to that side
_FILL_COLOUR = palette.PART_COLOURS[1]


def silhouettes(posterior: Posterior, *, ax: Axes | None = None) -> Axes:
    """Draw the silhouette of the posterior mean under the observed contour, for each view side by side.

    Parameters
    ----------
    posterior : Posterior
        Of a fit with a `SilhouetteLikelihood`.
    ax : Axes, optional
    """
    validate_type("posterior", posterior, Posterior)
    if SILHOUETTES_KEY not in posterior.metadata:
        raise InputError("posterior must be the result of a fit with a SilhouetteLikelihood")
    return draw_silhouettes(posterior.mean, posterior.metadata[SILHOUETTES_KEY], ax=ax)


def draw_silhouettes(surface: Shape, views: Sequence[Silhouette], ax: Axes | None = None) -> Axes:
    """Draw `surface` in each of `views`, which are scaled to a common size."""
    ax, left = get_or_create_axes(ax, 2 + 2 * len(views), 4.2), 0.0
    for number, view in enumerate(views, 1):
        pixels = view.camera(surface.points)
        lower, extent = _compute_bounds(np.vstack([pixels, view.points]))
        width, height = np.ceil(_RASTER_SIZE * extent / extent.max()).astype(int) + 1
        mask = rasterise_triangles((pixels - lower) * (_RASTER_SIZE / extent.max()), surface.cells, height, width)
        x, y = left + np.arange(width) / _RASTER_SIZE, -np.arange(height) / _RASTER_SIZE
        ax.contourf(x, y, mask, [0.5, 1], colors=[_FILL_COLOUR])
        contour = (view.points - lower) / extent.max()
        ax.plot(left + contour[:, 0], -contour[:, 1], ".", color=palette.VERMILION, markersize=3, markeredgewidth=0)
        ax.text(x.mean(), _MARGIN / 4, f"View {number}", horizontalalignment="center", fontsize="small")
        left = x[-1] + _MARGIN
    handles = {"Mean": Patch(color=_FILL_COLOUR), "Observed": Line2D([], [], color=palette.VERMILION)}
    add_legend(ax, handles, **LEGEND_BELOW)
    ax.use_sticky_edges = False
    return style_shape_axes(ax)


def _compute_bounds(pixels: Array) -> tuple[Array, Array]:
    lower = np.nanmin(pixels, axis=0)
    return lower, np.nanmax(pixels, axis=0) - lower
