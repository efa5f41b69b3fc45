import numpy as np
import pytest

from shapemodel.alignment.aligned_set import AlignedSet, align_specimens
from shapemodel.alignment.procrustes import estimate_pose
from shapemodel.geometry.pose import compute_cayley_rotations, compute_skew_matrices

NO_CELLS = np.empty((0, 1), dtype=int)


@pytest.mark.parametrize("parameter_count", [1, 3])
def test_cayley_rotation_matches_its_definition(rng, parameter_count):
    rotation_vector = rng.normal(size=parameter_count)
    half_skew = compute_skew_matrices(rotation_vector) / 2
    identity = np.eye(len(half_skew))
    expected = np.linalg.solve(identity - half_skew, identity + half_skew)
    np.testing.assert_allclose(compute_cayley_rotations(rotation_vector), expected, atol=1e-14)


def test_skew_matrix_is_the_cross_product(rng):
    vector, point = rng.normal(size=(2, 3))
    np.testing.assert_allclose(compute_skew_matrices(vector) @ point, np.cross(vector, point))


@pytest.mark.parametrize("dimension", [2, 3])
def test_estimate_pose_recovers_a_pose_and_never_reflects(rng, random_pose, dimension):
    points, pose = rng.normal(size=(9, dimension)), random_pose(dimension)
    np.testing.assert_allclose(estimate_pose(points, pose(points))(points), pose(points))
    np.testing.assert_allclose((pose.inverse() @ pose)(points), points, atol=1e-12)
    assert np.linalg.det(estimate_pose(points, points[:, ::-1]).rotation) == pytest.approx(1)


@pytest.mark.parametrize("dimension", [2, 3])
def test_posed_and_mirrored_copies_align_exactly_and_invertibly(rng, random_pose, dimension):
    points = rng.normal(size=(9, dimension))
    copies = np.array([random_pose(dimension)(copy) for copy in (points, points, points[:, ::-1])])
    aligned = align_specimens("abc", copies, NO_CELLS, mirrored_ids=["c"]).with_landmarks({"c": {"tip": copies[2, 4]}})
    np.testing.assert_allclose(aligned.points - aligned.points[0], 0, atol=1e-9)
    np.testing.assert_allclose([shape.points for shape in aligned.originals().values()], copies)
    np.testing.assert_allclose(aligned.landmarks[2, 0], aligned.points[2, 4])
    assert np.isnan(aligned.landmarks[:2]).all()


def test_dissimilar_shapes_stay_centred(rng):
    aligned = align_specimens("ab", rng.normal(size=(2, 6, 2)), NO_CELLS)
    np.testing.assert_allclose(aligned.points.mean(axis=1), 0, atol=1e-12)


def test_one_specimen_in_other_units_does_not_set_the_size(rng):
    copies = rng.normal(size=(9, 2)) * np.array([1, 1, 1000])[:, None, None]
    aligned = align_specimens("abc", copies, NO_CELLS)
    assert aligned.points.std(axis=1).sum() == pytest.approx(3 * copies[0].std(axis=0).sum(), rel=0.1)


def test_concatenate_inverts_select(rng):
    aligned = align_specimens("abcd", rng.normal(size=(4, 6, 2)), NO_CELLS)
    restored = AlignedSet.concatenate([aligned.select([3, 0]), aligned.select([2, 1])]).select([1, 3, 2, 0])
    assert restored.ids == aligned.ids
    np.testing.assert_array_equal(restored.points, aligned.points)
    np.testing.assert_array_equal(restored.sizes, aligned.sizes)
