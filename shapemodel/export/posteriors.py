"""The result files of one fit."""

import io
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shapemodel.checks.arguments import validate_type
from shapemodel.export.segmentation import SEGMENTATION_FILE_NAMES, write_segmentation
from shapemodel.fitting.bands import Band
from shapemodel.fitting.posterior import Posterior
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.segmentation import rasterise_draws
from shapemodel.imaging.silhouette import SILHOUETTES_KEY, Silhouette
from shapemodel.io.atomic import get_transaction, open_transaction, stage_file
from shapemodel.io.filenames import decode_file_stem
from shapemodel.io.paths import PathLike, as_path
from shapemodel.io.text_parsing import format_rows
from shapemodel.io.writing import get_default_suffix, write_landmarks, write_shape
from shapemodel.likelihoods.image import IMAGE_GRID_KEY

RESULT_FILE_NAMES = (
    "mean.csv",
    "mean.ply",
    "band.csv",
    "samples.npy",
    "landmarks.csv",
    *SEGMENTATION_FILE_NAMES,
    "summary.json",
)
"""Every file that the directory of a fit can contain."""

_DRAW_COUNT = 200
_SURFACE_DRAW_COUNT = 100  # fewer, because a mesh is large


class PosteriorSummary(NamedTuple):
    """The part of a posterior that is written and plotted. It is small, so workers compute it and send it back."""

    band: Band
    samples: Array
    landmarks: Landmarks
    observed: Array
    traces: dict[str, Array]
    summary: dict[str, Any]
    image_grid: Grid | None = None
    silhouettes: Sequence[Silhouette] = ()


def summarise_posterior(posterior: Posterior) -> PosteriorSummary:
    """Compute the 90% band, the draws and the diagnostics of `posterior`."""
    return PosteriorSummary(
        band=posterior.band(0.9),
        samples=posterior.draws(_SURFACE_DRAW_COUNT if posterior.mean.kind == "surface" else _DRAW_COUNT),
        landmarks=posterior.landmarks,
        observed=posterior.observed,
        traces=posterior.traces(),
        summary=posterior.summary(),
        image_grid=posterior.metadata.get(IMAGE_GRID_KEY),
        silhouettes=posterior.metadata.get(SILHOUETTES_KEY, ()),
    )


def write_posterior(folder: PathLike, posterior: Posterior | PosteriorSummary) -> None:
    """Write one fit, replacing all files of an earlier fit in the same directory.

    Parameters
    ----------
    folder : path
        The output directory. It gets `mean.csv` and `band.csv`, or `mean.ply` with the half-width of the 90% band as a
        vertex property; `samples.npy`; `landmarks.csv` if the model has landmarks; and `summary.json`. A fit to an
        image also gets `probability.png`, each pixel's probability of being inside, and `mask.png`; a fit to a
        volume gets `probability.nii.gz` and `mask.nii.gz`.
    posterior : Posterior
    """
    validate_type("posterior", posterior, Posterior | PosteriorSummary)
    directory = as_path(folder)
    result = summarise_posterior(posterior) if isinstance(posterior, Posterior) else posterior
    with open_transaction("fit"):
        write_posterior_files(directory, result, decode_file_stem(directory.resolve().name))


def write_posterior_files(directory: Path, result: PosteriorSummary, target_id: str) -> None:
    """Stage the files of `write_posterior` in the open transaction, with `target_id` as the id in `landmarks.csv`."""
    get_transaction().remove_earlier_results(directory)
    mean, half_widths = result.band.centre, result.band.half_width
    write_shape(directory / f"mean{get_default_suffix(mean)}", mean, values={"uncertainty": half_widths})
    if mean.kind != "surface":
        header = ",".join([*"xyz"[: mean.dimension], "half_width\n"])
        with stage_file(directory / "band.csv") as temporary_path:
            temporary_path.write_bytes(
                (header + format_rows(np.column_stack([mean.points, half_widths]), ",")).encode()
            )
    np.save(buffer := io.BytesIO(), result.samples)  # NumPy's own file output does not report why a write fails
    with stage_file(directory / "samples.npy") as temporary_path:
        temporary_path.write_bytes(buffer.getbuffer())
    if result.landmarks:
        write_landmarks(directory / "landmarks.csv", {target_id: result.landmarks})
    if result.image_grid is not None:
        write_segmentation(directory, rasterise_draws(mean, result.samples, result.image_grid))
    summary = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in result.summary.items()
    }
    with stage_file(directory / "summary.json") as temporary_path:
        temporary_path.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
