"""The learned appearance of a shape model's boundary in images or volumes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapemodel.appearance.boundary_regression import BoundaryRegressor
from shapemodel.appearance.profile_model import ProfileDensities
from shapemodel.appearance.profile_points import ProfilePoints
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.model.shape_model import ShapeModel

MIN_RADIUS = 5.0  # in pixels or voxels: a smaller shape has no resolvable boundary


class HeldOutStatistics(NamedTuple):
    """Statistics of cross-validated fits. They calibrate the band and the goodness-of-fit checks.

    Attributes
    ----------
    median_log_likelihoods : (level_count, m) array
        Of each profile point.
    visible_fraction : float
        The median fraction of the boundary that is visible.
    squared_mahalanobis_distance : float
        The maximum of the coefficients' sum of squares; in format version 1, an upper quantile.
    variance_factor : float
        The factor on the predicted variances that gives the band its nominal coverage.
    max_false_edge_score : float
        The threshold of `find_suspect_edge`.
    log_volume_errors : (k,) array
        `log(true volume / fitted volume)`; empty for curves.
    """

    median_log_likelihoods: Array
    visible_fraction: float = 1.0
    squared_mahalanobis_distance: float = np.inf
    variance_factor: float = 1.0
    max_false_edge_score: float = np.inf
    log_volume_errors: Array = np.empty(0)


class AppearanceModel(NamedTuple):
    """The appearance of the boundary in images with one channel count c.

    Attributes
    ----------
    template : (m, c + 2) array
        The detector's weights on the edge features at each profile point.
    levels : tuple of ProfileDensities
        From coarse to fine; each level has twice the resolution of the previous one.
    resolution : float
        Samples per shape radius at the finest level.
    statistics : HeldOutStatistics
    regressor : BoundaryRegressor, optional
        Refines the search result. Absent in models saved in format version 1.
    """

    template: Array
    levels: tuple[ProfileDensities, ...]
    resolution: float
    statistics: HeldOutStatistics
    regressor: BoundaryRegressor | None = None

    def compute_spacing(self, level: int, radius: float) -> float:
        """Compute the physical distance between the samples of `level` on a shape of the given `radius`."""
        return float(radius / self.resolution * 2 ** (len(self.levels) - 1 - level))


@dataclass(frozen=True, eq=False, repr=False)
class Profiles:
    """The appearance of a model's examples in their images or volumes; the result of `learn_profiles`.

    Attributes
    ----------
    reference : (n, d) array
        The points of the model's reference, which identify the model.
    profile_points : ProfilePoints
    appearances : dict of AppearanceModel
        By channel count. Always includes 1, for grey images and volumes.
    min_radius : float
        The radius of the smallest example, in physical units.
    min_relative_radius : float
        The smallest ratio of an example's radius to the extent of its image.
    """

    reference: Array
    profile_points: ProfilePoints
    appearances: dict[int, AppearanceModel]
    min_radius: float
    min_relative_radius: float

    def validate_model(self, model: ShapeModel) -> None:
        """Raise `InputError` unless these profiles were learned for `model`."""
        points = model.reference.points
        if points.shape != self.reference.shape or not np.allclose(points, self.reference):
            raise InputError("the profiles were learned for another model; call `learn_profiles` with this model")

    def __repr__(self) -> str:
        image_kind = "colour and grey images" if len(self.appearances) > 1 else "grey images"
        return f"Profiles({'volumes' if self.reference.shape[1] == 3 else image_kind})"
