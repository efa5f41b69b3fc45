import numpy as np
import pytest

import shapemodel as sm
from shapemodel.alignment.pose_prior import compute_rotation_angles
from shapemodel.correspondence.curves import groupwise

pytestmark = pytest.mark.filterwarnings("error")

IDENTITY = sm.Pose.identity(2)
HALF_ROTATION = sm.Pose(-np.eye(2), np.zeros(2))


def find_rotated(result, applied_poses=None):
    """The ids whose pose, after undoing `applied_poses`, is more than 45° from the most common one."""
    rotations = np.array(
        [
            (applied_poses or {}).get(name, IDENTITY).rotation.T @ pose.rotation
            for name, pose in zip(result.ids, result.aligned.poses, strict=True)
        ]
    )
    is_rotated = compute_rotation_angles(rotations[:, None], rotations) > np.pi / 4
    return np.array(result.ids)[is_rotated[is_rotated.sum(axis=1).argmin()]].tolist()


@pytest.fixture
def ellipses(create_ellipses):
    """Shapes whose two ends cannot be told apart, although each is asymmetric."""
    return create_ellipses(16, noise=0.01)


def test_random_poses_of_nearly_symmetric_shapes_are_listed_as_ambiguous(ellipses, randomise_curve, random_pose):
    poses = {name: random_pose(2) for name in ellipses}
    with pytest.warns(sm.ShapeWarning, match="ambiguous start.*nearly symmetric.*--keep-pose"):
        result = sm.correspond({name: randomise_curve(shape, poses[name]) for name, shape in ellipses.items()})
    assert set() < set(find_rotated(result, poses)) <= set(result.ambiguous)


def test_a_common_orientation_is_kept_with_random_start_points(ellipses, randomise_curve):
    assert not find_rotated(sm.correspond({name: randomise_curve(shape, IDENTITY) for name, shape in ellipses.items()}))


def test_a_common_start_point_is_kept_in_random_orientations(ellipses, random_pose):
    poses = {name: random_pose(2) for name in ellipses}
    result = sm.correspond({name: shape.with_points(poses[name](shape.points)) for name, shape in ellipses.items()})
    assert not find_rotated(result, poses)


def test_a_large_set_keeps_the_orientation_outside_its_training_subset(create_ellipses, monkeypatch):
    monkeypatch.setattr(groupwise, "_MAX_JOINT_COUNT", 12)
    monkeypatch.setattr(groupwise, "_SUBSET_SIZE", 12)
    assert not find_rotated(sm.correspond(create_ellipses(30, noise=0.01)))


@pytest.mark.parametrize("rotated_count", [1, 6], ids=["one specimen", "only the axis is aligned"])
def test_rotated_asymmetric_specimens_are_corrected(create_blobs, rotated_count):
    shapes = create_blobs(12)
    poses = dict.fromkeys(list(shapes)[:rotated_count], HALF_ROTATION)
    shapes |= {name: shapes[name].with_points(-np.roll(shapes[name].points, 100, axis=0)) for name in poses}
    assert not find_rotated(sm.correspond(shapes), poses)


def test_keep_pose_overrides_shape(create_blobs):
    shapes = create_blobs(3)
    shapes["blob0"] = shapes["blob0"].with_points(-shapes["blob0"].points)
    assert find_rotated(sm.correspond(shapes)) == ["blob0"]
    assert not find_rotated(sm.correspond(shapes, keep_pose=True))


def test_keep_pose_applies_to_a_set_too_small_for_the_test_and_to_its_new_specimens(ellipses, randomise_curve):
    shapes = {name: randomise_curve(shape, IDENTITY) for name, shape in ellipses.items()}
    result = sm.correspond(dict(list(shapes.items())[:3]), keep_pose=True)
    assert not find_rotated(result)
    assert not find_rotated(sm.correspond_to(result.aligned, shapes))


@pytest.mark.parametrize("recording", ["orientation", "start point"])
def test_a_saved_model_applies_the_prior_to_new_specimens(
    create_ellipses, randomise_curve, random_pose, tmp_path, recording
):
    shapes = create_ellipses(28, noise=0.01)
    poses = {name: IDENTITY if recording == "orientation" else random_pose(2) for name in shapes}
    for name, shape in shapes.items():
        posed = shape.with_points(poses[name](shape.points))
        shapes[name] = randomise_curve(shape, IDENTITY) if recording == "orientation" else posed
    sm.save_model(tmp_path / "model.npz", sm.build_model(dict(list(shapes.items())[:14]), pca=True))
    assert not find_rotated(sm.correspond_to(sm.load_model(tmp_path / "model.npz"), shapes), poses)
