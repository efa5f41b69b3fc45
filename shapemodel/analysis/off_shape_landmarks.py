"""Landmarks that lie off the curve or surface, such as an eye. They count as points of the shape in every analysis."""

from dataclasses import replace

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.errors import emit_warning, format_list
from shapemodel.geometry.arrays import Indices
from shapemodel.model.shape_model import ShapeModel
from shapemodel.spatial.distances import compute_distances_to_shape

_ON_SHAPE_TOLERANCE = 0.04  # of the radius; the corresponding points already describe a landmark that is closer


def find_off_shape_landmarks(examples: AlignedSet) -> Indices:
    """The indices of the landmarks whose mean position lies off the mean shape."""
    mean = examples.mean
    if not examples.names:
        return np.arange(0)
    distances = compute_distances_to_shape(mean, examples.landmarks.mean(axis=0))
    return np.flatnonzero(distances > _ON_SHAPE_TOLERANCE * mean.radius)


def append_landmarks(aligned: AlignedSet, indices: Indices) -> AlignedSet:
    """`aligned` with the landmarks at `indices` appended to its points. No cell refers to them."""
    return (
        replace(aligned, points=np.hstack([aligned.points, aligned.landmarks[:, indices]])) if len(indices) else aligned
    )


def estimate_missing_landmarks(model: ShapeModel, aligned: AlignedSet, indices: Indices) -> AlignedSet:
    """Set each missing landmark among `indices` to its position on the model's instance closest to the specimen."""
    is_missing = np.isnan(aligned.landmarks).any(axis=2) & np.isin(np.arange(len(aligned.names)), indices)
    incomplete_indices, landmarks = np.flatnonzero(is_missing.any(axis=1)), aligned.landmarks.copy()
    for index in incomplete_indices:
        estimates = model.process(model.coefficients(aligned.points[index]))[len(model.reference) :]
        landmarks[index, is_missing[index]] = estimates[is_missing[index]]
    if len(incomplete_indices):
        names, ids = np.array(aligned.names)[is_missing.any(axis=0)], np.array(aligned.ids)[incomplete_indices]
        emit_warning(
            f"the scores depend on the landmarks {format_list(names)}, which the model estimated for {format_list(ids)}"
        )
    return replace(aligned, landmarks=landmarks)
