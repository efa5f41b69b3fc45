"""The multivariate linear model behind every test of shape.

Repeated specimens of individuals split the model into two error strata, as in a split-plot design: the individuals'
means, and the deviations from those means. A covariance between individuals makes the first a generalised
least-squares problem.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapemodel.analysis.design import Design
from shapemodel.analysis.permutation import create_block_permutation, create_block_sign_flip, permute_rows
from shapemodel.analysis.residual_randomisation import RANK_TOLERANCE, Hypothesis, Stratum, compute_basis, remove_span
from shapemodel.analysis.specimen_data import compute_group_means
from shapemodel.errors import InputError, format_list
from shapemodel.geometry.arrays import Array, Indices

SS_TYPES = ("I", "II", "III")


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The model `response = intercept + design.matrix @ coefficients + error`.

    Attributes
    ----------
    design : Design
    response : (s, D) array
    individual_indices : (s,) array
        Every value from 0 to i − 1 occurs. A cell is the specimens of one individual that share all predictors;
        they are averaged.
    covariance : (i, i) array, optional
        Of the individuals' errors, up to a factor. By default they are independent.
    """

    design: Design
    response: Array
    individual_indices: Indices
    covariance: Array | None = None

    @property
    def individual_count(self) -> int:
        return int(self.individual_indices.max()) + 1

    @cached_property
    def between_stratum(self) -> Stratum:
        """The individuals' means. Each has the same weight, however many specimens it averages."""
        count = self.individual_count
        columns, response = (compute_group_means(self._cell_individuals, values) for values in self._cell_means)
        ss_factor = len(self.response) / count
        if self.covariance is None:
            columns, response = columns - columns.mean(axis=0), response - response.mean(axis=0)
        else:
            eigenvalues, eigenvectors = np.linalg.eigh(self.covariance)
            whitening = eigenvectors * np.sqrt(eigenvalues.mean() / eigenvalues) @ eigenvectors.T
            columns, response = whitening @ columns, whitening @ (response - response.mean(axis=0))
            ss_factor /= eigenvalues.mean()
        name = "between individuals" if count < len(self.response) else "between specimens"
        return Stratum(name, columns, response, count - 1, ss_factor, permute_rows)

    @cached_property
    def within_stratum(self) -> Stratum:
        """The deviations of the cells from their individuals' means."""
        individuals, cell_count = self._cell_individuals, len(self._cell_individuals)
        columns, response = map(self._centre_within_individuals, self._cell_means)
        covariate_names = [name for name in self.design.variables if self.design.is_covariate(name)]
        is_series = self._index_cells(covariate_names).max() >= self.individual_count
        # The rows of a series may be correlated and so not exchangeable, but the sign of a whole series is.
        scheme = (create_block_sign_flip if is_series else create_block_permutation)(individuals)
        df, ss_factor = cell_count - self.individual_count, len(self.response) / cell_count
        return Stratum("within individuals", columns, response, df, ss_factor, scheme)

    @cached_property
    def strata(self) -> list[Stratum]:
        """The stratum between individuals, and the one within them if a term is tested there."""
        is_within_tested = any(strata != [self.between_stratum] for strata in self._term_strata)
        return [self.between_stratum, self.within_stratum] if is_within_tested else [self.between_stratum]

    @property
    def total_ss(self) -> float:
        return sum(stratum.total_ss for stratum in self.strata)

    @cached_property
    def specimen_weights(self) -> Array:
        """The weight of each specimen in the estimate of the mean, `(s,)`."""
        ones, cell_indices = np.ones(self.individual_count), self._cell_indices
        weights = ones if self.covariance is None else np.linalg.solve(self.covariance, ones)
        weights = weights / weights.sum() / np.bincount(self._cell_individuals)
        return np.asarray(weights[self.individual_indices] / np.bincount(cell_indices)[cell_indices])

    @cached_property
    def coefficients(self) -> Array:
        """The coefficients of the design's columns, `(p, D)`. Each term is estimated in the stratum that tests it."""
        coefficients = np.zeros((1 + len(self._column_norms), self.response.shape[1]))
        for stratum in reversed(self.strata):
            is_tested = np.array([stratum in strata for strata in self._term_strata])[self.design.column_terms]
            columns = stratum.basis.T @ stratum.columns
            update = np.linalg.pinv(columns) @ (stratum.basis.T @ stratum.response - columns @ coefficients)
            coefficients[1:][is_tested] += update[1:][is_tested]
        return np.asarray(coefficients[1:] / self._column_norms[:, None])

    def create_term_hypotheses(self, ss_type: str = "I") -> dict[str, Hypothesis]:
        """The hypothesis of no effect for each term, by name.

        A term is adjusted for the terms before it (`ss_type="I"`), for those that do not contain it ("II"), or for
        all others ("III").
        """
        terms, names, hypotheses = self.design.terms, self.design.term_names, {}
        for index, (term, name, strata) in enumerate(zip(terms, names, self._term_strata, strict=True)):
            is_adjusted_for = {
                "I": np.arange(len(terms)) < index,
                "II": np.array([not set(term) <= set(other) for other in terms]),
                "III": np.arange(len(terms)) != index,
            }[ss_type]
            for stratum in strata:
                columns, column_terms = stratum.columns[:, 1:], self.design.column_terms
                reduced = compute_basis(np.hstack([stratum.columns[:, :1], columns[:, is_adjusted_for[column_terms]]]))
                tested = compute_basis(remove_span(columns[:, column_terms == index], reduced))
                if tested.size:
                    label = name if len(strata) == 1 else f"{name} ({stratum.name})"
                    hypotheses[label] = Hypothesis(stratum, tested, reduced)
                elif len(strata) == 1:
                    raise InputError(
                        f"the term {name} is aliased: it is a linear combination of the intercept and "
                        f"{format_list(np.array(names)[is_adjusted_for]) or 'its own factors'}; "
                        "remove a term, or write outer/inner for a nested factor"
                    )
        return hypotheses

    def create_contrast_hypothesis(self, contrast: Array) -> Hypothesis:
        """The hypothesis `contrast @ coefficients = 0`, in the stratum that estimates it most precisely."""
        row = np.append(0, contrast / self._column_norms)
        row /= np.linalg.norm(row) or 1
        candidates = []
        for stratum in self.strata:
            columns = stratum.basis.T @ stratum.columns
            direction = np.linalg.lstsq(columns.T, row)[0]
            if row.any() and np.linalg.norm(direction @ columns - row) < np.sqrt(RANK_TOLERANCE):
                candidates.append((np.linalg.norm(direction), direction, stratum))
        if not candidates:
            raise InputError(
                "the difference is not estimable, either between or within individuals, under this formula"
            )
        norm, direction, stratum = min(candidates, key=lambda candidate: candidate[0])
        tested = stratum.basis @ direction[:, None] / norm
        return Hypothesis(stratum, tested, compute_basis(remove_span(stratum.basis, tested)))

    @cached_property
    def _term_strata(self) -> list[list[Stratum]]:
        """For each term, the stratum that holds most of its variance; both if that one lacks one of its contrasts."""
        if len(self._cell_individuals) == self.individual_count:
            return [[self.between_stratum]] * len(self.design.terms)
        term_strata = []
        for index in range(len(self.design.terms)):
            columns = self._cell_means[0][:, 1:][:, self.design.column_terms == index]
            basis = compute_basis(columns - columns.mean(axis=0))
            deviations = self._centre_within_individuals(basis)
            is_within = (deviations**2).sum() > basis.shape[1] / 2
            if compute_basis(deviations if is_within else basis - deviations).shape[1] < basis.shape[1]:
                term_strata.append([self.between_stratum, self.within_stratum])
            else:
                term_strata.append([self.within_stratum if is_within else self.between_stratum])
        return term_strata

    @cached_property
    def _cell_indices(self) -> Indices:
        return self._index_cells(list(self.design.variables))

    @cached_property
    def _cell_individuals(self) -> Indices:
        """The individual of each cell, in ascending order."""
        return self.individual_indices[np.unique(self._cell_indices, return_index=True)[1]]

    @cached_property
    def _column_norms(self) -> Array:
        norms = np.linalg.norm(self.design.matrix, axis=0)
        return np.where(norms > 0, norms, 1)

    @cached_property
    def _cell_means(self) -> tuple[Array, Array]:
        """The means by cell of the intercept and the design's columns, scaled to unit norm, and of the response."""
        intercept = np.full((len(self.response), 1), len(self.response) ** -0.5)
        columns = np.hstack([intercept, self.design.matrix / self._column_norms])
        return compute_group_means(self._cell_indices, columns), compute_group_means(self._cell_indices, self.response)

    def _index_cells(self, variable_names: list[str]) -> Indices:
        combinations = self.individual_indices * len(self.response) + self.design.index_cells(variable_names)
        return np.unique(combinations, return_inverse=True)[1]

    def _centre_within_individuals(self, values: Array) -> Array:
        return values - compute_group_means(self._cell_individuals, values)[self._cell_individuals]
