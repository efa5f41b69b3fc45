"""Correspondence between a surface's contour generator and an observed silhouette."""

from typing import NamedTuple

import numpy as np

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.imaging.rendering import rasterise_triangles
from shapemodel.imaging.silhouette import Silhouette
from shapemodel.mesh.topology import encode_half_edges

_MATCH_COUNT = 120  # in each direction, for one view
_NORMAL_WEIGHT = 0.035  # in contour radii: the distance that is equivalent to a unit difference of normals
_RASTER_SIZE = 300  # pixels across the projected surface, for the visibility test
_VISIBILITY_OFFSET = 1.0  # raster pixels outside an edge: more than the rounding to a pixel centre


class MeshEdges(NamedTuple):
    """The triangles `cells` of a mesh, its `edges`, `(e, 2)`, and the `opposite_vertices` of each edge, `(e, 2)`.

    A boundary edge has the same opposite vertex twice.
    """

    cells: Indices
    edges: Indices
    opposite_vertices: Indices

    @staticmethod
    def from_cells(cells: Indices) -> MeshEdges:
        keys = encode_half_edges(cells).ravel()
        first = np.unique(keys, return_index=True)[1]
        last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
        starts, ends, opposites = (np.roll(cells, -shift, axis=1).ravel() for shift in range(3))
        return MeshEdges(
            cells, np.column_stack([starts[first], ends[first]]), opposites[np.column_stack([first, last])]
        )


class ContourMatches(NamedTuple):
    """Points of a surface, each matched to a tangent line of the contour in one view.

    Attributes
    ----------
    sites : BarycentricPoints
        On edges of the surface.
    pixels, normals : (m, 2) arrays
        A point on each line, and its outward normal.
    weights : (m,) array
        They sum to ½ for each direction of matching.
    """

    sites: BarycentricPoints
    pixels: Array
    normals: Array
    weights: Array


def match_contour(points: Array, mesh: MeshEdges, silhouette: Silhouette) -> ContourMatches | None:
    """Match the contour to the nearest visible generator edges of the surface `points`, `(n, 3)`, and vice versa.

    Returns None if the surface is partly behind the camera, or has no generator edge within the image.
    """
    pixels = silhouette.camera(points)
    if np.isnan(pixels).any():
        return None
    edges, edge_normals = find_contour_generator(pixels, mesh)
    starts, ends = pixels[edges.T]
    midpoints, vectors = (starts + ends) / 2, ends - starts
    (inside_indices,) = np.nonzero(silhouette.contains_pixels(midpoints))
    if not len(inside_indices):
        return None
    normal_weight = _NORMAL_WEIGHT * silhouette.radius
    edge_features = np.hstack([midpoints, normal_weight * edge_normals])
    contour_features = np.hstack([silhouette.points, normal_weight * silhouette.normals])

    contour_indices = select_even_indices(len(contour_features), _MATCH_COUNT)
    nearest_edges = _find_nearest_rows(contour_features[contour_indices], edge_features)
    offsets, directions = silhouette.points[contour_indices] - starts[nearest_edges], vectors[nearest_edges]
    fractions = (np.vecdot(offsets, directions) / np.vecdot(directions, directions)).clip(0, 1)

    edge_indices = inside_indices[select_even_indices(len(inside_indices), _MATCH_COUNT)]
    nearest_points = _find_nearest_rows(edge_features[edge_indices], contour_features)
    lengths = np.linalg.norm(vectors[edge_indices], axis=1)

    fractions = np.concatenate([fractions, np.full(len(edge_indices), 0.5)])
    sites = BarycentricPoints(edges[np.r_[nearest_edges, edge_indices]], np.column_stack([1 - fractions, fractions]))
    weights = np.concatenate([np.full(len(contour_indices), 1 / len(contour_indices)), lengths / lengths.sum()]) / 2
    matched_indices = np.r_[contour_indices, nearest_points]
    return ContourMatches(sites, silhouette.points[matched_indices], silhouette.normals[matched_indices], weights)


def find_contour_generator(pixels: Array, mesh: MeshEdges) -> tuple[Indices, Array]:
    """Return the edges `(k, 2)` that bound the projected mesh `pixels`, `(n, 2)`, and their outward normals `(k, 2)`.

    Both triangles of such an edge project to the same side of it, and no triangle covers its other side.
    """
    edge_indices, normals = _find_fold_edges(pixels, mesh.edges, mesh.opposite_vertices)
    edges, margin = mesh.edges[edge_indices], 2 * _VISIBILITY_OFFSET
    endpoints = pixels[edges]
    lower, extent = endpoints.min(axis=(0, 1)), np.ptp(endpoints, axis=(0, 1))
    zoom = _RASTER_SIZE / extent.max()
    width, height = np.ceil(zoom * extent + 2 * margin).astype(int).tolist()
    mask = rasterise_triangles(zoom * pixels + (margin - zoom * lower), mesh.cells, height, width)
    probes = zoom * (endpoints.mean(axis=1) - lower) + margin + _VISIBILITY_OFFSET * normals
    columns, rows = np.rint(probes).astype(np.intp).T
    is_visible = ~mask[rows, columns]
    return edges[is_visible], normals[is_visible]


@compile_function(error_model="numpy")
def _find_fold_edges(pixels: Array, edges: Indices, opposite_vertices: Indices) -> tuple[Indices, Array]:
    """Return the indices of the edges whose triangles lie on one side, and the unit normals towards the other side."""
    indices, normals, count = np.empty(len(edges), np.intp), np.empty((len(edges), 2)), 0
    for index in range(len(edges)):
        x, y = pixels[edges[index, 0], 0], pixels[edges[index, 0], 1]
        dx, dy = pixels[edges[index, 1], 0] - x, pixels[edges[index, 1], 1] - y
        a, b = opposite_vertices[index, 0], opposite_vertices[index, 1]
        side_a = dx * (pixels[a, 1] - y) - dy * (pixels[a, 0] - x)
        side_b = dx * (pixels[b, 1] - y) - dy * (pixels[b, 0] - x)
        if side_a * side_b >= 0 and side_a + side_b != 0:
            factor = np.sign(side_a + side_b) / np.hypot(dx, dy)
            indices[count], normals[count, 0], normals[count, 1] = index, factor * dy, -factor * dx
            count += 1
    return indices[:count], normals[:count]


def _find_nearest_rows(queries: Array, rows: Array) -> Indices:
    """Return the index of the nearest of `rows` to each of `queries`. At these sizes a tree is slower."""
    return np.asarray((np.vecdot(rows, rows) / 2 - queries @ rows.T).argmin(axis=1))
