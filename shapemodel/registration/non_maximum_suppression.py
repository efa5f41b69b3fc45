"""Greedy removal of near-duplicate candidates."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.geometry.arrays import Array, Indices


def suppress_non_maxima(
    scores: ArrayLike, is_duplicate: Callable[[int, Indices], Array], max_count: int | None = None
) -> Indices:
    """Return the indices of the candidates that duplicate no retained one of higher score, in descending score.

    Parameters
    ----------
    scores : (candidate_count,) array
        Higher is better. Ties keep their order.
    is_duplicate : function
        Given the index of a retained candidate and the indices of others, returns whether each duplicates it.
    max_count : int, optional
        The maximum number of indices to return.
    """
    remaining = np.argsort(-np.asarray(scores, dtype=float), kind="stable")
    retained: list[int] = []
    while len(remaining) and len(retained) != max_count:
        retained.append(int(remaining[0]))
        remaining = remaining[1:]
        if len(remaining):
            remaining = remaining[~is_duplicate(retained[-1], remaining)]
    return np.array(retained, dtype=np.intp)
