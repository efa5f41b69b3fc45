"""Public outlines, with published landmarks that the search does not receive."""

import numpy as np
import pytest

import shapemodel as sm

pytestmark = pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")


def read_data_set(real_data, name, step=1):
    """The outlines of every `step`-th specimen that has all landmarks, and those landmarks."""
    directory = real_data / "data" / name
    shapes = sm.read_shapes(directory / "outlines", closed=name != "hands")
    landmarks = {key: value.points for key, value in sm.read_landmarks(directory / "landmarks.csv").items()}
    landmark_count = max(map(len, landmarks.values()))
    ids = [key for key, points in landmarks.items() if np.isfinite(points[:, 0]).sum() == landmark_count][::step]
    return {key: shapes[key] for key in ids}, {key: landmarks[key] for key in ids}


@pytest.mark.parametrize(
    ("name", "step", "max_mean_error", "max_error"),
    [("hands", 1, 0.027, 0.1), ("hearts", 3, 0.047, 0.25), ("fishes", 1, 0.15, 1)],
)
def test_landmarks_are_transferred_and_no_specimen_is_reversed_or_reflected(
    real_data, randomise_curve, random_pose, compute_transfer_errors, name, step, max_mean_error, max_error
):
    shapes, landmarks = read_data_set(real_data, name, step)
    poses = {key: random_pose(2) for key in shapes}
    result = sm.correspond({key: randomise_curve(shape, poses[key]) for key, shape in shapes.items()})
    errors = compute_transfer_errors(result, {key: poses[key](points) for key, points in landmarks.items()})
    assert errors.mean() < max_mean_error
    assert errors.max() < max_error
    assert not result.mirror_images


def test_landmarks_determine_the_start_of_nearly_symmetric_grains(real_data, compute_transfer_errors):
    shapes, landmarks = read_data_set(real_data, "grains", step=4)
    assert np.quantile(compute_transfer_errors(sm.correspond(shapes, landmarks=landmarks), landmarks), 0.98) < 0.03


def test_consistently_recorded_molars_are_not_rotated(real_data):
    shapes = sm.read_shapes(real_data / "data" / "molars" / "outlines")
    poses = sm.correspond(dict(list(shapes.items())[::3])).aligned.poses
    assert min(pose.rotation[0, 0] for pose in poses) > np.cos(np.pi / 4)
