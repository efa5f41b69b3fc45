"""Reading of delimited text and workbooks as rows of strings, and writing of CSV that is safe in spreadsheets."""

import csv
import io
import itertools
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shapemodel.errors import InputError
from shapemodel.geometry.limits import validate_limit
from shapemodel.io.atomic import stage_file
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.paths import PathLike
from shapemodel.io.text_parsing import is_number, read_text

TABLE_SUFFIXES = (".csv", ".tsv")
"""The suffixes under which tables are written."""

_FORMULA_PREFIX = re.compile(r"'*[=+\-@\t\r]")
_QUOTED_CELL = re.compile(r'"[^"]*"')
_INVISIBLE_CHARACTERS = str.maketrans("\xa0\u202f", "  ", "\u200b\ufeff")
_SAMPLE_LINE_COUNT = 40  # for delimiter detection

type Columns = Mapping[str, Sequence[Any]]


class Sheet(NamedTuple):
    """The non-blank rows of a table as stripped cells, without trailing empty cells, and their line numbers."""

    name: str
    rows: list[list[str]]
    line_numbers: list[int]


def read_sheets(path: Path) -> list[Sheet]:
    """Read the table of a text file, or the non-empty sheets of an Excel workbook."""
    sheets = _read_workbook(path) if path.suffix.lower() == ".xlsx" else [_parse_delimited_text(read_text(path))]
    if not any(sheet.rows for sheet in sheets):
        raise InputError("the file is empty")
    return [sheet for sheet in sheets if sheet.rows]


def write_table(path: PathLike, rows: Iterable[Mapping[str, object]]) -> None:
    """Write `rows` as CSV or TSV, with the union of their keys as the header. See `format_csv`."""
    row_list = list(rows)
    header = list(dict.fromkeys(key for row in row_list for key in row))
    write_rows(path, itertools.chain([header], ([row.get(key) for key in header] for row in row_list)))


def write_columns(path: PathLike, columns: Columns) -> None:
    """Write `columns` of equal length as CSV or TSV, with their keys as the header. See `format_csv`."""
    write_rows(path, [columns, *zip(*columns.values(), strict=True)])


def write_rows(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    """Write `rows` of cells, the header first, as CSV or TSV. See `format_csv`."""
    with stage_file(path) as temporary_path:
        text = format_csv(rows, get_delimiter(temporary_path.suffix))
        temporary_path.write_bytes(text.encode(errors="replace"))


def format_csv(rows: Iterable[Iterable[object]], delimiter: str) -> str:
    """Format `rows` as CSV. NaN is left empty, and text that a spreadsheet would evaluate gets a leading apostrophe."""
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, lineterminator="\n").writerows(map(_escape_cell, row) for row in rows)
    return buffer.getvalue()


def get_delimiter(suffix: str) -> str:
    """Return the delimiter of a table that is written under `suffix`."""
    return "\t" if suffix.lower() == ".tsv" else ","


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `format_csv` adds."""
    return cell[1:] if cell.startswith("'") and _FORMULA_PREFIX.match(cell) else cell


def _escape_cell(value: object) -> object:
    if isinstance(value, str):
        return "'" + value if _FORMULA_PREFIX.match(value) else value
    return None if value != value else value


def _read_workbook(path: Path) -> list[Sheet]:
    import zipfile

    import openpyxl

    sheets = []
    with (
        translate_parser_errors("an Excel workbook"),
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
    ):
        validate_limit("bytes of text", sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        for worksheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            worksheet.reset_dimensions()  # some programs store wrong dimensions
            rows = (["" if value is None else str(value) for value in row] for row in worksheet.values)
            sheets.append(_create_sheet(worksheet.title, enumerate(rows, 1)))
    return sheets


def _parse_delimited_text(text: str) -> Sheet:
    delimiter = _detect_delimiter(text)
    if delimiter == " ":
        text = re.sub(r"[\t\xa0]", " ", text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=False)
    try:
        if _is_normalised(text, delimiter):
            rows = list(reader)
            return Sheet("", rows, list(range(1, len(rows) + 1)))
        return _create_sheet("", ((reader.line_num, row) for row in reader))
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}; a quotation mark may be unclosed") from None


def _is_normalised(text: str, delimiter: str) -> bool:
    """Return whether `_create_sheet` would change no cell and drop no row, as in most program-written tables."""
    padded = f"\n{text.removesuffix('\n')}\n"
    irregularities = ('"', "\n\n", " \n", f"{delimiter}\n", f" {delimiter}")
    return (
        text.isascii()
        and text.replace(delimiter, "").replace("\n", "").isprintable()
        and not any(pattern in padded for pattern in irregularities)
    )


def _detect_delimiter(text: str) -> str:
    """Return the first of tab, semicolon, bar and comma that most lines contain, or else a space."""
    declaration = re.match(r'"?sep=([,;\t|])"?\n', text)
    if declaration:
        return declaration[1]
    unquoted = _QUOTED_CELL.sub("q", text).rstrip()
    lines = [line for line in unquoted.rsplit("\n", 4 * _SAMPLE_LINE_COUNT)[-4 * _SAMPLE_LINE_COUNT :] if line.strip()]
    lines = ([line for line in lines if re.search(r"\d", line) and line[0] != "#"] or lines)[-_SAMPLE_LINE_COUNT:]

    def is_majority(conditions: Iterable[object]) -> bool:
        return 2 * sum(map(bool, conditions)) >= len(lines)

    for delimiter in "\t;|":
        if is_majority(delimiter in line.strip() for line in lines):
            is_padded_comma = delimiter == "\t" and is_majority(",\t" in line for line in lines)
            return "," if is_padded_comma else delimiter
    is_space_delimited = is_majority(
        len(tokens := line.split()) > 1 and all(map(is_number, tokens[-2:])) and ", " not in line for line in lines
    )
    return "," if is_majority("," in line for line in lines) and not is_space_delimited else " "


def _normalise_cell(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE_CHARACTERS).strip()


def _create_sheet(name: str, numbered_rows: Iterable[tuple[int, list[str]]]) -> Sheet:
    sheet = Sheet(name, [], [])
    for line_number, row in numbered_rows:
        cells = list(map(str.strip if "".join(row).isascii() else _normalise_cell, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            sheet.rows.append(cells)
            sheet.line_numbers.append(line_number)
    return sheet
