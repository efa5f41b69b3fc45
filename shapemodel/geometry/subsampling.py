"""Deterministic, evenly spaced subsampling."""

import numpy as np

from shapemodel.geometry.arrays import Indices


def select_even_indices(count: int, max_count: int) -> Indices:
    """Return at most `max_count` distinct, evenly spaced indices from 0 to `count − 1`, in ascending order."""
    return np.linspace(0, count - 1, min(count, max_count)).astype(np.intp)
