"""Per-specimen values of an analysis, such as groups, covariates, sizes and individuals, matched to specimens by id."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapemodel.analysis.scores import Scores
from shapemodel.checks.arguments import index_by_id, validate_not_path
from shapemodel.errors import InputError, create_unknown_name_error, emit_warning, format_list
from shapemodel.geometry.arrays import Array, Indices

type Column = Mapping[str, Any] | Sequence[Any]
"""One value a specimen, by id or in the order of `Scores.ids`. None, NaN and the empty string are missing values."""

type Table = Mapping[str, Column]
"""Columns by name, or a pandas DataFrame. Sequences are matched by the column `shape`, if there is one."""

_ID_COLUMN = "shape"
_MIN_LOG_SIZE_DEVIATION = 0.01  # sizes vary less only if the coordinates were scaled to a common size


@dataclass(frozen=True, eq=False)
class SpecimenData:
    """Columns of values for the specimens that have all of them.

    Attributes
    ----------
    indices : (s,) array
        Of the specimens, in the scores.
    ids : tuple of s strings
    columns : dict of lists of s values
    """

    indices: Indices
    ids: tuple[str, ...]
    columns: dict[str, list[Any]]

    def is_numeric(self, name: str) -> bool:
        """Whether most values are numbers. `get_numbers` then reports the others, which are likely typing errors."""
        return 2 * int(np.isfinite(list(map(_convert_to_float, self.columns[name]))).sum()) > len(self.ids)

    def get_labels(self, name: str) -> Array:
        return np.array(list(map(str, self.columns[name])))

    def get_numbers(self, name: str) -> Array:
        values = self.columns[name]
        numbers = np.array(list(map(_convert_to_float, values)))
        if invalid := [f"{self.ids[index]} ({values[index]!r})" for index in np.flatnonzero(~np.isfinite(numbers))]:
            raise InputError(f"{name} must be a finite number, but is not for {format_list(invalid)}")
        return numbers


def select_specimen_data(scores: Scores, columns: Table, consequence: str = "excluded") -> SpecimenData:
    """Match `columns` to the specimens of `scores`. A specimen that lacks a value is excluded, with a warning."""
    values_by_id = {name: index_by_id(column, scores.ids, name) for name, column in columns.items()}
    is_complete = np.ones(len(scores), dtype=bool)
    for name, values in values_by_id.items():
        is_missing = np.array([is_missing_value(values.get(specimen_id)) for specimen_id in scores.ids])
        if is_missing.all():
            raise InputError(
                f"no specimen has a value of {name}: expected ids like {scores.ids[0]!r}; got {format_list(values)}"
            )
        if is_missing.any():
            incomplete_ids = np.array(scores.ids)[is_missing]
            emit_warning(f"specimens without a value of {name} are {consequence}: {format_list(incomplete_ids)}")
        is_complete &= ~is_missing
    if not is_complete.any():
        raise InputError(f"no specimen has a value of each of {format_list(columns)}")
    ids = tuple(np.array(scores.ids)[is_complete].tolist())
    selected = {name: [values[specimen_id] for specimen_id in ids] for name, values in values_by_id.items()}
    return SpecimenData(np.flatnonzero(is_complete), ids, selected)


def select_table_columns(scores: Scores, table: Table | None, names: Iterable[str] | None = None) -> dict[str, Column]:
    """The columns `names` of `table`, by default all. Each must have a row for every specimen of `scores`."""
    validate_not_path(table, "a table of columns by name", "read_specimen_table")
    if table is not None and not hasattr(table, "items"):
        raise InputError(f"data must be a dict of columns by name, or a DataFrame; got {type(table).__name__}")
    columns = {} if table is None else {str(name): column for name, column in table.items()}
    ids = columns.pop(_ID_COLUMN, None)
    selected: dict[str, Column] = {}
    for name in columns if names is None else names:
        if table is None:
            raise InputError(f"the column {name!r} requires a table of specimens (data, or --data); got none")
        if name not in columns:
            raise create_unknown_name_error("column", name, columns)
        if ids is None or isinstance(columns[name], Mapping):
            selected[name] = index_by_id(columns[name], scores.ids, name)
        else:
            selected[name] = _index_by_id_column(name, columns[name], list(map(str, ids)))
        if absent_ids := [specimen_id for specimen_id in scores.ids if specimen_id not in selected[name]]:
            raise InputError(
                f"the table has no row for {format_list(absent_ids)} in column {name!r}; "
                "expected one for every specimen, with an empty value to exclude it"
            )
    return selected


def is_missing_value(value: object) -> bool:
    """Whether `value` is None, NaN, pandas's NA or the empty string."""
    return value is None or str(value) in ("", "nan", "<NA>")


def validate_size_variation(scores: Scores) -> None:
    """Raise `InputError` unless the known sizes vary enough to be the specimens' true sizes."""
    sizes = scores.sizes[np.isfinite(scores.sizes)]
    if len(sizes) == 0:
        raise InputError("no specimen has a known size; use a column of measured sizes instead")
    if (deviation := np.log(sizes).std()) < _MIN_LOG_SIZE_DEVIATION:
        raise InputError(
            f"size is nearly constant (coefficient of variation {deviation:.2%}, expected at least "
            f"{_MIN_LOG_SIZE_DEVIATION:.0%}), as when coordinates were scaled to a common size; "
            "use a column of measured sizes instead"
        )


def index_individuals(scores: Scores, ids: Sequence[str], individuals: Column | None) -> tuple[list[str], Indices]:
    """The sorted names of the individuals of `ids`, and each specimen's index among them.

    `individuals` overrides those that the model records. If there are none, each specimen is its own individual.
    """
    if individuals is None and not scores.individuals:
        indices_by_id = {specimen_id: index for index, specimen_id in enumerate(dict.fromkeys(ids))}
        return list(indices_by_id), np.array([indices_by_id[specimen_id] for specimen_id in ids])
    names_by_id = {**scores.individuals, **index_by_id(individuals, scores.ids, "individual")}
    if absent_ids := [specimen_id for specimen_id in ids if is_missing_value(names_by_id.get(specimen_id))]:
        raise InputError(f"individuals has no value for {format_list(absent_ids)}; expected one for every specimen")
    names, indices = np.unique([str(names_by_id[specimen_id]) for specimen_id in ids], return_inverse=True)
    return names.tolist(), indices


def compute_group_means(group_indices: Indices, values: Array) -> Array:
    """The mean of `values`, `(s, ...)`, in each of the groups 0, 1, …, none of which may be empty."""
    counts, sorted_values = np.bincount(group_indices), values[np.argsort(group_indices, kind="stable")]
    if len(counts) == len(values):
        return sorted_values
    return np.asarray((np.add.reduceat(sorted_values, counts.cumsum() - counts).T / counts).T)


def _index_by_id_column(name: str, values: Iterable[Any], ids: list[str]) -> dict[str, Any]:
    if len(set(ids)) < len(ids):
        repeated_ids = (specimen_id for specimen_id in dict.fromkeys(ids) if ids.count(specimen_id) > 1)
        raise InputError(f"column {_ID_COLUMN!r} must hold each id once, but repeats {format_list(repeated_ids)}")
    return index_by_id(list(values), ids, name)


def _convert_to_float(value: Any) -> float:
    try:
        return float(value)
    except TypeError, ValueError:
        return np.nan
