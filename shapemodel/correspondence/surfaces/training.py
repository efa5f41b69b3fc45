"""Groupwise learning of the template: the mean and covariance of one round's registrations form the next prior."""

from collections.abc import Mapping

import numpy as np

from shapemodel.correspondence.surfaces.nonrigid_icp import Registration
from shapemodel.correspondence.surfaces.pose_search import PoseSearch
from shapemodel.correspondence.surfaces.pose_selection import (
    PosePolicy,
    estimate_pose_policy,
    search_both_handednesses,
    select_pose,
)
from shapemodel.correspondence.surfaces.specimen import SampledSpecimen
from shapemodel.correspondence.surfaces.template import SpecimenTemplate, learn_template
from shapemodel.parallel import Progress, map_specimens

_TRAINING_STAGE_COUNT = 5  # the finest stage does not change the mean or the modes

type _Registrations = tuple[Registration, ...]


def train_template(
    template: SpecimenTemplate,
    policy: PosePolicy,
    specimens: Mapping[str, SampledSpecimen],
    *,
    jobs: int,
    progress: Progress,
) -> tuple[SpecimenTemplate, PosePolicy, list[float]]:
    """Learn from the training `specimens` in two rounds, starting from the `template` of the reference.

    Returns the final template, the completed pose policy, and each part's median mean squared distance.
    """
    template = template._replace(parts=tuple(part.prepare_stages(0, _TRAINING_STAGE_COUNT) for part in template.parts))
    searches = dict(
        map_specimens(
            search_both_handednesses, specimens, template, policy, jobs=jobs, progress=progress, label="Searching poses"
        )
    )
    policy = estimate_pose_policy(template, policy, specimens, searches)

    label = "Learning the template, round {}"
    items = {specimen_id: (specimen, searches[specimen_id]) for specimen_id, specimen in specimens.items()}
    shared = template, policy._replace(mirror=True)
    results = dict(
        map_specimens(_register_from_search, items, *shared, jobs=jobs, progress=progress, label=label.format(1))
    )
    template, _ = _update_template(template, specimens, results, _TRAINING_STAGE_COUNT)

    starts = {specimen_id: (specimen_id, specimens[specimen_id], result) for specimen_id, result in results.items()}
    results = dict(
        map_specimens(_register_from_previous, starts, template, jobs=jobs, progress=progress, label=label.format(2))
    )
    template, residuals = _update_template(template, specimens, results, None)
    return template, policy, residuals


def _register_from_search(
    template: SpecimenTemplate, policy: PosePolicy, item: tuple[SampledSpecimen, Mapping[int, PoseSearch]]
) -> _Registrations:
    specimen, searches = item
    starts = select_pose(template, policy, specimen, searches).candidate.registrations
    parts = zip(template.parts, starts, specimen.parts, strict=True)
    return tuple(part.register(start, target, slice(1, None)) for part, start, target in parts)


def _register_from_previous(
    template: SpecimenTemplate, item: tuple[str, SampledSpecimen, _Registrations]
) -> _Registrations:
    """Register the learned `template` from the poses of the previous round."""
    specimen_id, specimen, previous = item
    parts = zip(template.exclude_specimen(specimen_id).parts, previous, specimen.parts, strict=True)
    return tuple(part.register(start._replace(coefficients=np.empty(0)), target) for part, start, target in parts)


def _update_template(
    template: SpecimenTemplate,
    specimens: Mapping[str, SampledSpecimen],
    results: Mapping[str, _Registrations],
    max_stage_count: int | None,
) -> tuple[SpecimenTemplate, list[float]]:
    parts, residuals = [], []
    for index, part in enumerate(template.parts):
        pairs = {key: (specimens[key].parts[index], registrations[index]) for key, registrations in results.items()}
        residuals.append(float(np.median([registration.residual for _, registration in pairs.values()])))
        parts.append(learn_template(part, pairs).prepare_stages(residuals[-1], max_stage_count))
    return template._replace(parts=tuple(parts)), residuals
