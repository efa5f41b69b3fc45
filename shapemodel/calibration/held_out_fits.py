"""Least-squares fits of held-out examples, as fast surrogates for the sampler, and their standardised errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.model.process import GaussianProcess
from shapemodel.registration.iteration import Iterate, run_gauss_newton
from shapemodel.registration.predictive_variance import compute_predictive_deviations, compute_step_covariance
from shapemodel.registration.solver import (
    Placement,
    Targets,
    apply_step,
    linearise,
    select_free_parameters,
    take_gauss_newton_step,
)
from shapemodel.registration.targets import build_closest_point_targets, build_point_targets, concatenate_targets

if TYPE_CHECKING:
    from shapemodel.spatial.closest_points import CellTree

_PAIRING_DEVIATION = 0.03  # relative to the radius: the true correspondence only initialises ICP, so it is loose
_ICP_STAGES = ((3, 2), (1, 3))  # noise multiplier and step count


class CalibrationTargets(NamedTuple):
    """An observation in the model's frame: targets in `known` correspondence, or matched to `closest` points."""

    known: list[Targets]
    closest: list[Targets]


class HeldOutFits(NamedTuple):
    """The fits of s examples.

    Attributes
    ----------
    error_sets : list of (s, k) arrays
        For each set of probes, the absolute errors divided by their predicted standard deviations.
    noise_variance_fraction : float
        The mean fraction of the first set's predicted variance that is due to the observation's noise.
    compute_points : function
        Returns the fitted vertices, `(s, n, d)`.
    """

    error_sets: list[Array]
    noise_variance_fraction: float
    compute_points: Callable[[], Array]


def observe_sites(targets: Targets, sites: Array) -> Targets:
    """Return the observation `targets`, made of the shape with these `sites`."""
    return targets._replace(points=BarycentricPoints(targets.vertices, targets.shares).interpolate(sites))


@dataclass(frozen=True, eq=False)
class HeldOutProblem:
    """An `observation` to fit with `process`, whose first sites are the vertices of `reference`.

    Errors are measured at the site indices in each of `probe_sets`.
    """

    process: GaussianProcess
    reference: Shape
    observation: CalibrationTargets
    probe_sets: list[Indices]
    rigid: bool
    fixed_pose: bool

    def fit_examples(self, examples: Array) -> HeldOutFits:
        """Return the fits of `examples`, `(s, site_count, d)`."""
        return self._fit_by_icp(examples) if self.observation.closest else self._fit_linearly(examples)

    def _fit_linearly(self, examples: Array) -> HeldOutFits:
        """With known correspondence, one linear map completes all examples."""
        process, start, targets = self.process, self._start, concatenate_targets(self.observation.known)
        offsets, jacobian = examples - process.mean, linearise(process, start, targets)[1]
        covariance = compute_step_covariance(process, start, targets, self._free_indices)
        gain = jacobian @ covariance
        steps, error_sets, noise_fractions = _whiten_offsets(targets, offsets) @ gain, [], []
        for indices in self.probe_sets:
            probes = self._build_probes(process.mean, indices)
            probe_jacobian = linearise(process, start, probes)[1]
            variances = np.maximum(np.vecdot(probe_jacobian @ covariance, probe_jacobian), np.finfo(float).tiny)
            error_sets.append(np.abs(_whiten_offsets(probes, offsets) - steps @ probe_jacobian.T) / np.sqrt(variances))
            noise_fractions.append((((gain @ probe_jacobian.T) ** 2).sum(axis=0) / variances).mean())
        return HeldOutFits(
            error_sets, noise_fractions[0], lambda: self._compute_points([apply_step(start, step) for step in steps])
        )

    def _fit_by_icp(self, examples: Array) -> HeldOutFits:
        """Without correspondence, closest points must find it again, as they do for the user's observation."""
        from shapemodel.spatial.closest_points import CellTree

        tree, indices = CellTree(self.reference), np.concatenate(self.probe_sets)
        placements, errors, noise_fractions = [], [], []
        for example in examples:
            placement, targets, _ = run_held_out_icp(self, tree, example)
            sites = placement.compute_sites(self.process)
            cross_covariance, deviations = compute_predictive_deviations(
                self.process, placement, targets, self._build_probes(sites, indices), self._free_indices
            )
            variances = (deviations**2).reshape(len(indices), -1).sum(axis=1)
            errors.append(tree.find_closest(example[: len(self.reference)], sites[indices]).distances / variances**0.5)
            prior_variances = (cross_covariance[-self.process.rank :] ** 2).sum(axis=0).reshape(len(indices), -1)
            noise_fractions.append(1 - (prior_variances.sum(axis=1) / variances)[: len(self.probe_sets[0])].mean())
            placements.append(placement)
        error_sets = np.split(np.array(errors), np.cumsum([len(part) for part in self.probe_sets[:-1]], dtype=int), 1)
        return HeldOutFits(error_sets, float(np.mean(noise_fractions)), lambda: self._compute_points(placements))

    def _build_probes(self, sites: Array, indices: Indices) -> Targets:
        """Return unit targets at `sites[indices]`: along the normals of vertices, if any, else along every axis."""
        probes = build_point_targets(*BarycentricPoints.from_vertices(indices), sites[indices], 1.0)
        if not self.reference.has_normals or indices.max() >= len(self.reference):
            return probes
        return probes._replace(
            whitening=self.reference.with_points(sites[: len(self.reference)]).normals[indices, None]
        )

    def _compute_points(self, placements: list[Placement]) -> Array:
        return np.array([placement.compute_sites(self.process)[: len(self.reference)] for placement in placements])

    @cached_property
    def _start(self) -> Placement:
        return Placement(Pose.identity(self.reference.dimension), np.zeros(self.process.rank))

    @cached_property
    def _free_indices(self) -> Indices:
        return select_free_parameters(self.process, rigid=self.rigid, fixed_pose=self.fixed_pose)


def run_held_out_icp(problem: HeldOutProblem, tree: CellTree, example: Array) -> Iterate:
    """Return the non-rigid ICP fit to the observation of `example`, initialised by the true correspondence."""
    process, constraints = problem.process, {"rigid": problem.rigid, "fixed_pose": problem.fixed_pose}
    known, closest = ([observe_sites(targets, example) for targets in part] for part in problem.observation)
    inverse_deviations = [np.linalg.norm(targets.whitening, axis=2).max(axis=1) for targets in closest]

    def evaluate(noise_multiplier: float, placement: Placement) -> tuple[Targets, float]:
        sites, target_sets = placement.compute_sites(process), [*known]
        cost = sum((_whiten_offsets(targets, (sites - example)[None]) ** 2).sum() for targets in known)
        for targets, weights in zip(closest, inverse_deviations, strict=True):
            matches = tree.find_closest(sites[: len(tree.points)], targets.points)
            target_sets.append(build_closest_point_targets(sites, matches, targets.points, weights / noise_multiplier))
            cost += ((matches.distances * weights / noise_multiplier) ** 2).sum()
        return concatenate_targets(target_sets), cost / 2

    deviation = _PAIRING_DEVIATION * problem.reference.radius
    paired = concatenate_targets([*known, *(build_point_targets(*targets[:3], deviation) for targets in closest)])
    start = Placement(Pose.identity(example.shape[1]), np.zeros(process.rank))
    placement = take_gauss_newton_step(process, start, paired, **constraints)
    for noise_multiplier, step_count in _ICP_STAGES:
        result = run_gauss_newton(process, placement, partial(evaluate, noise_multiplier), step_count, **constraints)
        placement = result.placement
    return result


def _whiten_offsets(targets: Targets, offsets: Array) -> Array:
    """Return the change in the whitened residuals of `targets`, `(s, m q)`, for site `offsets`, `(s, n, d)`."""
    point_offsets = BarycentricPoints(targets.vertices, targets.shares).interpolate(offsets.transpose(1, 2, 0))
    return np.asarray((targets.whitening @ point_offsets).reshape(-1, len(offsets)).T)
