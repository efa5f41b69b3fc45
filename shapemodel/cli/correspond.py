"""`shapemodel correspond`."""

from typing import TYPE_CHECKING

import shapemodel as sm
from shapemodel.cli import options
from shapemodel.cli.correspondence_options import add_correspondence_options
from shapemodel.errors import InputError, format_list

if TYPE_CHECKING:
    from shapemodel.correspondence.options import OptionKeywords


@add_correspondence_options
def correspond(
    inputs: options.Inputs,
    output: options.OutputDirectory,
    closed: options.Closed = None,
    landmarks: options.LandmarksFile = None,
    labels: options.Labels = None,
    *,
    correspondence: OptionKeywords,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Find corresponding points on curves or surfaces.

    DIR gets a file for each specimen, in its input frame, and DIR/aligned the aligned set with poses and sizes.
    """
    from shapemodel.cli.inputs import read_specimens
    from shapemodel.export.correspondence import get_correspondence_paths, write_correspondence
    from shapemodel.io.atomic import get_transaction

    shapes, landmark_sets = read_specimens(
        inputs,
        closed=closed,
        corresponded=correspondence["corresponded"],
        landmarks=landmarks,
        labels=labels,
        quiet=quiet,
    )
    if not shapes:
        raise InputError(
            f"{format_list(inputs)}: these are landmarks, which already correspond, so pass them to `build`; "
            "if they are points along curves, pass --open or --closed"
        )
    get_transaction().validate_replaceable(get_correspondence_paths(output, shapes))
    with sm.on_cluster(scheduler):
        result = sm.correspond(
            shapes, landmarks=landmark_sets, rng=seed, jobs=jobs, progress=not quiet, **correspondence
        )
    write_correspondence(output, result)
