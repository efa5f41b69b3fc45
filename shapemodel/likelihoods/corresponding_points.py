"""The density of model sites that are observed in known correspondence, directly or through a camera."""

from dataclasses import dataclass, field

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.imaging.camera import Camera
from shapemodel.likelihoods.noise import NoiseDistribution, Normal
from shapemodel.likelihoods.protocol import Instances
from shapemodel.registration.solver import Targets


@dataclass(frozen=True, eq=False)
class CorrespondingPointDensity:
    """k sites, each observed with independent errors along its own axes.

    The variance along an axis is `known_variance + noise² + scale² · residual_variance`.

    Attributes
    ----------
    observed : (k, e) array
    axes : (k, e, e) array
        Orthonormal rows.
    known_variances : (k, e) array
        Zero where the noise is inferred.
    residual_variance : float
        The variance that the model's modes leave out, in the model's units.
    """

    observed: Array
    axes: Array
    known_variances: Array
    residual_variance: float = 0.0
    distribution: NoiseDistribution = field(default_factory=Normal)
    camera: Camera | None = None

    @property
    def infers_noise(self) -> bool:
        return not self.known_variances.all()

    @property
    def is_linear_gaussian(self) -> bool:
        """Whether the sites are observed directly, with Gaussian noise of one variance."""
        is_isotropic = np.ptp(self.known_variances) <= 1e-5 * self.known_variances.max()
        return bool(is_isotropic and self.camera is None and self.distribution == Normal())

    def log_density(self, instances: Instances) -> Array:
        residuals, variances = self._compute_residuals(instances)
        site_values = self.distribution.log_density((residuals**2 / variances).sum(axis=2), residuals.shape[2])
        return np.asarray(site_values.sum(axis=1) - np.log(variances).sum(axis=(1, 2)) / 2)

    def compute_gradient(self, instances: Instances) -> Instances:
        residuals, variances = self._compute_residuals(instances)
        gradient_wrt_residuals = -self._compute_weights(residuals, variances) * residuals / variances
        gradient_wrt_variances = -(gradient_wrt_residuals * residuals + 1) / (2 * variances)
        return Instances(
            (gradient_wrt_residuals[..., None] * self._compute_jacobian(instances.points)).sum(axis=2),
            2 * gradient_wrt_variances.sum(axis=(1, 2)) * instances.scale**2 * self.residual_variance,
            2 * (gradient_wrt_variances * self._has_noise).sum(axis=(1, 2)) * instances.noise**2,
        )

    def compute_targets(self, instance: Instances) -> Targets:
        residuals, variances = self._compute_residuals(instance)
        points, target_points = instance.points[0], self.observed
        jacobian = self._compute_jacobian(points)
        if self.camera:  # the nearest point on each observed ray, to first order
            target_points = points - (np.linalg.pinv(np.nan_to_num(jacobian)) @ residuals[0, ..., None])[..., 0]
        whitening = np.sqrt(self._compute_weights(residuals, variances) / variances)[0, ..., None] * jacobian
        return Targets(*BarycentricPoints.from_vertices(np.arange(len(points))), target_points, whitening)

    @property
    def _has_noise(self) -> Array:
        """Where `instances.noise` adds to the variance: on the inferred axes or, during annealing, on all."""
        return np.asarray((self.known_variances == 0) | (not self.infers_noise))

    def _compute_residuals(self, instances: Instances) -> tuple[Array, Array]:
        """Return the residuals along the axes and their variances, both `(c, k, e)`."""
        predicted = self.camera(instances.points) if self.camera else instances.points
        noise, scale = instances.noise[:, None, None], instances.scale[:, None, None]
        residuals = np.vecdot(self.axes, (predicted - self.observed)[:, :, None])
        return residuals, self.known_variances + noise**2 * self._has_noise + scale**2 * self.residual_variance

    def _compute_weights(self, residuals: Array, variances: Array) -> Array:
        squared_residuals = (residuals**2 / variances).sum(axis=2, keepdims=True)
        return self.distribution.compute_weights(squared_residuals, residuals.shape[2])

    def _compute_jacobian(self, points: Array) -> Array:
        """Return the derivatives of the residuals with respect to `points`, `(..., k, e, d)`."""
        return self.axes @ self.camera.compute_jacobian(points) if self.camera else self.axes
