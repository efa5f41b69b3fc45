import numpy as np
import pytest

from shapemodel.correspondence.description_length import (
    FixedCovariance,
    compute_log_determinant,
    compute_specimen_description_lengths,
)


def test_specimen_description_lengths_sum_to_the_log_determinant(rng):
    deviations = rng.normal(size=(6, 20))
    expected = np.linalg.slogdet(np.eye(6) + deviations @ deviations.T / 0.09)[1]
    assert compute_log_determinant(deviations, 0.3)[0] == pytest.approx(expected)
    assert compute_specimen_description_lengths(deviations, 0.3).sum() == pytest.approx(expected)


def test_a_fixed_covariance_gives_the_increase_from_a_new_row(rng):
    deviations = rng.normal(size=(7, 20))
    expected = compute_log_determinant(deviations, 0.3)[0] - compute_log_determinant(deviations[:-1], 0.3)[0]
    assert FixedCovariance.from_deviations(deviations[:-1], 0.3)(deviations[-1:])[0] == pytest.approx(expected)
