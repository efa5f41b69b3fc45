"""`shapemodel export`."""

from typing import Annotated

from typer import Option

import shapemodel as sm
from shapemodel.cli import options


def export(
    model_file: options.ModelFile,
    output: options.OutputDirectory,
    deviations: Annotated[float, Option("--deviations", help="The standard deviations to move along each mode.")] = 2.0,
    mode_count: Annotated[int | None, Option("--modes", min=0, help="The number of modes; by default all.")] = None,
    suffix: Annotated[
        str | None, Option("--format", metavar="SUFFIX", help="Of the shape files, such as vtk; by default csv or ply.")
    ] = None,
    quiet: options.Quiet = False,
) -> None:
    """Write a model's mean, modes, Procrustes coordinates and landmarks.

    DIR/landmarks.csv holds every example's landmarks in its input frame, including those that the model estimated.
    """
    sm.export_model(output, sm.load_model(model_file), deviations=deviations, mode_count=mode_count, suffix=suffix)
