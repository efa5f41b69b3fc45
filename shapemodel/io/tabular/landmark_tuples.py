"""Tables whose rows name landmarks: sliding semilandmarks, bilateral pairs and links."""

import re

from shapemodel.errors import InputError, prefix_errors
from shapemodel.io.paths import PathLike, as_existing_paths
from shapemodel.io.tabular.column_names import normalise_column_name
from shapemodel.io.tabular.sheets import read_sheets, unescape_formula

_SLIDER_HEADERS = (("before", "slide", "after"), ("slide",))
_PAIR_HEADERS = (("left", "right"), ("first", "second"))


def read_sliders(path: PathLike) -> list[tuple[str, ...]]:
    """Read rows `before,slide,after` for semilandmarks on curves, and rows with `slide` alone for those on surfaces."""
    return _read_rows(path, _SLIDER_HEADERS)


def read_pairs(path: PathLike) -> list[tuple[str, str]]:
    """Read rows of two landmarks, under the header `left,right` or `first,second`."""
    return [(first, second) for first, second in _read_rows(path, _PAIR_HEADERS)]


def _read_rows(path: PathLike, headers: tuple[tuple[str, ...], ...]) -> list[tuple[str, ...]]:
    """The non-empty cells of each row, in the order of `headers`. The file needs no header."""
    (file,) = as_existing_paths(path)
    with prefix_errors(file):
        sheet = read_sheets(file)[0]
        first_row_index, columns = _locate_columns(sheet.rows, headers)
        tuples = []
        for line_number, row in zip(sheet.line_numbers[first_row_index:], sheet.rows[first_row_index:], strict=True):
            cells = [row[index] for index in columns if index < len(row) and row[index] not in ("", "NA")]
            if len(cells) not in map(len, headers):
                expected = " or ".join(",".join(header) for header in headers)
                raise InputError(f"line {line_number}: expected the landmarks {expected}; got {','.join(row)!r}")
            tuples.append(tuple(re.sub(r"^(\d+)\.0+$", r"\1", unescape_formula(cell)) for cell in cells))
        if not tuples:
            raise InputError("expected rows of landmarks below the header; got none")
    return tuples


def _locate_columns(rows: list[list[str]], headers: tuple[tuple[str, ...], ...]) -> tuple[int, list[int]]:
    """The index of the first row of data, and the indices of the columns that hold landmarks."""
    width, known_names = max(map(len, rows)), {name for header in headers for name in header}
    for row_index, row in enumerate(rows):
        names = [""] * (width - len(row)) + list(map(normalise_column_name, row))  # R omits the row names' heading
        if present_names := known_names.intersection(names):
            if header := next((header for header in headers if set(header) == present_names), None):
                return row_index + 1, list(map(names.index, header))
            if "slide" in present_names:
                raise InputError(f"expected the columns before,slide,after, or slide alone; got {','.join(row)!r}")
    is_numeric = [any(map(str.isdecimal, row)) for row in rows]
    if len(rows) > 1 and not is_numeric[0] and all(is_numeric[1:]):  # another header, above numbered landmarks
        return 1, [index for index, name in enumerate(rows[0], width - len(rows[0])) if name]
    return 0, list(range(width))
