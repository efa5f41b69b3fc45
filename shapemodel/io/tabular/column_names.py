"""The meaning of column names in tables of coordinates."""

import re
from collections import Counter, defaultdict

from shapemodel.errors import InputError, format_list
from shapemodel.io.tabular.sheets import unescape_formula

SPECIMEN_COLUMN_NAMES = ("shape", "shapeid", "specimen", "specimenid", "specimenname")
"""Normalised names of columns that always identify the specimen."""

LABEL_COLUMN_NAMES = ("id", "name", "label", "sample", "sampleid", "file", "filename", "image", "individual", "subject")
"""Normalised names of columns that identify the specimen if their values repeat, and otherwise the row."""

_UNIT_SUFFIX = re.compile(r"\s*[(\[].*[)\]]$|[ _./](mm|cm|[uµμ]m|px|pixels?|coords?|coordinates?|pos|position)$", re.I)
_AXIS_FIRST = re.compile(r"(?P<axis>[xyz])(?:[ _.:-]+|(?=\d)|$)(?P<point>.*)", re.I)
_AXIS_LAST = re.compile(r"(?P<point>.*?)(?:[ _.:-]+|(?<=\d)|(?-i:(?<=[a-z])(?=[XYZ])))(?P<axis>[xyz])", re.I)

type _AxisColumns = dict[str, list[tuple[str, int]]]
"""For each point name, the sorted pairs of an axis letter and its column index."""


def normalise_column_name(name: str) -> str:
    """Remove case, spaces and punctuation from a column name."""
    return re.sub(r"[\W_]", "", name).casefold()


def find_point_columns(header: list[str]) -> dict[str, list[int]]:
    """Return the indices of the x, y and z columns of each point that `header` names; the name is "" for plain x, y."""
    names = [_UNIT_SUFFIX.sub("", unescape_formula(name)) for name in header]
    # A name such as R's "X1.Y" matches both patterns; the reading that completes more points is the right one.
    candidates = _match_axes(names, _AXIS_FIRST, _AXIS_LAST), _match_axes(names, _AXIS_LAST, _AXIS_FIRST)
    axis_columns = max(candidates, key=lambda candidate: len(_select_complete_points(candidate)))
    point_columns = _select_complete_points(axis_columns)
    axes = {point: "".join(axis for axis, _ in columns) for point, columns in axis_columns.items()}
    if "" in point_columns:
        if "1" in point_columns:  # R and pandas rename repeated column names this way
            raise InputError("the header has x and y and also x1 and y1; number the columns of all points, or of none")
        return {"": point_columns[""]}
    if "xxy" in axes.get("", ""):
        raise InputError("more than one column is named x; number them (x1, y1, x2, …), or give each point a row")
    if len(point_columns) > 1:
        modal_axes = Counter(axes.values()).most_common(1)[0][0]
        if incomplete := [repr(point) for point in axes if point and axes[point] != modal_axes]:
            raise InputError(
                f"the header must give {format_list(incomplete)} the columns {format_list(modal_axes)}, "
                "as it does the other points"
            )
    if all(re.fullmatch(r"X\d+", point) for point in point_columns):  # R prefixes names that start with a digit
        return {point[1:]: columns for point, columns in point_columns.items()}
    return point_columns


def find_morphoj_columns(header: list[str]) -> list[int]:
    """Return the indices of MorphoJ's columns `RawCoord1`, … or, without those, `ProcCoord1`, …, in numerical order."""
    for prefix in ("rawcoord", "proccoord"):
        matches = (re.fullmatch(rf"{prefix}(\d{{1,9}})", normalise_column_name(name), re.A) for name in header)
        columns = sorted((int(match[1]), index) for index, match in enumerate(matches) if match)
        if len(columns) > 1:
            if [number for number, _ in columns] != list(range(1, len(columns) + 1)):
                raise InputError(f"the columns from {header[columns[0][1]]} must be numbered 1 to {len(columns)}")
            return [index for _, index in columns]
    return []


def _match_axes(names: list[str], preferred: re.Pattern[str], fallback: re.Pattern[str]) -> _AxisColumns:
    axis_columns = defaultdict(list)
    for index, name in enumerate(names):
        if match := preferred.fullmatch(name) or fallback.fullmatch(name):
            axis_columns[match["point"]].append((match["axis"].lower(), index))
    return {point: sorted(columns) for point, columns in axis_columns.items()}


def _select_complete_points(axis_columns: _AxisColumns) -> dict[str, list[int]]:
    return {
        point: [index for _, index in columns]
        for point, columns in axis_columns.items()
        if "".join(axis for axis, _ in columns) in ("xy", "xyz")
    }
