"""Figures of a posterior's mean and credible band over the observation."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.path import Path
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import validate_integer, validate_type
from shapemodel.checks.shapes import ShapeLike, as_shape
from shapemodel.errors import InputError
from shapemodel.fitting.bands import Band
from shapemodel.fitting.posterior import Posterior
from shapemodel.geometry.arrays import Array, as_float_array
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.imaging.image import Image, as_image
from shapemodel.plot import palette
from shapemodel.plot.axes import LEGEND_BELOW, add_colour_bar, add_legend, get_or_create_axes, style_shape_axes
from shapemodel.plot.image_crop import crop_to_rgb
from shapemodel.plot.primitives import (
    draw_outlines,
    draw_points,
    draw_surface,
    draw_wireframe,
    fill_path,
    find_visible_points,
)
from shapemodel.plot.projection import View, compute_box_centre, compute_view_matrix, project_shape
from shapemodel.plot.wireframe import Links, Wireframe, create_wireframe

_UNIT_CIRCLE = np.exp(2j * np.pi * np.arange(33) / 32)
_MAX_VECTOR_POINT_COUNT = 5000  # more markers are rasterised in vector formats
_MAX_IMAGE_SIDE = 2000  # pixels; the resolution of a printed figure


def posterior(
    posterior: Posterior,
    *,
    level: float = 0.9,
    simultaneous: bool = False,
    draws: int = 0,
    truth: ShapeLike | None = None,
    image: Image | ArrayLike | None = None,
    links: Links | None = None,
    view: View = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the posterior mean, its band and the observed points, in the observation's frame.

    Parameters
    ----------
    posterior : Posterior
    level, simultaneous
        As in `Posterior.band`. A surface is coloured by the band's half-width.
    draws : int
        The number of posterior draws to add, for curves and point sets.
    truth : Shape or array, optional
        The ground truth. A true surface is drawn next to the mean.
    image : Image or array, optional
        The background, for a fit in its pixel coordinates.
    """
    validate_type("posterior", posterior, Posterior)
    validate_integer("draws", draws, minimum=0)
    mean = posterior.mean
    wireframe = create_wireframe(mean, posterior.model.examples, links)
    credible_band = posterior.band(level, simultaneous=simultaneous)
    ax = _draw_band(credible_band, posterior.observed, truth, image, wireframe, view, ax)
    if draws > 0 and mean.kind != "surface":
        view_matrix = compute_view_matrix(mean, view)
        shapes = [mean.with_points(points @ view_matrix) for points in posterior.draws(draws)]
        draw_outlines(ax, shapes, palette.BLUE, 0.4, alpha=0.5, zorder=1.5)
    return ax


def band(
    band: Band,
    *,
    observed: ArrayLike | None = None,
    truth: ShapeLike | None = None,
    image: Image | ArrayLike | None = None,
    links: Links | None = None,
    view: View = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a `Band` and any `observed` points, `(point_count, dimension)`. See `posterior` for the other options."""
    validate_type("band", band, Band)
    observed_points = as_float_array("observed", [] if observed is None else observed)
    if observed_points.size and observed_points.shape[1:] != (band.centre.dimension,):
        raise InputError(
            f"observed must have shape (point_count, {band.centre.dimension}); got {observed_points.shape}"
        )
    return _draw_band(band, observed_points, truth, image, create_wireframe(band.centre, None, links), view, ax)


def compute_band_path(shape: Shape, radii: Array) -> Path:
    """Return the union of the discs of `radii` at the vertices of `shape`, and of their hulls along its segments.

    All subpaths are anticlockwise, so that one nonzero fill covers the union uniformly. The region between two offset
    curves would self-intersect at sharp corners.
    """
    centres = shape.points[:, 0] + 1j * shape.points[:, 1]
    polygon_sets = [centres[:, None] + radii[:, None] * _UNIT_CIRCLE]
    if shape.kind == "curve":
        starts, ends = shape.cells.T
        edges = shape.points[ends, :2] - shape.points[starts, :2]
        has_tangents = np.linalg.norm(edges, axis=1) > np.abs(radii[starts] - radii[ends])  # discs are not nested
        starts, ends, edges = starts[has_tangents], ends[has_tangents], edges[has_tangents]
        tangent_angles = np.arccos((radii[starts] - radii[ends]) / np.linalg.norm(edges, axis=1))
        right, left = (normalise_vectors(edges) @ [1, 1j]) * np.exp([-1j * tangent_angles, 1j * tangent_angles])
        corners = (starts, right), (ends, right), (ends, left), (starts, left), (starts, right)
        polygon_sets.append(
            np.column_stack([centres[indices] + radii[indices] * normal for indices, normal in corners])
        )
    vertex_sets = (np.stack([polygons.real, polygons.imag], axis=-1) for polygons in polygon_sets)
    return Path.make_compound_path(*map(Path.make_compound_path_from_polys, vertex_sets))


def _draw_band(
    band: Band,
    observed_points: Array,
    truth: ShapeLike | None,
    image: Image | ArrayLike | None,
    wireframe: Wireframe,
    view: View,
    ax: Axes | None,
) -> Axes:
    """Observed points of another dimension than the band, as in a fit through a camera, are omitted."""
    dimension, view_matrix = band.centre.dimension, compute_view_matrix(band.centre, view)
    if image is not None and dimension != 2:
        raise InputError(f"image requires a 2D shape; got a {dimension}D shape")
    background = None if image is None else as_image(image)
    mean = project_shape(band.centre, view_matrix)
    true_shape = None if truth is None else project_shape(_as_truth(truth, band.centre), view_matrix)
    points = observed_points @ view_matrix if observed_points.shape[1:] == (dimension,) else np.empty((0, 3))
    ax = get_or_create_axes(ax, 6, 5)
    if background is not None:
        _draw_image(ax, background)
    handles: dict[str, Artist] = {}
    if mean.kind == "surface":
        _draw_surface_band(ax, mean, band, true_shape)
        points = points[find_visible_points(points, mean)]
    else:
        handles["Mean"] = draw_outlines(ax, [mean], palette.BLUE, 1.5)
        band_path = compute_band_path(mean, band.half_width)
        handles[f"{100 * band.level:g}% band"] = fill_path(ax, band_path, to_rgba(palette.SKY, 0.4))
        draw_wireframe(ax, mean, wireframe, palette.BLUE)
        if true_shape is not None:
            colour = palette.BLACK if image is None else palette.ORANGE
            handles["Truth"] = draw_outlines(ax, [true_shape], colour, 1.1, linestyle=(0, (3, 1.5)))
    if len(points):
        marker_size = float(np.clip(22 / np.sqrt(len(points)), 1.5, 7))
        handles["Observed"] = draw_points(
            ax, points, palette.VERMILION, marker_size, zorder=3, rasterized=len(points) > _MAX_VECTOR_POINT_COUNT
        )
    if handles:
        add_legend(ax, handles, **LEGEND_BELOW)
    return style_shape_axes(ax)


def _as_truth(truth: ShapeLike, mean: Shape) -> Shape:
    """Convert `truth` to a Shape. An array of the same shape as `mean.points` gets the cells of `mean`."""
    if not isinstance(truth, Shape | dict) and as_float_array("truth", truth).shape == mean.points.shape:
        truth = mean.with_points(as_float_array("truth", truth))
    shape = as_shape(truth, mean.closed)
    if shape.dimension != mean.dimension:
        raise InputError(f"truth must be {mean.dimension}D like the fit; got a {shape.dimension}D shape")
    return shape


def _draw_surface_band(ax: Axes, mean: Shape, band: Band, true_shape: Shape | None) -> None:
    colour_scale = ScalarMappable(Normalize(0, band.half_width.max() or 1), palette.SEQUENTIAL)
    draw_surface(ax, mean, colour_scale.to_rgba(band.half_width))
    add_colour_bar(ax, colour_scale, f"Half-width of the {100 * band.level:g}% band")
    if true_shape is None:
        return
    offset = mean.points[:, 0].max() - true_shape.points[:, 0].min() + 0.2 * mean.radius
    true_shape = true_shape.with_points(true_shape.points + np.array([offset, 0, 0]))
    if true_shape.kind == "surface":
        draw_surface(ax, true_shape)
    else:
        draw_points(ax, true_shape.points, palette.GREY, 1.5)
    for title, shape in (("Mean", mean), ("Truth", true_shape)):
        x, y = compute_box_centre(shape.points)[0], ax.dataLim.y1 + 0.05 * mean.radius
        ax.text(x, y, title, ha="center", va="bottom")


def _draw_image(ax: Axes, image: Image) -> None:
    pixels, ((left, top), (right, bottom)) = crop_to_rgb(image, (0, 0), (image.width, image.height), _MAX_IMAGE_SIDE)
    ax.imshow(pixels, origin="upper", extent=(left, right, bottom, top))
