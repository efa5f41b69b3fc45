"""A model's mean, modes, aligned examples and landmarks, as files for other programs."""

from pathlib import Path

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.parts import PARTS_ALIGNED_KEY
from shapemodel.analysis.mode_selection import DisplayModes, select_display_modes
from shapemodel.checks.arguments import validate_integer, validate_number, validate_type
from shapemodel.errors import emit_warning
from shapemodel.export.correspondence import write_aligned_set
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.io.atomic import open_transaction
from shapemodel.io.paths import PathLike, as_path
from shapemodel.io.tabular.sheets import write_rows
from shapemodel.io.writing import get_default_suffix, normalise_suffix, write_landmarks, write_shape
from shapemodel.model.shape_model import ShapeModel


def export_model(
    output_directory: PathLike,
    model: ShapeModel,
    *,
    deviations: float = 2.0,
    mode_count: int | None = None,
    suffix: str | None = None,
) -> None:
    """Write a model as plain files, replacing those of an earlier export.

    Parameters
    ----------
    output_directory : path
        Gets `mean`, `variances.csv` and the directory `modes`; with examples, the directory `aligned`; and with
        landmarks, `mean-landmarks.csv` and `landmarks.csv`, which holds each example's in its input frame.
    model : ShapeModel
    deviations : float
        Each mode is written at plus and minus this many standard deviations, with its displacements as vertex values.
    mode_count : int, optional
        By default all.
    suffix : str, optional
        Of the shape files; by default `.ply` for surfaces and otherwise `.csv`.
    """
    validate_type("model", model, ShapeModel)
    validate_number("deviations", deviations, minimum=0, exclusive=True)
    validate_type("suffix", suffix, str | None)
    if mode_count is not None:
        validate_integer("mode_count", mode_count, minimum=0)
    directory, mean, examples = as_path(output_directory), model.mean, model.examples
    suffix = normalise_suffix(suffix or get_default_suffix(mean))
    modes = select_display_modes(model, model.rank if mode_count is None else mode_count)
    with open_transaction("export") as transaction:
        for path in (directory, directory / "modes", directory / "aligned"):
            transaction.remove_earlier_results(path)
        write_shape(directory / f"mean{suffix}", mean)
        _write_modes(directory, mean, modes, deviations, suffix)
        if model.names:
            write_landmarks(directory / "mean-landmarks.csv", {"mean": model.landmarks})
        if examples is not None:
            write_aligned_set(directory / "aligned", examples, suffix=suffix)
            if examples.names:
                _write_input_landmarks(directory / "landmarks.csv", examples)


def _write_input_landmarks(path: Path, examples: AlignedSet) -> None:
    if PARTS_ALIGNED_KEY in examples.correspondence_state:
        emit_warning(f"{path} was not written: with align_parts (--align-parts), a model has no input frames")
        return
    specimens = zip(examples.ids, examples.poses, examples.landmarks, strict=True)
    write_landmarks(path, {name: Landmarks(examples.names, pose(points)) for name, pose, points in specimens})


def _write_modes(directory: Path, mean: Shape, modes: DisplayModes, deviations: float, suffix: str) -> None:
    rows: list[tuple[object, ...]] = [("mode", "variance", "variance_ratio")]
    for number, displacements in enumerate(modes.displacements, 1):
        rows.append((number, float((displacements**2).sum()), float(modes.variance_ratios[number - 1])))
        for name, step in (("minus", -deviations * displacements), ("plus", deviations * displacements)):
            path = directory / "modes" / f"mode{number:0{len(str(len(modes.displacements)))}}_{name}{suffix}"
            write_shape(path, mean.with_points(mean.points + step), values=_describe_displacements(mean, step))
    write_rows(directory / "variances.csv", rows)


def _describe_displacements(mean: Shape, displacements: Array) -> dict[str, Array]:
    """The vertex values of `displacements`, `(n, d)`: their lengths, components and signed normal components."""
    values = {"displacement": np.linalg.norm(displacements, axis=1)}
    values |= {f"displacement_{axis}": column for axis, column in zip("xyz", displacements.T, strict=False)}
    return values | {"normal_displacement": np.vecdot(displacements, mean.normals)} if mean.has_normals else values
