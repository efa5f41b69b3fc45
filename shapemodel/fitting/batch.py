"""Fits of many targets with one model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np

from shapemodel.checks.arguments import validate_callable, validate_choice, validate_type
from shapemodel.errors import InputError
from shapemodel.fitting.fit import fit
from shapemodel.fitting.posterior import Posterior
from shapemodel.likelihoods.product import ObservationLike
from shapemodel.model.shape_model import ShapeModel
from shapemodel.parallel import Progress, Rng, create_specimen_generators, map_specimens

_FIT_OPTIONS = tuple(signature(fit).parameters)[2:]


def fit_each(
    model: ShapeModel,
    observations: Mapping[str, ObservationLike] | Sequence[ObservationLike],
    *,
    then: Callable[[Posterior], Any] | None = None,
    rng: Rng = None,
    jobs: int = 1,
    progress: Progress = False,
    **options: Any,
) -> Iterator[tuple[str, Any]]:
    """Fit every target, and yield each id with its result as soon as that is ready.

    Parameters
    ----------
    model : ShapeModel
    observations : dict or list
        By id; the ids of a list are its indices. A target's seed depends only on `rng` and its id, so its result does
        not depend on `jobs` or on the other targets.
    then : function, optional
        Applied to each posterior in the worker that computed it; its result is yielded instead.
    **options
        The options of `fit`.

    Yields
    ------
    The id, and a Posterior or the InputError that stopped that target alone.
    """
    validate_type("model", model, ShapeModel)
    if isinstance(observations, str) or not isinstance(observations, Iterable):
        raise InputError(f"observations must be a dict or a list of likelihoods; got {type(observations).__name__}")
    if then is not None:
        validate_callable("then", then)
    for name in options:
        validate_choice("an option of fit", name, _FIT_OPTIONS)
    pairs = observations.items() if isinstance(observations, Mapping) else enumerate(observations)
    observations_by_id = {str(target_id): observation for target_id, observation in pairs}
    generators = create_specimen_generators(rng, list(observations_by_id))
    items = {target_id: (observations_by_id[target_id], generator) for target_id, generator in generators.items()}
    results = map_specimens(_fit_target, items, model, then, options, jobs=jobs, progress=progress, label="Fitting")
    return (
        (target_id, replace(result, model=model) if isinstance(result, Posterior) else result)
        for target_id, result in results
    )


def _fit_target(
    model: ShapeModel,
    then: Callable[[Posterior], Any] | None,
    options: dict[str, Any],
    item: tuple[ObservationLike, np.random.Generator],
) -> Any:
    try:
        posterior = fit(model, item[0], rng=item[1], **options)
        # The caller has the model, so it is not sent back with every result.
        return then(posterior) if then else replace(posterior, model=None)  # type: ignore[arg-type]
    except InputError as error:
        return error
    except np.linalg.LinAlgError as error:
        return InputError(f"the observation does not determine a fit ({error})")
