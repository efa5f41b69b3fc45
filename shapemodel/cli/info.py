"""`shapemodel info`."""

import json
from typing import Annotated

from typer import Option

import shapemodel as sm
from shapemodel.cli import options


def info(
    model: options.ModelFile,
    as_json: Annotated[bool, Option("--json", help="Print JSON, including all variances.")] = False,
) -> None:
    """Summarise a model: its reference, covariance, landmarks and variances."""
    loaded = sm.load_model(model)
    print(json.dumps(loaded.describe(), indent=2) if as_json else loaded)
