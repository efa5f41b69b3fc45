"""The Gaussian approximation of the image likelihood about the search result. The chains sample this density."""

from typing import NamedTuple

import numpy as np

from shapemodel.appearance.active_shape_search import ActiveShapeSearch, SearchCandidate
from shapemodel.appearance.boundary_estimate import BoundaryEstimate
from shapemodel.appearance.profile_points import ProfilePoints
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.model.process import GaussianProcess
from shapemodel.registration.iteration import run_gauss_newton
from shapemodel.registration.solver import Placement, Targets, linearise, select_free_parameters

_REGRESSOR_WEIGHT = 8.0  # relative to the profile densities; the accuracy is flat from 4 to 20
_SLIDING_DEVIATION = 0.3  # in radii, of each point: if all of them slid farther, their normals would be invalid
_MAX_TANGENTIAL_PRECISION_RATIO = 0.3  # to the mean along the normals: the sliding limit must not cap the band
_RIDGE = 0.02  # bounds the target offsets along modes that hardly move the boundary
_STEP_COUNT = 2  # of Gauss-Newton on fixed targets: only the pose makes the problem nonlinear


class GaussianApproximation(NamedTuple):
    """Independent Gaussians along the normals, and the posterior mode `placement` under them.

    Attributes
    ----------
    process : GaussianProcess
    free_parameters : (f,) array
        The indices of the parameters of a step that are not fixed.
    profile_points : ProfilePoints
    placement : Placement
    estimate : BoundaryEstimate
        Relative to the profile points of the mode.
    inlier_weights : (m,) array
        Already applied to the precisions of `estimate`.
    """

    process: GaussianProcess
    free_parameters: Indices
    profile_points: ProfilePoints
    placement: Placement
    estimate: BoundaryEstimate
    inlier_weights: Array

    def build_targets(self, precisions: Array) -> Targets:
        """Build targets at the estimated boundary, with these `precisions`, `(m,)`, along the normals."""
        return _build_targets(self.profile_points, self.estimate._replace(precisions=precisions), self.inlier_weights)

    def adjust_curvature(self, variance_factor: float) -> Targets:
        """Build targets with `variance_factor` times the variances, under which the posterior mode is unchanged.

        This is the curvature adjustment of a composite likelihood. With larger variances alone, the prior would move
        the mode off the boundary. So the targets are displaced from the mode by the smallest whitened offsets r whose
        gradient `Jᵀ r` cancels that of the prior.
        """
        targets = self.build_targets(self.estimate.precisions / variance_factor)
        _, jacobian, prior_gradient = self.linearise_targets(targets)
        whitened_offsets = jacobian @ np.linalg.solve(self.build_normal_matrix(jacobian, _RIDGE), prior_gradient)
        offsets = np.linalg.solve(targets.whitening, whitened_offsets.reshape(*targets.points.shape, 1))[..., 0]
        return targets._replace(points=self.estimate.frames.positions + offsets)

    def linearise_targets(self, targets: Targets) -> tuple[Array, Array, Array]:
        """Return the whitened residuals, their Jacobian and the prior's gradient, for the free parameters."""
        residuals, jacobian = linearise(self.process, self.placement, targets)
        prior_gradient = np.pad(self.placement.coefficients, (len(self.free_parameters) - self.process.rank, 0))
        return residuals, jacobian[:, self.free_parameters], prior_gradient

    def build_normal_matrix(self, jacobian: Array, prior_precision: float) -> Array:
        """Build `Jᵀ J` for the free parameters, with `prior_precision` added for each coefficient."""
        diagonal = np.pad(np.full(self.process.rank, prior_precision), (jacobian.shape[1] - self.process.rank, 0))
        return np.asarray(jacobian.T @ jacobian + np.diag(diagonal))


def approximate_likelihood(
    search: ActiveShapeSearch, candidate: SearchCandidate, inlier_weights: Array
) -> GaussianApproximation:
    """Refine `candidate` on the points with nonzero `inlier_weights`, `(m,)`, and approximate the likelihood there."""

    def estimate_boundary(placement: Placement) -> BoundaryEstimate:
        return _estimate_boundary(search, placement, candidate.level).apply_weights(inlier_weights)

    placement, estimate = search.optimise_placement(
        candidate.placement, estimate_boundary, candidate.level, is_final=True
    )
    targets = _build_targets(search.profile_points, estimate, inlier_weights)
    placement = run_gauss_newton(
        search.process,
        placement,
        lambda _: (targets, None),
        _STEP_COUNT,
        rigid=search.rigid,
        fixed_pose=search.fixed_pose,
    ).placement
    frames = estimate.frames._replace(positions=search.compute_frames(placement).positions)
    estimate = estimate._replace(frames=frames, offsets=np.vecdot(estimate.points - frames.positions, frames.normals))
    free_parameters = select_free_parameters(search.process, rigid=search.rigid, fixed_pose=search.fixed_pose)
    return GaussianApproximation(
        search.process, free_parameters, search.profile_points, placement, estimate, inlier_weights
    )


def _estimate_boundary(search: ActiveShapeSearch, placement: Placement, level: int) -> BoundaryEstimate:
    """Multiply the Gaussian estimates of the profile densities and, at the finest level, of the regressor."""
    response, regressor = search.compute_response(placement, level), search.appearance.regressor
    estimate = response.estimate_boundary()
    if regressor is None or level < len(search.appearance.levels) - 1:
        return estimate
    offsets, variances = regressor.predict_offsets(search.pyramid, response.frames, response.spacing)
    residual_variances = search.profile_points.centres.interpolate(search.process.residual)
    precisions = _REGRESSOR_WEIGHT / (variances + placement.pose.scale**2 * residual_variances)
    total_precisions = precisions + estimate.precisions
    offsets = (precisions * offsets + estimate.precisions * estimate.offsets) / total_precisions
    return estimate._replace(offsets=offsets, precisions=total_precisions)


def _build_targets(profile_points: ProfilePoints, estimate: BoundaryEstimate, inlier_weights: Array) -> Targets:
    max_precision = _MAX_TANGENTIAL_PRECISION_RATIO * estimate.precisions.mean()
    tangential_precision = min((_SLIDING_DEVIATION * estimate.radius) ** -2, max_precision)
    return estimate.build_targets(profile_points, inlier_weights * tangential_precision)
