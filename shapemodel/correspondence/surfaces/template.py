"""The deformable template of each part, and its update from the registrations of the training specimens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.procrustes import estimate_pose
from shapemodel.correspondence.surfaces.deformation_prior import (
    DeformationPrior,
    evaluate_eigenfunctions,
    expand_smooth_kernel,
)
from shapemodel.correspondence.surfaces.nearest_neighbours import stack_oriented_points
from shapemodel.correspondence.surfaces.nonrigid_icp import (
    SCHEDULE,
    PreparedStage,
    Registration,
    prepare_stage,
    register_nonrigid,
)
from shapemodel.correspondence.surfaces.normal_transport import NormalTransport, build_normal_transport
from shapemodel.correspondence.surfaces.oriented_samples import SampledSurface
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks, collect_landmark_names
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.expansion import Expansion


@dataclass(frozen=True, eq=False)
class Template:
    """A surface of unit radius with a prior on its deformations.

    Attributes
    ----------
    surface : SampledSurface
        The samples and landmarks of the mean.
    prior : DeformationPrior
        Its sites are the landmarks, the samples, and then the vertices of the template's mesh.
    expansion : Expansion
        Of the smooth kernel, on the first template.
    transports : list of NormalTransport
        One for each stage of `SCHEDULE` that the template uses.
    stages : list of PreparedStage
        A prefix of those stages.
    training_ids : tuple of str
        The specimen of each of the prior's modes, if they were learned from specimens.
    """

    surface: SampledSurface
    prior: DeformationPrior
    expansion: Expansion
    transports: list[NormalTransport]
    stages: Sequence[PreparedStage] = ()
    training_ids: tuple[str, ...] = ()

    def prepare_stages(self, residual: float, max_stage_count: int | None = None) -> Template:
        """Prepare the stages for specimens whose median mean squared distance is `residual`."""
        stages = [
            prepare_stage(stage, transport, self.prior, len(self.surface.landmarks), residual)
            for stage, transport in zip(SCHEDULE[:max_stage_count], self.transports, strict=False)
        ]
        return replace(self, stages=stages)

    def register(self, start: Registration, target: SampledSurface, stages: slice = slice(None)) -> Registration:
        """Continue the registration `start` through the selected `stages`."""
        return register_nonrigid(start, self.surface, self.prior, target, self.stages[stages])

    def compute_vertices(self, coefficients: Array) -> Array:
        """Compute the vertices `(n, 3)` of the deformed mesh, before the pose is applied."""
        first_vertex = len(self.surface.landmarks) + len(self.surface.samples)
        return self.prior.select_sites(slice(first_vertex, None))(coefficients)

    def exclude_specimen(self, specimen_id: str) -> Template:
        """Remove a training specimen from the mean and the modes, so that it cannot confirm its earlier result."""
        if specimen_id not in self.training_ids:
            return self
        index, count = self.training_ids.index(specimen_id), len(self.training_ids)
        offset = self.prior.modes[index] / (count - 1)
        modes = self.prior.modes + offset
        modes[index] = 0
        return replace(self, prior=self.prior._replace(mean=self.prior.mean - np.sqrt(count) * offset, modes=modes))


class SpecimenTemplate(NamedTuple):
    """The template of each part, and the samples of the `assembly` of all parts, as in `SampledSpecimen`."""

    parts: tuple[Template, ...]
    assembly: SampledSurface

    def exclude_specimen(self, specimen_id: str) -> SpecimenTemplate:
        """Apply `Template.exclude_specimen` to each part."""
        return self._replace(parts=tuple(part.exclude_specimen(specimen_id) for part in self.parts))


def build_template(surface: SampledSurface, mesh: Shape, stage_count: int) -> Template:
    """Build the template of `surface` and its `mesh`, without modes, for the first `stage_count` stages."""
    schedule = SCHEDULE[:stage_count]
    surface = surface._replace(samples=surface.samples[: schedule[-1].sample_count])
    samples = surface.samples[:, :3]
    sites = np.concatenate([surface.landmarks.points, samples, mesh.points])
    expansion = expand_smooth_kernel(samples, schedule[-1].function_count)
    modes = np.empty((0, *sites.shape), dtype=np.float32)
    prior = DeformationPrior(sites, modes, evaluate_eigenfunctions(expansion, sites))
    transports = [build_normal_transport(surface.samples[: stage.sample_count]) for stage in schedule]
    return Template(surface, prior, expansion, transports)


def learn_template(template: Template, results: Mapping[str, tuple[SampledSurface, Registration]]) -> Template:
    """Replace the mean and the modes by those of the registrations of `template`, given with their targets by id."""
    names = collect_landmark_names(target.landmarks for target, _ in results.values())
    old_count, sample_count = len(template.surface.landmarks), len(template.surface.samples)
    examples = []
    for specimen_id, (target, registration) in results.items():
        points = template.exclude_specimen(specimen_id).prior(registration.coefficients)[old_count:]
        landmarks = registration.pose.inverse()(target.landmarks.select(names).points)
        alignment = estimate_pose(points[:sample_count], template.surface.samples[:, :3])
        examples.append(alignment(np.concatenate([landmarks, points])))
    mean, samples = np.nanmean(examples, axis=0), slice(len(names), len(names) + sample_count)
    radius = compute_centroid_radius(mean[samples])
    modes = np.nan_to_num(examples - mean) / (radius * np.sqrt(len(examples)))
    mean /= radius
    eigenfunctions = np.concatenate(
        [evaluate_eigenfunctions(template.expansion, mean[: len(names)]), template.prior.eigenfunctions[old_count:]]
    )
    points = mean[samples]
    surface = template.surface._replace(
        samples=stack_oriented_points(points, template.transports[-1](points)),
        landmarks=Landmarks(names, mean[: len(names)]),
    )
    prior = DeformationPrior(mean, modes.astype(np.float32), eigenfunctions)
    return Template(surface, prior, template.expansion, template.transports, training_ids=tuple(results))
