"""Reading of the files that command arguments name."""

from collections.abc import Mapping
from pathlib import Path

from shapemodel.checks.shapes import describe_shape
from shapemodel.cli.console import print_status
from shapemodel.cli.options import parse_column_argument
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.image import ImageData
from shapemodel.io.dataset import load_dataset
from shapemodel.io.tabular.metadata import read_groups


def read_specimens(
    inputs: list[Path],
    *,
    closed: bool | None,
    corresponded: bool = False,
    labels: str | None = None,
    landmarks: Path | None = None,
    images: Mapping[str, ImageData] | None = None,
    quiet: bool = False,
) -> tuple[dict[str, Shape], dict[str, Landmarks]]:
    """Return the shapes and the landmarks by id. There are no shapes if the input has only landmarks."""
    dataset = load_dataset(
        inputs, closed=closed, corresponded=corresponded, labels=labels, landmarks=landmarks, images=images
    )
    dataset.require_valid()
    if dataset.is_closure_inferred:
        kind = describe_shape(next(iter(dataset.shapes.values())))
        print_status(
            f"Read each specimen as a {kind}, from the distance between its endpoints; "
            "--open or --closed overrides this",
            quiet,
        )
    return dataset.shapes, dataset.landmarks


def read_column(argument: str) -> dict[str, str]:
    """Return the values of the column `FILE[:COLUMN]` by specimen id."""
    return read_groups(*parse_column_argument(argument))
