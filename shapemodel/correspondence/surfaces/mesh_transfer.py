"""The final round: the template is registered to every specimen, and carries the output mesh onto it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.aligned_set import align_specimens
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.correspondence.result import Correspondence
from shapemodel.correspondence.surfaces.nonrigid_icp import Registration
from shapemodel.correspondence.surfaces.output_mesh import EmbeddedMesh
from shapemodel.correspondence.surfaces.pose_selection import (
    PosePolicy,
    PoseSelection,
    search_both_handednesses,
    select_pose,
)
from shapemodel.correspondence.surfaces.specimen import PartMeshes, SampledSpecimen
from shapemodel.correspondence.surfaces.surface_projection import ProjectionTarget
from shapemodel.correspondence.surfaces.template import SpecimenTemplate
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.parallel import Progress, map_specimens


class Transfer(NamedTuple):
    """What all specimens share: the `template`, the pose `policy`, and the output mesh of each part."""

    template: SpecimenTemplate
    policy: PosePolicy
    meshes: Sequence[EmbeddedMesh]


class TransferResult(NamedTuple):
    """The output mesh of each of a specimen's `parts`, with the frame and winding of its input, and diagnostics."""

    parts: list[Shape]
    is_mirror_image: bool
    is_ambiguous: bool
    mean_distance: float = 0.0
    flipped_fraction: float = 0.0

    def measure_quality(self, targets: Sequence[ProjectionTarget]) -> TransferResult:
        """Measure the distance to the `targets` and the fraction of flipped triangles."""
        pairs = list(zip(targets, self.parts, strict=True))
        distances = [target.measure_distance(part) for target, part in pairs]
        flipped_count = sum(target.count_flipped_triangles(part) for target, part in pairs)
        return self._replace(
            mean_distance=float(np.average(distances, weights=[target.mesh.measure for target in targets])),
            flipped_fraction=flipped_count / sum(len(part.cells) for part in self.parts),
        )


def transfer_meshes(
    transfer: Transfer, meshes: PartMeshes, specimens: Mapping[str, SampledSpecimen], *, jobs: int, progress: Progress
) -> dict[str, TransferResult]:
    """Transfer the output meshes to all `specimens`, which are the samples of `meshes`."""
    items = {specimen_id: (specimen_id, meshes[specimen_id], specimens[specimen_id]) for specimen_id in meshes}
    label = "Registering the surfaces"
    return dict(map_specimens(_transfer_to_specimen, items, transfer, jobs=jobs, progress=progress, label=label))


def anchor_to_reference(
    transfer: Transfer, specimen_id: str, meshes: Sequence[Shape], specimen: SampledSpecimen
) -> Transfer:
    """Adjust the offsets of the output meshes, which are the reference's own, so that they map onto themselves."""
    _, registered = _register_meshes(transfer, specimen_id, specimen)
    anchored = []
    for embedded, mesh, surface, (registration, part) in zip(
        transfer.meshes, meshes, specimen.parts, registered, strict=True
    ):
        inverse = (surface.frame @ registration.pose).inverse()
        anchored.append(embedded._replace(offsets=embedded.offsets + inverse(mesh.points) - inverse(part.points)))
    return transfer._replace(meshes=anchored)


def build_correspondence(
    results: Mapping[str, TransferResult], mesh: Shape, options: CorrespondenceOptions, target_points: Array | None
) -> Correspondence:
    """Align the `results`, which share the cells and labels of `mesh`, to `target_points` or to their own mean."""
    points = np.empty((len(results), len(mesh), 3))
    for index, vertices in enumerate(mesh.part_vertex_indices):
        points[:, vertices] = [result.parts[index].points for result in results.values()]
    mirror_images = tuple(specimen_id for specimen_id, result in results.items() if result.is_mirror_image)
    aligned = align_specimens(
        list(results),
        points,
        mesh.cells,
        keep_size=options.keep_size,
        mirrored_ids=mirror_images if options.mirror else (),
        target_points=target_points,
    )
    return Correspondence(
        replace(aligned, cell_labels=mesh.cell_labels, part_names=mesh.part_names),
        {
            "gap": np.array([result.mean_distance for result in results.values()]),
            "flipped": np.array([result.flipped_fraction for result in results.values()]),
        },
        mirror_images=mirror_images,
        ambiguous=tuple(specimen_id for specimen_id, result in results.items() if result.is_ambiguous),
    )


def _transfer_to_specimen(transfer: Transfer, item: tuple[str, Sequence[Shape], SampledSpecimen]) -> TransferResult:
    """Register the template to one specimen, and project the output mesh of each part onto it."""
    specimen_id, meshes, specimen = item
    selection, registered = _register_meshes(transfer, specimen_id, specimen)
    targets = list(map(ProjectionTarget, meshes))
    parts = [target.project(part) for target, (_, part) in zip(targets, registered, strict=True)]
    return TransferResult(parts, selection.is_mirror_image, selection.is_ambiguous).measure_quality(targets)


def _register_meshes(
    transfer: Transfer, specimen_id: str, specimen: SampledSpecimen
) -> tuple[PoseSelection, list[tuple[Registration, Shape]]]:
    """Select the pose, and return each part's registration and its unprojected output mesh in the input frame."""
    template, policy = transfer.template.exclude_specimen(specimen_id), transfer.policy
    selection = select_pose(template, policy, specimen, search_both_handednesses(template, policy, specimen))
    registered = []
    for part, start, target, mesh in zip(
        template.parts, selection.candidate.registrations, specimen.parts, transfer.meshes, strict=True
    ):
        registration = part.register(start, target, slice(1, None))
        points = (target.frame @ registration.pose)(mesh(part.compute_vertices(registration.coefficients)))
        winding = registration.normal_orientation * registration.pose.handedness
        registered.append((registration, Shape(points, mesh.cells[:, ::winding])))
    return selection, registered
