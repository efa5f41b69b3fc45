"""Connected components of triangle meshes, and the removal of those that another one encloses."""

from dataclasses import replace

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.cells import compute_cell_measures
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.mesh.repair import find_small_components, orient_outward
from shapemodel.mesh.topology import find_boundary_half_edges, label_cell_components, remove_unused_vertices
from shapemodel.mesh.welding import find_first_equal_rows
from shapemodel.spatial.closest_points import CellTree

_PROBE_COUNT = 50  # vertices tested per component
_MIN_INSIDE_FRACTION = 0.95  # of the probes; the sign test can fail near a crease or a hole
_MAX_OPENING_FRACTION = 0.1  # of the area: a cut long bone has 0.04, a hemisphere 0.5


def split_components(mesh: Shape) -> list[Shape]:
    """Return the connected components of `mesh`, unlabelled, in descending order of area."""
    components = label_cell_components(mesh.cells)
    if not components.any():
        return [Shape(mesh.points, mesh.cells)]
    groups = _group_cells(mesh.cells, components)
    order = np.argsort(-np.bincount(components, mesh.cell_measures), kind="stable")
    return [_extract_cells(mesh.points, groups[index]) for index in order]


def remove_enclosed_components(mesh: Shape) -> tuple[Shape, int]:
    """Remove the components that lie inside a closed or nearly closed component with the same label.

    Returns the remaining mesh, which is `mesh` itself if nothing is enclosed, and the number of components removed.
    Components that `clean_mesh` removes as small are not considered.
    """
    if mesh.kind != "surface" or mesh.dimension != 3 or not label_cell_components(mesh.cells).any():
        return mesh, 0
    cells = find_first_equal_rows(mesh.points)[mesh.cells]
    is_removed, removed_count = np.zeros(len(cells), dtype=bool), 0
    labels = np.zeros(len(cells)) if mesh.cell_labels is None else mesh.cell_labels
    for label in np.unique(labels):
        is_selected = labels == label
        components = label_cell_components(cells[is_selected])
        is_enclosed = _find_enclosed_components(Shape(mesh.points, cells[is_selected]), components)
        is_removed[is_selected] = is_enclosed[components]
        removed_count += int(is_enclosed.sum())
    if removed_count == 0:
        return mesh, 0
    remainder = remove_unused_vertices(mesh.points, mesh.cells[~is_removed])
    cell_labels = None if mesh.cell_labels is None else mesh.cell_labels[~is_removed]
    return replace(mesh, points=remainder.points, cells=remainder.cells, cell_labels=cell_labels), removed_count


def _group_cells(cells: Indices, components: Indices) -> list[Indices]:
    return np.split(cells[np.argsort(components, kind="stable")], np.bincount(components).cumsum()[:-1])


def _extract_cells(points: Array, cells: Indices) -> Shape:
    """Equivalent to `remove_unused_vertices`, in a time that does not depend on the number of `points`."""
    vertices, inverse = np.unique(cells, return_inverse=True)
    return Shape(points[vertices], inverse.reshape(cells.shape))


def _find_enclosed_components(mesh: Shape, components: Indices) -> Array:
    """Return a mask over the component indices, of which `components` `(m,)` has one per cell."""
    areas = np.bincount(components, mesh.cell_measures)
    cells = _group_cells(mesh.cells, components)
    probes = [mesh.points[group[select_even_indices(len(group), _PROBE_COUNT), 0]] for group in cells]
    lower, upper = (np.array([bound(points, axis=0) for points in probes]) for bound in (np.min, np.max))
    is_enclosed, is_ignored = np.zeros(len(areas), dtype=bool), find_small_components(areas) | (areas == 0)
    for outer in np.argsort(-areas):
        if is_enclosed[outer] or is_ignored[outer]:
            continue
        corners = mesh.points[cells[outer].ravel()]
        is_within_box = ((lower > corners.min(axis=0)) & (upper < corners.max(axis=0))).all(axis=1)
        candidates = [index for index in np.flatnonzero(is_within_box & ~is_enclosed & ~is_ignored) if index != outer]
        if candidates and _is_nearly_closed(shell := remove_unused_vertices(mesh.points, cells[outer])):
            shell = orient_outward(shell)
            tree = CellTree(shell)
            for inner in candidates:
                closest = tree.find_closest(None, probes[inner])
                normals = closest.barycentric_points.interpolate(shell.normals)
                is_inside = np.vecdot(probes[inner] - closest.points, normals) < 0
                is_enclosed[inner] = is_inside.mean() >= _MIN_INSIDE_FRACTION
    return is_enclosed


def _is_nearly_closed(mesh: Shape) -> bool:
    """Return whether the disc whose circumference is the total boundary length is small relative to the area."""
    length = compute_cell_measures(mesh.points, find_boundary_half_edges(mesh.cells)).sum()
    return bool(length**2 / (4 * np.pi) < _MAX_OPENING_FRACTION * mesh.measure)
