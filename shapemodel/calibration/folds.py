"""Cross-validation folds, and the process that is trained on each."""

from collections.abc import Sequence

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.geometry.arrays import Indices
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.model.empirical_covariance import estimate_process, expand_smooth_covariance
from shapemodel.model.process import GaussianProcess
from shapemodel.model.shape_model import ShapeModel

_MIN_EXAMPLE_COUNT = 4  # with fewer, the model of a fold does not represent the model of all examples


def group_by_individual(examples: AlignedSet) -> list[Indices]:
    """Return the specimen indices of each individual, sorted by name; of each specimen without two individuals."""
    return _group_by_label(_get_group_labels(examples))


def split_folds(examples: AlignedSet, count: int = 4) -> list[tuple[Indices, Indices]]:
    """Return `split_by_label` of the examples' individuals or, without two individuals, of their ids."""
    return split_by_label(_get_group_labels(examples), count)


def split_by_label(labels: Sequence[str], count: int) -> list[tuple[Indices, Indices]]:
    """Return the training and held-out indices of up to `count` folds, which hold out each index once.

    Equal labels are held out together. So are neighbours in sorted order, which are often similar specimens.
    """
    groups = _group_by_label(labels)
    group_runs = np.array_split(np.arange(len(groups)), min(count, len(groups)))
    held_out_sets = [np.sort(np.concatenate([groups[index] for index in run])) for run in group_runs]
    return [(np.delete(np.arange(len(labels)), held_out), held_out) for held_out in held_out_sets]


def train_fold_processes(
    model: ShapeModel, max_example_count: int | None = None, site_indices: Indices | None = None
) -> list[tuple[GaussianProcess, Indices]]:
    """Return for each fold the process trained as the model was, but without the fold, and the held-out indices.

    There are no folds if the model has too few examples, or was modified so that they no longer determine it.

    Parameters
    ----------
    model : ShapeModel
    max_example_count : int, optional
        The approximate maximum number of held-out indices over all folds.
    site_indices : array, optional
        Train on these sites alone, with equal weights, which is much faster on a large mesh.
    """
    examples, hyperparameters = model.examples, model.hyperparameters
    if examples is None or hyperparameters is None or len(examples) < _MIN_EXAMPLE_COUNT:
        return []
    selection = slice(None) if site_indices is None else site_indices
    smooth = expand_smooth_covariance(model.reference, model.landmarks.points, hyperparameters).select_sites(selection)
    weights = model.reference.weights if site_indices is None else np.full(len(site_indices), 1 / len(site_indices))
    sites, fraction = examples.sites[:, selection], (max_example_count or len(examples)) / len(examples)
    return [
        (
            estimate_process(sites[training], weights, hyperparameters.inflation, smooth, model.rank),
            held_out[select_even_indices(len(held_out), max(round(fraction * len(held_out)), 1))],
        )
        for training, held_out in split_folds(examples)
        if len(training) > 1
    ]


def _get_group_labels(examples: AlignedSet) -> Sequence[str]:
    individuals = examples.individuals or ()
    return individuals if len(set(individuals)) > 1 else examples.ids


def _group_by_label(labels: Sequence[str]) -> list[Indices]:
    _, label_indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return np.split(np.argsort(label_indices, kind="stable"), counts.cumsum()[:-1])
