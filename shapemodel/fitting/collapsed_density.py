"""The posterior of a linear-Gaussian observation, with the coefficients and the translation integrated out.

In the model's frame, the residual `z = S y − mean` equals `B α + translation + ε`, with isotropic noise ε of variance
v. Centring removes the translation. One decomposition `B = U Λ Vᵀ` then makes the covariance of `Uᵀz` diagonal, with
entries `Λ² + v`, for any rotation, scale and noise. Those few unknowns are sampled; the others are drawn exactly.
"""

import numpy as np

from shapemodel.fitting.state_space import StateSpace
from shapemodel.geometry.arrays import Array


class CollapsedDensity:
    """The density of the collapsed states `[rotation and scale | noise]` of a problem with one linear-Gaussian term."""

    def __init__(self, space: StateSpace) -> None:
        (term,), process, dimension = space.problem.terms, space.problem.process, space.dimension
        assert term.observed_points is not None
        self.space, self._noise_model, self._is_pose_free = space, term.noise_model, space.problem.pose is None
        self._pose_size = space.parameterisation.size
        self.size = self._pose_size + space.noise.stop - space.noise.start
        # The residual is linear in the entries of S: z = design @ [S, 1].
        observed = space.base.inverse()(term.observed_points)
        matrix_columns = np.einsum("ab,ke->kabe", np.eye(dimension), observed).reshape(*observed.shape, -1)
        columns = np.concatenate([matrix_columns, (space.pivot - process.mean)[..., None], process.factor], axis=2)
        self._column_means = columns.mean(axis=0)
        centred = (columns - self._is_pose_free * self._column_means).reshape(observed.size, -1)
        design, factor = np.split(centred, [dimension**2 + 1], axis=1)

        self._degrees_of_freedom = observed.size - dimension * self._is_pose_free
        left, singular_values, right = np.linalg.svd(factor, full_matrices=False)
        retained = slice(self._degrees_of_freedom)
        self._singular_values, self._right_vectors, left = singular_values[retained], right[retained], left[:, retained]
        self._design_in_range = design.T @ left
        self._design_out_of_range = np.linalg.qr(design - left @ self._design_in_range.T).R.T

    def log_density(self, collapsed_states: Array) -> Array:
        entries, log_scale, variance = self._decode(collapsed_states)
        variances = self._singular_values**2 + variance[:, None]
        in_range, out_of_range = entries @ self._design_in_range, entries @ self._design_out_of_range
        cost = np.einsum("ck->c", in_range**2 / variances + np.log(variances))
        cost += np.einsum("ck,ck->c", out_of_range, out_of_range) / variance
        cost += (self._degrees_of_freedom - len(self._singular_values)) * np.log(variance)
        pose_coordinates, noise_coordinates = (
            collapsed_states[:, : self._pose_size],
            collapsed_states[:, self._pose_size :],
        )
        log_prior = self.space.compute_log_prior(pose_coordinates, log_scale, noise_coordinates)
        return np.asarray(log_prior + self.space.problem.process.mean.size * log_scale - cost / 2)

    def complete_states(self, collapsed_states: Array, rng: np.random.Generator | None) -> Array:
        """Return whole states, `(c, p)`: draws from the exact conditional distribution or, without `rng`, its mean."""
        space, (entries, _, variance) = self.space, self._decode(collapsed_states)
        variances, count = self._singular_values**2 + variance[:, None], len(collapsed_states)
        coefficients = np.zeros((count, space.problem.model.rank))
        if rng is not None:
            rng.standard_normal(out=coefficients)
        updates = entries @ self._design_in_range * self._singular_values / variances
        updates -= coefficients @ self._right_vectors.T * (1 - np.sqrt(variance[:, None] / variances))
        coefficients += updates @ self._right_vectors

        states = np.empty((count, space.size))
        states[:, space.rotation_scale], states[:, space.noise] = np.split(collapsed_states, [self._pose_size], axis=1)
        states[:, space.shape] = coefficients
        if self._is_pose_free:
            design_means, factor_means = np.split(self._column_means, [entries.shape[1]], axis=1)
            translations = coefficients @ factor_means.T - entries @ design_means.T
            if rng is not None:
                deviations = np.sqrt(variance / len(space.problem.process.mean))
                translations += deviations[:, None] * rng.standard_normal(translations.shape)
            states[:, space.translation] = translations / space.problem.radius
        return states

    def _decode(self, collapsed_states: Array) -> tuple[Array, Array, Array]:
        """Return the entries `[S, 1]`, the log of the scale of S, and the variance v."""
        space = self.space
        matrices, log_scale = space.parameterisation.compute_matrices(collapsed_states[:, : self._pose_size])
        entries = np.ones((len(collapsed_states), space.dimension**2 + 1))
        entries[:, :-1] = matrices.reshape(len(collapsed_states), -1)
        noise, scale = (
            space.decode_noise(collapsed_states[:, self._pose_size :])[:, 0],
            space.base.scale / np.exp(log_scale),
        )
        return entries, log_scale, self._noise_model.compute_variance(scale, noise) / scale**2
