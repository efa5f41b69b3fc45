"""Assignment of a table's data rows to specimens, landmarks and curve parts."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapemodel.errors import InputError, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.io.coordinates import convert_to_lps
from shapemodel.io.file_warnings import warn_about_file
from shapemodel.io.format_registry import get_specimen_id
from shapemodel.io.record import SpecimenRecord, create_landmark_record
from shapemodel.io.slicer_labels import infer_landmark_names
from shapemodel.io.tabular.column_names import LABEL_COLUMN_NAMES, SPECIMEN_COLUMN_NAMES
from shapemodel.io.tabular.data_rows import Column, parse_data_rows
from shapemodel.io.tabular.header_detection import TableLayout, is_index_column
from shapemodel.io.tabular.sheets import Sheet, unescape_formula
from shapemodel.io.text_parsing import is_number, parse_numbers

_LANDMARK_COLUMN_NAMES = ("landmark", "landmarks", "landmarkid", "landmarkname", "landmarknumber", "lm")
_POINT_LABEL_COLUMN_NAMES = ("id", "name", "label", "point", "")
_STACK_COLUMN_NAMES = ("slice", "frame")  # of ImageJ's Results table


class _Table:
    """The parsed `points` `(rows, points per row, d)` of a sheet, and its other columns as text."""

    def __init__(self, sheet: Sheet, layout: TableLayout, path: Path) -> None:
        columns, self.line_numbers, coordinates = parse_data_rows(sheet, layout, path)
        points = coordinates.reshape(len(coordinates), len(layout.point_columns), -1)
        self.points = points[..., :2] if np.isnan(points[..., 2:]).all() else points
        coordinate_columns = set(layout.coordinate_columns)
        named_columns = list(zip(layout.column_names, columns, strict=True))
        self.columns = [column for index, column in enumerate(named_columns) if index not in coordinate_columns]
        self.leading_columns = named_columns[: min(coordinate_columns)]

    def find_columns(self, names: Iterable[str]) -> list[Column]:
        """Return the columns with one of the normalised `names`, in the order of `names`."""
        return [column for name in names for column_name, column in self.columns if column_name == name]

    def find_column(self, *names: str) -> Column | None:
        return next(iter(self.find_columns(names)), None)

    def parse_column(self, name: str) -> Array | None:
        column = self.find_column(name)
        return None if column is None else parse_numbers(column, self.line_numbers.__getitem__)


def extract_records(sheet: Sheet, layout: TableLayout, path: Path) -> list[SpecimenRecord]:
    """Convert a wide table (a row per specimen) or a long one (a row per point) of the file `path` to records."""
    table = _Table(sheet, layout, path)
    if len(layout.point_columns) > 1:
        return _extract_wide_records(table, layout)
    return _extract_long_records(table, layout, path)


def _extract_wide_records(table: _Table, layout: TableLayout) -> list[SpecimenRecord]:
    points, names = table.points, list(map(unescape_formula, layout.point_columns))
    if all(name.isdecimal() for name in names):
        order = sorted(range(len(names)), key=lambda index: int(names[index]))
        points, names = points[:, order], [names[index] for index in order]
    ids = _find_row_ids(table) or [""] * len(points)
    records = [create_landmark_record(unescape_formula(key), row, names) for key, row in zip(ids, points, strict=True)]
    is_superimposed = layout.column_names[layout.coordinate_columns[0]].startswith("proccoord")
    if not is_superimposed or (centroid_sizes := table.parse_column("centroidsize")) is None:
        return records
    with np.errstate(all="ignore"):  # MorphoJ's Procrustes coordinates have unit size, and the true size is a column
        unit_scales = centroid_sizes / np.sqrt(len(names) * points.var(axis=1).sum(axis=1))
    return list(map(_set_unit_scale, records, unit_scales.tolist(), strict=True))


def _find_row_ids(table: _Table) -> Column | None:
    """Return the column of a wide table that identifies its rows."""
    unique_columns = [column for _, column in table.columns if len(set(column)) == len(column)]
    named_columns = [column for column in table.find_columns(LABEL_COLUMN_NAMES) if column in unique_columns]
    non_measurements = (
        column for column in unique_columns if all(column) and (column[0].isdecimal() or not is_number(column[0]))
    )
    candidates = table.find_columns(SPECIMEN_COLUMN_NAMES) or named_columns or table.find_columns(["id"])
    return next(iter(candidates or sorted(non_measurements, key=is_index_column)), None)


def _extract_long_records(table: _Table, layout: TableLayout, path: Path) -> list[SpecimenRecord]:
    points = table.points[:, 0]
    if layout.slicer_coordinate_system:
        points = convert_to_lps(points, layout.slicer_coordinate_system)
    if (is_defined := table.find_column("defined")) is not None:
        points[[cell.lower() in ("0", "false") for cell in is_defined]] = np.nan
    labels, parts = table.find_column(*_LANDMARK_COLUMN_NAMES), table.find_column("part")
    ids = _find_specimen_ids(table, labels, path)
    rows_by_id = _group_rows(ids or [""] * len(points), range(len(points)))
    labels = labels or _find_point_labels(table, next(iter(rows_by_id.values())))
    unit_scales = table.parse_column("unitscale")
    records = []
    for escaped_id, rows in rows_by_id.items():
        specimen_id = unescape_formula(escaped_id)
        if labels is None:
            part_rows = _group_rows(parts, rows).values() if parts else [rows]
            record = SpecimenRecord(specimen_id, [points[indices] for indices in part_rows])
        else:
            cells = [labels[row] for row in rows]
            names = list(map(unescape_formula, cells)) if "'" in "".join(cells) else cells
            if "" in names and not layout.slicer_coordinate_system:
                raise InputError(f"line {table.line_numbers[rows[names.index('')]]}: the landmark has no name")
            with prefix_errors(f"{specimen_id or 'the specimen'} from line {table.line_numbers[rows[0]]}"):
                landmark_names = infer_landmark_names(names, path) if layout.slicer_coordinate_system else names
                record = create_landmark_record(specimen_id, points[rows], landmark_names)
        records.append(record if unit_scales is None else _set_unit_scale(record, float(unit_scales[rows[0]])))
    return records


def _find_specimen_ids(table: _Table, labels: Column | None, path: Path) -> Column | None:
    """Return the specimen id of each row of a long table, or None if it has one specimen."""
    if (ids := table.find_column(*SPECIMEN_COLUMN_NAMES)) is not None:
        return ids
    ids = next((column for column in table.find_columns(LABEL_COLUMN_NAMES) if _has_repeated_ids(column, labels)), None)
    for stack_indices in table.find_columns(_STACK_COLUMN_NAMES) if table.points.shape[2] == 2 else ():
        prefixes = ids or [get_specimen_id(path)] * len(stack_indices)
        digit_count = max(map(len, stack_indices))
        slice_ids = [f"{prefix}_{index:0>{digit_count}}" for prefix, index in zip(prefixes, stack_indices, strict=True)]
        if len(set(slice_ids)) > len(set(prefixes)):
            ids = slice_ids
    if ids is not None:
        return ids
    for name, column in table.leading_columns:
        if column is not labels and name != "part" and all(column):
            run_lengths = [len(list(run)) for _, run in itertools.groupby(column)]
            if 1 < len(run_lengths) == len(set(column)) and min(run_lengths) > 2:
                warn_about_file(path, f"read the column {name!r} as specimen ids; name it shape to confirm this")
                return column
    return None


def _has_repeated_ids(column: Column, labels: Column | None) -> bool:
    values = set(column)
    return bool(column[0]) and (labels is not None or len(values) > 1) and 2 * len(values - {""}) <= len(column)


def _find_point_labels(table: _Table, first_specimen_rows: list[int]) -> Column | None:
    """Return a text column that names each point of the first specimen differently."""
    for column in table.find_columns(_POINT_LABEL_COLUMN_NAMES):
        is_distinct = len({column[row] for row in first_specimen_rows}) == len(first_specimen_rows)
        if is_distinct and all(column) and not is_number(column[0]):
            return column
    return None


def _group_rows(column: Column, rows: Iterable[int]) -> dict[str, list[int]]:
    """Group `rows` by their value in `column`. An empty cell continues the value above it, as merged cells do."""
    groups, value = defaultdict(list), ""
    for row in rows:
        value = column[row] or value
        groups[value].append(row)
    return groups


def _set_unit_scale(record: SpecimenRecord, unit_scale: float) -> SpecimenRecord:
    return replace(record, unit_scale=unit_scale if 0 < unit_scale < math.inf else math.nan)
