"""The profile likelihood along the normals of one shape: its value, its visibility and its Gaussian approximation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from shapemodel.appearance.boundary_estimate import BoundaryEstimate
from shapemodel.appearance.profile_points import LocalFrames
from shapemodel.geometry.arrays import Array

MAX_OFFSET = 4  # samples on each side of a profile point at which the likelihood is evaluated
_OFFSETS = np.arange(-MAX_OFFSET, MAX_OFFSET + 1.0)
_RATIO_EXPONENT = 0.6  # tempers the overconfident density ratio
_OUTLIER_LIKELIHOOD = 0.05  # added to the ratio; bounds the penalty of an occluded point
_OUTSIDE_LIKELIHOOD = 0.5  # of a point outside the image: above that of an outlier, below that of any match
_MIN_VARIANCE = 0.2  # in squared samples: the discretisation error of the sharpest edge
_VISIBILITY_TOLERANCE = 0.75  # the fraction of its median log-likelihood that a visible point may lack
_VISIBLE_LOG_LIKELIHOOD = 2.0  # a point above this value is visible whatever its median
_MAX_OCCLUSION_MARGIN = 0.5  # in radii
_INLIER_RANGE = (0.3, 0.7)  # the inlier weight rises from 0 to 1 over this range of the visible fraction of neighbours


@dataclass(frozen=True, eq=False)
class ProfileResponse:
    """The profile likelihood at m points of a shape.

    Attributes
    ----------
    frames : LocalFrames
    spacing, radius : float
        Of the samples and of the shape, in physical units.
    log_ratios : (m, 2 MAX_OFFSET + 1) array
        The log-ratio of the profile densities on and off the boundary, at each offset along the normal.
    is_inside : (m,) array
        Whether each point is in the field of view.
    """

    frames: LocalFrames
    spacing: float
    radius: float
    log_ratios: Array
    is_inside: Array

    @cached_property
    def likelihoods(self) -> Array:
        """The likelihood that the boundary passes through each sample, `(m, 2 MAX_OFFSET + 1)`."""
        return np.asarray(np.exp(_RATIO_EXPONENT * self.log_ratios) * self.is_inside[:, None] + _OUTLIER_LIKELIHOOD)

    @cached_property
    def log_likelihoods(self) -> Array:
        """The log-likelihood of each point, `(m,)`, with a tolerance of one sample."""
        likelihoods = self.likelihoods[:, MAX_OFFSET - 1 : MAX_OFFSET + 2] @ [0.25, 0.5, 0.25]
        return np.asarray(np.log(np.where(self.is_inside, likelihoods, _OUTSIDE_LIKELIHOOD)))

    def compute_inlier_weights(self, median_log_likelihoods: Array, pooling: Array) -> Array:
        """Compute weights from 0 (occluded or outside the image) to 1 (the neighbourhood is visible), `(m,)`."""
        thresholds = median_log_likelihoods - _VISIBILITY_TOLERANCE * np.maximum(median_log_likelihoods, 1)
        is_visible = (self.log_likelihoods > np.minimum(thresholds, _VISIBLE_LOG_LIKELIHOOD)) & self.is_inside
        return np.asarray(np.interp(pooling @ is_visible, _INLIER_RANGE, (0, 1)) * self.is_inside)

    def dilate_occlusion(self, inlier_weights: Array) -> Array:
        """Zero the `inlier_weights` near occluded points, where the occluder's edge can pass for the boundary.

        At most as many points are excluded as are occluded.
        """
        is_occluded, positions = (inlier_weights == 0) & self.is_inside, self.frames.positions
        if not is_occluded.any():
            return inlier_weights
        distances = scipy.spatial.distance.cdist(positions, positions[is_occluded]).min(axis=1)
        margin = min(np.quantile(distances, min(2 * is_occluded.mean(), 1)), _MAX_OCCLUSION_MARGIN * self.radius)
        return np.asarray(inlier_weights * (distances > margin))

    def estimate_boundary(self) -> BoundaryEstimate:
        """Match a Gaussian to the likelihood along each normal. A flat likelihood gives zero precision."""
        probabilities = self.likelihoods / self.likelihoods.sum(axis=1, keepdims=True)
        means = probabilities @ _OFFSETS
        variances = probabilities @ _OFFSETS**2 - means**2
        precisions = np.maximum(1 / (variances + _MIN_VARIANCE) - 1 / (_OFFSETS.var() + _MIN_VARIANCE), 0)
        return BoundaryEstimate(self.frames, self.spacing * means, precisions / self.spacing**2, self.radius)
