"""Candidate poses of the templates on a specimen, compared after the first stage of non-rigid registration."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.pose_prior import COST_FACTOR
from shapemodel.correspondence.surfaces.nonrigid_icp import Registration
from shapemodel.correspondence.surfaces.oriented_samples import SampledSurface
from shapemodel.correspondence.surfaces.rigid_initialisation import find_rigid_candidates
from shapemodel.correspondence.surfaces.specimen import SampledSpecimen
from shapemodel.correspondence.surfaces.template import SpecimenTemplate, Template
from shapemodel.geometry.arrays import Array

_MAX_RIGID_COST_RATIO = 1.7  # to the best rigid pose; a worse one is never the best after deformation
_MAX_CANDIDATE_COUNT = 3
_MIN_COST = 3e-4  # the discretisation error of the first stage: ratios of lower costs are meaningless


class Candidate(NamedTuple):
    """The first-stage `registrations` of all parts, with the `rotation` from the template to the input frame."""

    registrations: tuple[Registration, ...]
    rotation: Array
    cost: float


class PoseSearch(NamedTuple):
    """The best `candidates` in ascending cost, and the assembly's `rigid_poses` from which they descend."""

    candidates: list[Candidate]
    rigid_poses: list[Registration]


def search_poses(
    template: SpecimenTemplate, specimen: SampledSpecimen, handedness: int, starts: Array | None = None
) -> PoseSearch:
    """Search the poses of one `handedness`, from all rotations or only from `starts` `(c, 3, 3)` in the input frame."""
    axes, is_single = specimen.assembly.frame.rotation, len(template.parts) == 1
    source = template.parts[0].surface if is_single else template.assembly
    rigid = find_rigid_candidates(source, specimen.assembly, handedness, None if starts is None else axes.T @ starts)
    if is_single:
        registrations = _register_first_stage(template.parts[0], specimen.assembly, rigid)
        candidates = [Candidate((result,), axes @ result.pose.rotation, result.cost) for result in registrations]
        return PoseSearch(candidates, rigid)
    pairs = list(zip(template.parts, specimen.parts, strict=True))
    independent = [_register_part(part, target, handedness, None) for part, target in pairs]
    areas = [target.area * target.frame.scale**2 for target in specimen.parts]
    candidates = []
    for pose, _, assembly_cost, *_ in _select_low_cost_poses(rigid):
        # A part follows the assembly unless it fits much better elsewhere; this fixes the pose of a symmetric part.
        constrained = [_register_part(part, target, handedness, pose.rotation[None]) for part, target in pairs]
        parts = tuple(
            best if COST_FACTOR * best.cost < local.cost else local
            for best, local in zip(independent, constrained, strict=True)
        )
        part_cost = np.exp(np.average(np.log([part.cost for part in parts]), weights=areas))
        candidates.append(Candidate(parts, axes @ pose.rotation, float(assembly_cost * part_cost)))
    return PoseSearch(sorted(candidates, key=lambda candidate: candidate.cost), rigid)


def _register_part(template: Template, target: SampledSurface, handedness: int, starts: Array | None) -> Registration:
    return _register_first_stage(template, target, find_rigid_candidates(template.surface, target, handedness, starts))[
        0
    ]


def _register_first_stage(
    template: Template, target: SampledSurface, rigid: Sequence[Registration]
) -> list[Registration]:
    """Run the first stage from the low-cost `rigid` poses, and sort the results by cost."""
    registrations = [template.register(start, target, slice(1)) for start in _select_low_cost_poses(rigid)]
    registrations.sort(key=lambda registration: registration.cost)
    return [registration._replace(cost=max(registration.cost, _MIN_COST)) for registration in registrations]


def _select_low_cost_poses(rigid: Sequence[Registration]) -> list[Registration]:
    return [start for start in rigid[:_MAX_CANDIDATE_COUNT] if start.cost <= _MAX_RIGID_COST_RATIO * rigid[0].cost]
