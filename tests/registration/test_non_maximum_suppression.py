import numpy as np

from shapemodel.registration.non_maximum_suppression import suppress_non_maxima


def test_only_retained_candidates_suppress_others():
    positions, scores = np.array([0.0, 0.8, 1.6, 5.0, 5.1]), [5, 4, 3, 1, 2]

    def is_duplicate(index, other_indices):
        return np.abs(positions[other_indices] - positions[index]) < 1

    assert suppress_non_maxima(scores, is_duplicate).tolist() == [0, 2, 4]
    assert suppress_non_maxima(scores, is_duplicate, max_count=2).tolist() == [0, 2]
