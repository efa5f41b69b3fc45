"""Groupwise correspondence of surfaces."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from shapemodel.alignment.pose_prior import MAX_TOLERANCE, PosePrior
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.correspondence.result import Correspondence
from shapemodel.correspondence.surfaces.common_region import average_planes, clip_training_set
from shapemodel.correspondence.surfaces.mdl_refinement import refine_training_set
from shapemodel.correspondence.surfaces.mesh_transfer import (
    Transfer,
    TransferResult,
    anchor_to_reference,
    build_correspondence,
    transfer_meshes,
)
from shapemodel.correspondence.surfaces.nonrigid_icp import count_stages
from shapemodel.correspondence.surfaces.output_mesh import MIN_VERTEX_COUNT, embed_mesh, select_output_meshes
from shapemodel.correspondence.surfaces.part_matching import match_parts, select_part_layout
from shapemodel.correspondence.surfaces.pose_selection import PosePolicy
from shapemodel.correspondence.surfaces.preparation import clean_specimens, sample_specimens
from shapemodel.correspondence.surfaces.recorded_state import RecordedState
from shapemodel.correspondence.surfaces.reference_selection import select_medoid
from shapemodel.correspondence.surfaces.specimen import PartMeshes, SampledSpecimen
from shapemodel.correspondence.surfaces.template import SpecimenTemplate, build_template
from shapemodel.correspondence.surfaces.training import train_template
from shapemodel.errors import InputError
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.mesh.clipping import Plane
from shapemodel.parallel import Progress, Rng, create_generator, limit_blas_threads

_MAX_TRAINING_COUNT = 40  # specimens from which the template is learned, so that time is linear in the set's size


def correspond_surfaces(
    shapes: Mapping[str, Shape],
    landmarks: Mapping[str, Landmarks],
    options: CorrespondenceOptions,
    *,
    rng: Rng,
    jobs: int,
    progress: Progress,
) -> Correspondence:
    """Resample all `shapes` with one mesh. `rng` selects the training specimens of a large set."""
    with limit_blas_threads():
        split_specimens = clean_specimens(shapes, jobs=jobs, progress=progress)
        layout = select_part_layout(split_specimens)
        if options.n_points is not None and options.n_points < MIN_VERTEX_COUNT * len(layout.meshes):
            raise InputError(f"n_points must be at least {MIN_VERTEX_COUNT} per surface part; got {options.n_points}")
        meshes = match_parts(layout, split_specimens, jobs=jobs, progress=progress)
        bounds: list[dict[str, list[Plane]]] = [{} for _ in layout.meshes]
        if not options.keep_boundaries:
            meshes, bounds = clip_training_set(meshes, layout.names, jobs=jobs, progress=progress)
        specimens = sample_specimens(meshes, landmarks, jobs=jobs, progress=progress)
        results, transfer, residuals = _register_set(meshes, specimens, options, rng, jobs, progress)
        description_lengths, uses_mdl = np.empty(0), options.method == "mdl"
        if uses_mdl:
            results, description_lengths = refine_training_set(results, meshes, options.mirror, progress)

    parts = [Shape(mesh.offsets, mesh.cells) for mesh in transfer.meshes]
    if layout.names:
        parts = list(map(Shape.with_label, parts, layout.labels, layout.names, strict=True))
    correspondence = build_correspondence(results, Shape.join(parts), options, None)
    planes = [average_planes(correspondence.aligned, part_bounds) for part_bounds in bounds]
    stage_counts, policy = [len(part.stages) for part in transfer.template.parts], transfer.policy
    state = RecordedState(stage_counts, residuals, planes, policy.is_chiral, policy.recorded_cost, uses_mdl)
    aligned = correspondence.aligned.with_state(state.to_arrays())
    return replace(correspondence, aligned=aligned, description_lengths=description_lengths)


def _register_set(
    meshes: PartMeshes,
    specimens: Mapping[str, SampledSpecimen],
    options: CorrespondenceOptions,
    rng: Rng,
    jobs: int,
    progress: Progress,
) -> tuple[dict[str, TransferResult], Transfer, list[float]]:
    """Select the reference, learn the template, and register it to all specimens. Returns each part's residual too."""
    selected = set(create_generator(rng).permutation(np.array(sorted(meshes), object))[:_MAX_TRAINING_COUNT])
    training = {key: specimens[key] for key in sorted(meshes) if key in selected}

    def register_from(reference_id: str) -> tuple[dict[str, TransferResult], Transfer, list[float]]:
        reference = {reference_id: specimens[reference_id]}
        transfer, residuals = _learn_transfer(meshes, training | reference, reference_id, options, jobs, progress)
        return transfer_meshes(transfer, meshes, specimens, jobs=jobs, progress=progress), transfer, residuals

    if options.reference is not None:
        return register_from(options.reference)
    outcome = register_from(select_medoid(training))
    mirror_images = sorted(key for key, result in outcome[0].items() if result.is_mirror_image)
    if 2 * len(mirror_images) > len(meshes):  # the medoid, which is chosen by rigid costs, has the rarer handedness
        return register_from(select_medoid({key: specimens[key] for key in mirror_images[:_MAX_TRAINING_COUNT]}))
    return outcome


def _learn_transfer(
    meshes: PartMeshes,
    training: Mapping[str, SampledSpecimen],
    reference_id: str,
    options: CorrespondenceOptions,
    jobs: int,
    progress: Progress,
) -> tuple[Transfer, list[float]]:
    """Build the output mesh and the template on the reference, and train the template."""
    reference = training[reference_id]
    output_meshes = select_output_meshes(meshes, reference_id, options)
    validate_limit("numbers in one array", 3 * len(meshes) * sum(map(len, output_meshes)))
    parts, embedded_meshes = [], []
    for index, (surface, mesh) in enumerate(zip(reference.parts, output_meshes, strict=True)):
        template_mesh, embedded = embed_mesh(mesh.with_points(surface.frame.inverse()(mesh.points)))
        stage_count = count_stages(np.median([len(specimen[index]) for specimen in meshes.values()]))
        parts.append(build_template(surface, template_mesh, stage_count))
        embedded_meshes.append(embedded)

    prior = PosePrior(reference.assembly.frame.rotation, MAX_TOLERANCE) if options.keep_pose else None
    template, policy, residuals = train_template(
        SpecimenTemplate(tuple(parts), reference.assembly),
        PosePolicy(mirror=options.mirror, prior=prior, keep_pose=options.keep_pose),
        training,
        jobs=jobs,
        progress=progress,
    )
    transfer = Transfer(template, policy, embedded_meshes)
    if options.reference is not None and output_meshes is meshes[reference_id]:
        transfer = anchor_to_reference(transfer, reference_id, meshes[reference_id], reference)
    return transfer, residuals
