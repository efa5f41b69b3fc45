"""`shapemodel convert`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import shapemodel as sm
from shapemodel.cli import options
from shapemodel.cli.observations import read_single_landmark_set
from shapemodel.errors import InputError


def convert(
    inputs: options.Inputs,
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="A file, whose suffix selects the format, or a directory.")
    ],
    suffix: Annotated[
        str | None,
        Option("--format", metavar="SUFFIX", help="The format of a directory's files; by default csv or ply."),
    ] = None,
    closed: options.Closed = None,
    labels: options.Labels = None,
    landmarks: options.LandmarksFile = None,
    quiet: options.Quiet = False,
) -> None:
    """Write shapes, landmarks or a model in another format.

    Curves and landmarks: csv, tsv, tps, mrk.json, particles. Landmarks also as Scalismo's json. Surfaces: ply, stl,
    obj, off, vtk, vtp. Models: npz, h5.
    """
    from shapemodel.cli.inputs import read_specimens
    from shapemodel.export.output_directory import warn_unrelated_shapes
    from shapemodel.io.format_registry import WRITABLE_FORMATS, get_suffix, is_model_file
    from shapemodel.io.writing import normalise_suffix, write_specimens

    file_suffix = "" if output.is_dir() else get_suffix(output)
    (options.validate_output_file if file_suffix else options.validate_output_directory)(output)
    if len(inputs) == 1 and is_model_file(inputs[0]):
        if file_suffix not in (".npz", ".h5") or suffix or labels or closed is not None:
            raise InputError(
                f"{output}: a model is converted to a .npz or .h5 file, without --format, --labels, --open or --closed"
            )
        _convert_model(inputs[0], output, landmarks)
        return
    suffixes = {file_suffix, normalise_suffix(suffix) if suffix else ""} - {""}
    if len(suffixes) > 1 or not suffixes <= WRITABLE_FORMATS.keys():
        raise InputError(
            f"{output}: shapes and landmarks are written as one of {' '.join(WRITABLE_FORMATS)}; "
            f"got {' and '.join(sorted(suffixes))}"
        )
    shapes, landmark_sets = read_specimens(inputs, closed=closed, labels=labels, landmarks=landmarks, quiet=quiet)
    write_specimens(output, shapes, landmark_sets, suffix)
    warn_unrelated_shapes(output)


def _convert_model(model_path: Path, output_path: Path, landmarks_path: Path | None) -> None:
    from shapemodel.io.formats.npz_model import read_extras

    model = sm.load_model(model_path)
    if landmarks_path is not None:
        model = model.with_landmarks(read_single_landmark_set(landmarks_path))
    sm.save_model(output_path, model, read_extras(model_path))
