"""`shapemodel prior`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import shapemodel as sm
from shapemodel.cli import options
from shapemodel.errors import InputError, format_list


def prior(
    shape: Annotated[
        Path, Argument(metavar="SHAPE", help="The reference: one curve or mesh, or one set of landmarks.")
    ],
    output: options.OutputModel,
    closed: options.Closed = None,
    labels: options.Labels = None,
    kernel: Annotated[
        str, Option(metavar="multiscale|gaussian|matern", help="The covariance function of the deformations.")
    ] = "multiscale",
    length: Annotated[
        float | None, Option(help="The kernel's correlation length. Default: the shape's RMS radius.")
    ] = None,
    deviation: Annotated[
        float | None, Option(help="The standard deviation of a displacement per axis. Default: 0.1 × the radius.")
    ] = None,
    symmetric: Annotated[
        str | None, Option(metavar="x|y|z", help="Make deformations symmetric about the plane normal to this axis.")
    ] = None,
    rank: Annotated[int | None, Option(help="The number of modes to retain.")] = None,
    share: Annotated[float | None, Option(help="The fraction of the variance to retain. Default: 0.99.")] = None,
    landmarks: Annotated[Path | None, Option(metavar="FILE", help="The landmarks of the shape.")] = None,
    keep_size: options.KeepSize = False,
    quiet: options.Quiet = False,
) -> None:
    """Build a Gaussian-process model from one shape and a kernel. Lengths are in the shape's units."""
    from shapemodel.building.from_kernel import create_standard_kernel
    from shapemodel.cli.inputs import read_specimens
    from shapemodel.io.models import validate_model_path

    validate_model_path(output)
    shapes, landmark_sets = read_specimens([shape], closed=closed, labels=labels, quiet=quiet)
    specimen_id = _get_single_id(shape, list(shapes or landmark_sets))
    reference = shapes[specimen_id] if shapes else sm.Shape(landmark_sets[specimen_id].drop_missing().points)
    named_points = landmark_sets.get(specimen_id)
    if landmarks is not None:
        table = sm.read_landmarks(landmarks)
        named_points = table[specimen_id if specimen_id in table else _get_single_id(landmarks, list(table))]
    covariance = create_standard_kernel(reference, kernel, length=length, deviation=deviation, symmetric=symmetric)
    model = sm.prior_model(reference, covariance, rank=rank, share=share, landmarks=named_points, keep_size=keep_size)
    sm.save_model(output, model)
    print(model)


def _get_single_id(path: Path, ids: list[str]) -> str:
    if len(ids) != 1:
        raise InputError(f"{path}: `prior` needs one specimen, but this input contains {len(ids)}: {format_list(ids)}")
    return ids[0]
