"""Operations on arrays of vectors."""

import numpy as np

from shapemodel.geometry.arrays import Array


def normalise_vectors(vectors: Array) -> Array:
    """Scale `vectors` to unit length along the last axis; a zero vector remains zero."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))
