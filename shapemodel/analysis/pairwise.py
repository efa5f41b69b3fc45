"""Pairwise comparisons of the groups of a linear model: their means, slopes and disparity."""

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from shapemodel.analysis.anova import Anova
from shapemodel.analysis.design import Design
from shapemodel.analysis.formula import find_name
from shapemodel.analysis.group_pairs import MAX_PAIR_COUNT, Pair, create_pairs, evaluate_group_difference, format_pairs
from shapemodel.analysis.residual_randomisation import compute_basis, evaluate_hypotheses, remove_span
from shapemodel.analysis.specimen_data import compute_group_means
from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError, emit_warning, format_list, prefix_errors
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.parallel import Rng, create_generator

_MIN_RESIDUAL_FRACTION = 1e-8  # of the error variance; a specimen with less is fitted exactly


@dataclass(frozen=True, eq=False, repr=False)
class PairwiseComparison:
    """The result of `compare_means`, `compare_slopes` or `compare_disparity`.

    Attributes
    ----------
    quantity : {"mean", "slope", "disparity"}
    term : str
        The factors that define the groups and, for slopes, the covariate, joined by colons.
    estimates : dict of arrays
        By group: the Procrustes variance, or the least-squares mean or slope as a row like those of
        `Scores.procrustes_residuals`.
    pairs : tuple of Pair
    """

    quantity: str
    term: str
    estimates: dict[str, Array]
    pairs: tuple[Pair, ...]

    def table(self) -> dict[str, list[Any]]:
        """A row for each pair, as columns by name. `angle` is that between two slopes, in degrees."""
        names = [pair.first for pair in self.pairs], [pair.second for pair in self.pairs]
        firsts, seconds = (np.array([self.estimates[name] for name in column]) for column in names)
        table: dict[str, list[Any]] = {"quantity": [self.quantity] * len(firsts), "term": [self.term] * len(firsts)}
        table |= zip(("first", "second"), names, strict=True)
        if self.quantity == "slope":
            cosines = np.vecdot(normalise_vectors(firsts), normalise_vectors(seconds))
            table["angle"] = np.degrees(np.arccos(cosines.clip(-1, 1))).tolist()
        if self.quantity == "disparity":
            table |= {"first_variance": firsts.tolist(), "second_variance": seconds.tolist()}
        return table | {
            "distance": [pair.distance for pair in self.pairs],
            "z": [pair.effect.z for pair in self.pairs],
            "p": [pair.effect.p_value for pair in self.pairs],
            "adjusted_p": [pair.adjusted_p for pair in self.pairs],
        }

    def __repr__(self) -> str:
        return f"PairwiseComparison({self.quantity} of {len(self.estimates)} groups)"

    def __str__(self) -> str:
        lines = [f"Pairwise differences in {self.quantity}: {self.term}, {len(self.estimates)} groups"]
        if self.quantity == "disparity":
            lines.append(
                "Procrustes variance: " + ", ".join(f"{name} {value:.4g}" for name, value in self.estimates.items())
            )
        return "\n".join([*lines, format_pairs(self.pairs)])


def compare_means(anova: Anova, groups: str, *, rng: Rng = 0) -> PairwiseComparison:
    """Test the differences between least-squares mean shapes, with as many permutations as `anova`.

    Parameters
    ----------
    anova : Anova
    groups : str
        A factor of the formula, or several joined by colons. The levels of the other factors are weighted equally,
        and covariates are at their means.
    rng : seed or Generator

    Returns
    -------
    PairwiseComparison
    """
    names, group_indices = _index_groups(anova, groups)
    model = anova.linear_model
    rows = _compute_marginal_rows(model.design, group_indices)
    offset = model.specimen_weights @ model.response - model.specimen_weights @ model.design.matrix @ model.coefficients
    return _compare_rows("mean", groups, anova, names, rows, offset + rows @ model.coefficients, rng)


def compare_slopes(anova: Anova, groups: str, covariate: str, *, rng: Rng = 0) -> PairwiseComparison:
    """Test the differences between the groups' slopes of shape on a covariate.

    Parameters
    ----------
    anova : Anova
        Its formula must let the slopes differ, as `log(size) * species` does.
    groups : str
        A factor of the formula, or several joined by colons.
    covariate : str
        As written in the formula, such as `"log(size)"`.
    rng : seed or Generator

    Returns
    -------
    PairwiseComparison
    """
    names, group_indices = _index_groups(anova, groups)
    model, design = anova.linear_model, anova.linear_model.design
    covariate = find_name("covariate", covariate, list(filter(design.is_covariate, design.variables)))
    step = float(design.variables[covariate].std())
    rows = (
        _compute_marginal_rows(design, group_indices, covariate, step) - _compute_marginal_rows(design, group_indices)
    ) / step
    if np.allclose(rows, rows[0]):
        raise InputError(
            f"the formula gives all groups one slope; expected the term {covariate}:{groups} in {anova.formula!r}"
        )
    return _compare_rows("slope", f"{covariate}:{groups}", anova, names, rows, rows @ model.coefficients, rng)


def compare_disparity(anova: Anova, groups: str, *, rng: Rng = 0) -> PairwiseComparison:
    """Test the differences in Procrustes variance: a group's mean squared distance from the fitted shapes.

    The specimens of one individual are averaged first.

    Parameters
    ----------
    anova : Anova
    groups : str
        A factor of the formula, or several joined by colons.
    rng : seed or Generator

    Returns
    -------
    PairwiseComparison
    """
    names, group_indices = _index_groups(anova, groups)
    model, stratum, generator = anova.linear_model, anova.linear_model.between_stratum, create_generator(rng)
    representatives = np.unique(model.individual_indices, return_index=True)[1]
    if model.covariance is not None:
        raise InputError("disparity requires a model without a tree, as residuals of relatives are not exchangeable")
    if (group_indices != group_indices[representatives][model.individual_indices]).any():
        raise InputError(f"disparity is the variance between individuals, but {groups} varies within them")
    group_indices = group_indices[representatives]
    basis = compute_basis(np.column_stack([stratum.basis, np.ones(len(representatives))]))
    squared_residuals = (remove_span(stratum.response, basis) ** 2).sum(axis=1)
    residual_fractions = 1 - np.vecdot(basis, basis)
    if exact_ids := np.array(anova.ids)[representatives[residual_fractions < _MIN_RESIDUAL_FRACTION]].tolist():
        raise InputError(f"disparity needs residuals, but the formula fits {format_list(exact_ids)} exactly")

    effects, individuals = [], np.arange(len(basis))
    for pair in combinations(range(len(names)), 2):
        first, second = ((group_indices == index) / (group_indices == index).sum() for index in pair)
        response = _correct_for_leverage(squared_residuals, basis, first - second)[:, None]
        effects.append(
            evaluate_group_difference(response, group_indices, individuals, pair, anova.permutations, generator)
        )
    variances = compute_group_means(group_indices, squared_residuals)
    pairs = create_pairs(names, variances, effects)
    return PairwiseComparison("disparity", groups, dict(zip(names, variances, strict=True)), pairs)


def compare_all_quantities(anova: Anova, groups: str, rng: Rng) -> list[PairwiseComparison]:
    """Compare the groups' means, their slopes on each covariate that interacts with them, and their disparity."""
    design, comparisons = anova.linear_model.design, [compare_means(anova, groups, rng=rng)]
    factors = set(_find_factors(design, groups))
    covariates = (name for term in design.terms if factors <= set(term) for name in term if design.is_covariate(name))
    comparisons += [compare_slopes(anova, groups, covariate, rng=rng) for covariate in dict.fromkeys(covariates)]
    try:
        comparisons.append(compare_disparity(anova, groups, rng=rng))
    except InputError as error:
        emit_warning(f"disparity was not compared: {error}")
    return comparisons


def _correct_for_leverage(squared_residuals: Array, basis: Array, contrast: Array) -> Array:
    """Squared residuals `(u,)` whose `contrast` has the null distribution that it would have for independent errors.

    Fitting the model with the orthonormal `basis` shrinks the residuals of a small group, and correlates them. The
    contrast's variance is thereby inflated by the factor `cᵀ (R ∘ R) c / cᵀ c`, where R is their correlation matrix.
    """
    leverages = np.vecdot(basis, basis)
    values, weights = squared_residuals / (1 - leverages), contrast / (1 - leverages)
    off_diagonal_sum = ((basis.T * weights @ basis) ** 2).sum() - ((weights * leverages) ** 2).sum()
    inflation = 1 + off_diagonal_sum / (contrast @ contrast)
    return np.asarray(values - (1 - inflation**-0.5) * contrast * (contrast @ values) / (contrast @ contrast))


def _find_factors(design: Design, groups: str) -> list[str]:
    factor_names = [name for name in design.variables if not design.is_covariate(name)]
    return [find_name("factor", name, factor_names) for name in groups.split(":")]


def _index_groups(anova: Anova, groups: str) -> tuple[list[str], Indices]:
    """The name of each observed combination of the factors in `groups`, and each specimen's index among them."""
    validate_type("anova", anova, Anova)
    validate_type("groups", groups, str)
    design = anova.linear_model.design
    factors = _find_factors(design, groups)
    group_indices = design.index_cells(factors)
    representatives = np.unique(group_indices, return_index=True)[1]
    if comb(len(representatives), 2) > MAX_PAIR_COUNT:
        raise InputError(f"{groups} has {len(representatives)} groups; expected at most {MAX_PAIR_COUNT} pairs")
    return [":".join(design.variables[name][index] for name in factors) for index in representatives], group_indices


def _compute_marginal_rows(design: Design, group_indices: Indices, covariate: str = "", step: float = 0.0) -> Array:
    """The design row of each group's least-squares mean, `(g, p)`, with `covariate` at its mean plus `step`."""
    representatives = np.unique(group_indices, return_index=True)[1]
    covariates, fixed_factors = {}, []
    for name, values in design.variables.items():
        if design.is_covariate(name):
            covariates[name] = float(values.mean()) + step * (name == covariate)
        elif (values == values[representatives][group_indices]).all():  # includes factors in which groups are nested
            fixed_factors.append(name)
    return np.array([design.compute_marginal_row(fixed_factors, index, covariates) for index in representatives])


def _compare_rows(
    quantity: str, term: str, anova: Anova, names: list[str], rows: Array, estimates: Array, rng: Rng
) -> PairwiseComparison:
    model, hypotheses = anova.linear_model, []
    for first, second in combinations(range(len(names)), 2):
        with prefix_errors(f"{quantity} of {names[first]} and {names[second]}"):
            hypotheses.append(model.create_contrast_hypothesis(rows[first] - rows[second]))
    effects = evaluate_hypotheses(hypotheses, model.total_ss, anova.permutations, create_generator(rng))
    return PairwiseComparison(
        quantity, term, dict(zip(names, estimates, strict=True)), create_pairs(names, estimates, effects)
    )
