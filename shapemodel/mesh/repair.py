"""Repair of scanned or exported triangle meshes: seams, degenerate triangles, small components and winding."""

import numpy as np

from shapemodel.errors import emit_warning
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.cells import compute_area_vectors, compute_cell_measures
from shapemodel.geometry.shape import Shape
from shapemodel.mesh.topology import (
    find_twin_half_edges,
    label_cell_components,
    label_components,
    remove_unused_vertices,
)
from shapemodel.mesh.welding import find_first_equal_rows

_MIN_COMPONENT_AREA_RATIO = 0.02  # relative to the largest component; smaller ones are scanning artefacts
_MAX_REMOVED_AREA_FRACTION = 0.1  # small components with a larger total area are patches of the object
_MIN_REPORTED_AREA_FRACTION = 1e-4


def clean_mesh(mesh: Shape) -> Shape:
    """Weld seams, remove degenerate and duplicate triangles and small components, and orient the normals outward."""
    cells = find_first_equal_rows(mesh.points)[mesh.cells]
    corners = np.sort(cells, axis=1)
    is_first = find_first_equal_rows(corners) == np.arange(len(cells))
    cells = cells[(np.diff(corners, axis=1) > 0).all(axis=1) & is_first]
    areas = compute_cell_measures(mesh.points, cells)

    components = label_cell_components(cells)
    is_small = find_small_components(np.bincount(components, areas))[components]
    if (fraction := areas[is_small].sum() / areas.sum()) > _MIN_REPORTED_AREA_FRACTION:
        emit_warning(f"removed small disconnected components with {100 * fraction:.2g}% of the area")
    return orient_outward(remove_unused_vertices(mesh.points, cells[~is_small]))


def find_small_components(areas: Array) -> Array:
    """Return the mask of the components, given by their `areas`, that are scanning artefacts."""
    is_small = areas < _MIN_COMPONENT_AREA_RATIO * areas.max()
    return np.asarray(is_small & (areas[is_small].sum() < _MAX_REMOVED_AREA_FRACTION * areas.sum()))


def orient_outward(mesh: Shape) -> Shape:
    """Wind the triangles of each component consistently, with a positive signed volume about `mesh.centroid`."""
    cell_count, origins = len(mesh.cells), mesh.cells.ravel()
    first, twin = find_twin_half_edges(mesh.cells)
    # The orientation double cover: a node per triangle and winding, joined to the consistently wound neighbours.
    offsets = cell_count * (origins[first] == origins[twin])
    first, twin = first // 3, twin // 3
    sheets = label_components(
        2 * cell_count, np.r_[first, first + cell_count], np.r_[twin + offsets, twin + cell_count - offsets]
    )
    front, back = sheets[:cell_count], sheets[cell_count:]
    volumes = np.vecdot(compute_area_vectors(mesh.points, mesh.cells), mesh.points[mesh.cells[:, 0]] - mesh.centroid)
    sheet_volumes = np.bincount(sheets, np.r_[volumes, -volumes])
    front_volumes, back_volumes = sheet_volumes[front], sheet_volumes[back]
    is_reversed = np.where(front_volumes == back_volumes, front > back, front_volumes < back_volumes)
    return Shape(mesh.points, np.where(is_reversed[:, None], mesh.cells[:, ::-1], mesh.cells))
