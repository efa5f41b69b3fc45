"""The state of a chain: the vector `[rotation and scale | translation | coefficients | noise]`."""

from typing import NamedTuple

import numpy as np

from shapemodel.fitting.pose_parameterisation import CayleyPose, ComplexPose, FixedPose, PoseParameterisation
from shapemodel.fitting.prior import NOISE_FLOOR, compute_noise_multipliers
from shapemodel.fitting.problem import Problem
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.pose import Pose, compute_nearest_rotation
from shapemodel.registration.solver import Placement

_MONITORED_MODE_COUNT = 10


class Draws(NamedTuple):
    """Decoded states. All arrays have the same leading axes, which are `(chain, draw)` in a posterior."""

    rotation: Array
    translation: Array
    scale: Array
    noise: Array
    coefficients: Array

    def get_placement(self, index: int | tuple[int, ...]) -> Placement:
        pose = Pose(self.rotation[index], self.translation[index], float(self.scale[index]))
        return Placement(pose, self.coefficients[index])

    def compute_mean_placement(self) -> Placement:
        """Return the mean pose and coefficients of draws with the axes `(chain, draw)`."""
        rotation, translation, scale, _, coefficients = (values.mean(axis=(0, 1)) for values in self)
        first_rotation = self.rotation[0, 0]  # which carries any reflection
        rotation = first_rotation @ compute_nearest_rotation(first_rotation.T @ rotation)
        return Placement(Pose(rotation, translation, float(scale)), coefficients)


class StateSpace:
    """Coordinates in which a point y of the observation is `S base⁻¹(y) + pivot + translation` in the model's frame.

    S is the matrix of the pose parameterisation. `base` is an initial pose, with its origin moved to `pivot`, the
    centre of the observed part of the model. The translation is in radii, so that every coordinate is dimensionless.
    """

    def __init__(self, problem: Problem, pose: Pose, pivot: Array) -> None:
        dimension, is_pose_free, has_scale = problem.model.dimension, problem.pose is None, not problem.model.rigid
        self.problem, self.pivot, self.dimension = problem, pivot, dimension
        self.base = Pose(pose.rotation, pose(pivot), pose.scale)
        self.parameterisation: PoseParameterisation = FixedPose(dimension)
        if is_pose_free:
            self.parameterisation = ComplexPose() if dimension == 2 and has_scale else CayleyPose(dimension, has_scale)
        sizes = [self.parameterisation.size, dimension * is_pose_free, problem.model.rank, problem.infers_noise.sum()]
        stops = np.cumsum(sizes).tolist()
        self.rotation_scale, self.translation, self.shape, self.noise = map(slice, [0, *stops], stops, strict=False)
        self.size: int = stops[-1]
        self.blocks = {"pose": slice(0, self.translation.stop), "shape": self.shape, "noise": self.noise}
        self.log_scale_ratio = float(np.log(pose.scale / problem.scale))  # of the base pose to the prior's median
        self._typical_noise = np.diag(problem.noise)[problem.infers_noise]

    def encode(self, coefficients: Array, noise: Array) -> Array:
        """Return the state at the base pose with `coefficients` and the `noise` of each term."""
        state = np.zeros(self.size)
        state[self.shape] = coefficients
        multipliers = (noise / self.problem.noise)[self.problem.infers_noise]
        state[self.noise] = np.log(np.maximum(multipliers**2 - NOISE_FLOOR**2, NOISE_FLOOR**2 / 4)) / 2
        return state

    def decode(self, states: Array) -> Draws:
        """Return the poses, noise and coefficients of `states`, `(..., p)`."""
        flat, dimension = states.reshape(-1, self.size), self.dimension
        matrices, log_scale = self.parameterisation.compute_matrices(flat[:, self.rotation_scale])
        inverse_scale = np.exp(-log_scale)
        rotation = (matrices.reshape(-1, dimension) @ self.base.rotation.T).reshape(matrices.shape).mT
        rotation, scale = rotation * inverse_scale[:, None, None], self.base.scale * inverse_scale
        pivots = self.pivot + (self.problem.radius * flat[:, self.translation] if self.problem.pose is None else 0)
        translation = self.base.translation - scale[:, None] * np.einsum("...ab,...b->...a", rotation, pivots)
        fields = rotation, translation, scale, self.decode_noise(flat[:, self.noise]), flat[:, self.shape]
        return Draws(*(values.reshape(*states.shape[:-1], *values.shape[1:]) for values in fields))

    def decode_noise(self, coordinates: Array) -> Array:
        """Return the noise of every term, `(c, term_count)`, for the noise `coordinates`."""
        return np.asarray(compute_noise_multipliers(coordinates) @ self._typical_noise)

    def compute_log_prior(self, rotation_scale: Array, log_scale: Array, noise: Array) -> Array:
        """Return the log prior of the coordinates `rotation_scale` and `noise`, where `log_scale` is that of S.

        A translation that is flat in the observation's frame has the density `S⁻ᵈ` in the model's.
        """
        squared_sum = ((self.log_scale_ratio - log_scale) / self.problem.scale_spread) ** 2
        squared_sum += np.vecdot(noise, noise) / self.problem.noise_spread**2
        log_haar_density = self.parameterisation.compute_log_haar_density(rotation_scale)
        return np.asarray(log_haar_density - self.dimension * log_scale - squared_sum / 2)

    def compute_log_scale_prior_gradient(self, log_scale: Array) -> Array:
        """Return the partial derivative of `compute_log_prior` with respect to `log_scale`."""
        return np.asarray((self.log_scale_ratio - log_scale) / self.problem.scale_spread**2 - self.dimension)

    def select_monitored(self, states: Array) -> Array:
        """Return the coordinates whose convergence is diagnosed: pose, noise and the first ten coefficients."""
        stop = min(self.shape.start + _MONITORED_MODE_COUNT, self.shape.stop)
        return np.concatenate([states[..., :stop], states[..., self.noise]], axis=-1)
