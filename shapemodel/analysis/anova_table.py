"""The table of an analysis of variance, as columns and as text."""

from typing import Any

from shapemodel.analysis.permutation import Effect
from shapemodel.formatting import format_table

_COLUMN_FORMATS = {
    "term": ("Term", ""),
    "df": ("df", ""),
    "ss": ("SS", ".5g"),
    "ms": ("MS", ".5g"),
    "r_squared": ("R²", ".3f"),
    "f": ("F", ".3f"),
    "z": ("Z", ".1f"),
    "p": ("p", ".2g"),
}

type AnovaRow = tuple[str, Effect | tuple[int, float]]
"""A name with the test of a term, or with the degrees of freedom and sum of squares of an untested row."""


def tabulate_anova_rows(rows: list[AnovaRow], total_ss: float) -> dict[str, list[Any]]:
    """The columns of an ANOVA table by name, with None where a row has no value."""
    records = []
    for name, row in rows:
        df, ss = (row.df, row.ss) if isinstance(row, Effect) else row
        test = (row.f, row.z, row.p_value) if isinstance(row, Effect) else (None, None, None)
        records.append((name, df, ss, ss / df if df else None, ss / (total_ss or 1), *test))
    return dict(zip(_COLUMN_FORMATS, map(list, zip(*records, strict=True)), strict=True))


def format_anova_table(table: dict[str, list[Any]]) -> str:
    """The result of `tabulate_anova_rows` as aligned text."""
    columns = (
        [heading, *("" if value is None else format(value, specification) for value in table[name])]
        for name, (heading, specification) in _COLUMN_FORMATS.items()
    )
    return format_table(zip(*columns, strict=True))
