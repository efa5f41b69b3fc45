"""A fast parser for curve files that contain only coordinates, which skips header detection."""

import re
from pathlib import Path

import numpy as np
from pydantic_core import from_json

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import LIMITS

_HEADER = re.compile(rb"""(?:\xef\xbb\xbf)?"?x"?([,;\t ])"?y"?(\1"?z"?)?\r?\n""", re.I)
_FIRST_ROW = re.compile(rb"(?!0.1\s)[-+.\deE]+([,;\t ])[-+.\deE]+\r?\n")  # two numbers, except pandas's header "0,1"
_NUMBER_BYTES = b"0123456789+-.eE"


def read_plain_curve(path: Path) -> Array | None:
    """Return the same points `(n, d)` as the general table reader, or None if the file requires that reader."""
    with path.open("rb") as file:
        start = file.peek()
        first_row = (header := _HEADER.match(start)) or _FIRST_ROW.match(start)
        if not first_row or path.stat().st_size > LIMITS["bytes of text"]:
            return None
        data = file.read()[header.end() if header else 0 :].replace(b"\r\n", b"\n").rstrip(b"\n")
    delimiter, dimension = first_row[1], 3 if header and header[2] else 2
    row_count, separators = data.count(b"\n") + 1, data.translate(None, _NUMBER_BYTES) + b"\n"
    decimal_mark = b"," if delimiter != b"," and b"," in separators else b""  # a comma must be in every number
    if separators != (delimiter.join([decimal_mark] * dimension) + b"\n") * row_count:
        return None
    cells = data.translate(bytes.maketrans(b"\n" + delimiter + decimal_mark, b",," + b"." * len(decimal_mark)))
    try:  # a JSON parser converts numbers up to three times as fast as NumPy
        return np.array(from_json(b"[" + cells + b"]"), dtype=float).reshape(row_count, dimension)
    except ValueError, OverflowError:
        return None
