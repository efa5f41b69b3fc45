import numpy as np
import pytest
from arviz_stats.base import array_stats

from shapemodel.sampling import compute_diagnostics


@pytest.mark.parametrize(("repeat_count", "chain_offset"), [(1, 0), (3, 0), (3, 0.2), (20, 1)])
def test_diagnostics_equal_those_of_arviz(rng, repeat_count, chain_offset):
    draws = rng.standard_t(3, size=(4, 300 // repeat_count, 3)).repeat(repeat_count, axis=1)
    draws[..., 2] += chain_offset * np.arange(4)[:, None]
    diagnostics, axes = compute_diagnostics(draws), {"chain_axis": 0, "draw_axis": 1}
    assert diagnostics.r_hat == pytest.approx(array_stats.rhat(draws, **axes).max(), abs=2e-4)
    assert diagnostics.ess == pytest.approx(array_stats.ess(draws, **axes).min(), rel=1e-3)
    tail_ess = array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes)
    assert diagnostics.tail_ess == pytest.approx(tail_ess.min(), rel=1e-3)


def test_constant_chains_are_not_converged():
    assert not compute_diagnostics(np.ones((4, 1000, 2))).converged
