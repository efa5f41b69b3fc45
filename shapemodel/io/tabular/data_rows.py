"""Extraction of the coordinate rows of a table, without the units, comments and summary statistics around them."""

import itertools
import re
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.io.file_warnings import warn_about_file
from shapemodel.io.tabular.header_detection import TableLayout
from shapemodel.io.tabular.sheets import Sheet
from shapemodel.io.text_parsing import is_number, parse_numbers

type Column = Sequence[str]

_UNIT = re.compile(r"-|[(\[]?([mcuµμn]?m|px|pixels?|in|inch(es)?|microns?|units?)[)\]]?|[(\[]\D+[)\]]", re.I)
_ROUNDING_TOLERANCE = 1e-3  # ImageJ rounds statistics to three decimals
_MAX_RELATIVE_TOLERANCE = 0.01  # of the points' extent; bounds the tolerance for small units
_STATISTICS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["total", "sum"], np.nansum),
    **dict.fromkeys(["mean", "average"], np.nanmean),
    **{"sd": partial(np.nanstd, ddof=1), "min": np.nanmin, "max": np.nanmax},
}


class DataRows(NamedTuple):
    """The data rows of a table: all `columns` as text, and the `coordinates` `(rows, coordinate columns)`."""

    columns: list[Column]
    line_numbers: Sequence[int]
    coordinates: Array


def parse_data_rows(sheet: Sheet, layout: TableLayout, path: Path) -> DataRows:
    """Select the data rows of `sheet` and parse their coordinates. `path` is named in warnings."""
    coordinate_columns = layout.coordinate_columns
    columns, line_numbers = _select_data_columns(sheet, layout)
    cells = list(itertools.chain.from_iterable(columns[index] for index in coordinate_columns))
    values = parse_numbers(cells, lambda index: line_numbers[index % len(line_numbers)])
    values = np.ascontiguousarray(values.reshape(len(coordinate_columns), -1).T)
    if (row_count := _count_rows_before_statistics(columns, values)) < len(line_numbers):
        warn_about_file(path, "skipped the final rows of totals or other summary statistics")
        columns = [column[:row_count] for column in columns]
        line_numbers, values = line_numbers[:row_count], values[:row_count]
    if np.isinf(values).any():
        raise InputError(f"line {line_numbers[int(np.isinf(values).any(axis=1).argmax())]}: a coordinate is infinite")
    return DataRows(columns, line_numbers, values)


def _select_data_columns(sheet: Sheet, layout: TableLayout) -> tuple[list[Column], Sequence[int]]:
    """Return the columns and line numbers below the header, without comments, repeated headers and footers."""
    start, width, coordinate_columns = layout.first_data_row, len(layout.column_names), layout.coordinate_columns
    header = sheet.rows[start - 1] if start else None

    def has_coordinates(row: list[str]) -> bool:
        return any(is_number(row[index]) for index in coordinate_columns if index < len(row))

    is_data = [row != header and (not row[0].startswith("#") or has_coordinates(row)) for row in sheet.rows[start:]]
    rows = list(itertools.compress(sheet.rows[start:], is_data))
    line_numbers = list(itertools.compress(sheet.line_numbers[start:], is_data))
    while rows and len(rows[-1]) == 1 and not is_number(rows[-1][0]):
        del rows[-1], line_numbers[-1]
    if rows and header and all(_UNIT.fullmatch(cell) for cell in rows[0] if cell):
        del rows[0], line_numbers[0]
    if not rows:
        raise InputError("the table has a header but no points")
    if max(map(len, rows)) > width:
        index = next(index for index, row in enumerate(rows) if len(row) > width)
        raise InputError(f"line {line_numbers[index]} has {len(rows[index])} cells; expected {width}")
    if min(map(len, rows)) < width:
        rows = [row + [""] * (width - len(row)) for row in rows]
    return [[row[index] for row in rows] for index in range(width)], line_numbers


def _count_rows_before_statistics(columns: list[Column], values: Array) -> int:
    """Count the rows above the final ones that are labelled as a statistic and equal that statistic of the others."""

    def get_statistic(row_index: int) -> Callable[..., Array] | None:
        return next(filter(None, (_STATISTICS.get(column[row_index].casefold()) for column in columns[:3])), None)

    row_count = len(values)
    while row_count > 2 and get_statistic(row_count - 1):
        row_count -= 1
    data = values[:row_count]
    for row_index in range(row_count, len(values)):
        is_present, statistic = ~np.isnan(values[row_index]), get_statistic(row_index)
        assert statistic is not None
        with warnings.catch_warnings(action="ignore"):
            extent = np.nanmax(data - np.nanmin(data, axis=0))
            tolerance = np.fmin(_ROUNDING_TOLERANCE, _MAX_RELATIVE_TOLERANCE * extent)
            expected, actual = statistic(data, axis=0)[is_present], values[row_index, is_present]
            if not np.allclose(expected, actual, _ROUNDING_TOLERANCE, tolerance):
                return len(values)
    return row_count
