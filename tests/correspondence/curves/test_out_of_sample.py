from dataclasses import replace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.datasets.hands import hands
from shapemodel.geometry.shape import Shape

pytestmark = pytest.mark.filterwarnings("error")


def compute_relative_distances(points, expected):
    """Root-mean-square distances between specimens `(s, n, d)`, in radii."""
    return np.sqrt(((points - expected) ** 2).sum(axis=2).mean(axis=1) / expected.var(axis=1).sum(axis=1))


@pytest.fixture(params=["closed", "clockwise", "open", "3D"])
def family(request, create_blobs):
    if request.param == "clockwise":
        return {name: shape.with_points(shape.points[::-1]) for name, shape in create_blobs(20).items()}
    return hands(20) if request.param == "open" else create_blobs(20, 2 if request.param == "closed" else 3)


def test_a_training_specimen_recovers_its_training_correspondence(family, randomise_curve):
    aligned = sm.correspond(family).aligned
    expected = aligned.points.copy()
    rematched = sm.correspond_to(aligned, {name: randomise_curve(shape) for name, shape in family.items()}).aligned
    assert compute_relative_distances(rematched.points, expected).max() < 0.015
    np.testing.assert_array_equal(aligned.points, expected)


@pytest.mark.parametrize("has_examples", [True, False])
def test_new_specimens_recover_a_precomputed_correspondence(family, randomise_curve, has_examples):
    training, new = dict(list(family.items())[:16]), dict(list(family.items())[16:])
    model = sm.ShapeModel.from_aligned(sm.correspond(training, corresponded=True).aligned)
    model = model if has_examples else replace(model, examples=None)
    expected = sm.correspond_to(model, new, corresponded=True).aligned
    matched = sm.correspond_to(model, {name: randomise_curve(shape) for name, shape in new.items()}).aligned
    assert compute_relative_distances(matched.points, expected.points).max() < 0.03


@pytest.mark.usefixtures("ignore_shape_warnings")
@pytest.mark.parametrize("has_landmarks", [False, True])
def test_a_new_specimen_is_independent_of_its_batch(family, randomise_curve, random_pose, rng, has_landmarks):
    """The batch has mirror images, noise, missing landmarks, and a majority of landmarks off the curve."""
    landmarks = {name: {"a": shape.points[40], "b": shape.points[120]} for name, shape in family.items()}
    training = dict(list(family.items())[:8])
    aligned = sm.correspond(training, landmarks={name: landmarks[name] for name in training if has_landmarks}).aligned
    shapes, new_landmarks = {}, {}
    for index, (name, shape) in enumerate(list(family.items())[8:]):
        pose = random_pose(shape.dimension)
        pose = pose @ sm.Pose.reflection(shape.dimension) if index % 4 == 0 else pose
        noisy = shape.with_points(shape.points + 0.002 * rng.normal(size=shape.points.shape))
        shapes[name] = randomise_curve(noisy, pose)
        if has_landmarks and index % 3:
            new_landmarks[name] = {"a": pose(landmarks[name]["a"]), "b": pose(landmarks[name]["b"] + 0.1 * (index > 2))}

    def match(names):
        subset_landmarks = {name: new_landmarks[name] for name in names if name in new_landmarks}
        subset = {name: shapes[name] for name in names}
        return sm.correspond_to(aligned, subset, landmarks=subset_landmarks, check_data=False).aligned.get_shapes()

    expected, names = match(shapes), list(shapes)
    for batch in (names[:1], names[1:2], rng.permutation(names)[:5].tolist()):
        for name, shape in match(batch).items():
            np.testing.assert_allclose(shape.points, expected[name].points, atol=1e-12)


def test_the_landmarks_of_the_template_anchor_new_specimens(create_blobs):
    shapes = create_blobs(8)
    aligned = sm.correspond(shapes, landmarks={name: {"a": s.points[140]} for name, s in shapes.items()}).aligned
    distances = np.linalg.norm(aligned.points[0] - aligned.landmarks[0], axis=1)
    landmarks = {"new": {"a": shapes["blob0"].points[148], "unknown": [0, 0]}}
    matched = sm.correspond_to(aligned, {"new": shapes["blob0"]}, landmarks=landmarks).aligned
    distance = np.linalg.norm(matched.points[0, distances.argmin()] - matched.landmarks[0, 0])
    assert distance == pytest.approx(distances.min(), abs=0.01)


def test_a_curve_of_another_kind_is_rejected_by_name(create_blobs):
    aligned = sm.correspond(create_blobs(3)).aligned
    with pytest.raises(sm.InputError, match="helix"):
        sm.correspond_to(aligned, {"helix": create_blobs(1, 3)["blob0"]})
    with pytest.raises(sm.InputError, match="arc"):
        sm.correspond_to(aligned, {"arc": Shape.curve(aligned.points[0, :50], False)})
