"""Warnings about the distribution of the variance in an aligned set."""

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.procrustes import align_points
from shapemodel.errors import emit_warning
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.model.pca import IDENTICAL_SHAPE_TOLERANCE

_MAX_PROCRUSTES_DISTANCE = 0.4  # RMS distance from the mean: about twice that of a very diverse set
_MIN_DOMINANCE_RATIO = 25  # × the mean squared distance of the other specimens from their mean
_MIN_SPECIMEN_COUNT = 5  # in a smaller set, one specimen often accounts for most of the variance


def warn_about_collapsed_mean(aligned: AlignedSet) -> None:
    """Warn if the points of curves or surfaces that were declared to correspond are too scattered about their mean."""
    mean = aligned.mean
    if mean.kind == "points":
        return
    fitted_radii = compute_centroid_radius(align_points(aligned.points, mean.points))
    if 1 - np.mean(fitted_radii**2) / compute_centroid_radius(mean.points) ** 2 > _MAX_PROCRUSTES_DISTANCE**2:
        emit_warning(
            "the points do not appear to correspond: their mean is much smaller than the specimens; "
            "if the start points or directions differ, omit --corresponded"
        )


def warn_about_dominant_specimen(aligned: AlignedSet) -> None:
    """Warn if one specimen accounts for most of the variance."""
    if len(aligned) < _MIN_SPECIMEN_COUNT:
        return
    mean = aligned.mean.points
    squared_distances = np.array([((points - mean) ** 2).sum() for points in aligned.points])
    index, variance_ratio = squared_distances.argmax(), squared_distances.max() / (squared_distances.sum() or 1)
    if variance_ratio <= 0.5:
        return
    other_variance = np.delete(aligned.points, index, axis=0).var(axis=0).sum()
    rounding_variance = len(mean) * IDENTICAL_SHAPE_TOLERANCE * compute_centroid_radius(mean) ** 2
    if squared_distances[index] > _MIN_DOMINANCE_RATIO * max(other_variance, rounding_variance):
        emit_warning(f"{aligned.ids[index]} accounts for {variance_ratio:.0%} of the variance; check it for errors")
