"""The likelihoods of the targets in the files that `fit` is given."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import shapemodel as sm
from shapemodel.cli.console import print_status
from shapemodel.errors import InputError, format_list, prefix_errors

if TYPE_CHECKING:
    from shapemodel.io.views import ViewRecord

type Likelihoods = dict[str, object]
"""For each target id, a likelihood or the `InputError` that prevents it."""


def create_likelihoods(observations: Mapping[str, Any], create_likelihood: Callable[[Any], object]) -> Likelihoods:
    """Apply `create_likelihood` to each target's observation, so that one target's error does not stop the others."""
    likelihoods: Likelihoods = {}
    for target_id, observation in observations.items():
        try:
            is_error = isinstance(observation, InputError)
            likelihoods[target_id] = observation if is_error else create_likelihood(observation)
        except InputError as error:
            likelihoods[target_id] = error
    return likelihoods


def read_silhouette_likelihoods(path: Path, **landmark_options: Any) -> Likelihoods:
    """Return the likelihood of each target's masks, and of the landmarks in its views, from a table of views."""
    from shapemodel.io.views import read_views

    return create_likelihoods(read_views(path), partial(_create_view_likelihood, **landmark_options))


def read_single_landmark_set(path: Path) -> sm.Landmarks:
    """Return the landmarks in a file that must have exactly one specimen."""
    landmark_sets = list(sm.read_landmarks(path).values())
    if len(landmark_sets) != 1:
        raise InputError(f"{path}: expected the landmarks of one shape; got those of {len(landmark_sets)}")
    return landmark_sets[0]


def group_by_target(sources: list[Likelihoods], quiet: bool) -> dict[str, list[object]]:
    """Combine the likelihoods that have the same id, or all of them if each source has only one."""
    target_ids = list(dict.fromkeys(chain.from_iterable(sources)))
    if len(target_ids) > 1 and all(len(source) == 1 for source in sources):
        print_status(f"Combined {' and '.join(target_ids)} into one target, {target_ids[-1]}", quiet)
        return {target_ids[-1]: [likelihood for source in sources for likelihood in source.values()]}
    return {target_id: [source[target_id] for source in sources if target_id in source] for target_id in target_ids}


def _create_view_likelihood(views: list[ViewRecord], **landmark_options: Any) -> sm.Product:
    masks = [view.read_mask() for view in views]
    with prefix_errors(format_list(view.mask_path for view in views)):
        likelihood = sm.SilhouetteLikelihood(masks, [view.matrix for view in views])
    landmark_likelihoods = [
        sm.LandmarkLikelihood(
            read_single_landmark_set(view.landmarks_path), camera=silhouette.camera, **landmark_options
        )
        for view, silhouette in zip(views, likelihood.silhouettes, strict=True)
        if view.landmarks_path
    ]
    return sm.Product(likelihood, *landmark_likelihoods)
