"""Outlier detection by the Mahalanobis distance from examples that do not include the specimen.

The distance is `√(rᵀ (S + λI)⁻¹ r)`, where r is the deviation from the examples' mean and S is their covariance. An
example's distance is cross-validated, so that it is comparable with that of a new specimen.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.model.pca import PrincipalComponents

_RIDGE_FRACTION = 0.01  # λ over the median squared deviation; the examples do not determine any weaker mode
_MIN_RIDGE_FRACTION = 1e-12  # λ over the squared centroid size, for identical examples
_MIN_INDIVIDUAL_COUNT = 5  # fewer do not determine the spread of the distances
_MIN_LOG_DEVIATION = 0.05  # a distance that exceeds the median by a few percent is never significant
_MAD_EFFICIENCY = 0.37  # of the median absolute deviation, relative to the standard deviation
_MAD_TO_DEVIATION = 1.4826
_MAX_OUTLIER_FRACTION = 0.1  # a larger fraction of the examples counts as part of the population


@dataclass(frozen=True, eq=False)
class MahalanobisOutlierModel:
    """The examples' principal components, and the indices of each individual's examples, held out together."""

    pca: PrincipalComponents
    individual_groups: list[Indices]

    @property
    def ridge(self) -> float:
        """The regularisation λ."""
        median_square = np.median(np.vecdot(self.pca.scores, self.pca.scores))
        return float(max(_RIDGE_FRACTION * median_square, _MIN_RIDGE_FRACTION * self.pca.centroid_size**2))

    def compute_training_distances(self) -> Array:
        """Each example's distance from the examples of the other individuals, `(s,)`.

        With H the hat matrix of ridge regression on the scores, a group's squared distances are proportional to the
        diagonal of the inverse of its block of `I − H`, less 1 for the specimen and `1 / (s − size)` for the mean.
        """
        count = len(self.pca.ids)
        whitened = self.pca.scores / np.sqrt((count - 1) * (self.pca.variances + self.ridge))
        squares = np.empty(count)
        for size in set(map(len, self.individual_groups)):
            indices = np.array([group for group in self.individual_groups if len(group) == size])
            hat = whitened[indices] @ whitened[indices].mT + 1 / count
            squares[indices] = np.linalg.inv(np.eye(size) - hat).diagonal(axis1=1, axis2=2) - 1 - 1 / (count - size)
        return np.asarray(np.sqrt((count - 1) * np.maximum(squares, 0)))

    def compute_distances(self, points: Array) -> Array:
        """The distances `(m,)` of aligned specimens `(m, n, d)` that are not among the examples."""
        scores, ridge = self.pca.compute_scores(points), self.ridge
        residual_squares = (self.pca.compute_deviations(points) ** 2).sum(axis=(1, 2)) - np.vecdot(scores, scores)
        return np.asarray(np.sqrt(scores**2 @ (1 / (self.pca.variances + ridge)) + residual_squares.clip(0) / ridge))

    def evaluate_distances(self, distances: Array) -> tuple[Array, Array]:
        """The ratios of `distances` to the examples' median distance, and their upper-tail p-values.

        The distances are modelled as log-normal, with robust estimates of location and scale.
        """
        min_distance = np.sqrt(_RIDGE_FRACTION)
        log_distances = np.log(np.maximum(self.compute_training_distances(), min_distance))
        location, count = np.median(log_distances), len(self.individual_groups)
        ratios = distances / np.exp(location)
        if count < _MIN_INDIVIDUAL_COUNT:
            return ratios, np.full(len(ratios), np.nan)
        scale = _estimate_robust_deviation(log_distances - location) * np.sqrt(1 + 2 / count)
        t_statistics = (np.log(np.maximum(distances, min_distance)) - location) / scale
        return ratios, scipy.special.stdtr(_MAD_EFFICIENCY * count, -t_statistics)


def _estimate_robust_deviation(residuals: Array) -> float:
    """The standard deviation implied by `residuals` from a median, or by their upper quantile if that is larger.

    The quantile covers a mixture of populations, some of which are far more variable than the others.
    """
    rank = len(residuals) - int(np.ceil(_MAX_OUTLIER_FRACTION * len(residuals)))
    tail_deviation = np.sort(residuals)[rank - 1] / scipy.special.ndtri((rank - 0.5) / len(residuals))
    return float(max(_MAD_TO_DEVIATION * np.median(np.abs(residuals)), tail_deviation, _MIN_LOG_DEVIATION))
