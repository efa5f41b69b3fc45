"""Procrustes analysis of variance: a linear model of shape, specified by a formula."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.analysis.anova_table import AnovaRow, format_anova_table, tabulate_anova_rows
from shapemodel.analysis.design import Design
from shapemodel.analysis.formula import evaluate_variable, find_column_names, find_name, parse_formula
from shapemodel.analysis.linear_model import SS_TYPES, LinearModel
from shapemodel.analysis.permutation import DEFAULT_PERMUTATION_COUNT, Effect, warn_if_significance_is_impossible
from shapemodel.analysis.phylogeny import compute_tree_covariance
from shapemodel.analysis.residual_randomisation import evaluate_hypotheses
from shapemodel.analysis.scores import Scores
from shapemodel.analysis.specimen_data import (
    Column,
    Table,
    index_individuals,
    select_specimen_data,
    select_table_columns,
    validate_size_variation,
)
from shapemodel.checks.arguments import validate_choice, validate_integer, validate_type
from shapemodel.errors import InputError, emit_warning
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.parallel import Rng, create_generator, limit_blas_threads

if TYPE_CHECKING:
    from dendropy import Tree

_SIZE = "size"


@dataclass(frozen=True, eq=False, repr=False)
class Anova:
    """The result of `fit_linear_model`.

    Attributes
    ----------
    formula : str
    ss_type : {"I", "II", "III"}
    effects : dict of Effect
        The test of each term, by name.
    rows : list of AnovaRow
        For each error stratum its terms and its residual, and then the total.
    scores : Scores
    specimen_indices : (s,) array
        Of the specimens in the model, in `scores`.
    linear_model : LinearModel
    """

    formula: str
    ss_type: str
    effects: Mapping[str, Effect]
    rows: list[AnovaRow]
    scores: Scores
    specimen_indices: Indices
    linear_model: LinearModel

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.scores.ids[index] for index in self.specimen_indices)

    @property
    def permutations(self) -> int:
        return next(iter(self.effects.values())).permutations

    @property
    def fitted_values(self) -> Array:
        """The rows of `scores.procrustes_residuals` that the model predicts, `(s, D)`."""
        model = self.linear_model
        return np.asarray(model.specimen_weights @ model.response + self._compute_effects(()))

    def predict_shapes(self) -> AlignedSet:
        """The fitted shape of each specimen, in the frame of the shape model."""
        return self.scores.create_aligned_set(self.fitted_values, self.specimen_indices)

    def remove_effects(self, *terms: str) -> AlignedSet:
        """The specimens less the fitted effects of `terms`, by default all, in the frame of the shape model.

        `remove_effects("log(size)")` gives size-corrected shapes, which keep the effects of the other terms.
        """
        residuals = self.linear_model.response - self._compute_effects(terms)
        return self.scores.create_aligned_set(residuals, self.specimen_indices)

    def table(self) -> dict[str, list[Any]]:
        """The columns `term`, `df`, `ss`, `ms`, `r_squared`, `f`, `z` and `p`, as `pandas.DataFrame` takes them."""
        return tabulate_anova_rows(self.rows, self.linear_model.total_ss)

    def __repr__(self) -> str:
        return f"Anova({self.formula!r}, {len(self.specimen_indices)} specimens)"

    def __str__(self) -> str:
        model, specimen_count = self.linear_model, len(self.specimen_indices)
        method, unit = ("Procrustes ANOVA", "individuals") if model.covariance is None else ("Phylogenetic GLS", "tips")
        individuals = f" of {model.individual_count:,} {unit}" if model.individual_count < specimen_count else ""
        return (
            f"{method}, {specimen_count:,} specimens{individuals}: type {self.ss_type} sums of squares, "
            f"{self.permutations:,} permutations\n{format_anova_table(self.table())}"
        )

    def _compute_effects(self, terms: tuple[str, ...]) -> Array:
        model, names = self.linear_model, self.linear_model.design.term_names
        indices = [names.index(find_name("term", term, names)) for term in terms or names]
        is_selected = np.isin(model.design.column_terms, indices)
        columns = model.design.matrix[:, is_selected]
        return np.asarray((columns - model.specimen_weights @ columns) @ model.coefficients[is_selected])


def fit_linear_model(
    scores: Scores,
    formula: str,
    data: Table | None = None,
    *,
    ss_type: str = "I",
    individuals: Column | None = None,
    tree: Tree | None = None,
    permutations: int = DEFAULT_PERMUTATION_COUNT,
    rng: Rng = 0,
) -> Anova:
    """Fit a linear model to the Procrustes coordinates, and test each term by residual randomisation.

    Parameters
    ----------
    scores : Scores
    formula : str
        The terms in R's notation, such as `"log(size) + species * site"`. `size` is centroid size. A column of numbers
        is a covariate unless it is written `factor(column)`.
    data : dict of columns, or DataFrame
        As from `read_specimen_table`. A column has a value for every specimen, by id or in the order of `scores.ids`.
        A specimen whose value is None, NaN or empty is excluded.
    ss_type : {"I", "II", "III"}
        Adjust each term for those before it, for those that do not contain it, or for all others.
    individuals : dict or sequence, optional
        The individual of each specimen; by default as the model records. A term is tested between or within
        individuals, wherever most of its variance lies.
    tree : dendropy.Tree, optional
        For phylogenetic generalised least squares. Its tips are named as the individuals, or else as the specimens.
    permutations : int
    rng : seed or Generator

    Returns
    -------
    Anova
    """
    validate_type("scores", scores, Scores)
    validate_type("formula", formula, str)
    validate_choice("ss_type", ss_type, SS_TYPES)
    validate_integer("permutations", permutations, minimum=1)
    terms, expressions = parse_formula(formula)
    names = dict.fromkeys(name for expression in expressions.values() for name in find_column_names(expression))
    columns = select_table_columns(scores, data, [name for name in names if name != _SIZE])
    if _SIZE in names:
        columns[_SIZE] = _get_centroid_sizes(scores, data, is_phylogenetic=tree is not None)
    specimens = select_specimen_data(scores, columns)
    individual_names, individual_indices = index_individuals(scores, specimens.ids, individuals)
    variables = {
        name: evaluate_variable(name, expression, specimens, individual_indices)
        for name, expression in expressions.items()
    }
    with limit_blas_threads():
        covariance = None if tree is None else compute_tree_covariance(tree, individual_names)
        model = LinearModel(
            Design(variables, terms), scores.procrustes_residuals[specimens.indices], individual_indices, covariance
        )
        hypotheses = model.create_term_hypotheses(ss_type)
        tests = evaluate_hypotheses(list(hypotheses.values()), model.total_ss, permutations, create_generator(rng))
    warn_if_significance_is_impossible((effect.min_p_value for effect in tests), permutations)
    effects = dict(zip(hypotheses, tests, strict=True))
    rows: list[AnovaRow] = []
    for stratum in model.strata:
        rows += [(name, effect) for name, effect in effects.items() if hypotheses[name].stratum is stratum]
        rows.append(
            ("residual" if stratum is model.strata[-1] else "individual", (stratum.residual_df, stratum.residual_ss))
        )
    rows.append(("total", (sum(stratum.df for stratum in model.strata), model.total_ss)))
    return Anova(formula, ss_type, effects, rows, scores, specimens.indices, model)


def _get_centroid_sizes(scores: Scores, data: Table | None, is_phylogenetic: bool) -> list[float]:
    if data is not None and _SIZE in data:
        emit_warning(f"{_SIZE} in a formula is centroid size; rename the table's column {_SIZE!r} to use it instead")
    try:
        validate_size_variation(scores)
    except InputError as error:
        if not is_phylogenetic:
            raise
        emit_warning(str(error))  # geomorph's published analysis of species means has such sizes
    return list(scores.centroid_sizes)
