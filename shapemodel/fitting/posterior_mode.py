"""The part of a posterior around one placement."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapemodel.calibration.band_scaling import BandCalibration
from shapemodel.fitting.state_space import Draws
from shapemodel.geometry.arrays import Array
from shapemodel.model.process import GaussianProcess
from shapemodel.registration.solver import Placement
from shapemodel.sampling.diagnostics import Diagnostics


@dataclass(frozen=True, eq=False)
class PosteriorMode:
    """One mode of a posterior, sampled and diagnosed on its own.

    Attributes
    ----------
    weight : float
        Its posterior probability.
    chains : Draws
        The uncalibrated draws, as `(chain, draw, …)`.
    map_placement : Placement
        The maximum a posteriori pose and coefficients.
    acceptance : dict
        The acceptance rate of each proposal.
    divergence_count : int
        The number of divergent Hamiltonian trajectories.
    fit_warnings : tuple of str
        Reasons why the model does not explain the observation.
    is_detected : bool
        False if a term did not find the object.
    is_restricted : bool
        Whether the correspondence was confined by a sliding penalty, because the free chains did not converge.
    """

    weight: float
    chains: Draws
    map_placement: Placement
    diagnostics: Diagnostics
    acceptance: dict[str, float]
    divergence_count: int
    band_calibration: BandCalibration
    fit_warnings: tuple[str, ...]
    is_detected: bool
    is_restricted: bool

    def compute_mean(self, process: GaussianProcess, sites: slice) -> Array:
        """Return the mean position over all draws of the `sites` of the model's `process`, `(m, d)`."""
        mean_matrix, mean_translation, moments = self._moments
        basis = process.basis[sites]
        displacements = (
            basis.reshape(len(basis), -1) @ (moments * np.sqrt(process.variances)).reshape(len(moments), -1).T
        )
        return np.asarray(process.mean[sites] @ mean_matrix.T + displacements + mean_translation)

    def select_draws(self, process: GaussianProcess, sites: slice, count: int) -> Array:
        """Return `count` calibrated draws of `sites`, `(count, m, d)`, evenly spaced over the chains."""
        indices = np.unravel_index(np.arange(count) * self.chains.scale.size // max(count, 1), self.chains.scale.shape)
        rotation, translation, scale, _, coefficients = (values[indices] for values in self.chains)
        points = process[sites](coefficients) @ (scale[:, None, None] * rotation.mT)
        points += translation[:, None]
        factors = np.broadcast_to(self.band_calibration.site_factors, len(process.mean))[sites]
        if (factors != 1).any():
            points *= factors[:, None].repeat(points.shape[2], axis=1)
            points += (1 - factors[:, None]) * self.compute_mean(process, sites)
        return np.asarray(points)

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        """The means of the scaled rotation matrix, the translation, and that matrix times each coefficient."""
        rotation, translation, scale, _, coefficients = (
            values.reshape(-1, *values.shape[2:]) for values in self.chains
        )
        matrices = scale[:, None, None] * rotation
        return (
            matrices.mean(axis=0),
            translation.mean(axis=0),
            np.tensordot(matrices, coefficients, (0, 0)) / len(scale),
        )
