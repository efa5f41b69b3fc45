"""Selection of the modes that figures, reports and exports show."""

from typing import NamedTuple

import numpy as np

from shapemodel.analysis.off_shape_landmarks import append_landmarks, find_off_shape_landmarks
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.model.pca import compute_variance_ratios, principal_components
from shapemodel.model.shape_model import ShapeModel


class DisplayModes(NamedTuple):
    """The leading modes of a model.

    Attributes
    ----------
    mean : Shape
    displacements : (mode_count, vertex_count, dimension) array
        One standard deviation along each displayed mode.
    variance_ratios : array
        Of all modes, displayed or not.
    label_prefix : {"PC", "Mode"}
    """

    mean: Shape
    displacements: Array
    variance_ratios: Array
    label_prefix: str

    @property
    def names(self) -> list[str]:
        return [f"{self.label_prefix} {number}" for number in range(1, len(self.displacements) + 1)]


def select_display_modes(model: ShapeModel, max_count: int) -> DisplayModes:
    """Return at most `max_count` principal components of the examples, as `scores` computes them.

    A model without varying examples, or one that was modified after training, displays its own eigenfunctions.
    """
    examples, pca = model.examples, None
    if examples and model.hyperparameters:
        pca = principal_components(append_landmarks(examples, find_off_shape_landmarks(examples)))
    if pca is None or len(pca.variances) == 0:
        displacements = np.moveaxis(model.basis[..., :max_count] * np.sqrt(model.variances[:max_count]), -1, 0)
        return DisplayModes(model.mean, displacements, compute_variance_ratios(model.variances), "Mode")
    count, vertex_count = min(max_count, model.rank), len(model.reference)
    displacements = pca.components[:count, :vertex_count] * np.sqrt(pca.variances[:count])[:, None, None]
    return DisplayModes(model.reference.with_points(pca.mean[:vertex_count]), displacements, pca.shares, "PC")
