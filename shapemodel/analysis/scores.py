"""Principal component scores, sizes and outlier statistics of specimens: the input of every other analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.alignment.aligned_set import AlignedSet, align_specimens
from shapemodel.alignment.point_names import get_point_names
from shapemodel.analysis.off_shape_landmarks import (
    append_landmarks,
    estimate_missing_landmarks,
    find_off_shape_landmarks,
)
from shapemodel.analysis.out_of_sample import SpecimensLike, align_with_examples
from shapemodel.analysis.outliers import MahalanobisOutlierModel
from shapemodel.analysis.permutation import SIGNIFICANCE_LEVEL
from shapemodel.calibration.folds import group_by_individual
from shapemodel.checks.arguments import validate_not_path, validate_type
from shapemodel.correspondence.options import OutOfSampleKeywords
from shapemodel.errors import InputError, format_list
from shapemodel.formatting import format_table
from shapemodel.geometry.arrays import Array, Indices, as_float_array
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.shape import Shape
from shapemodel.model.pca import PrincipalComponents, principal_components
from shapemodel.model.process import GaussianProcess
from shapemodel.model.shape_model import ShapeModel
from shapemodel.parallel import limit_blas_threads

_SURROGATE_EXAMPLE_COUNT = 100  # samples that replace the examples of a model without any
_MAX_PRINTED_COMPONENTS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Specimens in the space of a model's classic principal components.

    The m points of the analysis are the model's n corresponding points, followed by its landmarks off the shape.

    Attributes
    ----------
    aligned : AlignedSet
        The specimens in the model's frame.
    landmark_indices : (m − n,) array
        The indices in `aligned.names` of the landmarks that lie off the curve or surface.
    pca : PrincipalComponents
        Of the m points of the model's examples or, if it has none, of its own covariance.
    coefficients : (s, r) array
        The scores, in the input's units.
    outlyingness : (s,) array
        The Mahalanobis distance from the examples, divided by its median among them. An example is measured against
        the examples of the other individuals.
    p_values : (s,) array
        The probability of a distance at least as large. NaN if the model has too few examples.
    training : (s,) array of bool
        Whether each specimen is one of the model's examples.
    individuals : dict
        The individual of each specimen by id, where the model records it.
    """

    aligned: AlignedSet
    landmark_indices: Indices
    pca: PrincipalComponents
    coefficients: Array
    outlyingness: Array
    p_values: Array
    training: Array
    individuals: Mapping[str, str]

    @property
    def ids(self) -> tuple[str, ...]:
        return self.aligned.ids

    @property
    def point_names(self) -> tuple[str, ...]:
        """The name of each of the m points, or its number from 1."""
        return (*get_point_names(self.aligned), *(self.aligned.names[index] for index in self.landmark_indices))

    @cached_property
    def sizes(self) -> Array:
        """The root-mean-square radius of each specimen's n points in its input frame, `(s,)`. NaN if unknown."""
        return self.aligned.sizes

    @property
    def centroid_sizes(self) -> Array:
        """The centroid size of each specimen's m points in its input frame, `(s,)`. NaN if unknown."""
        points = append_landmarks(self.aligned, self.landmark_indices).points
        ratios = compute_centroid_radius(points) / compute_centroid_radius(self.aligned.points)
        return np.asarray(np.sqrt(points.shape[1]) * ratios * self.sizes)

    @property
    def shares(self) -> Array:
        """Each component's fraction of the examples' variance, `(r,)`."""
        return self.pca.shares

    @cached_property
    def procrustes_residuals(self) -> Array:
        """The tangent-space coordinates less the examples' mean, at unit centroid size, `(s, m d)`."""
        deviations = self.pca.compute_deviations(append_landmarks(self.aligned, self.landmark_indices).points)
        return deviations.reshape(len(self), -1) / self.pca.centroid_size

    @property
    def outliers(self) -> tuple[str, ...]:
        """The specimens whose p-value is significant after Bonferroni's correction, the most distant first."""
        order = np.argsort(-self.outlyingness, kind="stable")
        return tuple(self.ids[index] for index in order[self.p_values[order] < SIGNIFICANCE_LEVEL / len(self)])

    def shape_at(self, coefficients: ArrayLike) -> Shape:
        """The shape with the leading scores `coefficients`, and zero on the other components."""
        values = np.atleast_1d(as_float_array("coefficients", coefficients))
        if values.ndim != 1:
            raise InputError(f"coefficients must be one row of scores; got an array of shape {values.shape}")
        return self._mean_shape.with_points(self.pca.reconstruct_points(values)[: len(self._mean_shape)])

    def create_shape(self, residual: Array) -> Shape:
        """The shape, in the model's frame, that a row like those of `procrustes_residuals` describes."""
        return self._mean_shape.with_points(self._compute_points(residual)[0, : len(self._mean_shape)])

    def create_aligned_set(self, residuals: Array, indices: Indices) -> AlignedSet:
        """The specimens at `indices`, with the shapes that rows like those of `procrustes_residuals` describe.

        The set keeps only the landmarks that are points of the analysis.
        """
        selected = self.aligned.select(indices)
        points, landmarks = np.split(self._compute_points(residuals), [len(self._mean_shape)], axis=1)
        if selected.names and selected.names == self.point_names:
            return replace(selected, points=points, landmarks=points)
        return replace(
            selected, points=points, names=self.point_names[points.shape[1] :], landmarks=landmarks, links=()
        )

    def table(self) -> dict[str, list[Any]]:
        """Columns by name, as `pandas.DataFrame` takes them."""
        outliers = set(self.outliers)
        return {
            "shape": list(self.ids),
            "size": self.sizes.tolist(),
            "centroid_size": self.centroid_sizes.tolist(),
            "training": self.training.tolist(),
            "outlyingness": self.outlyingness.tolist(),
            "outlier_p": self.p_values.tolist(),
            "outlier": [specimen_id in outliers for specimen_id in self.ids],
            **{f"PC{number}": column for number, column in enumerate(self.coefficients.T.tolist(), 1)},
        }

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Scores({len(self)} specimens on {len(self.shares)} components)"

    def __str__(self) -> str:
        training_count, new_count = int(self.training.sum()), int((~self.training).sum())
        ratios = dict(zip(self.ids, self.outlyingness, strict=True))
        variances = (f"PC{number} {ratio:.1%}" for number, ratio in enumerate(self.shares[:_MAX_PRINTED_COMPONENTS], 1))
        outliers = format_list(f"{name} ({ratios[name]:.1f} times the median distance)" for name in self.outliers)
        known_sizes = self.sizes[np.isfinite(self.sizes)]
        size_summary = [f"{known_sizes.min():.4g} to {known_sizes.max():.4g}"] if len(known_sizes) else []
        size_summary += [f"unknown for {len(self) - len(known_sizes):,}"] if len(known_sizes) < len(self) else []
        rows = {
            "Specimens": f"{len(self):,}: {training_count:,} of the model's examples and {new_count:,} new",
            "Size": "; ".join(size_summary),
            "Variance": ", ".join(variances) or "none",
            "Outliers": outliers or ("not tested: too few examples" if np.isnan(self.p_values).all() else "none"),
        }
        is_distant = self.p_values[~self.training] < SIGNIFICANCE_LEVEL
        if is_distant.sum() > max(len(is_distant) / 2, 1):
            rows["Distribution shift"] = (
                f"{is_distant.sum():,} of the {len(is_distant):,} new specimens have outlier_p < {SIGNIFICANCE_LEVEL}; "
                f"their median outlyingness is {np.median(self.outlyingness[~self.training]):.1f}"
            )
        return format_table(rows.items())

    @cached_property
    def _mean_shape(self) -> Shape:
        return self.aligned.mean

    def _compute_points(self, residuals: Array) -> Array:
        return self.pca.mean + self.pca.centroid_size * residuals.reshape(-1, *self.pca.mean.shape)


def scores(model: ShapeModel, shapes: SpecimensLike | None = None, **options: Unpack[OutOfSampleKeywords]) -> Scores:
    """Score specimens on a model's classic principal components, with every point weighted equally.

    Parameters
    ----------
    model : ShapeModel
    shapes : dict or list, optional
        By default the model's examples. A specimen with the id and the shape of an example keeps that example's
        correspondence. Any other is put into correspondence with the model, which does not change.
    **options
        Those of `correspond_to`, such as `corresponded`, `landmarks`, `mirror` and `jobs`.

    Returns
    -------
    Scores
    """
    validate_not_path(model, "a model", "load_model")
    validate_type("model", model, ShapeModel)
    if shapes is None:
        if model.examples is None:
            raise InputError("the model has no examples, so shapes must give the specimens to score")
        return score_examples(model.examples)
    aligned, example_indices = align_with_examples(model, shapes, **options)
    with limit_blas_threads():
        if model.examples is not None:
            landmark_indices = find_off_shape_landmarks(model.examples)
            aligned = estimate_missing_landmarks(model, aligned, landmark_indices)
            return _create_scores(aligned, model.examples, example_indices, landmark_indices)
        return _create_scores(aligned, _sample_examples(model), {}, np.arange(0), _decompose_covariance(model))


def score_examples(examples: AlignedSet) -> Scores:
    """Score an aligned set on its own principal components."""
    indices = {specimen_id: index for index, specimen_id in enumerate(examples.ids)}
    with limit_blas_threads():
        return _create_scores(examples, examples, indices, find_off_shape_landmarks(examples))


def _create_scores(
    aligned: AlignedSet,
    examples: AlignedSet,
    example_indices: dict[str, int],
    landmark_indices: Indices,
    pca: PrincipalComponents | None = None,
) -> Scores:
    """`example_indices` maps the ids of the specimens that are examples. `pca` defaults to that of the examples."""
    example_pca = principal_components(append_landmarks(examples, landmark_indices))
    outlier_model = MahalanobisOutlierModel(example_pca, group_by_individual(examples))
    pca, points = pca or example_pca, append_landmarks(aligned, landmark_indices).points
    training = np.array([specimen_id in example_indices for specimen_id in aligned.ids])
    indices = [example_indices[specimen_id] for specimen_id in compress(aligned.ids, training)]
    distances, coefficients = np.empty(len(aligned)), np.empty((len(aligned), len(pca.variances)))
    distances[training] = outlier_model.compute_training_distances()[indices]
    distances[~training] = outlier_model.compute_distances(points[~training])
    coefficients[training], coefficients[~training] = pca.scores[indices], pca.compute_scores(points[~training])
    individuals = {name: examples.individuals[index] for name, index in example_indices.items() if examples.individuals}
    outlyingness, p_values = outlier_model.evaluate_distances(distances)
    return Scores(aligned, landmark_indices, pca, coefficients, outlyingness, p_values, training, individuals)


def _sample_examples(model: ShapeModel) -> AlignedSet:
    samples = np.array(model.sample(_SURROGATE_EXAMPLE_COUNT, rng=0))
    ids = list(map(str, range(len(samples))))
    return align_specimens(ids, samples, model.reference.cells, keep_size=model.rigid, target_points=model.mean.points)


def _decompose_covariance(model: ShapeModel) -> PrincipalComponents:
    """The eigenvectors of the model's covariance, with every point weighted equally."""
    point_count = len(model.reference)
    process = GaussianProcess.from_factor(model.mean.points, model.process[:point_count].factor, np.ones(point_count))
    components = np.moveaxis(process.basis, 2, 0)
    return PrincipalComponents((), process.mean, components, process.variances, np.empty((0, process.rank)))
