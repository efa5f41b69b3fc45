"""Three orthogonal slices of a volume, with the contour of a fitted surface and its band."""

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from shapemodel.checks.arguments import validate_type
from shapemodel.checks.shapes import ShapeLike, as_shape
from shapemodel.errors import InputError
from shapemodel.fitting.bands import Band
from shapemodel.fitting.posterior import Posterior
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.image import Volume
from shapemodel.plot import palette
from shapemodel.plot.axes import LITERAL_TEXT, truncate_label

# The title of each view, and the LPS directions that point right and up in it (radiological convention).
_VIEWS = {
    "Axial": np.array([[1, 0, 0], [0, -1, 0]]),
    "Coronal": np.array([[1, 0, 0], [0, 0, 1]]),
    "Sagittal": np.array([[0, 1, 0], [0, 0, 1]]),
}
_CONTOUR_COLOURS = (palette.SKY, palette.ORANGE, palette.GREEN, palette.PURPLE)  # visible on dark and light grey
_TRUTH_COLOUR = "#E0003C"
_BAND_OPACITY = 0.35
_RESOLUTION = 200  # samples along each side of a slice
_RELATIVE_WIDTH = 1.3  # of a slice, relative to the longest side of the surface's bounding box
_WINDOW_PERCENTILES = (1, 99)


def slices(
    posterior: Posterior | Band,
    volume: Volume,
    *,
    level: float = 0.9,
    truth: ShapeLike | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw the axial, coronal and sagittal slice through a fitted surface, with its contour and its band.

    Parameters
    ----------
    posterior : Posterior or Band
        Of a surface, in the physical coordinates of `volume`.
    volume : Volume
    level : float
        Of the band, if `posterior` is a `Posterior`.
    truth : Shape, optional
        The true surface, which is drawn as a red line.
    figure : Figure, optional
        An empty figure to draw in.
    """
    validate_type("posterior", posterior, Posterior | Band)
    validate_type("volume", volume, Volume)
    band = posterior if isinstance(posterior, Band) else posterior.band(level)
    surface, true_surface = band.centre, None if truth is None else as_shape(truth)
    for shape in (surface, true_surface):
        if shape is not None and (shape.kind != "surface" or shape.dimension != 3):
            raise InputError(f"slices are drawn of surfaces in 3D; got {shape!r}")
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(9, 3.6), dpi=150, layout="constrained")
    lower, upper = surface.points.min(axis=0), surface.points.max(axis=0)
    coordinates = _RELATIVE_WIDTH * (upper - lower).max() * np.linspace(-0.5, 0.5, _RESOLUTION)
    plane_points = np.stack(np.meshgrid(coordinates, coordinates), axis=-1)
    origins = [surface.centroid + ((lower + upper) / 2 - surface.centroid) @ axes.T @ axes for axes in _VIEWS.values()]
    points = np.array([origin + plane_points @ axes for origin, axes in zip(origins, _VIEWS.values(), strict=True)])
    indices = np.moveaxis(volume.grid.compute_indices(points)[..., ::-1], -1, 0)
    intensities = scipy.ndimage.map_coordinates(volume.voxels, indices, order=1, mode="nearest")
    is_inside = volume.grid.contains_points(points)
    window = np.percentile(intensities[is_inside] if is_inside.any() else intensities, _WINDOW_PERCENTILES)
    extent = (coordinates[0], coordinates[-1], coordinates[0], coordinates[-1])
    band_colours = _compute_band_colours(band, points)
    for index, (ax, (title, axes)) in enumerate(zip(figure.subplots(1, 3), _VIEWS.items(), strict=True)):
        values = np.where(is_inside[index], intensities[index], window[0])
        ax.imshow(values, "gray", vmin=window[0], vmax=window[1], origin="lower", extent=extent)
        ax.imshow(band_colours[index], origin="lower", extent=extent)
        for part_index, part in enumerate(surface.parts()):
            _draw_contour(ax, part, origins[index], axes, _get_contour_colour(part_index), 1.2)
        if true_surface is not None:
            _draw_contour(ax, true_surface, origins[index], axes, _TRUTH_COLOUR, 0.5)
        normal_axis = int(np.abs(axes).sum(axis=0).argmin())
        ax.set_title(f"{title}, {'xyz'[normal_axis]} = {origins[index][normal_axis]:.4g}", fontsize="medium")
        ax.set_axis_off()
    _add_legend(figure, band, has_truth=true_surface is not None)
    return figure


def _get_contour_colour(part_index: int) -> str:
    return _CONTOUR_COLOURS[part_index % len(_CONTOUR_COLOURS)]


def _compute_band_colours(band: Band, points: Array) -> Array:
    """Compute RGBA values `(..., 4)` that are translucent at the `points`, `(..., 3)`, within the band."""
    from shapemodel.spatial.closest_points import find_closest_points

    surface, queries = band.centre, points.reshape(-1, 3)
    closest = find_closest_points(surface, queries)
    part_colours = np.array([to_rgba(_get_contour_colour(index)) for index in range(surface.part_count)])
    colours = part_colours[surface.vertex_part_indices[closest.vertices[:, 0]]]
    colours[:, 3] = _BAND_OPACITY * (closest.distances <= closest.barycentric_points.interpolate(band.half_width))
    return np.asarray(colours.reshape(*points.shape[:-1], 4))


def _draw_contour(ax: Axes, surface: Shape, origin: Array, axes: Array, colour: str, width: float) -> None:
    """Draw the intersection of `surface` with the plane through `origin` that the rows of `axes` span."""
    starts = (surface.points - origin)[surface.cells]
    ends = np.roll(starts, 1, axis=1)
    start_heights, end_heights = starts @ np.cross(*axes), ends @ np.cross(*axes)
    is_cut = (start_heights > 0) != (end_heights > 0)  # two edges of each triangle that the plane cuts
    fractions = start_heights[is_cut] / (start_heights - end_heights)[is_cut]
    segments = ((starts[is_cut] + fractions[:, None] * (ends - starts)[is_cut]) @ axes.T).reshape(-1, 2, 2)
    ax.add_collection(LineCollection(list(segments), colors=colour, linewidths=width), autolim=False)


def _add_legend(figure: Figure, band: Band, *, has_truth: bool) -> None:
    labels = [f"Mean of {truncate_label(name)}" for name in band.centre.part_names] or ["Mean"]
    handles = [Line2D([], [], color=_get_contour_colour(index)) for index in range(len(labels))]
    entries = dict[str, Line2D | Patch](zip(labels, handles, strict=True))
    entries[f"{100 * band.level:g}% band"] = Patch(color=_get_contour_colour(0), alpha=_BAND_OPACITY, linewidth=0)
    if has_truth:
        entries["Truth"] = Line2D([], [], color=_TRUTH_COLOUR, linewidth=0.8)
    legend = figure.legend(
        list(entries.values()), list(entries), loc="outside lower center", ncols=6, frameon=False, fontsize="small"
    )
    for text in legend.get_texts():
        text.set(**LITERAL_TEXT)
