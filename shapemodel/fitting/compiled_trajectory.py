"""Whole leapfrog trajectories in compiled code, for a posterior whose only term has a compiled kernel.

The density is that of `JointDensity`, with the matrix products in float32.
"""

from typing import Any, NamedTuple

import numpy as np

from shapemodel.compilation import FAST_MATH, compile_function
from shapemodel.fitting.joint_density import JointDensity
from shapemodel.fitting.pose_parameterisation import ComplexPose
from shapemodel.fitting.prior import NOISE_FLOOR
from shapemodel.geometry.arrays import Array
from shapemodel.likelihoods.point_kernels import evaluate_kernel
from shapemodel.sampling.density import Gaussian


class _Constants(NamedTuple):
    """The scalars of a state space and its term, and the base pose padded to three dimensions."""

    dimension: int
    pose_size: int
    is_complex: bool
    shape_start: int
    shape_stop: int
    base_rotation: Array
    base_translation: Array
    base_scale: float
    log_scale_ratio: float
    scale_spread: float
    typical_noise: float
    noise_spread: float
    known_variance: float
    residual_variance: float
    likelihood_weight: float


class CompiledDensity:
    """The compiled equivalent of a `JointDensity`."""

    def __init__(self, density: JointDensity) -> None:
        space, problem, (term,) = density.space, density.problem, density.problem.terms
        padding = (0, 3 - space.dimension)
        constants = _Constants(
            space.dimension,
            space.parameterisation.size,
            isinstance(space.parameterisation, ComplexPose),
            space.shape.start,
            space.shape.stop,
            np.ascontiguousarray(np.pad(space.base.rotation, padding), dtype=float),
            np.pad(space.base.translation, padding),
            float(space.base.scale),
            space.log_scale_ratio,
            float(problem.scale_spread),
            float(problem.noise[0]),
            float(problem.noise_spread),
            float(term.noise_model.known_variance),
            float(term.noise_model.residual_variance),
            float(term.likelihood_weight),
        )
        self._arguments = term.kernel_data, constants
        # A state maps linearly to the row `[state | x of all sites | y of all sites | ...]`.
        axis_order = np.arange(len(density.site_offsets)).reshape(-1, space.dimension).T.ravel()
        self._state_matrix = np.eye(space.size, space.size + len(axis_order))
        self._state_matrix[density.linear_slice, space.size :] = density.site_basis[:, axis_order]
        self._state_offsets = np.append(np.zeros(space.size), density.site_offsets[axis_order])
        self._state_map = self._build_map(Gaussian(np.zeros(space.size), np.eye(space.size)))
        self._gaussian: Gaussian | None = None
        self._end_log_densities = self._end_states = np.empty(0)

    def log_density(self, states: Array) -> Array:
        if np.array_equal(states, self._end_states):  # the Metropolis-Hastings decision follows each trajectory
            return self._end_log_densities
        zeros = np.zeros(states.shape)
        return _integrate(*self._arguments, *self._state_map, states + zeros, zeros, np.zeros(len(states)), 0)

    def integrate_leapfrog(
        self, gaussian: Gaussian, positions: Array, momenta: Array, step_sizes: Array, step_count: int
    ) -> None:
        """The equivalent of `sampling.hamiltonian.integrate_leapfrog`."""
        if gaussian is not self._gaussian:
            self._gaussian, self._whitened_map = gaussian, self._build_map(gaussian)
        arguments = *self._arguments, *self._whitened_map, positions, momenta, step_sizes, step_count
        self._end_log_densities, self._end_states = _integrate(*arguments), gaussian.unwhiten(positions)

    def _build_map(self, gaussian: Gaussian) -> tuple[Array, Array, Array]:
        """Return the matrix from whitened states to rows, its transpose, and the offsets of the rows."""
        matrix = (gaussian.factor.T @ self._state_matrix).astype(np.float32)
        return matrix, np.ascontiguousarray(matrix.T), gaussian.centre @ self._state_matrix + self._state_offsets


@compile_function(fastmath=FAST_MATH, error_model="numpy")
def _integrate(
    kernel_data: Any,
    constants: _Constants,
    matrix: Array,
    transposed_matrix: Array,
    offsets: Array,
    positions: Array,
    momenta: Array,
    step_sizes: Array,
    step_count: int,
) -> Array:
    """Advance `positions` and `momenta` in place, and return the final log-densities.

    A position z maps to the row `z @ matrix + offsets`.
    """
    (chain_count, size), dimension = positions.shape, constants.dimension
    site_count = (len(offsets) - size) // dimension
    vectors, rows = np.empty((chain_count, size), np.float32), np.empty((chain_count, len(offsets)), np.float32)
    state, state_gradient, transform = np.empty(size), np.empty(size), np.empty((3, 3))
    local_points, points, gradient = np.zeros((3, site_count)), np.empty((3, site_count)), np.empty((3, site_count))
    log_densities = np.empty(chain_count)
    for step in range(step_count + 1):
        for chain in range(chain_count):
            for index in range(size):
                vectors[chain, index] = positions[chain, index]
        np.dot(vectors, matrix, rows)
        for chain in range(chain_count):
            for index in range(size):
                state[index] = rows[chain, index] + offsets[index]
            for axis in range(dimension):
                row, offset = rows[chain, size + axis * site_count :], offsets[size + axis * site_count :]
                for site in range(site_count):
                    local_points[axis, site] = row[site] + offset[site]
            log_densities[chain] = _evaluate_state(
                kernel_data, constants, state, local_points, transform, points, gradient, state_gradient
            )
            for index in range(size):
                rows[chain, index] = state_gradient[index]
            for axis in range(dimension):
                row = rows[chain, size + axis * site_count :]
                for site in range(site_count):
                    row[site] = gradient[axis, site]
        if step_count == 0:
            break
        np.dot(rows, transposed_matrix, vectors)
        momentum_fraction, position_fraction = 1.0 if 0 < step < step_count else 0.5, 1.0 if step < step_count else 0.0
        for chain in range(chain_count):
            for index in range(size):
                momenta[chain, index] += momentum_fraction * step_sizes[chain] * vectors[chain, index]
                positions[chain, index] += position_fraction * step_sizes[chain] * momenta[chain, index]
    return log_densities


@compile_function(fastmath=FAST_MATH, error_model="numpy")
def _evaluate_state(
    kernel_data: Any,
    constants: _Constants,
    state: Array,
    local_points: Array,
    transform: Array,
    points: Array,
    gradient: Array,
    state_gradient: Array,
) -> float:
    """Return the log-density of `state`, whose sites are `local_points`. `transform` and `points` are work arrays.

    The partial derivatives with respect to the sites go into `gradient`, and the others into `state_gradient`.
    """
    gx, gy, gz, log_scale = _decode_pose(constants, state)
    scale, normaliser = constants.base_scale * np.exp(-log_scale), 1 / (1 + (gx * gx + gy * gy + gz * gz) / 4)
    for axis in range(3):  # each row of the base rotation, rotated by the Cayley vector g
        x, y, z = constants.base_rotation[axis, 0], constants.base_rotation[axis, 1], constants.base_rotation[axis, 2]
        cx, cy, cz = gy * z - gz * y, gz * x - gx * z, gx * y - gy * x
        x, y = x + normaliser * (cx + (gy * cz - gz * cy) / 2), y + normaliser * (cy + (gz * cx - gx * cz) / 2)
        z += normaliser * (cz + (gx * cy - gy * cx) / 2)
        x, y, z, translation = scale * x, scale * y, scale * z, constants.base_translation[axis]
        transform[axis, 0], transform[axis, 1], transform[axis, 2] = x, y, z
        for site in range(points.shape[1]):
            points[axis, site] = (
                x * local_points[0, site] + y * local_points[1, site] + z * local_points[2, site] + translation
            )

    infers_noise, weight = len(state) > constants.shape_stop, constants.likelihood_weight
    variable_variance = constants.typical_noise**2 * np.exp(2 * state[-1]) if infers_noise else 0.0
    floor_variance = (constants.typical_noise * NOISE_FLOOR) ** 2 if infers_noise else 0.0
    residual_variance = scale**2 * constants.residual_variance
    variance = constants.known_variance + variable_variance + floor_variance + residual_variance
    log_likelihood, log_variance_gradient = evaluate_kernel(kernel_data, points, variance, gradient)
    variance_factor = 2 * weight * log_variance_gradient / variance

    (a, b, c), (d, e, f), (g, h, i) = transform[0], transform[1], transform[2]
    tx = ty = tz = trace = 0.0
    for site in range(points.shape[1]):
        u, v, w = weight * gradient[0, site], weight * gradient[1, site], weight * gradient[2, site]
        u, v, w = a * u + d * v + g * w, b * u + e * v + h * w, c * u + f * v + i * w
        x, y, z = local_points[0, site], local_points[1, site], local_points[2, site]
        gradient[0, site], gradient[1, site], gradient[2, site] = u, v, w
        tx, ty, tz, trace = tx + v * z - w * y, ty + w * x - u * z, tz + u * y - v * x, trace + u * x + v * y + w * z

    scale_score = (constants.log_scale_ratio - log_scale) / constants.scale_spread
    log_density = weight * log_likelihood - scale_score**2 / 2 - constants.dimension * log_scale
    log_density += -2 * log_scale if constants.is_complex else (constants.dimension - 1) * np.log(normaliser)
    state_gradient.fill(0)
    for index in range(constants.shape_start, len(state)):
        state_gradient[index] = -state[index] / (1 if index < constants.shape_stop else constants.noise_spread**2)
        log_density += state_gradient[index] * state[index] / 2
    state_gradient[-1] += variance_factor * variable_variance
    log_scale_gradient = scale_score / constants.scale_spread - constants.dimension
    log_scale_gradient -= trace + variance_factor * residual_variance
    if constants.is_complex:
        value = complex(log_scale_gradient - 2, tz) / complex(1 + state[0], -state[1])
        state_gradient[0], state_gradient[1] = value.real, value.imag
    elif constants.pose_size == 1:
        state_gradient[0] = normaliser * (tz - gz / 2)
    elif constants.pose_size:
        state_gradient[0] = normaliser * (tx - (gy * tz - gz * ty) / 2 - gx)
        state_gradient[1] = normaliser * (ty - (gz * tx - gx * tz) / 2 - gy)
        state_gradient[2] = normaliser * (tz - (gx * ty - gy * tx) / 2 - gz)
        if constants.pose_size == 4:
            state_gradient[3] = log_scale_gradient
    return float(log_density)


@compile_function(fastmath=FAST_MATH, error_model="numpy")
def _decode_pose(constants: _Constants, state: Array) -> tuple[float, float, float, float]:
    """Return the three-dimensional Cayley vector of the rotation in `state`, and the log of its scale."""
    if constants.is_complex:
        modulus = np.sqrt((1 + state[0]) ** 2 + state[1] ** 2)
        return 0.0, 0.0, 2 * state[1] / (modulus + 1 + state[0]), np.log(modulus)
    if constants.pose_size < 3:
        return 0.0, 0.0, state[0] if constants.pose_size else 0.0, 0.0
    return state[0], state[1], state[2], state[3] if constants.pose_size == 4 else 0.0
