"""Observations, and the product of independent ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.likelihoods.custom import FunctionLikelihood, adapt_likelihood
from shapemodel.likelihoods.protocol import Likelihood
from shapemodel.likelihoods.term import BindingContext, LikelihoodTerm
from shapemodel.model.shape_model import ShapeModel

type ObservationLike = Observation | Likelihood | Callable[[Array], float] | list[Any] | tuple[Any, ...]
"""An observation, a likelihood, a function from a shape's points to a log-density, or a list of these."""


class Observation(ABC):
    """Data about one specimen, which becomes a likelihood when it is bound to a model."""

    @abstractmethod
    def bind(self, model: ShapeModel, context: BindingContext) -> list[LikelihoodTerm]:
        """Return the independent likelihood terms of the data under `model`."""

    def merge(self, other: object) -> Observation | None:
        """Return one observation that replaces this factor of a product and `other`, or None to keep both."""
        return None

    def __mul__(self, other: ObservationLike) -> Product:
        return Product(self, other)


class Product(Observation):
    """The product of independent observations and likelihoods, also written `first * second`."""

    def __init__(self, *observations: ObservationLike) -> None:
        factors: list[Observation | Likelihood] = []
        for factor in _flatten_factors(observations):
            for index, earlier in enumerate(factors):
                if merged := _merge_factors(earlier, factor) or _merge_factors(factor, earlier):
                    factors[index] = merged
                    break
            else:
                factors.append(factor)
        if not factors:
            raise InputError("there is nothing to fit: observation must hold at least one likelihood; got none")
        self.factors = tuple(factors)

    def bind(self, model: ShapeModel, context: BindingContext) -> list[LikelihoodTerm]:
        terms = []
        for factor in self.factors:
            if isinstance(factor, Observation):
                terms += factor.bind(model, context)
            else:
                terms.append(adapt_likelihood(factor, model, context))
        return terms


def _merge_factors(first: object, second: object) -> Observation | None:
    return first.merge(second) if isinstance(first, Observation) else None


def _flatten_factors(observation: Any) -> list[Observation | Likelihood]:
    if isinstance(observation, Product):
        return list(observation.factors)
    if isinstance(observation, list | tuple):
        return [factor for part in observation for factor in _flatten_factors(part)]
    if isinstance(observation, Observation) or callable(getattr(observation, "log_density", None)):
        return [observation]
    if callable(observation):
        return [FunctionLikelihood(observation)]
    raise InputError(
        "observation must be a likelihood, such as LandmarkLikelihood(...) or PointLikelihood(...); "
        f"got {type(observation).__name__}"
    )
