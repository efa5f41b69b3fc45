"""The output directory of a batch of fits."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from shapemodel.errors import InputError, emit_warning
from shapemodel.export.posteriors import RESULT_FILE_NAMES, PosteriorSummary, write_posterior_files
from shapemodel.io.atomic import get_transaction, open_independent_transaction
from shapemodel.io.filenames import assign_file_stems
from shapemodel.io.tabular.sheets import unescape_formula, write_table

_SUMMARY_FILE = "summary.csv"
_SUMMARY_KEYS = ("converged", "r_hat", "ess", "poor", "ambiguous", "widening", "scale", "mirrored")


class FitDirectory:
    """A subdirectory for each target, committed as soon as it is fitted, and `summary.csv` with a row for each.

    The constructor raises an `InputError` if the result of any of `target_ids` could overwrite a file of the user's.
    """

    def __init__(self, path: Path, target_ids: Iterable[str]) -> None:
        self.path = path
        self.rows: dict[str, dict[str, Any]] = {}
        self._directories = self._assign_directories(target_ids)
        result_paths = (directory / name for directory in self._directories.values() for name in RESULT_FILE_NAMES)
        get_transaction().validate_replaceable([path / _SUMMARY_FILE, *result_paths])

    @property
    def has_results(self) -> bool:
        """Whether any target so far was fitted without an error."""
        return not all(row["error"] for row in self.rows.values())

    def add_result(self, target_id: str, result: PosteriorSummary | InputError) -> None:
        """Write the files of one target, or record its error."""
        directory = self._directories[target_id]
        row = {"shape": target_id, **dict.fromkeys(_SUMMARY_KEYS, ""), "error": ""}
        if isinstance(result, InputError):
            self.rows[target_id] = row | {"converged": False, "error": str(result)}
            if directory.exists():
                emit_warning(f"{directory} contains the result of an earlier run, because this fit failed")
        else:
            with open_independent_transaction():
                write_posterior_files(directory, result, target_id)
            self.rows[target_id] = row | {key: result.summary[key] for key in _SUMMARY_KEYS}

    def write_summary(self) -> None:
        """Write the rows of this run and those of earlier runs' other targets, unless every target has failed."""
        if self.has_results:
            rows = self._read_earlier_rows() | {key: self.rows[key] for key in self._directories if key in self.rows}
            with open_independent_transaction():
                write_table(self.path / _SUMMARY_FILE, rows.values())

    def _read_earlier_rows(self) -> dict[str, dict[str, Any]]:
        """Return the rows whose results still exist, so that a batch can be completed in several runs."""
        if not (self.path / _SUMMARY_FILE).is_file():
            return {}
        with (self.path / _SUMMARY_FILE).open(encoding="utf-8", newline="") as file:
            rows = [{key: unescape_formula(cell) for key, cell in row.items()} for row in csv.DictReader(file)]
        directories = self._assign_directories(row["shape"] for row in rows)
        return {row["shape"]: row for row in rows if directories[row["shape"]].is_dir()}

    def _assign_directories(self, target_ids: Iterable[str]) -> dict[str, Path]:
        stems = assign_file_stems(target_ids, [_SUMMARY_FILE])
        return {target_id: self.path / stem for target_id, stem in stems.items()}
