"""Drawing of shapes that are already in view coordinates (see `projection`)."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection, TriMesh
from matplotlib.colors import CenteredNorm, to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.tri import Triangulation

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.cells import compute_area_vectors
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.plot import palette
from shapemodel.plot.axes import LITERAL_TEXT, add_colour_bar
from shapemodel.plot.wireframe import Wireframe

_LIGHT_DIRECTION = normalise_vectors(np.array([-0.35, 0.45, 0.82]))  # upper left, in front of the scene
_AMBIENT_INTENSITY = 0.35
_MAX_UNOUTLINED_MARKER_SIZE = 5  # typographic points; larger markers get a white edge for contrast
_FILL_OPACITY = 0.1


def draw_shapes(ax: Axes, shapes: Sequence[Shape], colour: str = palette.BLUE, line_width: float = 1.3) -> None:
    """Draw `shapes`, which may differ in kind. A surface is shaded, and a closed planar curve is filled."""
    filled = [shape for shape in shapes if shape.kind == "curve" and shape.closed and not np.ptp(shape.points[:, 2])]
    if polygons := [part.points[:, :2] for shape in filled for part in shape.parts()]:
        ax.add_collection(PolyCollection(polygons, facecolors=to_rgba(colour, _FILL_OPACITY), linewidths=0))
    for kind, group in groupby(shapes, attrgetter("kind")):
        if kind == "surface":
            for mesh in group:
                draw_surface(ax, mesh)
        else:
            draw_outlines(ax, list(group), colour, line_width)


def draw_outlines(ax: Axes, shapes: Sequence[Shape], colour: str, line_width: float = 1.3, **style: Any) -> Artist:
    """Draw curves as lines, or the points of other shapes as markers, in one artist. Return a legend handle."""
    if shapes[0].kind != "curve":
        return draw_points(ax, np.concatenate([shape.points for shape in shapes]), colour, 3 * line_width, **style)
    parts = [part for shape in shapes for part in (shape.parts() if shape.part_count > 1 else [shape])]
    lines = [np.concatenate([part.points, part.points[: int(part.closed)]])[:, :2] for part in parts]
    ax.add_collection(LineCollection(lines, colors=colour, linewidths=line_width, joinstyle="round", **style))
    return Line2D([], [], color=colour, linewidth=max(line_width, 1), linestyle=style.get("linestyle", "-"))


def draw_points(ax: Axes, points: Array, colour: str, marker_size: float, **style: Any) -> Artist:
    """Draw `points`, `(n, 2)` or `(n, 3)`, as markers. Return a legend handle."""
    marker_style: dict[str, Any] = {
        "linestyle": "",
        "marker": style.get("marker", "o"),
        "color": colour,
        "markeredgecolor": "white",
    }
    edge_width = 0.7 if marker_size > _MAX_UNOUTLINED_MARKER_SIZE else 0
    ax.plot(points[:, 0], points[:, 1], markersize=marker_size, markeredgewidth=edge_width, **(style | marker_style))
    return Line2D([], [], markersize=max(marker_size, 6), **marker_style)


def draw_links(ax: Axes, shapes: Sequence[Shape], wireframe: Wireframe, colour: str, line_width: float = 0.8) -> None:
    """Draw the edges of `wireframe` on each of `shapes`."""
    if len(wireframe.edges):
        segments = [segment for shape in shapes for segment in shape.points[wireframe.edges, :2]]
        ax.add_collection(LineCollection(segments, colors=colour, linewidths=line_width, zorder=1.5))


def draw_labels(ax: Axes, shape: Shape, wireframe: Wireframe) -> None:
    """Write the labels of `wireframe` next to the points of `shape`."""
    for label, (x, y) in zip(wireframe.labels, shape.points[:, :2], strict=False):
        ax.annotate(label, (x, y), (2.5, 2.5), textcoords="offset points", size="x-small", zorder=4, **LITERAL_TEXT)


def draw_wireframe(ax: Axes, shape: Shape, wireframe: Wireframe, colour: str = palette.GREY) -> None:
    """Draw the links and the labels of `wireframe` on `shape`."""
    draw_links(ax, [shape], wireframe, colour)
    draw_labels(ax, shape, wireframe)


def fill_path(ax: Axes, path: Path, colour: tuple[float, float, float, float]) -> Artist:
    """Fill a `path` of closed polygons with an RGBA colour. Return a legend handle."""
    ax.add_artist(PathPatch(path, facecolor=colour, linewidth=0))  # `add_patch` iterates over vertices in Python
    ax.update_datalim(np.asarray(path.vertices)[path.codes != Path.CLOSEPOLY])
    return Patch(facecolor=colour, linewidth=0)


def draw_surface(ax: Axes, mesh: Shape, colours: Array | str | None = None) -> None:
    """Draw a shaded surface by the painter's algorithm, rasterised in vector formats.

    `colours` is one colour or an RGBA array `(vertex_count, 4)`; by default each labelled part has its own colour.
    """
    if colours is None:
        colours = to_rgba_array(palette.PART_COLOURS)[mesh.vertex_part_indices % len(palette.PART_COLOURS)]
    shaded_colours = to_rgba_array(colours) * np.ones((len(mesh), 1))
    shaded_colours[:, :3] *= _compute_vertex_intensities(mesh)[:, None]
    depth_order = np.argsort(mesh.points[mesh.cells, 2].sum(axis=1))
    triangles = Triangulation(mesh.points[:, 0], mesh.points[:, 1], mesh.cells[depth_order])
    ax.add_collection(TriMesh(triangles, facecolors=shaded_colours, rasterized=True), autolim=False)
    ax.update_datalim(mesh.points[:, :2])


def draw_signed_surfaces(ax: Axes, meshes: Sequence[Shape], values: Array, label: str) -> None:
    """Draw `meshes` coloured by `values`, `(mesh_count, vertex_count)`, on one diverging scale with a colour bar."""
    colour_scale = ScalarMappable(CenteredNorm(0, 1.2 * np.abs(values).max() or 1), palette.DIVERGING)
    for mesh, vertex_values in zip(meshes, values, strict=True):
        draw_surface(ax, mesh, colour_scale.to_rgba(vertex_values))
    add_colour_bar(ax, colour_scale, label)


def find_visible_points(points: Array, mesh: Shape) -> Array:
    """Return a mask of the `points` that `mesh` does not occlude, from a depth buffer a few triangles wide per cell."""
    cell_size = max(2 * np.sqrt(2 * mesh.cell_measures.mean()), mesh.radius / 15)
    grid_coordinates = np.concatenate([mesh.points, points])[:, :2] // cell_size
    cell_indices = np.unique(grid_coordinates[:, 0] + 1j * grid_coordinates[:, 1], return_inverse=True)[1]
    depth_buffer = np.full(len(cell_indices), -np.inf)
    np.maximum.at(depth_buffer, cell_indices[: len(mesh)], mesh.points[:, 2])
    return np.asarray(points[:, 2] > depth_buffer[cell_indices[len(mesh) :]] - 2 * cell_size)


def _compute_vertex_intensities(mesh: Shape) -> Array:
    """Return the area-weighted Lambertian intensity at each vertex. Lighting is two-sided."""
    area_vectors = compute_area_vectors(mesh.points, mesh.cells)
    intensities = (np.sign(area_vectors[:, 2:]) * area_vectors @ _LIGHT_DIRECTION).clip(0)
    areas = np.linalg.norm(area_vectors, axis=1)
    intensity_sums, area_sums = mesh.sum_at_vertices(np.column_stack([intensities, areas])).T
    diffuse_intensities = intensity_sums / np.where(area_sums > 0, area_sums, 1)
    return np.asarray(_AMBIENT_INTENSITY + (1 - _AMBIENT_INTENSITY) * diffuse_intensities)
