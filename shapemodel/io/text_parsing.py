"""Decoding of text files, and parsing and formatting of numbers in any locale."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import validate_limit

MISSING_VALUE_TOKENS = {"", "na", "nan", "n/a", "#n/a", "null", "none", "?", "-", ".", "–", "—", "missing"}

# Typographic minus signs become hyphens; apostrophes and spaces between thousands are deleted.
_TYPOGRAPHY = str.maketrans("−–", "--", "'’ ")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}(?!\d))")  # a comma that cannot be a thousands separator
_NON_GROUPING_SPACE = re.compile(r"\d \d(?!\d\d(?!\d))")


def _compile_number_pattern(thousands_separator: str, decimal_mark: str) -> re.Pattern[str]:
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands_separator}]\d{{3}})+)"
    mantissa = rf"(?:{integer}(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)"
    return re.compile(rf"[+-]?{mantissa}(?:e[+-]?\d+)?|[+-]?inf", re.I | re.A)


_POINT_NUMBER, _COMMA_NUMBER = _compile_number_pattern(",", "."), _compile_number_pattern(".", ",")


def read_text(path: Path) -> str:
    """Decode a text file, with line feeds as line endings."""
    import charset_normalizer

    validate_limit("bytes of text", path.stat().st_size)
    # These settings disable the natural-language scoring, which can prefer a wrong decoding of a table.
    decoded = charset_normalizer.from_bytes(
        path.read_bytes(), steps=1, chunk_size=1, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if decoded is None:
        raise InputError("the file is not text in UTF-8, UTF-16 or Windows-1252")
    text = str(decoded)
    if not text or text.isspace():
        raise InputError("the file is empty")
    return re.sub(r"\r+\n?", "\n", text) if "\r" in text else text


def read_ascii_bytes(path: Path) -> bytes:
    """Read a mesh in a text format without decoding it, with line feeds as line endings and no byte-order mark."""
    validate_limit("bytes of text", path.stat().st_size)
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    return re.sub(rb"\r+\n?", b"\n", data) if b"\r" in data else data


def read_json(path: Path) -> Any:
    """Parse a JSON file."""
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is truncated or not JSON ({error})") from error


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number with a decimal point or a decimal comma."""
    normalised = _normalise_number(cell)
    return bool(_POINT_NUMBER.fullmatch(normalised) or _COMMA_NUMBER.fullmatch(normalised))


def parse_numbers(cells: Sequence[str], get_line_number: Callable[[int], int]) -> Array:
    """Parse `cells` that share one decimal mark, with NaN for missing values.

    `get_line_number` maps the index of a cell to its line in the file, for error messages.
    """
    joined = "|".join(cells)
    try:
        if "_" not in joined:  # `float` would accept it as a digit separator
            has_decimal_comma = "." not in joined and _DECIMAL_COMMA.search(joined)
            return np.array([cell.replace(",", ".") for cell in cells] if has_decimal_comma else cells, dtype=float)
    except ValueError:
        pass
    tokens = {
        index: _normalise_number(cell)
        for index, cell in enumerate(cells)
        if cell.strip().lower() not in MISSING_VALUE_TOKENS
    }
    non_point_index = next((index for index, token in tokens.items() if not _POINT_NUMBER.fullmatch(token)), None)
    non_comma_index = next((index for index, token in tokens.items() if not _COMMA_NUMBER.fullmatch(token)), None)
    if non_point_index is not None and non_comma_index is not None:
        invalid_index = next((index for index, token in tokens.items() if not is_number(token)), None)
        if invalid_index is not None:
            raise InputError(f"line {get_line_number(invalid_index)}: {cells[invalid_index][:40]!r} is not a number")
        raise InputError(
            f"line {get_line_number(non_point_index)}: {cells[non_point_index]!r} has a decimal comma, "
            f"but {cells[non_comma_index]!r} on line {get_line_number(non_comma_index)} has a decimal point"
        )
    comma_indices = [index for index, token in tokens.items() if "," in token]
    if non_point_index is None and non_comma_index is None and 0 < len(comma_indices) < len(tokens):
        raise InputError(
            f"line {get_line_number(comma_indices[0])}: the comma in {cells[comma_indices[0]]!r} may mark decimals or "
            "thousands; save the numbers without a thousands separator, or with a decimal point"
        )
    is_comma_decimal = comma_indices and non_comma_index is None
    translation = str.maketrans(",", ".", ".") if is_comma_decimal else str.maketrans("", "", ",")
    values = np.full(len(cells), np.nan)
    values[list(tokens)] = [float(token.translate(translation)) for token in tokens.values()]
    return values


def parse_point_rows(text: str, first_line_number: int) -> Array:
    """Parse `text` with one whitespace-separated point per line into an array `(n, d)`."""
    if not text or text.isspace():
        return np.empty((0, 2))
    lines = text.split("\n")
    try:
        return np.loadtxt(lines, ndmin=2, comments=None)
    except ValueError:
        widths = np.array([len(line.split()) for line in lines])
    values = parse_numbers(
        text.split(), lambda index: first_line_number + int(np.searchsorted(widths.cumsum(), index, side="right"))
    )
    median_width = int(np.median(widths[widths > 0]) + 0.5)
    for index in np.flatnonzero((widths > 0) & (widths != median_width)):
        raise InputError(f"line {first_line_number + index}: expected {median_width} coordinates; got {widths[index]}")
    return values.reshape(-1, median_width)


def format_rows(rows: Array, delimiter: str = " ", prefix: str = "", line_end: str = "\n") -> str:
    """Format `rows` `(n, d)` as lines that start with `prefix`, with the digits needed for an exact round trip."""
    from pydantic_core import to_json  # formats floats four times as fast as `repr`

    if len(rows) == 0:
        return ""
    lines = to_json(rows.tolist())[2:-2].decode().replace("],[", "\n").replace(",", delimiter)
    return prefix + lines.replace("\n", line_end + prefix) + line_end


def _normalise_number(cell: str) -> str:
    normalised = unicodedata.normalize("NFKC", cell).strip()
    return normalised if _NON_GROUPING_SPACE.search(normalised) else normalised.translate(_TYPOGRAPHY)
