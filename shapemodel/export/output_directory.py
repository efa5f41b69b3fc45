"""Directories with one shape in each file, which replace the shapes of an earlier run."""

from collections.abc import Mapping
from pathlib import Path

from shapemodel.errors import emit_warning, format_list
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.io.atomic import get_transaction
from shapemodel.io.file_discovery import list_files
from shapemodel.io.format_registry import IMAGE_SUFFIXES, READABLE_FORMATS
from shapemodel.io.writing import write_directory


def write_shape_directory(
    directory: Path, shapes: Mapping[str, Shape], landmarks: Mapping[str, Landmarks] | None = None
) -> None:
    """Stage a file for each shape in the open transaction, and the deletion of the directory's earlier results."""
    get_transaction().remove_earlier_results(directory)
    write_directory(directory, shapes, landmarks or {})
    warn_unrelated_shapes(directory)


def warn_unrelated_shapes(directory: Path) -> None:
    """Warn if `directory` has shape files that the open transaction leaves, since they would be read with its own."""
    transaction = get_transaction()
    paths = list_files(directory, READABLE_FORMATS.keys() - IMAGE_SUFFIXES)[0] if directory.is_dir() else []
    if names := [path.name for path in paths if not transaction.is_pending(path)]:
        emit_warning(f"{directory} also contains files that this run did not write: {format_list(names)}")
