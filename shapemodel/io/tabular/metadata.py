"""Tables of specimen attributes, such as group, individual or body mass."""

from pathlib import Path
from typing import NamedTuple

from shapemodel.errors import InputError, create_unknown_name_error, emit_warning, format_list, prefix_errors
from shapemodel.io.paths import PathLike, as_existing_paths
from shapemodel.io.tabular.column_names import LABEL_COLUMN_NAMES, SPECIMEN_COLUMN_NAMES, normalise_column_name
from shapemodel.io.tabular.header_detection import compute_modal_width, is_index_column
from shapemodel.io.tabular.sheets import Sheet, read_sheets, unescape_formula
from shapemodel.io.text_parsing import MISSING_VALUE_TOKENS, is_number, parse_numbers

_ID_COLUMN_NAMES = SPECIMEN_COLUMN_NAMES + LABEL_COLUMN_NAMES
_MAX_TITLE_ROW_COUNT = 20


class AttributeTable(NamedTuple):
    """The data rows of a table, by column. Without a header, the column names are empty."""

    header: list[str]
    columns: list[list[str]]
    line_numbers: list[int]

    def find_column(self, name: str) -> int | None:
        """Return the index of the column `name`, preferring an exact match to a normalised one."""
        if name in self.header:
            return self.header.index(name)
        normalised_names = list(map(normalise_column_name, self.header))
        normalised = normalise_column_name(name)
        return normalised_names.index(normalised) if normalised in normalised_names else None


def read_groups(path: PathLike, column: str | None = None) -> dict[str, str]:
    """Read one column of a table with a row per specimen, by id. Specimens with an empty cell are omitted.

    Parameters
    ----------
    path : path
        CSV, text or Excel. The ids are in the column named `shape`, `specimen` or `id`, or else in the first.
    column : str, optional
        A column name, in any case. By default `group`, or else the first column other than the ids. Names joined by
        `+` combine their columns, for example for individuals whose numbers restart in each group.
    """
    (table_path,) = as_existing_paths(path)
    if not isinstance(column, str | None):
        raise InputError(f"column must be a column name; got {column!r}")
    with prefix_errors(table_path):
        table = read_attribute_table(table_path, column)
    if column and "+" in column and table.find_column(column) is None:
        first, second = (read_groups(table_path, name.strip()) for name in column.split("+", 1))
        return {key: f"{value}+{second[key]}" for key, value in first.items() if key in second}
    with prefix_errors(table_path):
        value_index = None if column is None else table.find_column(column)
        if column is not None and value_index is None:
            raise create_unknown_name_error("column", column, filter(None, table.header))
        id_index, other_indices = _split_id_column(table, value_index)
        if value_index is None:
            value_index = _select_default_column(table, other_indices, table_path)
        groups = _index_by_id(table, id_index, table.columns[value_index])
        if not any(groups.values()):
            raise InputError("no row has both an id and a group")
    return {specimen_id: group for specimen_id, group in groups.items() if group}


def read_specimen_table(path: PathLike) -> dict[str, dict[str, str]]:
    """Read every named column of a table with a row per specimen, as values by id; see `read_groups`.

    Each column has every id, with "" for a missing value. Numeric columns are normalised to a decimal point.
    """
    (table_path,) = as_existing_paths(path)
    with prefix_errors(table_path):
        table = read_attribute_table(table_path, None)
        id_index, other_indices = _split_id_column(table, None)
        names = [table.header[index] for index in other_indices if table.header[index]]
        if not names or len(set(names)) < len(names):
            raise InputError(f"expected a header with a distinct name for each column; got {table.header}")
        return {
            table.header[index]: _index_by_id(table, id_index, _normalise_values(table, index))
            for index in other_indices
            if table.header[index]
        }


def read_attribute_table(path: Path, column: str | None) -> AttributeTable:
    """Read the largest sheet of `path`, whose header is the first row that names `column` or an id column."""
    sheet = max(read_sheets(path), key=lambda sheet: len(sheet.rows))
    header, start = _detect_header(sheet, column)
    numbered_rows = zip(sheet.line_numbers[start:], sheet.rows[start:], strict=True)
    rows = {line_number: row for line_number, row in numbered_rows if row != header}
    if all(len(row) == 1 for row in rows.values()):
        raise InputError("expected a row for each specimen, with its id and its group")
    for line_number, row in rows.items():
        if len(row) > len(header):
            raise InputError(f"line {line_number} has {len(row)} cells; expected {len(header)}")
    columns = [
        [unescape_formula(row[index]) if index < len(row) else "" for row in rows.values()]
        for index in range(len(header))
    ]
    return AttributeTable(header, columns, list(rows))


def _detect_header(sheet: Sheet, column: str | None) -> tuple[list[str], int]:
    """Return the column names, which are empty without a header, and the index of the first data row."""
    rows = sheet.rows
    width = compute_modal_width([row for row in rows if len(row) > 1] or rows)
    known_names = {*_ID_COLUMN_NAMES, normalise_column_name(column or "group")}
    for index, row in enumerate(rows[:_MAX_TITLE_ROW_COUNT]):
        if len(row) > 1 and not known_names.isdisjoint(map(normalise_column_name, row)):
            return [""] * (width == len(row) + 1) + row, index + 1
    index, first_row = next((index, row) for index, row in enumerate(rows) if len(row) >= width)
    has_repeated_value = any(
        cell == other for row in rows[index + 1 :] for cell, other in zip(first_row[1:], row[1:], strict=False)
    )
    if has_repeated_value or any(map(str.isdigit, first_row[0])):
        return [""] * max(map(len, rows[index:])), index
    return first_row, index + 1


def _split_id_column(table: AttributeTable, excluded_index: int | None) -> tuple[int, list[int]]:
    """Return the index of the id column, and those of the other non-empty columns except an index column."""
    names, columns = list(map(normalise_column_name, table.header)), table.columns
    indices = [index for index, cells in enumerate(columns) if any(cells)]
    data_cells = [cell for cell, *others in zip(*(columns[index] for index in indices), strict=True) if any(others)]
    if len(indices) > 2 and not names[indices[0]] and is_index_column(data_cells):
        del indices[0]
    indices = [index for index in indices if index != excluded_index]
    if len(indices) < (2 if excluded_index is None else 1):
        raise InputError("expected a column of ids and a column of groups")

    def identifies_specimens(index: int) -> bool:
        ids = list(filter(None, columns[index]))
        return names[index] in SPECIMEN_COLUMN_NAMES or len(set(ids)) == len(ids)

    named_indices = (index for name in _ID_COLUMN_NAMES for index in indices if names[index] == name)
    id_index = next(filter(identifies_specimens, named_indices), indices[0])
    return id_index, [index for index in indices if index != id_index]


def _select_default_column(table: AttributeTable, indices: list[int], path: Path) -> int:
    for index in indices:
        if normalise_column_name(table.header[index]) == "group":
            return index
    if len(indices) > 1:
        names = [table.header[index] for index in indices]
        emit_warning(f"{path}: read the column {names[0]!r}; FILE:COLUMN selects one of {format_list(names)}")
    return indices[0]


def _normalise_values(table: AttributeTable, index: int) -> list[str]:
    """Return a column with "" for missing values and, if all others are numbers, with decimal points."""
    cells = table.columns[index]
    if not all(is_number(cell) or cell.lower() in MISSING_VALUE_TOKENS for cell in cells):
        return ["" if cell in ("NA", "N/A", "#N/A", "NaN") else cell for cell in cells]
    values = parse_numbers(cells, table.line_numbers.__getitem__).tolist()
    return [
        "" if value != value else cell if cell.isdecimal() and cell.isascii() else f"{value:.15g}"
        for cell, value in zip(cells, values, strict=True)
    ]


def _index_by_id(table: AttributeTable, id_index: int, values: list[str]) -> dict[str, str]:
    """Key `values` by the ids in the column `id_index`, sorted. Different values for one id are an error."""
    values_by_id: dict[str, str] = {}
    for line_number, specimen_id, value in zip(table.line_numbers, table.columns[id_index], values, strict=True):
        earlier = values_by_id.get(specimen_id)
        if earlier and value and value != earlier:
            raise InputError(f"line {line_number}: {specimen_id} has the value {value!r}, but earlier {earlier!r}")
        if specimen_id:
            values_by_id[specimen_id] = earlier or value
    return dict(sorted(values_by_id.items()))
