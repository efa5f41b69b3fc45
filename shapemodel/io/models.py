"""The public functions that load and save models in any format."""

from collections.abc import Mapping
from pathlib import Path

from shapemodel.errors import InputError, emit_warning, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.io.atomic import stage_file
from shapemodel.io.coordinates import SINGLE_PRECISION_WARNING, exceeds_single_precision
from shapemodel.io.format_registry import READABLE_FORMATS, STATISMO_SUFFIXES, get_suffix, read_header
from shapemodel.io.formats.npz_model import read_model_file, write_model_file
from shapemodel.io.paths import PathLike, as_existing_paths, as_path
from shapemodel.model.shape_model import ShapeModel


def load_model(path: PathLike) -> ShapeModel:
    """Load a model from this package's `.npz`, or Statismo's `.h5` or `.h5.json`. The content determines the format."""
    (model_path,) = as_existing_paths(path)
    if model_path.is_dir():
        raise InputError(f"{model_path}: expected a model file; got a directory. `shapemodel build` creates a model")
    header = read_header(model_path).lstrip(b"\xef\xbb\xbf \t\r\n")
    is_statismo = header.startswith((b"\x89HDF", b"{")) or get_suffix(model_path) in STATISMO_SUFFIXES
    if header.startswith(b"PK") or not is_statismo:
        return read_model_file(model_path)
    from shapemodel.io.formats import statismo

    with prefix_errors(model_path):
        return statismo.read_model(model_path, is_json=header.startswith(b"{"))


def save_model(path: PathLike, model: ShapeModel, extras: Mapping[str, Array] | None = None) -> None:
    """Save a model: in Statismo's format if `path` ends in `.h5`, and otherwise in this package's.

    Only this package's format stores the training examples and `extras`, further named arrays such as image profiles.
    """
    model_path = as_path(path)
    validate_model_path(model_path)
    if not isinstance(model, ShapeModel):
        raise InputError(f"model must be a ShapeModel; got {type(model).__name__}")
    if get_suffix(model_path) not in STATISMO_SUFFIXES:
        return write_model_file(model_path, model, extras)
    from shapemodel.io.formats import statismo

    if extras:
        emit_warning(f"{model_path}: a Statismo file cannot store image profiles; use .npz to keep them")
    if exceeds_single_precision(model.process.mean):
        emit_warning(f"{model_path}: {SINGLE_PRECISION_WARNING}")
    with stage_file(model_path) as temporary_path:
        temporary_path.write_bytes(statismo.serialise_model(model))


def validate_model_path(path: Path) -> None:
    """Refuse a directory, or a suffix of another format, such as that of the table that the model was built from."""
    if path.is_dir() or get_suffix(path) in (*READABLE_FORMATS, ".h5.json"):
        raise InputError(f"{path}: a model is saved as one .npz or .h5 file")
