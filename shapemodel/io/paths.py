"""Validation of path arguments."""

import os
from collections.abc import Iterable
from pathlib import Path

from shapemodel.errors import InputError, format_list

type PathLike = str | os.PathLike[str]
type Paths = PathLike | Iterable[PathLike]


def as_path(value: object) -> Path:
    """Convert a `str` or `os.PathLike` to a `Path`; any other type is an `InputError`."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"expected a path; got {type(value).__name__}. Check the order of the arguments")
    return Path(value)


def as_existing_paths(value: Paths) -> list[Path]:
    """Convert one path or an iterable of paths to a list of distinct paths that exist."""
    values = value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    paths = list(dict.fromkeys(map(as_path, values)))
    if not paths:
        raise InputError("expected at least one file or directory; got none")
    if missing_paths := [path for path in paths if not path.exists()]:
        raise InputError(f"{format_list(missing_paths)}: no such file or directory")
    return paths
