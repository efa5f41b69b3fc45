"""The mask and the probability map of a fit to an image or volume."""

from pathlib import Path

import numpy as np

from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError
from shapemodel.fitting.posterior import Posterior
from shapemodel.imaging.segmentation import Segmentation, rasterise_draws
from shapemodel.io.atomic import stage_file
from shapemodel.likelihoods.image import IMAGE_GRID_KEY

SEGMENTATION_FILE_NAMES = ("probability.png", "mask.png", "probability.nii.gz", "mask.nii.gz")

_DRAW_COUNT = 200


def compute_segmentation(posterior: Posterior) -> Segmentation:
    """Rasterise a fit to an `ImageLikelihood` on the grid of its image or volume.

    Returns
    -------
    Segmentation
        With the arrays `mask` and `probability`, indexed as the image's pixels or voxels are.
    """
    validate_type("posterior", posterior, Posterior)
    if IMAGE_GRID_KEY not in posterior.metadata:
        raise InputError("posterior must be a fit to an ImageLikelihood; this one has no image")
    return rasterise_draws(posterior.mean, posterior.draws(_DRAW_COUNT), posterior.metadata[IMAGE_GRID_KEY])


def write_segmentation(directory: Path, segmentation: Segmentation) -> None:
    """Stage `mask` and `probability` as 8-bit PNG files, or for a volume as NIfTI files."""
    for stem, values in {"probability": segmentation.probability, "mask": segmentation.mask}.items():
        if segmentation.grid.dimension == 2:
            import PIL.Image

            with stage_file(directory / f"{stem}.png") as temporary_path:
                PIL.Image.fromarray(np.rint(values * np.float32(255)).astype(np.uint8)).save(temporary_path)
        else:
            from shapemodel.io.intensity_volumes import write_nifti

            with stage_file(directory / f"{stem}.nii.gz") as temporary_path:
                write_nifti(temporary_path, values, segmentation.grid)
