"""Design matrices for terms that are products of factors and covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.limits import validate_limit

type Term = tuple[str, ...]
"""The names of the variables whose product is the term. The intercept is the empty term."""

_CONSTANT_TOLERANCE = 1e-12  # relative range of a covariate that varies only by rounding


class _TermCoding(NamedTuple):
    """The columns of one term: a contrast of its factors, times its covariates less their `offsets`.

    `cell_indices`, `(s,)`, index each specimen's combination of levels in `contrasts`, `(cell_count, column_count)`.
    """

    cell_indices: Indices
    contrasts: Array
    offsets: dict[str, float]


@dataclass(frozen=True, eq=False)
class Design:
    """The predictors of a linear model with an intercept.

    A term's contrasts sum to zero over its observed cells within each lower-order term, and a covariate is centred
    wherever that leaves the model unchanged. Type III sums of squares therefore depend on no reference level or origin.

    Attributes
    ----------
    variables : dict of (s,) arrays
        A floating-point array is a covariate, and any other is a factor.
    terms : sequence of Term
        Without the intercept, in the order of sequential sums of squares.
    """

    variables: Mapping[str, Array]
    terms: Sequence[Term]

    def __post_init__(self) -> None:
        for name, values in self.variables.items():
            is_covariate = self.is_covariate(name)
            if np.ptp(values) <= _CONSTANT_TOLERANCE * np.abs(values).max() if is_covariate else len(set(values)) < 2:
                raise InputError(f"{name} must vary, but is {values[0]} for every specimen")

    @property
    def term_names(self) -> list[str]:
        return [":".join(term) for term in self.terms]

    @cached_property
    def matrix(self) -> Array:
        """The design matrix `(s, p)`, without the intercept."""
        blocks = [
            coding.contrasts[coding.cell_indices] * np.reshape(_multiply_covariates(coding, self.variables), (-1, 1))
            for coding in self._codings
        ]
        return np.hstack(blocks)

    @cached_property
    def column_terms(self) -> Indices:
        """The index in `terms` of each column of `matrix`, `(p,)`."""
        return np.repeat(np.arange(len(self.terms)), [coding.contrasts.shape[1] for coding in self._codings])

    def is_covariate(self, name: str) -> bool:
        return self.variables[name].dtype.kind == "f"

    def index_cells(self, names: Sequence[str]) -> Indices:
        """Number the observed combinations of the values of these variables, and return each specimen's, `(s,)`."""
        cell_indices = np.zeros(len(next(iter(self.variables.values()))), dtype=np.intp)
        for name in names:
            levels, level_indices = np.unique(self.variables[name], return_inverse=True)
            cell_indices = np.unique(cell_indices * len(levels) + level_indices, return_inverse=True)[1]
        return cell_indices

    def compute_marginal_row(
        self, fixed_factors: Sequence[str], specimen_index: int, covariates: Mapping[str, float]
    ) -> Array:
        """The design row `(p,)` of a least-squares mean.

        `fixed_factors` take the levels of one specimen, the levels of the other factors are weighted equally, and
        covariates take the values in `covariates`.
        """
        blocks = []
        for term, coding in zip(self.terms, self._codings, strict=True):
            fixed_cells = self.index_cells([name for name in term if name in fixed_factors])
            cells = np.unique(coding.cell_indices[fixed_cells == fixed_cells[specimen_index]])
            blocks.append(coding.contrasts[cells].mean(axis=0) * _multiply_covariates(coding, covariates))
        return np.concatenate(blocks)

    @cached_property
    def _codings(self) -> list[_TermCoding]:
        return list(map(self._encode_term, self.terms))

    def _encode_term(self, term: Term) -> _TermCoding:
        covariates = [name for name in term if self.is_covariate(name)]
        factors = set(term).difference(covariates)
        cell_indices = self.index_cells([name for name in term if name in factors])
        representatives = np.unique(cell_indices, return_index=True)[1]
        validate_limit("numbers in one array", len(cell_indices) * len(representatives))
        model_terms = [set(), *map(set, self.terms)]
        marginal_indicators = [np.empty((len(representatives), 0))]
        for marginal in model_terms:
            if set(covariates) <= marginal < set(term):
                marginal_cells = self.index_cells(sorted(marginal & factors))[representatives]
                marginal_indicators.append(marginal_cells[:, None] == np.arange(marginal_cells.max() + 1))
        indicators = np.hstack(marginal_indicators)
        contrasts = np.linalg.svd(indicators)[0][:, np.linalg.matrix_rank(indicators) :]
        offsets = {
            name: float(self.variables[name].mean()) * (set(term) - {name} in model_terms) for name in covariates
        }
        return _TermCoding(cell_indices, contrasts, offsets)


def _multiply_covariates(coding: _TermCoding, values: Mapping[str, Array] | Mapping[str, float]) -> Array:
    return np.asarray(prod(values[name] - offset for name, offset in coding.offsets.items()))
