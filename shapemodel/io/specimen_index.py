"""Index tables, which record what the specimen files of a directory cannot: long ids and true sizes.

`correspond` writes `poses.csv` beside the aligned specimens. `write_shapes` and `write_landmarks` write
`specimen_index.csv` if a file name cannot encode an id, or coordinates are not at true size.
"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from shapemodel.errors import InputError, prefix_errors
from shapemodel.io.atomic import get_transaction
from shapemodel.io.tabular.sheets import read_sheets, unescape_formula, write_rows
from shapemodel.io.text_parsing import parse_numbers

INDEX_NAME = "specimen_index.csv"
INDEX_NAMES = (INDEX_NAME, "poses.csv")


class IndexEntry(NamedTuple):
    """One row of an index table.

    `scale` is the true size divided by the size of the stored coordinates, or NaN if the true size is unknown. `size`
    is the true root-mean-square radius, if the table has that column.
    """

    specimen_id: str
    file_name: str
    scale: float
    size: float | None = None


def read_index(path: Path) -> list[IndexEntry] | None:
    """Read the index table at `path`; return None if there is no such file, or it is another kind of table."""
    if path.name not in INDEX_NAMES or not path.is_file():
        return None
    try:
        sheet = read_sheets(path)[0]
    except InputError:
        return None
    header, *rows = sheet.rows
    if header[:2] != ["shape", "file"] or "scale" not in header:
        return None

    def get_column(name: str) -> list[str]:
        index = header.index(name)
        return [unescape_formula(row[index]) if index < len(row) else "" for row in rows]

    def parse_column(name: str) -> list[float]:
        with prefix_errors(path):
            values = parse_numbers(get_column(name), lambda index: sheet.line_numbers[index + 1]).tolist()
        return [value if 0 < value < math.inf else math.nan for value in values]

    sizes = parse_column("size") if "size" in header else [None] * len(rows)
    return list(map(IndexEntry, get_column("shape"), get_column("file"), parse_column("scale"), sizes, strict=True))


def update_index(directory: Path, entries: Iterable[IndexEntry], is_required: bool) -> None:
    """Stage the index table of `directory` with `entries`, and its earlier rows on files that stay unchanged.

    Unless `is_required`, no table is created, and one that the open transaction deletes is not restored.
    """
    path, transaction = directory / INDEX_NAME, get_transaction()
    earlier_entries = read_index(path)
    if is_required or (earlier_entries is not None and not transaction.is_pending(path)):
        kept = [entry for entry in earlier_entries or () if not transaction.is_pending(directory / entry.file_name)]
        write_rows(path, [("shape", "file", "scale"), *(entry[:3] for entry in (*kept, *entries))])
