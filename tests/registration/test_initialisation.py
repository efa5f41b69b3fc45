import numpy as np
import pytest

from shapemodel.registration.initialisation.arc_length import initialise_by_arc_length
from shapemodel.registration.initialisation.principal_axes import initialise_by_principal_axes
from shapemodel.spatial.farthest_point_sampling import select_farthest_points


@pytest.mark.parametrize("rigid", [False, True])
def test_principal_axes_recover_pose_of_partial_surface(pebble, random_pose, rigid):
    pose, mean = random_pose(3, scaling=not rigid), pebble.mean
    points = pose(mean.points[mean.points[:, 1] < 8])
    poses = initialise_by_principal_axes(mean, points[select_farthest_points(points, 100)], complete=False, rigid=rigid)
    assert np.abs(poses[0](mean.points) - pose(mean.points)).max() < 0.15 * pose.scale * mean.radius


def test_arc_length_recovers_pose_of_reversed_fragment(leaf, random_pose):
    pose, mean = random_pose(2), leaf.mean
    points = pose(mean.points[50:10:-1])
    lengths = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
    process = leaf.process[: len(mean)]
    best = initialise_by_arc_length(process, mean, points, lengths / lengths[-1], complete=False, rigid=False)[0]
    assert np.abs(best.compute_sites(process) - pose(mean.points)).max() < 0.15 * pose.scale * mean.radius
