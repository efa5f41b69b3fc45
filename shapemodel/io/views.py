"""Tables of calibrated views: a row for each mask, with its specimen and its projection matrix."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapemodel.errors import InputError, format_list, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.io.formats.mask import read_contrast
from shapemodel.io.paths import PathLike, as_existing_paths
from shapemodel.io.tabular.metadata import read_attribute_table
from shapemodel.io.text_parsing import parse_numbers

_MATRIX_COLUMNS = [f"p{row}{column}" for row in range(3) for column in range(4)]


class ViewRecord(NamedTuple):
    """One row of a table of views. `landmarks_path` names a file of the landmarks that are visible in the view."""

    mask_path: Path
    matrix: Array
    landmarks_path: Path | None

    def read_mask(self) -> Array:
        """Return the foreground of the mask, `(height, width)`, whichever colour it has."""
        with prefix_errors(as_existing_paths(self.mask_path)[0]):
            contrast, threshold = read_contrast(self.mask_path)
        return np.asarray(contrast > threshold)


def read_views(path: PathLike) -> dict[str, list[ViewRecord]]:
    """Return the views of each specimen, by id.

    The table has the columns `shape`, `image`, `p00` to `p23`, and optionally `landmarks`. Paths are relative to it.
    """
    (table_path,) = as_existing_paths(path)
    with prefix_errors(table_path):
        table = read_attribute_table(table_path, "image")
        indices = {name: table.find_column(name) for name in ("shape", "image", "landmarks", *_MATRIX_COLUMNS)}
        columns = {name: table.columns[index] for name, index in indices.items() if index is not None}
        if missing_names := [name for name in indices if name not in columns and name != "landmarks"]:
            raise InputError(f"expected the columns shape, image and p00 to p23; missing {format_list(missing_names)}")
        cells = [cell for row in zip(*(columns[name] for name in _MATRIX_COLUMNS), strict=True) for cell in row]
        values = parse_numbers(cells, lambda index: table.line_numbers[index // len(_MATRIX_COLUMNS)])
        views: dict[str, list[ViewRecord]] = {}
        for index, (line_number, matrix) in enumerate(zip(table.line_numbers, values.reshape(-1, 3, 4), strict=True)):
            specimen_id, image = columns["shape"][index], columns["image"][index]
            if not specimen_id or not image or not np.isfinite(matrix).all():
                raise InputError(f"line {line_number}: expected an id, an image and twelve finite numbers")
            landmarks = columns["landmarks"][index] if "landmarks" in columns else ""
            record = ViewRecord(table_path.parent / image, matrix, table_path.parent / landmarks if landmarks else None)
            views.setdefault(specimen_id, []).append(record)
    return views
