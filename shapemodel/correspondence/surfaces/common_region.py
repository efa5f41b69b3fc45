"""Reduction of shafts that are cut at different heights to the region that all specimens have."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.correspondence.surfaces.partial_alignment import align_partially
from shapemodel.correspondence.surfaces.specimen import PartMeshes
from shapemodel.errors import InputError, emit_warning
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.mesh.clipping import Plane, clip_mesh, extrude_boundary
from shapemodel.mesh.components import split_components
from shapemodel.mesh.planar_cuts import PlanarCut, find_planar_cuts
from shapemodel.mesh.topology import find_boundary_vertices
from shapemodel.parallel import Progress, map_specimens
from shapemodel.spatial.closest_points import find_closest_points

_MIN_CLEARANCE = 0.5  # in cut radii: a flat face that is closer to another part is their interface
_SAME_END_COSINE = 0.5  # between the normals of cuts through the same end of a shape
_HEIGHT_TOLERANCE = 0.05  # in radii: cuts that agree within this distance need no clipping
_MIN_FRAGMENT_AREA_RATIO = 0.1  # to the largest component: smaller ones were split off by the clipping plane
_ON_PLANE_TOLERANCE = 1e-4  # in radii


class _CutMesh(NamedTuple):
    """The cleaned `mesh` of a part, and its planar `cuts`."""

    mesh: Shape
    cuts: Sequence[PlanarCut]

    def remove_cuts(self) -> Shape:
        """Return the mesh without its caps and jagged edges, with an open planar boundary at each cut."""
        return _clip_by_planes(self.mesh, [cut.inner_plane for cut in self.cuts])


def clip_training_set(
    meshes: PartMeshes, part_names: Sequence[str], *, jobs: int, progress: Progress
) -> tuple[PartMeshes, list[dict[str, list[Plane]]]]:
    """Reduce each part to its common region. Returns the meshes, and each part's bounding planes by specimen."""
    cuts = dict(map_specimens(_find_part_cuts, meshes, jobs=jobs, progress=progress, label="Detecting planar cuts"))
    descriptions = [f"the surfaces of part {name}" for name in part_names] or ["the surfaces"]
    results = [
        _clip_to_common_region({key: parts[index] for key, parts in cuts.items()}, description, jobs, progress)
        for index, description in enumerate(descriptions)
    ]
    return {key: [clipped[key] for clipped, _ in results] for key in meshes}, [bounds for _, bounds in results]


def clip_new_specimen(
    means: Sequence[Shape], planes: Sequence[Sequence[Plane]], meshes: Sequence[Shape]
) -> list[Shape]:
    """Clip the `meshes` of a new specimen's parts to the regions of the model's `means` that `planes` bound."""
    parts = zip(_find_part_cuts(meshes), means, planes, strict=True)
    return [_clip_to_model_region(part, mean, bounds) if bounds else part.mesh for part, mean, bounds in parts]


def average_planes(aligned: AlignedSet, bounds: Mapping[str, Sequence[Plane]]) -> list[Plane]:
    """Average the specimens' `bounds`, given in their input frames, in the frame of `aligned`."""
    poses = zip(aligned.ids, aligned.poses, strict=True)
    planes = [[plane.transform(pose.inverse()) for plane in bounds.get(key, ())] for key, pose in poses]
    return [Plane(point, normalise_vectors(normal)) for point, normal in np.mean(planes, axis=0)]


def _find_part_cuts(meshes: Sequence[Shape]) -> list[_CutMesh]:
    """Find the planar cuts of each of a specimen's parts, excluding flat interfaces between parts."""

    def is_exposed(cut: PlanarCut, mesh: Shape) -> bool:
        distances = (
            find_closest_points(other, cut.plane.point[None]).distances[0] for other in meshes if other is not mesh
        )
        return min(distances, default=np.inf) > _MIN_CLEARANCE * cut.radius

    return [_CutMesh(mesh, [cut for cut in find_planar_cuts(mesh) if is_exposed(cut, mesh)]) for mesh in meshes]


def _clip_to_common_region(
    specimens: Mapping[str, _CutMesh], description: str, jobs: int, progress: Progress
) -> tuple[dict[str, Shape], dict[str, list[Plane]]]:
    """Clip one part of all `specimens`, named by `description`, at each end where most of them are cut.

    Returns the meshes, and the planes that bound the common region in each specimen's frame; none without such an end.
    """
    meshes = {specimen_id: specimen.mesh for specimen_id, specimen in specimens.items()}
    cut_ids = sorted((key for key in specimens if specimens[key].cuts), key=lambda key: (meshes[key].radius, key))
    if 2 * len(cut_ids) <= len(specimens):
        return meshes, {specimen_id: [] for specimen_id in specimens}
    reference = specimens[cut_ids[(len(cut_ids) - 1) // 2]].remove_cuts()
    label = "Aligning the cuts"
    poses = dict(map_specimens(_align_specimen, specimens, reference, jobs=jobs, progress=progress, label=label))
    cuts = [_transform_cut(cut, poses[key]) for key in cut_ids for cut in specimens[key].cuts]
    planes, needs_clipping = [], False
    while cuts:
        end_cuts = [cut for cut in cuts if cut.plane.normal @ cuts[0].plane.normal > _SAME_END_COSINE]
        cuts = [cut for cut in cuts if cut.plane.normal @ cuts[0].plane.normal <= _SAME_END_COSINE]
        if 2 * len(end_cuts) > len(specimens):
            normal = normalise_vectors(np.sum([cut.plane.normal for cut in end_cuts], axis=0))
            mean_plane = Plane(end_cuts[0].plane.point, normal)
            lowest, highest = np.transpose([_measure_height_range(cut, mean_plane) for cut in end_cuts])
            planes.append(mean_plane.shift(lowest.min()))
            height_range = highest.max() - lowest.min()
            needs_clipping |= len(end_cuts) < len(specimens) or height_range > _HEIGHT_TOLERANCE * reference.radius
    bounds = {key: [plane.transform(poses[key].inverse()) for plane in planes] for key in specimens}
    if not needs_clipping:
        return meshes, bounds
    clipped = {key: _clip_by_planes(meshes[key], bounds[key]) for key in specimens}
    fractions = [clipped[key].measure / meshes[key].measure for key in specimens]
    emit_warning(
        f"{description} end in planar cuts at different heights, and were clipped to their common region, which is "
        f"{min(fractions):.0%} to {max(fractions):.0%} of their area; --keep-boundaries matches the cuts instead"
    )
    return clipped, bounds


def _clip_to_model_region(specimen: _CutMesh, mean: Shape, planes: Sequence[Plane]) -> Shape:
    """Clip a part of a new `specimen` to the region of the model's `mean` that `planes` bound.

    A shaft that ends below a plane is extruded to it, with a warning.
    """
    inverse = align_partially(specimen.remove_cuts(), _clip_by_planes(mean, planes)).inverse()
    tolerance, mesh = _HEIGHT_TOLERANCE * mean.radius * inverse.scale, specimen.mesh
    for plane in (plane.transform(inverse) for plane in planes):
        cut = next((cut for cut in specimen.cuts if cut.plane.normal @ plane.normal > _SAME_END_COSINE), None)
        lowest, highest = (0.0, np.inf) if cut is None else _measure_height_range(cut, plane)
        if cut is not None and lowest < -tolerance:
            mesh = _clip_by_planes(mesh, [cut.inner_plane])
            is_on_cut = np.abs(cut.inner_plane.compute_heights(mesh.points)) < _ON_PLANE_TOLERANCE * mesh.radius
            mesh = extrude_boundary(mesh, is_on_cut, plane.shift(max(highest, 0) + tolerance))
            emit_warning(
                f"the shaft ends {-lowest:.3g} short of the model's region, and was extruded to it; "
                "`fit` completes a fragment with its uncertainty"
            )
        if lowest < -tolerance or highest > tolerance or find_boundary_vertices(mean).any():
            mesh = _clip_by_planes(mesh, [plane])
    return mesh


def _align_specimen(reference: Shape, specimen: _CutMesh) -> Pose:
    return align_partially(specimen.remove_cuts(), reference)


def _transform_cut(cut: PlanarCut, pose: Pose) -> PlanarCut:
    return PlanarCut(cut.plane.transform(pose), cut.radius * pose.scale, cut.margin * pose.scale)


def _measure_height_range(cut: PlanarCut, plane: Plane) -> tuple[float, float]:
    """Return the lowest and highest signed distance from `plane` of the inner edge of `cut`, taken as a circle."""
    height = float(plane.compute_heights(cut.inner_plane.point))
    deviation = cut.radius * float(np.linalg.norm(np.cross(cut.plane.normal, plane.normal)))
    return height - deviation, height + deviation


def _clip_by_planes(mesh: Shape, planes: Sequence[Plane]) -> Shape:
    """Clip `mesh` by each of `planes`, and remove the small fragments that this disconnects."""
    for plane in planes:
        if plane.compute_heights(mesh.points).min() >= 0:
            raise InputError("the cut surfaces have no region in common; --keep-boundaries matches their cuts instead")
        components = split_components(clip_mesh(mesh, plane))
        min_area = _MIN_FRAGMENT_AREA_RATIO * components[0].measure
        mesh = Shape.join(component for component in components if component.measure > min_area)
    return mesh
