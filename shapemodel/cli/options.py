"""The arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shapemodel.errors import InputError

_REPORT_SIGNATURE = b"Made by shapemodel"  # in the footer of every report


def parse_column_argument(argument: str) -> tuple[Path, str | None]:
    """Split `FILE[:COLUMN]` into the path and the column name, either of which may contain colons."""
    for end in [len(argument), *(index for index, character in enumerate(argument) if character == ":")]:
        if Path(argument[:end]).is_file():
            return Path(argument[:end]), argument[end + 1 :] or None
    return Path(argument), None


def validate_output_directory(path: Path | None) -> Path | None:
    """Raise an `InputError`, before any computation, if the directory `path` cannot be created or written to."""
    if path:
        _validate_writable(path, path)
    return path


def validate_output_file(path: Path | None) -> Path | None:
    """Raise an `InputError`, before any computation, if the file `path` cannot be created."""
    if path:
        _validate_writable(path, path.parent)
    return path


def _validate_writable(path: Path, directory: Path) -> None:
    ancestor = next(filter(os.path.lexists, [directory, *directory.parents]), directory)
    if not ancestor.is_dir():
        raise InputError(f"{path}: cannot write, because {ancestor} exists and is not a directory")
    if not os.access(ancestor, os.W_OK | os.X_OK):
        raise InputError(f"{path}: cannot write, because the directory {ancestor.absolute()} is not writable")


def _validate_report_path(path: Path | None) -> Path | None:
    if path and (path.suffix.lower() not in (".html", ".htm") or path.is_dir()):
        raise InputError(f"{path}: --report expects a file name that ends in .html")
    if path and path.is_file() and _REPORT_SIGNATURE not in path.read_bytes():
        raise InputError(f"{path}: would be overwritten, but is not an earlier report; move it, or choose another name")
    return validate_output_file(path)


Inputs = Annotated[
    list[Path],
    Argument(
        metavar="INPUT...", help="A directory with one specimen a file, or multi-specimen files.", show_default=False
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model: .npz, or Statismo .h5 or .h5.json.")]
OutputDirectory = Annotated[
    Path, Option("--output", "-o", metavar="DIR", callback=validate_output_directory, help="The output directory.")
]
OutputModel = Annotated[
    Path, Option("--output", "-o", metavar="MODEL", callback=validate_output_file, help="The model file to write.")
]

Closed = Annotated[
    bool | None,
    Option(
        "--closed/--open",
        help="Whether curves are closed. By default, as the file declares or the distance between endpoints implies.",
    ),
]
Seed = Annotated[int, Option("--seed", min=0, help="The random seed; results are reproducible for a fixed seed.")]
Jobs = Annotated[int, Option("--jobs", min=1, help="The number of worker processes.")]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler address.")
]
Report = Annotated[
    Path | None,
    Option("--report", metavar="FILE.html", callback=_validate_report_path, help="Also write an HTML report."),
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Suppress progress and status messages, but not warnings.")]

Labels = Annotated[
    str | None,
    Option(
        "--labels",
        metavar="LIST",
        help="Label values or segment names to read as separate parts (1,3) or merged (1+2). By default every label.",
    ),
]
LandmarksFile = Annotated[
    Path | None,
    Option("--landmarks", metavar="FILE", help="Landmarks of the specimens, which constrain the correspondence."),
]
Corresponded = Annotated[bool, Option("--corresponded", help="Point i already corresponds across all specimens.")]
KeepSize = Annotated[bool, Option("--keep-size", help="Treat size as part of shape, so that poses are rigid.")]
Individuals = Annotated[
    str | None,
    Option(
        "--individuals", metavar="FILE[:COLUMN]", help="Keep each individual's specimens in one cross-validation fold."
    ),
]
