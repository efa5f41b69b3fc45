import numpy as np
import pytest
from scipy.stats import special_ortho_group

from shapemodel.alignment.pose_prior import compute_rotation_angles, compute_rotation_probability, estimate_pose_prior
from shapemodel.geometry.pose import compute_cayley_rotations

pytestmark = pytest.mark.parametrize("dimension", [2, 3])


def add_symmetric_candidates(rotations, rng):
    """Candidates `(s, 2, d, d)` in random order, as a shape with twofold symmetry gives."""
    half_rotation = np.diag([-1, -1, 1][: rotations.shape[-1]])
    return np.array([rng.permutation([rotation, rotation @ half_rotation]) for rotation in rotations])


def test_rotation_probability_is_the_distribution_function_of_random_rotations(rng, dimension):
    angles = compute_rotation_angles(special_ortho_group.rvs(dimension, 4000, random_state=rng), np.eye(dimension))
    thresholds = np.array([0.5, 1.5, 2.5])
    expected = (angles[:, None] <= thresholds).mean(axis=0)
    np.testing.assert_allclose(compute_rotation_probability(thresholds, dimension), expected, atol=0.025)


def test_random_poses_give_no_prior(rng, dimension):
    for count in [3, 6, 10, 50] * 20:
        rotations = add_symmetric_candidates(special_ortho_group.rvs(dimension, count, random_state=rng), rng)
        assert estimate_pose_prior(rotations, np.ones((count, 2))) is None


def test_a_common_orientation_selects_one_candidate_of_each_specimen(rng, dimension):
    common = special_ortho_group.rvs(dimension, random_state=rng)
    perturbations = compute_cayley_rotations(0.04 * rng.normal(size=(12, 2 * dimension - 3)))
    rotations, costs = add_symmetric_candidates(common @ perturbations, rng), rng.uniform(1, 1.5, (12, 2))
    prior = estimate_pose_prior(rotations, costs)
    assert (prior.is_consistent(rotations).sum(axis=1) == 1).all()
