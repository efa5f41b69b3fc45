import numpy as np
import pytest

from shapemodel.spatial.curve_reconstruction import order_along_curve


@pytest.mark.parametrize("scale", [1, 1e-10])
def test_order_along_curve_recovers_a_shuffled_narrow_arc_in_any_unit(rng, scale):
    angles = np.linspace(-1.5, 1.5, 120)
    arc, permutation = scale * np.column_stack([10 * np.cos(angles), np.sin(angles)]), rng.permutation(120)
    assert np.abs(np.diff(permutation[order_along_curve(arc[permutation])])).tolist() == [1] * 119
