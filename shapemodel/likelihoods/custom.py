"""Users' likelihoods: functions of a shape's points, synthesis functions, and objects with a `log_density`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import validate_callable
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices, as_float_array
from shapemodel.likelihoods.noise import Normal, StudentT, validate_standard_deviation
from shapemodel.likelihoods.protocol import Instances, Likelihood
from shapemodel.likelihoods.term import BindingContext, LikelihoodTerm, NoiseModel
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.solver import Placement


@dataclass(frozen=True)
class FunctionLikelihood:
    """The likelihood of a `function` from one shape's points, `(n, d)`, to a log-density."""

    function: Callable[[Array], float]

    def log_density(self, instances: Instances) -> Array:
        return np.array([self.function(points) for points in instances.points], dtype=float)


class SynthesisLikelihood:
    """Analysis by synthesis: `observed` equals `synthesis` of the true shape, plus independent noise.

    Parameters
    ----------
    synthesis : function
        Maps a shape's points, `(n, d)`, to a number or an array of the shape of `observed`.
    observed : number or array
    noise : number or array
        The standard deviation of each measurement.
    robust : bool
        Whether the noise follows a Student-t distribution instead of a normal one.
    """

    def __init__(
        self, synthesis: Callable[[Array], ArrayLike], observed: ArrayLike, noise: ArrayLike, *, robust: bool = False
    ) -> None:
        validate_callable("synthesis", synthesis)
        self.synthesis, self.observed = synthesis, as_float_array("observed", observed)
        self.noise = np.vectorize(validate_standard_deviation, otypes=[float])(as_float_array("noise", noise))
        if not np.isfinite(self.observed).all():
            raise InputError(f"observed must be finite; got {self.observed}")
        try:
            np.broadcast_to(self.noise, self.observed.shape)
        except ValueError:
            raise InputError(
                f"noise must be a number or have shape {self.observed.shape}; got {self.noise.shape}"
            ) from None
        self.distribution = StudentT() if robust else Normal()

    def log_density(self, instances: Instances) -> Array:
        synthesised = np.array([self.synthesis(points) for points in instances.points], dtype=float)
        if synthesised.shape[1:] != self.observed.shape:
            raise InputError(
                f"synthesis must return the shape of observed, {self.observed.shape}; got {synthesised.shape[1:]}"
            )
        squared_residuals = ((synthesised - self.observed) / self.noise).reshape(len(synthesised), -1) ** 2
        return np.asarray(self.distribution.log_density(squared_residuals, 1).sum(axis=1))


def adapt_likelihood(likelihood: Likelihood, model: ShapeModel, context: BindingContext) -> LikelihoodTerm:
    """Return the term of a user's `likelihood`. Only the members of `ExtendedLikelihood` are inspected."""
    gradient, targets, guesses = (_get_method(likelihood, name) for name in ("gradient", "targets", "guesses"))
    return LikelihoodTerm(
        partial(_evaluate_log_density, likelihood),
        _get_site_indices(likelihood, model),
        noise_model=NoiseModel(is_inferred=bool(getattr(likelihood, "infers_noise", False))),
        gradient=gradient,
        compute_targets=targets,
        initialise_placements=None if guesses is None else lambda: [Placement(*pair) for pair in guesses(context.rng)],
    )


def _get_method(likelihood: Likelihood, name: str) -> Callable[..., Any] | None:
    method = getattr(likelihood, name, None)
    if method is not None and not callable(method):
        raise InputError(
            f"{type(likelihood).__name__}.{name} must be a method, because fit calls it; got {type(method).__name__}. "
            "Rename the attribute if it holds data"
        )
    return method


def _get_site_indices(likelihood: Likelihood, model: ShapeModel) -> Indices:
    indices, site_count = np.asarray(getattr(likelihood, "sites", range(len(model.reference)))), len(model.process.mean)
    if (
        indices.ndim != 1
        or indices.dtype.kind not in "iu"
        or not ((-site_count <= indices) & (indices < site_count)).all()
    ):
        raise InputError(
            f"{type(likelihood).__name__}.sites must be a list of integers below {site_count}; got {indices}"
        )
    return indices


def _evaluate_log_density(likelihood: Likelihood, instances: Instances) -> Array:
    values = np.asarray(likelihood.log_density(instances), dtype=float)
    if values.shape != instances.scale.shape:
        raise InputError(
            f"the log-density must be one number for each shape, of shape {instances.scale.shape}; got {values.shape}"
        )
    return values
