"""NTSYS-pc matrices: a row per specimen or, with two or three columns, a row per landmark of one specimen."""

import re
from pathlib import Path

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.io.dimension_inference import infer_dimension
from shapemodel.io.record import SpecimenRecord, create_landmark_record, select_valid_names
from shapemodel.io.text_parsing import parse_numbers, read_text

# The row labels are listed before the numbers (L), or are at the beginning (B) or the end (E) of each row.
_HEADER = re.compile(
    r"1\s+(?P<rows>\d{1,9})(?P<row_labels>[LBE]?)\s+(?P<columns>\d{1,9})(?P<column_labels>L?)\s+"
    r"(?P<has_missing>[01])(?:\s+(?P<missing_code>[-+]?\d*\.?\d+(?:e[-+]?\d+)?))?.*",
    re.I | re.A,
)
_DIMENSION = re.compile(r"dim\s*=\s*(\d)", re.I | re.A)
_JOINED_NUMBERS = re.compile(r"[-+]?[\d.]+(?:-[\d.]+)+")
_SIGNED_NUMBER = re.compile(r"[-+]?[\d.]+")


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read the landmarks of an NTS or DTA file."""
    numbered_lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    lines = [(number, line) for number, line in numbered_lines if line and line[0] not in "\"'"]
    (header_number, header_line), *data_lines = lines or [(1, "")]
    location = f"line {header_number}"
    if not (header := _HEADER.fullmatch(_DIMENSION.sub(" ", header_line))):
        raise InputError(f"{location}: expected a header such as '1 20L 36 0 dim=2'; got {header_line[:40]!r}")
    labels, matrix = _parse_matrix(header, data_lines, location)
    if header["has_missing"] == "1" and header["missing_code"]:
        matrix[matrix == float(header["missing_code"])] = np.nan
    column_count = matrix.shape[1]
    tokens_per_line = int(np.median([len(line.split()) for _, line in data_lines]))
    if declaration := _DIMENSION.search(header_line):
        dimension: int | None = int(declaration[1])
    elif column_count in (2, 3):
        dimension = column_count
    elif column_count % 6:
        dimension = 3 if column_count % 2 else 2
    else:
        dimension = tokens_per_line if tokens_per_line in (2, 3) else infer_dimension(matrix)
    if dimension is None:
        raise InputError(f"{location}: {column_count} columns may be 2D or 3D points; add dim=2 or dim=3 to this line")
    if dimension not in (2, 3) or column_count % dimension:
        raise InputError(f"{location}: {column_count} columns are not points with {dimension} coordinates")
    if column_count == dimension:
        return [create_landmark_record("", matrix, select_valid_names(labels))]
    return list(map(create_landmark_record, labels, matrix.reshape(len(matrix), -1, dimension), strict=True))


def _parse_matrix(header: re.Match[str], lines: list[tuple[int, str]], location: str) -> tuple[list[str], Array]:
    """Parse the numbered `lines` below `header` into row labels, which may be empty, and a matrix."""
    row_count, column_count, label_position = int(header["rows"]), int(header["columns"]), header["row_labels"].upper()
    listed_label_count = row_count * (label_position == "L") + column_count * bool(header["column_labels"])
    tokens: list[str] = []
    line_numbers = []
    for line_number, line in lines:
        line_tokens = line.split()
        if len(tokens) >= listed_label_count and "-" in line and "." in line:
            line_tokens = [number for token in line_tokens for number in _split_joined_numbers(token)]
        tokens += line_tokens
        line_numbers += [line_number] * len(line_tokens)
    stride = column_count + (label_position in ("B", "E"))
    if not row_count * column_count or len(tokens) != listed_label_count + row_count * stride:
        actual_count = len(tokens) - listed_label_count - row_count * (stride - column_count)
        raise InputError(
            f"{location}: the header declares {row_count * column_count:,} numbers, but the file has {actual_count:,}"
        )
    indices = listed_label_count + np.arange(row_count * stride).reshape(row_count, stride)
    label_indices = {"L": range(row_count), "B": indices[:, 0], "E": indices[:, -1]}.get(label_position)
    labels = [""] * row_count if label_indices is None else [tokens[index] for index in label_indices]
    number_indices = indices[:, int(label_position == "B") :][:, :column_count].ravel().tolist()
    values = parse_numbers([tokens[index] for index in number_indices], lambda i: line_numbers[number_indices[i]])
    return labels, values.reshape(row_count, column_count)


def _split_joined_numbers(token: str) -> list[str]:
    """Split fixed-width fields, which leave no space before a minus sign."""
    return _SIGNED_NUMBER.findall(token) if "." in token and _JOINED_NUMBERS.fullmatch(token) else [token]
