"""Regression of shape on size or another covariate: the linear model with one covariate."""

from dataclasses import dataclass

import numpy as np

from shapemodel.analysis.design import Design
from shapemodel.analysis.linear_model import LinearModel
from shapemodel.analysis.permutation import DEFAULT_PERMUTATION_COUNT, Effect, warn_if_significance_is_impossible
from shapemodel.analysis.residual_randomisation import evaluate_hypotheses
from shapemodel.analysis.scores import Scores
from shapemodel.analysis.specimen_data import Column, index_individuals, select_specimen_data, validate_size_variation
from shapemodel.checks.arguments import validate_integer, validate_type
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.parallel import Rng, create_generator, limit_blas_threads


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    """The line `shape = mean + (value − centre) · slope`, in the model's frame.

    Attributes
    ----------
    covariate : str
        Its name.
    ids : tuple of s strings
    values : (s,) array
    shape_scores : (s,) array
        The projection of each specimen onto the direction of the slope, to plot against `values`.
    mean : Shape
    centre : float
    slope : (n, d) array
    effect : Effect
    individual_count : int
    is_within_individuals : bool
        Whether the slope is that within individuals, as in a growth series.
    """

    covariate: str
    ids: tuple[str, ...]
    values: Array
    shape_scores: Array
    mean: Shape
    centre: float
    slope: Array
    effect: Effect
    individual_count: int
    is_within_individuals: bool

    @property
    def p_value(self) -> float:
        return self.effect.p_value

    def shape_at(self, value: float) -> Shape:
        """The shape that the line predicts at `value` of the covariate."""
        return self.mean.with_points(self.mean.points + (value - self.centre) * self.slope)

    def __repr__(self) -> str:
        return f"Regression(on {self.covariate}: {self.effect})"

    def __str__(self) -> str:
        specimens = f"{len(self.ids):,} specimens"
        if self.individual_count < len(self.ids):
            specimens += (
                f", {'within' if self.is_within_individuals else 'between'} {self.individual_count:,} individuals"
            )
        return f"Shape on {self.covariate}, {specimens}: {self.effect}"


def regress(
    scores: Scores,
    covariate: Column | None = None,
    *,
    name: str | None = None,
    individuals: Column | None = None,
    permutations: int = DEFAULT_PERMUTATION_COUNT,
    rng: Rng = 0,
) -> Regression:
    """Regress shape on a covariate, and test the slope by permutation.

    Parameters
    ----------
    scores : Scores
    covariate : dict or sequence, optional
        A number for each specimen, by id or in the order of `scores.ids`. A specimen without one is excluded. By
        default the natural logarithm of size, which tests for allometry.
    name : str, optional
        Of the covariate, for summaries and figures.
    individuals : dict or sequence, optional
        The individual of each specimen; by default as the model records. The slope is estimated between or within
        individuals, wherever most of the covariate's variance lies.
    permutations : int
    rng : seed or Generator

    Returns
    -------
    Regression
    """
    validate_type("scores", scores, Scores)
    validate_integer("permutations", permutations, minimum=1)
    name = name or ("log size" if covariate is None else "covariate")
    if covariate is None:
        validate_size_variation(scores)
        covariate = np.log(scores.sizes).tolist()
    specimens = select_specimen_data(scores, {name: covariate})
    values, individual_indices = specimens.get_numbers(name), index_individuals(scores, specimens.ids, individuals)[1]
    model = LinearModel(
        Design({name: values}, [(name,)]), scores.procrustes_residuals[specimens.indices], individual_indices
    )
    with limit_blas_threads():
        (hypothesis,) = model.create_term_hypotheses().values()
        (effect,) = evaluate_hypotheses([hypothesis], model.total_ss, permutations, create_generator(rng))
    warn_if_significance_is_impossible([effect.min_p_value], permutations)
    mean, (slope,) = model.specimen_weights @ model.response, model.coefficients
    return Regression(
        name,
        specimens.ids,
        values,
        scores.pca.centroid_size * (model.response - mean) @ normalise_vectors(slope),
        scores.create_shape(mean),
        float(model.specimen_weights @ values),
        scores.create_shape(mean + slope).points - scores.create_shape(mean).points,
        effect,
        model.individual_count,
        hypothesis.stratum is not model.between_stratum,
    )
