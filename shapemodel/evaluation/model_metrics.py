"""Compactness, generalisation and specificity (Davies), as functions of the number of principal components.

Distances are root-mean-square over the points, in % of the mean's radius.
"""

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.model.pca import PrincipalComponents

_SPECIFICITY_DRAW_COUNT = 250  # per fold; the mean of four has a relative standard error of about 1%


def compute_compactness(pca: PrincipalComponents) -> Array:
    """Return the variance ratio explained by 1 to all r components."""
    return np.asarray(pca.shares.cumsum())


def compute_reconstruction_errors(pca: PrincipalComponents, points: Array) -> Array:
    """Return the distances of aligned specimens `(s, n, d)` from their reconstructions by 0 to all r components.

    The result has shape `(s, 1 + r)`; column 0 is the distance from the mean.
    """
    squared_deviations = (pca.compute_deviations(points) ** 2).sum(axis=(1, 2))
    explained_squares = np.cumulative_sum(pca.compute_scores(points) ** 2, axis=1, include_initial=True)
    return _convert_to_percent(pca, squared_deviations[:, None] - explained_squares)


def compute_explained_ratios(reconstruction_errors: Array) -> Array:
    """Return the fraction of the summed squared distances from the mean that 1 to r components reconstruct."""
    residual_squares = (reconstruction_errors**2).sum(axis=0)
    return np.asarray(1 - residual_squares[1:] / (residual_squares[0] or 1))


def compute_specificity(pca: PrincipalComponents, rng: np.random.Generator) -> Array:
    """Return the mean distance from a random instance of 1 to all r components to its nearest example."""
    deviations = np.sqrt(pca.variances)
    draws = rng.standard_normal((_SPECIFICITY_DRAW_COUNT, len(deviations))) * deviations
    squared_distances = np.tile(np.vecdot(pca.scores, pca.scores), (_SPECIFICITY_DRAW_COUNT, 1))
    specificity = []
    for draw_scores, example_scores in zip(draws.T, pca.scores.T, strict=True):
        squared_distances += draw_scores[:, None] * (draw_scores[:, None] - 2 * example_scores)
        specificity.append(_convert_to_percent(pca, squared_distances.min(axis=1)).mean())
    return np.array(specificity)


def _convert_to_percent(pca: PrincipalComponents, squared_distances: Array) -> Array:
    return np.asarray(100 * np.sqrt(np.maximum(squared_distances, 0)) / pca.centroid_size)
