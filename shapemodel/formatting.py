"""Plain-text formatting of tables and counts."""

from collections.abc import Iterable


def format_table(rows: Iterable[Iterable[object]]) -> str:
    """Format `rows` of equal length in left-aligned columns. Rows of two cells make a list of labelled values."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in cells)


def format_count(count: int, noun: str) -> str:
    """Format `count` followed by `noun`, which has a regular plural: "1 specimen", "1,200 specimens"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
