"""Classification of shapes by regularised linear discriminant analysis, with cross-validated accuracy."""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapemodel.analysis.scores import Scores
from shapemodel.analysis.specimen_data import Column, compute_group_means, index_individuals, select_specimen_data
from shapemodel.checks.arguments import validate_integer, validate_type
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.formatting import format_table
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape
from shapemodel.model.pca import compute_variance_ratios
from shapemodel.parallel import Rng, create_generator, limit_blas_threads

_MAX_COMPONENT_COUNT = 100  # later components are below the variance that shrinkage adds
_MIN_SHRINKAGE = 1e-6  # keeps the covariance positive definite
_MAX_PRINTED_GROUPS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Classification:
    """The result of `classify`, for g groups and c canonical axes.

    Attributes
    ----------
    groups : tuple of g strings
    ids : tuple of strings
        The s specimens of known group, followed by the u unknown ones.
    labels : tuple of s strings
        The known groups.
    fold_indices : (s,) array
    probabilities : (s + u, g) array
        The posterior probability of each group. For a specimen of known group it is cross-validated.
    canonical_scores : (s + u, c) array
        Scaled to unit variance within groups, under the regularised covariance.
    canonical_variance_ratios : (c,) array
        Each axis's fraction of the variance between groups.
    canonical_axes : (c, n, d) array
        The change in shape per unit of each canonical score, in the model's frame.
    mean : Shape
        The shape at canonical scores of zero.
    """

    groups: tuple[str, ...]
    ids: tuple[str, ...]
    labels: tuple[str, ...]
    fold_indices: Indices
    probabilities: Array
    canonical_scores: Array
    canonical_variance_ratios: Array
    canonical_axes: Array
    mean: Shape

    @property
    def predictions(self) -> tuple[str, ...]:
        """The most probable group of each of `ids`."""
        return tuple(self.groups[index] for index in self.probabilities.argmax(axis=1))

    @property
    def confusion_matrix(self) -> Indices:
        """The cross-validated counts `(g, g)`, with a row for each true group and a column for each predicted one."""
        counts = Counter(zip(self.labels, self.predictions, strict=False))
        return np.array([[counts[label, prediction] for prediction in self.groups] for label in self.groups])

    @property
    def accuracy(self) -> float:
        """The cross-validated fraction of correct predictions."""
        return float(self.confusion_matrix.trace() / len(self.labels))

    def table(self) -> dict[str, list[Any]]:
        """A row for each specimen, as columns by name. `group` and `fold` are None for an unknown specimen."""
        unknown = [None] * (len(self.ids) - len(self.labels))
        return {
            "shape": list(self.ids),
            "group": [*self.labels, *unknown],
            "fold": [*(self.fold_indices + 1).tolist(), *unknown],
            "predicted": list(self.predictions),
            **{f"p_{group}": column for group, column in zip(self.groups, self.probabilities.T.tolist(), strict=True)},
            **{f"CV{number}": column for number, column in enumerate(self.canonical_scores.T.tolist(), 1)},
        }

    def __repr__(self) -> str:
        return f"Classification({len(self.groups)} groups, accuracy {self.accuracy:.1%})"

    def __str__(self) -> str:
        matrix = self.confusion_matrix
        lines = [
            f"Linear discriminant analysis, {len(self.groups)} groups, {len(self.labels):,} specimens: "
            f"{self.accuracy:.1%} correct under {self.fold_indices.max() + 1}-fold cross-validation "
            f"(largest group: {matrix.sum(axis=1).max() / len(self.labels):.1%})"
        ]
        if len(self.groups) <= _MAX_PRINTED_GROUPS:
            rows = ((group, *counts) for group, counts in zip(self.groups, matrix, strict=True))
            lines.append(format_table([("True \\ predicted", *self.groups), *rows]))
        predictions = zip(self.ids, self.predictions, self.probabilities.max(axis=1), strict=True)
        if unknown := [f"{name}: {group} (p = {p:.2f})" for name, group, p in predictions][len(self.labels) :]:
            lines.append(f"Unknown specimens: {format_list(unknown)}")
        return "\n".join(lines)


def classify(
    scores: Scores,
    groups: Column,
    unknown: Scores | None = None,
    *,
    individuals: Column | None = None,
    folds: int = 10,
    rng: Rng = 0,
) -> Classification:
    """Estimate how well shape predicts the group, and predict the groups of unknown specimens.

    The prior probability of a group is its frequency among the specimens of known group.

    Parameters
    ----------
    scores : Scores
    groups : dict or sequence
        The group of each specimen, by id or in the order of `scores.ids`. A specimen without one is unknown.
    unknown : Scores, optional
        Further specimens to classify, scored on the same model.
    individuals : dict or sequence, optional
        The individual of each specimen, by default as the model records. Its specimens stay in one fold.
    folds : int
        Of the cross-validation; at most one for each individual is used.
    rng : seed or Generator

    Returns
    -------
    Classification
    """
    validate_type("scores", scores, Scores)
    validate_type("unknown", unknown, Scores | None)
    validate_integer("folds", folds, minimum=2)
    if unknown is not None and not np.array_equal(unknown.pca.mean, scores.pca.mean):
        raise InputError("unknown must be scored on the same model as scores")
    specimens = select_specimen_data(scores, {"group": groups}, "not used for training")
    names, group_indices = np.unique(specimens.get_labels("group"), return_inverse=True)
    individual_indices = index_individuals(scores, specimens.ids, individuals)[1]
    _validate_groups(names.tolist(), group_indices, individual_indices)
    if scores.coefficients.size == 0:
        raise InputError("the specimens cannot be classified, as their shapes do not vary")

    order = np.concatenate([specimens.indices, np.setdiff1d(np.arange(len(scores)), specimens.indices)])
    ids, features = [scores.ids[index] for index in order], scores.coefficients[order]
    if unknown is not None:
        ids, features = [*ids, *unknown.ids], np.vstack([features, unknown.coefficients])
        if unknown.outliers:
            emit_warning(f"these outliers may belong to none of the groups: {format_list(unknown.outliers)}")
    features, known_count = features[:, :_MAX_COMPONENT_COUNT], len(group_indices)
    known_features = features[:known_count]
    fold_indices = _assign_folds(group_indices, individual_indices, folds, create_generator(rng))
    with limit_blas_threads():
        classifier = _fit_discriminant(known_features, group_indices)
        probabilities = classifier.predict_proba(features)
        probabilities[:known_count] = 0
        for is_held_out in fold_indices == np.unique(fold_indices)[:, None]:
            fold_classifier = _fit_discriminant(known_features[~is_held_out], group_indices[~is_held_out])
            cells = np.ix_(np.flatnonzero(is_held_out), fold_classifier.classes_)
            probabilities[cells] = fold_classifier.predict_proba(known_features[is_held_out])

    centre = known_features.mean(axis=0)
    projection, ratios = _compute_canonical_axes(classifier)
    canonical_scores = (features - centre) @ projection
    slopes = np.linalg.lstsq(canonical_scores[:known_count], known_features - centre)[0]
    mean = scores.shape_at(centre)
    axes = np.array([scores.shape_at(centre + slope).points - mean.points for slope in slopes])
    labels = tuple(names[group_indices].tolist())
    return Classification(
        tuple(names.tolist()), tuple(ids), labels, fold_indices, probabilities, canonical_scores, ratios, axes, mean
    )


def _validate_groups(names: list[str], group_indices: Indices, individual_indices: Indices) -> None:
    if len(names) < 2:
        raise InputError(f"groups must hold at least two groups; every specimen is in {names[0]!r}")
    individual_counts = np.bincount(np.unique([group_indices, individual_indices], axis=1)[0])
    if small_groups := np.array(names)[individual_counts < 2].tolist():
        raise InputError(
            f"cross-validation needs at least two individuals a group; got one in {format_list(small_groups)}"
        )


def _assign_folds(
    group_indices: Indices, individual_indices: Indices, fold_count: int, rng: np.random.Generator
) -> Indices:
    """The fold of each specimen. Individuals are sorted by group, and then assigned to the folds in rotation."""
    individual_groups = group_indices[np.unique(individual_indices, return_index=True)[1]]
    order = np.argsort(individual_groups + rng.random(len(individual_groups)))
    return np.asarray(np.argsort(order)[individual_indices] % fold_count)


def _fit_discriminant(features: Array, group_indices: Indices) -> Any:
    """Fit an LDA whose pooled covariance has the oracle approximating shrinkage of Chen et al."""
    from sklearn.covariance import oas
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    present_indices = np.unique(group_indices, return_inverse=True)[1]
    residuals = features - compute_group_means(present_indices, features)[present_indices]
    if not present_indices.any() or not residuals.any():
        raise InputError(
            "a training fold has one group, or no variation within groups; expected more individuals a group"
        )
    shrinkage = max(float(oas(residuals, assume_centered=True)[1]), _MIN_SHRINKAGE)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Only one sample available")  # a group of one adds nothing to the covariance
        return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage).fit(features, group_indices)


def _compute_canonical_axes(classifier: Any) -> tuple[Array, Array]:
    """The matrix from centred features to canonical scores, and each axis's fraction of the between-group variance.

    scikit-learn's own axes are not used, as its shrinkage also applies to the scatter between groups.
    """
    whitening = np.linalg.inv(np.linalg.cholesky(classifier.covariance_)).T
    means = np.sqrt(classifier.priors_)[:, None] * (classifier.means_ - classifier.priors_ @ classifier.means_)
    left, singular_values, right = np.linalg.svd(means @ whitening, full_matrices=False)
    axes = right.T * np.where(left[0] > 0, -1, 1)  # the first group has negative scores
    count = len(means) - 1
    return whitening @ axes[:, :count], compute_variance_ratios(singular_values[:count] ** 2)
