"""The decision between candidate poses: mirror images, the recorded orientation, and ambiguity."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.pose_prior import (
    COST_FACTOR,
    PosePrior,
    compute_rotation_angles,
    estimate_pose_prior,
)
from shapemodel.correspondence.surfaces.pose_search import Candidate, PoseSearch, search_poses
from shapemodel.correspondence.surfaces.rigid_initialisation import MIN_POSE_SEPARATION
from shapemodel.correspondence.surfaces.specimen import SampledSpecimen
from shapemodel.correspondence.surfaces.template import SpecimenTemplate

_MIRROR_COST_RATIO = 0.65  # the asymmetry of a nearly symmetric shape does not lower the cost this much
_AMBIGUOUS_COST_RATIO = 1.15
_RECORDED_COST_QUANTILE = 0.75


class PosePolicy(NamedTuple):
    """What the set implies about the pose of each specimen.

    Attributes
    ----------
    is_chiral : bool
        Whether the shape differs from its mirror image by more than the specimens differ from each other.
    mirror : bool
        Whether a mirror image is registered with a reflection of the template.
    prior : PosePrior or None
        The common rotation from the template to the input frames.
    keep_pose : bool
        Whether every specimen that is not a mirror image keeps the prior's rotation.
    recorded_cost : float
        The upper quartile of the training specimens' costs in the recorded orientation. Only an outlier is reoriented:
        where many specimens fit better in another pose, the cause is variation in shape.
    """

    is_chiral: bool = True
    mirror: bool = True
    prior: PosePrior | None = None
    keep_pose: bool = False
    recorded_cost: float = 0.0


class PoseSelection(NamedTuple):
    """The selected `candidate`, and the diagnostics of the decision."""

    candidate: Candidate
    is_mirror_image: bool
    is_ambiguous: bool


def search_both_handednesses(
    template: SpecimenTemplate, policy: PosePolicy, specimen: SampledSpecimen
) -> dict[int, PoseSearch]:
    """Search the poses by handedness: reflections too, unless the shape is known to be mirror-symmetric."""
    return {sign: search_poses(template, specimen, sign) for sign in ((1, -1) if policy.is_chiral else (1,))}


def select_pose(
    template: SpecimenTemplate, policy: PosePolicy, specimen: SampledSpecimen, searches: Mapping[int, PoseSearch]
) -> PoseSelection:
    """Select the pose of `specimen` among its `searches` and the recorded orientation."""
    is_mirror_image = policy.is_chiral and _classify_handedness(searches) == -1
    (best, *others), (best_rigid, *_) = searches[-1 if is_mirror_image else 1]
    if policy.prior is not None:
        (recorded, *_), (recorded_rigid, *_) = _search_recorded_pose(template, policy, specimen)
        if is_mirror_image:
            is_overridden = best_rigid.cost < _MIRROR_COST_RATIO * recorded_rigid.cost
        else:
            is_overridden = not policy.keep_pose and recorded.cost > COST_FACTOR * max(best.cost, policy.recorded_cost)
        if not is_overridden and (policy.keep_pose or policy.prior.is_consistent(recorded.rotation)):
            return PoseSelection(recorded, False, False)
    is_ambiguous = any(
        other.cost < _AMBIGUOUS_COST_RATIO * best.cost and _are_distinct(other, best) for other in others
    )
    if is_mirror_image and not policy.mirror:
        best = searches[1].candidates[0]
    return PoseSelection(best, is_mirror_image, is_ambiguous)


def estimate_pose_policy(
    template: SpecimenTemplate,
    policy: PosePolicy,
    specimens: Mapping[str, SampledSpecimen],
    searches: Mapping[str, Mapping[int, PoseSearch]],
) -> PosePolicy:
    """Complete `policy` from the `searches` of the reference's `template` on the training `specimens`."""
    votes = {specimen_id: _classify_handedness(search) for specimen_id, search in searches.items()}
    policy = policy._replace(is_chiral=2 * sum(vote != 0 for vote in votes.values()) > len(votes))
    if policy.keep_pose:
        return policy
    ids = [specimen_id for specimen_id, vote in votes.items() if vote != -1 or not policy.is_chiral]
    rigid = [searches[specimen_id][1].rigid_poses for specimen_id in ids]
    rotations = np.zeros((len(ids), max(map(len, rigid)), 3, 3))
    costs = np.full(rotations.shape[:2], np.inf)
    for index, (specimen_id, poses) in enumerate(zip(ids, rigid, strict=True)):
        axes = specimens[specimen_id].assembly.frame.rotation
        rotations[index, : len(poses)] = [axes @ start.pose.rotation for start in poses]
        costs[index, : len(poses)] = [start.cost for start in poses]
    policy = policy._replace(prior=estimate_pose_prior(rotations, costs))
    if policy.prior is None:
        return policy
    recorded_costs = [_search_recorded_pose(template, policy, specimens[key]).candidates[0].cost for key in ids]
    return policy._replace(recorded_cost=float(np.quantile(recorded_costs, _RECORDED_COST_QUANTILE, method="lower")))


def _search_recorded_pose(template: SpecimenTemplate, policy: PosePolicy, specimen: SampledSpecimen) -> PoseSearch:
    assert policy.prior is not None
    return search_poses(template, specimen, 1, policy.prior.rotation[None])


def _are_distinct(first: Candidate, second: Candidate) -> bool:
    """Return whether any part has a different rotation in the two candidates."""
    pairs = zip(first.registrations, second.registrations, strict=True)
    return any(compute_rotation_angles(a.pose.rotation, b.pose.rotation) > MIN_POSE_SEPARATION for a, b in pairs)


def _classify_handedness(searches: Mapping[int, PoseSearch]) -> int:
    """Return the handedness whose best cost is significantly lower than that of the other, or 0."""
    direct, reflected = searches[1].candidates[0].cost, searches[-1].candidates[0].cost
    return int(direct < _MIRROR_COST_RATIO * reflected) - int(reflected < _MIRROR_COST_RATIO * direct)
