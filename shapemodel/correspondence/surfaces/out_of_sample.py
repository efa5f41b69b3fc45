"""Correspondence of new surfaces with a model. Each result depends on the model and on that specimen only."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from shapemodel.alignment.pose_prior import PosePrior, get_pose_prior
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.correspondence.result import Correspondence
from shapemodel.correspondence.surfaces.common_region import clip_new_specimen
from shapemodel.correspondence.surfaces.mdl_refinement import refine_new_specimen
from shapemodel.correspondence.surfaces.mesh_transfer import Transfer, build_correspondence, transfer_meshes
from shapemodel.correspondence.surfaces.nonrigid_icp import SCHEDULE
from shapemodel.correspondence.surfaces.output_mesh import embed_mesh
from shapemodel.correspondence.surfaces.part_matching import SplitSpecimen, match_parts
from shapemodel.correspondence.surfaces.pose_selection import PosePolicy
from shapemodel.correspondence.surfaces.preparation import clean_specimens, sample_specimens
from shapemodel.correspondence.surfaces.recorded_state import RecordedState
from shapemodel.correspondence.surfaces.specimen import sample_specimen
from shapemodel.correspondence.surfaces.template import SpecimenTemplate, build_template
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.mesh.repair import orient_outward
from shapemodel.model.shape_model import ShapeModel
from shapemodel.parallel import Progress, limit_blas_threads, map_specimens
from shapemodel.spatial.closest_points import find_closest_points

_MAX_MODE_COUNT = 40  # of the model, in the template's prior
_MODE_INFLATION = 3.0  # of the model's standard deviations, so that the modes take precedence over the smooth kernel


def correspond_surfaces_to(
    model: ShapeModel,
    shapes: Mapping[str, Shape],
    landmarks: Mapping[str, Landmarks],
    options: CorrespondenceOptions,
    *,
    jobs: int,
    progress: Progress,
) -> Correspondence:
    """Resample `shapes` with the mesh of `model`, whose modes are added to the prior, and align them to its mean."""
    mean, examples = model.mean, model.examples
    state = RecordedState.from_arrays(examples.correspondence_state if examples else {}, mean.part_count, len(SCHEDULE))
    with limit_blas_threads():
        parts = list(map(orient_outward, mean.parts()))
        labels = tuple(mean.part_labels.tolist())
        layout = SplitSpecimen(parts, labels, mean.part_names) if len(parts) > 1 else SplitSpecimen(parts)
        split_specimens = clean_specimens(shapes, jobs=jobs, progress=progress)
        meshes = match_parts(layout, split_specimens, jobs=jobs, progress=progress)
        if any(state.planes):
            label = "Clipping to the model's region"
            meshes = dict(
                map_specimens(clip_new_specimen, meshes, parts, state.planes, jobs=jobs, progress=progress, label=label)
            )
        specimens = sample_specimens(meshes, landmarks, jobs=jobs, progress=progress)
        transfer = _build_transfer(model, parts, state, options)
    results = transfer_meshes(transfer, meshes, specimens, jobs=jobs, progress=progress)
    if examples is not None and state.uses_mdl:
        items, shared = {key: (results[key], meshes[key]) for key in results}, (examples, options.mirror)
        label = "Minimising the description length"
        results = dict(map_specimens(refine_new_specimen, items, *shared, jobs=jobs, progress=progress, label=label))
    return build_correspondence(results, mean, options, mean.points)


def _build_transfer(
    model: ShapeModel, parts: Sequence[Shape], state: RecordedState, options: CorrespondenceOptions
) -> Transfer:
    """Build the template from the outward-oriented `parts` of the model's mean, and from its leading modes."""
    specimen = sample_specimen(parts, Landmarks(model.names, model.landmarks.points))
    factor = _MODE_INFLATION * model.process.select_leading_modes(_MAX_MODE_COUNT).factor
    vertex_factor, landmark_factor = np.split(factor, [len(model.mean)])
    templates, embedded_meshes = [], []
    for index, (mesh, surface) in enumerate(zip(parts, specimen.parts, strict=True)):
        unit_mesh = mesh.with_points(surface.frame.inverse()(mesh.points))
        template_mesh, embedded = embed_mesh(unit_mesh)
        template = build_template(surface, template_mesh, state.stage_counts[index])
        locations = find_closest_points(unit_mesh, template.prior.mean[len(surface.landmarks) :]).barycentric_points
        site_factor = np.concatenate(
            [
                landmark_factor[model.landmarks.get_indices(surface.landmarks.names)],
                locations.interpolate(vertex_factor[model.mean.part_vertex_indices[index]]),
            ]
        )
        modes = site_factor.transpose(2, 0, 1) @ surface.frame.rotation / surface.frame.scale
        template = replace(template, prior=template.prior._replace(modes=np.ascontiguousarray(modes, np.float32)))
        templates.append(template.prepare_stages(state.residuals[index]))
        embedded_meshes.append(embedded)
    prior = get_pose_prior(model.examples, options.keep_pose)
    prior = prior and PosePrior(prior.rotation @ specimen.assembly.frame.rotation, prior.tolerance)
    policy = PosePolicy(state.is_chiral, options.mirror, prior, options.keep_pose, state.recorded_cost)
    return Transfer(SpecimenTemplate(tuple(templates), specimen.assembly), policy, embedded_meshes)
