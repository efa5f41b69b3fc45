import numpy as np
import pytest

from shapemodel.datasets.bumps import bumps
from shapemodel.datasets.hands import hands


def stack_points(shapes):
    return np.array([shape.points for shape in shapes.values()])


def test_the_bumps_have_exactly_one_mode():
    points = stack_points(bumps())
    assert np.linalg.matrix_rank((points - points.mean(axis=0)).reshape(10, -1), tol=1e-10) == 1


def test_hands_have_56_segments_without_self_intersections():
    for nodes in stack_points(hands(200, per_segment=1)) @ [1, 1j]:
        assert len(nodes) == 57
        orientations = (np.diff(nodes).conj()[:, None] * (nodes - nodes[:-1, None])).imag
        straddles = orientations[:, 1:] * orientations[:, :-1] < -1e-12
        assert not (straddles & straddles.T).any()


@pytest.mark.parametrize("generate", [bumps, hands])
def test_the_seed_determines_the_set(generate):
    np.testing.assert_array_equal(stack_points(generate(rng=3)), stack_points(generate(rng=3)))
    assert not np.allclose(stack_points(generate(rng=3)), stack_points(generate(rng=4)))
