"""`LikelihoodTerm`: an observation bound to a model, which is all that `fitting` knows of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from shapemodel.calibration.band_scaling import BandCalibration
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.pose import Pose
from shapemodel.likelihoods.protocol import Instances
from shapemodel.model.process import GaussianProcess
from shapemodel.registration.solver import Placement, Targets


class BindingContext(NamedTuple):
    """The arguments of `fit` that an observation may use. With `allow_reflection`, it may offer mirrored placements."""

    pose: Pose | None
    start: Pose | None
    rng: np.random.Generator
    allow_reflection: bool = False


class NoiseModel(NamedTuple):
    """The variance of a term's residuals: `known_variance + noise² + scale² · residual_variance`.

    Attributes
    ----------
    is_inferred : bool
        Whether `noise` is sampled.
    residual_variance : float
        The variance that the model's modes leave out, in the model's units.
    residual_count : int
        The number of scalar residuals, which determines the Fisher information about `noise`.
    radius : float, optional
        The length to which the prior of `noise` is relative; by default the shape's radius.
    known_variance : float
    """

    is_inferred: bool = False
    residual_variance: float = 0.0
    residual_count: int = 1
    radius: float | None = None
    known_variance: float = 0.0

    def compute_variance(self, scale: Array, noise: Array) -> Array:
        return np.asarray(self.known_variance + noise**2 + scale**2 * self.residual_variance)


@dataclass(frozen=True, eq=False)
class LikelihoodTerm:
    """One factor of a posterior's likelihood.

    Attributes
    ----------
    log_density : function
        Maps `Instances` of the term's m sites to their log-likelihoods, `(c,)`.
    site_indices, site_weights : (m,) array and None, or two (m, k) arrays
        The term's sites: sites of the model's process, or barycentric combinations of them.
    noise_model : NoiseModel
    likelihood_weight : float
        The exponent of a power likelihood. `fit` applies it to the log-density, the gradient and the targets.
    observed_points : (k, d) array, optional
        The observed points in the shape's own space, for figures.
    fit_warnings : tuple of str
        Reasons why the model does not explain the observation. Any makes the fit `poor`.
    is_detected : bool
        If false, the object was not found, and the posterior is not reported as converged.
    metadata : mapping
        Passed on to `Posterior.metadata`.
    gradient, compute_targets : functions, optional
        As `gradient` and `targets` of `ExtendedLikelihood`. The targets' vertices index the term's sites.
    initialise_placements : function, optional
        Returns initial placements for the mode search, or raises `InputError` if the term does not fix the pose.
    needs_annealing : bool
        If false, the initial placements are already local optima, and the search only refines and ranks them.
    approximate_locally : function, optional
        Given a mode's placement and noise, returns the term to sample around that mode.
    needs_recentring : bool
        Of a local approximation that depends on where it is made: whether it is made again at the mean of a pilot run.
    restrict : function, optional
        Given the mean instance of chains that did not converge, returns the term with a penalty that confines them to
        its neighbourhood.
    build_gauge : function, optional
        Given an initial placement, returns a term that fixes the degrees of freedom that this one cannot observe.
    viewpoint : (4,) array, optional
        With `build_gauge`: the homogeneous centre of projection, along whose rays the term observes nothing. The gauge
        is used only if all terms share it.
    resample_gauge : function, optional
        Of a gauge term: maps draws of translation and scale, and a generator, to draws in which the fixed degree of
        freedom follows its prior.
    is_linear_gaussian : bool
        Whether the sites are observed at `observed_points` with the isotropic Gaussian noise of `noise_model`. The
        coefficients and the translation can then be integrated out.
    kernel_data : tuple, optional
        The data of a compiled kernel in `point_kernels` that equals `log_density`, for compiled trajectories.
    correspondence : "known" or "closest", optional
        How the targets are matched to the shape. With it, `fit` cross-validates the band on the model's examples.
    calibrate_band : function, optional
        Given a mode's placement, returns the term's own cross-validated calibration.
    """

    log_density: Callable[[Instances], Array]
    site_indices: Indices
    site_weights: Array | None = None
    noise_model: NoiseModel = field(default_factory=NoiseModel)
    likelihood_weight: float = 1.0
    observed_points: Array | None = None
    fit_warnings: tuple[str, ...] = ()
    is_detected: bool = True
    metadata: Mapping[str, Any] = field(default_factory=dict)
    gradient: Callable[[Instances], Instances] | None = None
    compute_targets: Callable[[Instances], Targets] | None = None
    initialise_placements: Callable[[], list[Placement]] | None = None
    needs_annealing: bool = True
    approximate_locally: Callable[[Placement, float], LikelihoodTerm] | None = None
    needs_recentring: bool = False
    restrict: Callable[[Instances], LikelihoodTerm] | None = None
    build_gauge: Callable[[Placement], LikelihoodTerm] | None = None
    viewpoint: Array | None = None
    resample_gauge: Callable[[Array, Array, np.random.Generator], tuple[Array, Array]] | None = None
    is_linear_gaussian: bool = False
    kernel_data: tuple[Any, ...] | None = None
    correspondence: Literal["known", "closest"] | None = None
    calibrate_band: Callable[[Placement], BandCalibration] | None = None

    def select_sites(self, process: GaussianProcess) -> GaussianProcess:
        """Return a model's `process` at the term's sites."""
        if self.site_weights is None:
            return process[self.site_indices]
        interpolate = BarycentricPoints(self.site_indices, self.site_weights).interpolate
        mean, basis, residual = map(interpolate, (process.mean, process.basis, process.residual))
        return GaussianProcess(mean, basis, process.variances, residual)
