"""The joint posterior density of pose, coefficients and noise, for any likelihood terms."""

import numpy as np

from shapemodel.fitting.prior import NOISE_FLOOR
from shapemodel.fitting.problem import Candidate, Problem
from shapemodel.fitting.state_space import StateSpace
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.pose import ROTATION_GENERATORS
from shapemodel.likelihoods.protocol import Instances
from shapemodel.registration.solver import build_normal_equations, count_pose_parameters
from shapemodel.sampling.density import Density, Gaussian
from shapemodel.sampling.laplace import fit_laplace

_FINITE_DIFFERENCE_STEP = 1e-6


class JointDensity:
    """The log-density on a state space, its gradient and its Gauss-Newton curvature.

    Attributes
    ----------
    site_offsets, site_basis : (m d,) and (k, m d) arrays
        Relative to the pivot, the flattened sites are `site_offsets + states[:, linear_slice] @ site_basis`.
    linear_slice : slice
        The translation and the coefficients, which both move the sites linearly.
    """

    def __init__(self, space: StateSpace) -> None:
        self.space, self.problem = space, space.problem
        process, dimension = self.problem.process, space.dimension
        translation_basis = -self.problem.radius * np.tile(np.eye(dimension), len(process.mean))
        translation_count = space.translation.stop - space.translation.start
        mode_basis = process.factor.reshape(process.mean.size, -1).T
        self.linear_slice = slice(space.translation.start, space.shape.stop)
        self.site_basis = np.concatenate([translation_basis[:translation_count], mode_basis])
        self.site_offsets = (process.mean - space.pivot).ravel()
        self._base_matrix = space.base.scale * space.base.rotation.T
        self._generators = ROTATION_GENERATORS[dimension].reshape(-1, dimension**2).T

    @staticmethod
    def around(problem: Problem, candidate: Candidate) -> JointDensity:
        """Return the density in coordinates that are centred on `candidate`, and rotate about the observed part."""
        placement, observed = candidate.placement, candidate.placement.compute_sites(problem.process)
        if problem.has_any_targets:
            observed = problem.compute_targets(problem.instantiate(placement, candidate.noise)).points
        return JointDensity(StateSpace(problem, placement.pose, placement.pose.inverse()(observed.mean(axis=0))))

    def to_density(self) -> Density:
        """Return the sampler's view, with the gradient and the curvature if all terms offer them."""
        gradient = self.compute_gradient if all(term.gradient for term in self.problem.terms) else None
        curvature = self.compute_curvature if self.problem.has_all_targets else None
        return Density(self.log_density, gradient, curvature, self.space.blocks)

    def fit_gaussian(self, candidate: Candidate) -> Gaussian:
        """Return the Laplace approximation at `candidate`, by finite differences unless all terms have targets."""
        state = self.space.encode(candidate.placement.coefficients, candidate.noise)
        gaussian = Gaussian.from_precision(state, self.compute_curvature(state))
        return gaussian if self.problem.has_all_targets else fit_laplace(self.log_density, gaussian)

    def log_density(self, states: Array) -> Array:
        space, (_, _, log_scale, instances) = self.space, self._instantiate(states)
        log_prior = space.compute_log_prior(states[:, space.rotation_scale], log_scale, states[:, space.noise])
        log_prior -= np.vecdot(states[:, space.shape], states[:, space.shape]) / 2
        return np.asarray(log_prior + self.problem.compute_log_likelihood(instances))

    def compute_gradient(self, states: Array) -> Array:
        space, problem, (local_points, matrices, log_scale, instances) = (
            self.space,
            self.problem,
            self._instantiate(states),
        )
        term_gradients = [
            Instances(*(term.likelihood_weight * values for values in term.gradient(view)))
            for term, view in zip(problem.terms, instances, strict=True)
            if term.gradient
        ]
        local_gradients = np.concatenate([part.points for part in term_gradients], axis=1) @ matrices.mT
        gradient = np.empty_like(states)
        gradient[:, self.linear_slice] = local_gradients.reshape(len(states), -1) @ self.site_basis.T
        gradient[:, space.shape] -= states[:, space.shape]
        # The pose coordinates move the observation, which is equivalent to the inverse motion of the shape.
        moments = local_gradients.mT @ local_points
        log_scale_gradient = space.compute_log_scale_prior_gradient(log_scale) - np.einsum("cdd->c", moments)
        gradient[:, space.rotation_scale] = space.parameterisation.pull_back_gradient(
            states[:, space.rotation_scale],
            -moments.reshape(len(states), -1) @ self._generators,
            log_scale_gradient - sum(part.scale for part in term_gradients),
        )
        for column, index in enumerate(np.flatnonzero(problem.infers_noise), start=space.noise.start):
            likelihood_gradient = term_gradients[index].noise / (1 + NOISE_FLOOR**2 * np.exp(-2 * states[:, column]))
            gradient[:, column] = likelihood_gradient - states[:, column] / problem.noise_spread**2
        return gradient

    def compute_curvature(self, state: Array) -> Array:
        """Return the Gauss-Newton matrix at `state`, with unit precision added to the pose coordinates."""
        space, problem = self.space, self.problem
        matrix, pose_count = np.eye(space.size), space.translation.stop
        matrix[space.noise, space.noise] /= problem.noise_spread**2
        if not problem.has_any_targets:
            return matrix
        draws = space.decode(state + _FINITE_DIFFERENCE_STEP * np.eye(pose_count + 1, space.size, k=-1))
        placement, noise = draws.get_placement(0), draws.noise[0]
        targets = problem.compute_targets(problem.instantiate(placement, noise))
        step_matrix, step_size = (
            build_normal_equations(problem.process, placement, targets)[0],
            count_pose_parameters(space.dimension),
        )
        # The derivative of the solver's pose increment with respect to the pose coordinates, by finite differences.
        inverse = placement.pose.inverse()
        rotation_steps = (
            (inverse.rotation @ draws.rotation[1:]).reshape(pose_count, space.dimension**2) @ self._generators / 2
        )
        steps = np.column_stack(
            [rotation_steps, np.log(inverse.scale * draws.scale[1:]), inverse(draws.translation[1:])]
        )
        pose_jacobian = steps / _FINITE_DIFFERENCE_STEP
        matrix[:pose_count, :pose_count] += pose_jacobian @ step_matrix[:step_size, :step_size] @ pose_jacobian.T
        matrix[:pose_count, space.shape] = pose_jacobian @ step_matrix[:step_size, step_size:]
        matrix[space.shape, :pose_count] = matrix[:pose_count, space.shape].T
        matrix[space.shape, space.shape] = step_matrix[step_size:, step_size:]
        # Each residual has a Fisher information of 2 about the log of its standard deviation.
        for column, index in enumerate(np.flatnonzero(problem.infers_noise), start=space.noise.start):
            term, variable_part = problem.terms[index], noise[index] ** 2 - (NOISE_FLOOR * problem.noise[index]) ** 2
            fraction = variable_part / term.noise_model.compute_variance(draws.scale[0], noise[index])
            matrix[column, column] += 2 * term.likelihood_weight * term.noise_model.residual_count * fraction**2
        return matrix

    def _instantiate(self, states: Array) -> tuple[Array, Array, Array, list[Instances]]:
        """Return the sites relative to the pivot, the matrices to the observation's frame, log S, and the instances."""
        space = self.space
        matrices, log_scale = space.parameterisation.compute_matrices(states[:, space.rotation_scale])
        inverse_scale = np.exp(-log_scale)
        local_points = states[:, self.linear_slice] @ self.site_basis + self.site_offsets
        local_points = local_points.reshape(len(states), -1, space.dimension)
        matrices = matrices @ self._base_matrix * (inverse_scale**2)[:, None, None]
        points, noise = local_points @ matrices + space.base.translation, space.decode_noise(states[:, space.noise])
        return (
            local_points,
            matrices,
            log_scale,
            self.problem.split_instances(points, space.base.scale * inverse_scale, noise),
        )
