"""The mesh that all results share, and its attachment to the template."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.correspondence.surfaces.specimen import PartMeshes
from shapemodel.errors import emit_warning
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.shape import Shape
from shapemodel.mesh.decimation import decimate_mesh
from shapemodel.mesh.remeshing import remesh_surface
from shapemodel.spatial.closest_points import find_closest_points

MIN_VERTEX_COUNT = 4
_MAX_TEMPLATE_VERTEX_COUNT = 20_000  # each vertex stores the value of every eigenfunction
_DEFAULT_VERTEX_COUNTS = (1000, 5000)  # bounds on the inputs' median count; more vertices slow down fitting
_MAX_SOURCE_VERTEX_COUNT = 60_000  # a larger scan is decimated once, for both candidate meshes
_MIN_AREA_RATIO = 0.97  # remeshing retains over 98% of the area of a solid bone, and 88% of a mouse skull


class EmbeddedMesh(NamedTuple):
    """A mesh whose vertices have fixed `offsets` `(n, 3)` from `anchors` on the template's mesh."""

    anchors: BarycentricPoints
    offsets: Array
    cells: Indices

    def __call__(self, template_vertices: Array) -> Array:
        """Compute the vertices `(n, 3)` for the deformed `template_vertices`."""
        return self.anchors.interpolate(template_vertices) + self.offsets


def embed_mesh(mesh: Shape) -> tuple[Shape, EmbeddedMesh]:
    """Return the template's mesh, which is `mesh` unless that is too large, and the embedding of `mesh` in it."""
    if len(mesh) <= _MAX_TEMPLATE_VERTEX_COUNT:
        return mesh, EmbeddedMesh(BarycentricPoints.from_vertices(np.arange(len(mesh))), 0 * mesh.points, mesh.cells)
    decimated = decimate_mesh(mesh, _MAX_TEMPLATE_VERTEX_COUNT)
    closest = find_closest_points(decimated, mesh.points)
    return decimated, EmbeddedMesh(closest.barycentric_points, mesh.points - closest.points, mesh.cells)


def select_output_meshes(meshes: PartMeshes, reference_id: str, options: CorrespondenceOptions) -> Sequence[Shape]:
    """Return the output mesh of each part, on the reference. A named reference keeps its own, unless too large."""
    reference = meshes[reference_id]
    if options.n_points is not None:
        remeshed = _remesh_parts(reference, options.n_points)
        if (count := sum(map(len, remeshed))) != options.n_points:
            emit_warning(f"the topology of {reference_id} requires {count} vertices; got n_points={options.n_points}")
        return remeshed
    if options.reference is not None and sum(map(len, reference)) <= _MAX_TEMPLATE_VERTEX_COUNT:
        return reference
    return _select_default_meshes(reference, float(np.median([sum(map(len, parts)) for parts in meshes.values()])))


def _remesh_parts(meshes: Sequence[Shape], vertex_count: int) -> list[Shape]:
    """Remesh the reference's parts isotropically, with `vertex_count` vertices in total if their topology allows."""
    return list(map(remesh_surface, meshes, _distribute_vertices(meshes, vertex_count), strict=True))


def _select_default_meshes(meshes: Sequence[Shape], median_vertex_count: float) -> list[Shape]:
    """Remesh the reference's parts, except those with walls too thin for the default resolution."""
    meshes = [decimate_mesh(mesh, _MAX_SOURCE_VERTEX_COUNT) for mesh in meshes]
    remeshed = _remesh_parts(meshes, int(np.clip(median_vertex_count, *_DEFAULT_VERTEX_COUNTS)))
    max_counts = _distribute_vertices(meshes, _MAX_TEMPLATE_VERTEX_COUNT)
    selected = []
    for mesh, isotropic, max_count in zip(meshes, remeshed, max_counts, strict=True):
        # The area is compared after decimation, which removes the part of it that is due to scanner noise.
        is_adequate = isotropic.measure >= _MIN_AREA_RATIO * mesh.measure or 2 * len(mesh) < len(isotropic)
        detailed = isotropic if is_adequate else decimate_mesh(mesh, max_count)
        selected.append(isotropic if isotropic.measure >= _MIN_AREA_RATIO * detailed.measure else detailed)
    return selected


def _distribute_vertices(meshes: Sequence[Shape], vertex_count: int) -> list[int]:
    """Divide `vertex_count` in proportion to the areas of `meshes`, above the minimum for each."""
    cumulative = np.cumsum([0, *(mesh.measure for mesh in meshes)])
    limits = np.round((vertex_count - MIN_VERTEX_COUNT * len(meshes)) * cumulative / cumulative[-1])
    return [MIN_VERTEX_COUNT + int(count) for count in np.diff(limits)]
