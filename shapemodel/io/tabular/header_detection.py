"""Detection of the layout of a table of coordinates, from its header or else from its cells."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from shapemodel.errors import InputError, format_list
from shapemodel.io.dimension_inference import infer_dimension
from shapemodel.io.errors import NoShapeDataError
from shapemodel.io.tabular.column_names import (
    LABEL_COLUMN_NAMES,
    SPECIMEN_COLUMN_NAMES,
    find_morphoj_columns,
    find_point_columns,
    normalise_column_name,
)
from shapemodel.io.tabular.sheets import Sheet
from shapemodel.io.text_parsing import MISSING_VALUE_TOKENS, is_number, parse_numbers

_DEFAULT_COLUMN_NAME = re.compile(r"(v|x|var|col|column|dim|axis|points|unnamed)?\d*")
_SAMPLE_ROW_COUNT = 100  # searched for the header, and used to infer the layout
_MIN_WIDE_COLUMN_COUNT = 8  # fewer unnamed columns may be one point with further measurements


class TableLayout(NamedTuple):
    """The structure of a table of coordinates.

    Attributes
    ----------
    first_data_row : int
        An index into `Sheet.rows`.
    column_names : list of str
        Normalised; empty for unnamed columns.
    point_columns : dict
        The indices of the coordinate columns of each point, by its name. A long table has one point.
    slicer_coordinate_system : str, optional
        "LPS" or "RAS", if the table was exported by 3D Slicer.
    """

    first_data_row: int
    column_names: list[str]
    point_columns: dict[str, list[int]]
    slicer_coordinate_system: str | None = None

    @property
    def coordinate_columns(self) -> list[int]:
        """The indices of all coordinate columns, point by point."""
        return [index for columns in self.point_columns.values() for index in columns]


def compute_modal_width(rows: Sequence[list[str]]) -> int:
    """Return the most frequent cell count of the first rows; in a tie, the largest."""
    return max((count, width) for width, count in Counter(map(len, rows[:_SAMPLE_ROW_COUNT])).items())[1]


def is_index_column(column: Sequence[str]) -> bool:
    """Return whether `column` consists of consecutive integers from 0 or 1."""
    return len(column) > 1 and column[0] in ("0", "1") and list(column) == _format_range(int(column[0]), len(column))


def detect_layout(sheet: Sheet) -> TableLayout:
    """Find the header below any title rows; without a header, infer the layout from the cells."""
    rows = sheet.rows
    for index, row in enumerate(rows[:_SAMPLE_ROW_COUNT]):
        is_comment = row[0] == "#" and len(row) > compute_modal_width(rows)
        header = row[1:] if is_comment else [row[0].lstrip("#% "), *row[1:]]
        next_rows = rows[index + 1 : index + 1 + _SAMPLE_ROW_COUNT]
        if next_rows and min(map(len, next_rows)) > len(header) and _has_row_names(next_rows, len(header)):
            header = ["", *header]
        names = list(map(normalise_column_name, header))
        for axes in ("lps", "ras") if "label" in names and "x" not in names else ():
            if set(axes) <= set(names):
                names[names.index("label")] = "landmark"
                return TableLayout(index + 1, names, {"": list(map(names.index, axes))}, axes.upper())
        if "coord1" in "".join(names) and (columns := find_morphoj_columns(header)):
            return TableLayout(index + 1, names, _group_interleaved_columns(sheet, index + 1, columns))
        point_columns = find_point_columns(header)
        if point_columns and not (next_rows and find_point_columns(next_rows[0])):  # a title may mention x and y too
            return TableLayout(index + 1, names, point_columns)
    return _infer_layout(sheet)


def _format_range(start: int, length: int) -> list[str]:
    return list(map(str, range(start, start + length)))


def _has_row_names(rows: list[list[str]], header_width: int) -> bool:
    """Return whether each row has one more cell than the header: R's row names, which have no column name."""
    first_column = [row[0] for row in rows]
    is_name_column = is_index_column(first_column) or not any(map(is_number, first_column))
    return is_name_column and max(map(len, rows)) == header_width + 1


def _infer_layout(sheet: Sheet) -> TableLayout:
    """Infer the layout of a table whose header, if any, names no coordinates."""
    rows = sheet.rows
    numeric_rows = [row for row in rows[:_SAMPLE_ROW_COUNT] if len(row) > 1 and all(map(is_number, row[-2:]))]
    width = compute_modal_width(numeric_rows or rows)
    start = next((index for index, row in enumerate(rows) if _is_data_row(row, width)), len(rows))
    if _has_numeric_header(rows[start : start + _SAMPLE_ROW_COUNT]):
        start += 1
    header = [normalise_column_name(cell) for cell in rows[start - 1]] if start else []
    has_header = len(header) >= width > 1 and not all(_DEFAULT_COLUMN_NAME.fullmatch(name) for name in header[1:])
    leading_names = {normalise_column_name(cell) for row in rows[: start or 1] for cell in row[:2]}
    if leading_names & {*SPECIMEN_COLUMN_NAMES, *LABEL_COLUMN_NAMES} and (has_header or not numeric_rows):
        raise NoShapeDataError(f"it has no columns of coordinates, such as x and y, among {format_list(rows[0])}")
    if not numeric_rows or start == len(rows):
        raise InputError(f"line {sheet.line_numbers[0]}: expected rows of coordinates; got {' '.join(rows[0])[:60]!r}")

    names = _infer_label_columns(list(zip(*(row for row in rows[start:] if len(row) == width), strict=True)))
    columns = list(range(len(names), width))
    if len(columns) in (2, 3):
        return TableLayout(start, names + [""] * len(columns), {"": columns})
    if has_header or len(columns) < _MIN_WIDE_COLUMN_COUNT:
        raise InputError(
            f"line {sheet.line_numbers[start]}: the coordinates cannot be identified among the {width} columns; "
            "add a header, such as x,y or shape,landmark,x,y,z or id,x1,y1,x2,y2"
        )
    return TableLayout(start, names + [""] * len(columns), _group_interleaved_columns(sheet, start, columns))


def _group_interleaved_columns(sheet: Sheet, first_data_row: int, columns: list[int]) -> dict[str, list[int]]:
    """Group `columns` in the order x1, y1, (z1,) x2, … into points numbered from 1."""
    sample = slice(first_data_row, first_data_row + _SAMPLE_ROW_COUNT)
    rows = {
        line_number: [row[index] for index in columns]
        for line_number, row in zip(sheet.line_numbers[sample], sheet.rows[sample], strict=True)
        if len(row) > max(columns) and any(is_number(row[index]) for index in columns)
    }
    line_numbers = list(rows) or sheet.line_numbers
    values = parse_numbers(list(itertools.chain(*rows.values())), lambda index: line_numbers[index // len(columns)])
    dimension = infer_dimension(values.reshape(-1, len(columns)))
    if dimension is None:
        raise InputError(
            f"line {line_numbers[0]}: the {len(columns)} coordinates cannot be identified as 2D or 3D points; "
            "add a header that names the axes, such as id,x1,y1,x2,y2 or id,x1,y1,z1,x2,y2,z2"
        )
    groups = itertools.batched(columns, dimension, strict=True)
    return {str(number): list(group) for number, group in enumerate(groups, 1)}


def _is_data_row(row: list[str], width: int) -> bool:
    """Return whether `row` is data, not a title. A corrupt first row counts as data, so that it raises an error."""
    if row[0].startswith("#") or len(row) == 1:
        return False
    last_cells = row[max(width - 2, 0) :]
    ends_in_coordinates = any(map(is_number, last_cells)) or all(
        cell.lower() in MISSING_VALUE_TOKENS for cell in last_cells
    )
    return all(map(is_number, row)) or (len(row) == width and ends_in_coordinates)


def _has_numeric_header(rows: list[list[str]]) -> bool:
    """Return whether the first row is pandas's 0, 1, 2, above an index column or above non-integers only."""
    if len(rows) < 2:
        return False
    first_row, other_cells = rows[0], itertools.chain(*rows[1:])
    if first_row == ["", *_format_range(0, len(first_row) - 1)]:
        return True
    return first_row == _format_range(0, len(first_row)) and not any(cell.lstrip("-").isdigit() for cell in other_cells)


def _is_text_column(column: tuple[str, ...]) -> bool:
    sample = column[:_SAMPLE_ROW_COUNT]
    text_count = sum(not is_number(cell) and cell.lower() not in MISSING_VALUE_TOKENS for cell in sample)
    return 2 * text_count > len(sample) or bool(re.fullmatch(r"0\d+", column[0]))


def _infer_label_columns(columns: list[tuple[str, ...]]) -> list[str]:
    """Return names for the leading `columns` that are not coordinates."""
    names = [""] if len(columns) > 2 and is_index_column(columns[0]) else []
    first, second, *others = columns[len(names) :]
    if len(others) in (2, 3):
        groups = itertools.groupby(zip(first, second, strict=True), itemgetter(0))
        runs = [[cell for _, cell in run] for _, run in groups]
        if (
            _is_text_column(second)
            or (len(runs) < len(first) and is_index_column(max(runs, key=len)) and _is_text_column(first))
            or all(map(is_index_column, runs))
        ):
            return [*names, "shape", "landmark"]
    return [*names, "id"] if others and _is_text_column(first) else names
