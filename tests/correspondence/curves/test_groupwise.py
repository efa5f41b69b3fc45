import numpy as np
import pytest

import shapemodel as sm
from shapemodel.correspondence.curves import groupwise, out_of_sample
from shapemodel.datasets.hands import hands
from shapemodel.geometry.polyline import interpolate_curve, resample
from shapemodel.geometry.shape import Shape

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["closed", "open", "closed 3D", "open 3D"])
def family(request, create_blobs):
    if request.param == "open 3D":
        return {name: Shape.curve(blob.points[10:170], False) for name, blob in create_blobs(12, 3).items()}
    return hands(12) if request.param == "open" else create_blobs(12, 2 if request.param == "closed" else 3)


def test_transfer_error_beats_arc_length_in_any_pose_start_and_direction(
    family, randomise_curve, random_pose, compute_transfer_errors
):
    poses = {name: random_pose(shape.dimension) for name, shape in family.items()}
    landmarks = {name: shape.points[::5] for name, shape in family.items()}
    result = sm.correspond({name: randomise_curve(shape, poses[name]) for name, shape in family.items()})
    errors = compute_transfer_errors(result, {name: poses[name](points) for name, points in landmarks.items()})
    by_arc_length = sm.correspond({name: resample(shape, 200) for name, shape in family.items()}, corresponded=True)
    assert errors.mean() < 0.75 * compute_transfer_errors(by_arc_length, landmarks).mean()


def test_variance_ratios_are_invariant_to_pose_start_direction_and_order(
    family, randomise_curve, rng, compute_variance_ratios
):
    randomised = {name: randomise_curve(family[name]) for name in rng.permutation(list(family))}
    expected = compute_variance_ratios(sm.correspond(family))
    np.testing.assert_allclose(compute_variance_ratios(sm.correspond(randomised)), expected, atol=0.01)


def test_variance_ratios_are_invariant_to_repeated_points_and_a_large_offset(create_blobs, compute_variance_ratios):
    shapes = create_blobs(6)
    modified = {name: Shape.curve(1e6 + shape.points.repeat(2, axis=0) / 1000, True) for name, shape in shapes.items()}
    expected = compute_variance_ratios(sm.correspond(shapes))
    np.testing.assert_allclose(compute_variance_ratios(sm.correspond(modified)), expected, atol=0.005)


def test_result_has_consistent_ids_warps_and_description_lengths(create_blobs, randomise_curve):
    shapes = {name: randomise_curve(shape) for name, shape in create_blobs(6).items()}
    result = sm.correspond(shapes, n_points=50)
    assert result.ids == tuple(shapes)
    for (name, curve), warp in zip(result.aligned.originals().items(), result.warps, strict=True):
        np.testing.assert_allclose(interpolate_curve(shapes[name], warp), curve.points, atol=1e-9)
    assert result.warps.shape == (6, 50)
    assert (np.diff(result.description_lengths) <= 0).all()
    assert result.quality["description_length"].sum() == pytest.approx(result.description_lengths[-1])


@pytest.mark.parametrize("method", ["bspline", "bernstein"])
@pytest.mark.parametrize("count", [2, 5])
def test_identical_shapes_have_no_variance(create_blobs, random_pose, count, method):
    blob = create_blobs(1)["blob0"]
    shapes = [blob.with_points(random_pose(2)(blob.points)) for _ in range(count)]
    aligned = sm.correspond(shapes, method=method, check_data=False).aligned
    assert aligned.points.std(axis=0).max() < 1e-4 * aligned.mean.radius


@pytest.mark.usefixtures("ignore_shape_warnings")
@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("dimension", [2, 3])
def test_straight_lines_give_finite_points(closed, dimension):
    lines = [np.outer([0, 1, length], np.ones(dimension)) for length in (2, 3, 4)]
    assert np.isfinite(sm.correspond(lines, closed=closed, n_points=3, check_data=False).aligned.points).all()


@pytest.mark.parametrize("closed", [False, True])
def test_corners_are_retained_at_the_same_index_in_every_specimen(rng, closed, compute_variance_ratios):
    mean = np.array([[0, 0], [3, 0], [3, 1], [1.2, 1], [1, 2], [0, 2.2]])
    polygons = [mean + rng.uniform(-0.15, 0.15, mean.shape) for _ in range(8)]
    result = sm.correspond([np.roll(p, closed * index, axis=0) for index, p in enumerate(polygons)], closed=closed)
    curves = np.array([shape.points for shape in result.aligned.originals().values()])
    distances = np.linalg.norm(curves[:, None] - np.array(polygons)[:, :, None], axis=-1)
    assert distances.min(axis=2).max() < 1e-9
    assert (distances.argmin(axis=2) == distances.argmin(axis=2)[0]).all()
    dense = sm.correspond([resample(Shape.curve(polygon, closed), 3000) for polygon in polygons])
    np.testing.assert_allclose(compute_variance_ratios(result), compute_variance_ratios(dense), atol=0.01)


@pytest.mark.parametrize("weights", [2, 256])
def test_extreme_weight_counts_lower_the_cost(weights):
    history = sm.correspond(hands(3), weights=weights).description_lengths
    assert history[-1] < history[0]


def test_pixel_steps_of_a_traced_mask_are_not_features(create_blobs, compute_variance_ratios):
    shapes = create_blobs(12)
    traced = [Shape.curve(np.round(50 * resample(shape, 3000).points), True) for shape in shapes.values()]
    result = sm.correspond(traced)
    assert len(result.aligned.mean) == 128
    expected = compute_variance_ratios(sm.correspond(shapes))
    np.testing.assert_allclose(compute_variance_ratios(result), expected, atol=0.04)


def test_default_point_count_grows_with_curvature(create_blobs):
    assert len(sm.correspond(create_blobs(3)).aligned.mean) == 128 < len(sm.correspond(hands(3)).aligned.mean)


def test_keep_start_makes_the_input_start_the_first_point(create_ellipses, random_pose):
    shapes = {name: shape.with_points(random_pose(2)(shape.points)) for name, shape in create_ellipses().items()}
    shapes["e0"] = shapes["e0"].with_points(np.roll(shapes["e0"].points[::-1], 1, axis=0))
    for name, curve in sm.correspond(shapes, keep_start=True).aligned.originals().items():
        np.testing.assert_allclose(curve.points[0], shapes[name].points[0], atol=1e-9)


@pytest.mark.parametrize("position", [[1, 0], [0.6, 0.1]], ids=["on the curve", "off the curve"])
def test_one_landmark_resolves_a_symmetric_start(
    create_ellipses, randomise_curve, random_pose, compute_transfer_errors, position
):
    shapes = create_ellipses()
    poses = {name: random_pose(2) for name in shapes}
    landmarks = {name: {"a": pose(np.array(position))} for name, pose in poses.items()}
    result = sm.correspond({name: randomise_curve(shapes[name], poses[name]) for name in shapes}, landmarks=landmarks)
    expected = {name: poses[name](shapes[name].points[::25]) for name in shapes}
    assert compute_transfer_errors(result, expected).max() < 0.03
    assert result.aligned.names == ("a",)


def test_landmarks_on_the_curve_anchor_the_warps_even_if_some_are_missing(create_blobs, rng, compute_transfer_errors):
    shapes = create_blobs(10)
    landmarks = {name: shapes[name].points[[135 + rng.integers(-8, 9), 175]] for name in list(shapes)[:8]}
    anchored = sm.correspond(shapes, landmarks=landmarks | {"blob8": np.full((2, 2), np.nan)})
    assert compute_transfer_errors(anchored, landmarks).max() < 0.01
    assert compute_transfer_errors(sm.correspond(shapes), landmarks).mean() > 0.05


def test_a_landmark_off_the_curve_does_not_change_the_warps(create_blobs, rng):
    shapes = create_blobs(8)
    eyes = {name: {"eye": rng.uniform(-0.2, 0.2, 2)} for name in shapes}
    difference = (sm.correspond(shapes).warps - sm.correspond(shapes, landmarks=eyes).warps + 0.5) % 1
    assert abs(difference - difference.mean(axis=0)).max() < 0.003


@pytest.mark.usefixtures("ignore_shape_warnings")
@pytest.mark.parametrize("closed", [False, True])
def test_landmarks_out_of_order_give_finite_points_without_numpy_warnings(create_blobs, closed):
    shapes = {name: Shape.curve(blob.points[:190], closed) for name, blob in create_blobs(8).items()}
    landmarks = {name: shape.points[[10, 50, 90, 130, 170]] for name, shape in shapes.items()}
    landmarks["blob3"] = landmarks["blob3"][[0, 3, 2, 1, 4]]
    aligned = sm.correspond(shapes, landmarks=landmarks, check_data=False).aligned
    assert np.isfinite(aligned.points).all()
    assert np.isfinite(sm.correspond_to(aligned, shapes, landmarks=landmarks, check_data=False).aligned.points).all()


def test_parts_share_one_pose_in_any_input_order(rng, create_ellipses, randomise_curve, random_pose):
    """Only the positions of the inner parts, which are themselves symmetric, distinguish the outline's ends."""
    angles = 2 * np.pi * np.arange(100) / 100
    circle, line = 0.15 * np.column_stack([np.cos(angles), np.sin(angles)]), np.array([[-0.5, -0.2], [-0.5, 0.2]])
    shapes, inverse_poses = {}, {}
    for name, outline in create_ellipses().items():
        parts = [outline, Shape.curve(circle + np.array([rng.uniform(0.4, 0.5), 0]), True), Shape.curve(line, False)]
        pose, order = random_pose(2), rng.permutation(3) if shapes else range(3)
        shapes[name] = Shape.join(randomise_curve(parts[index], pose) for index in order)
        inverse_poses[name] = pose.inverse()
    aligned = sm.correspond(shapes, n_points=100).aligned
    assert [part.closed for part in aligned.mean.parts()] == [True, True, False]
    unposed = np.array([inverse_poses[name](shape.points) for name, shape in aligned.originals().items()])
    assert unposed.shape == (10, 100, 2)
    assert unposed.std(axis=0).max() < 0.08
    assert abs(sm.correspond_to(aligned, shapes).aligned.points - aligned.points).max() < 0.05 * aligned.mean.radius


def test_a_specimen_with_other_parts_is_named(create_blobs):
    shapes = create_blobs(3)
    shapes["blob2"] = Shape.join([shapes["blob2"], shapes["blob2"].with_points(shapes["blob2"].points / 3)])
    with pytest.raises(sm.InputError, match="blob2"):
        sm.correspond(shapes)


def test_matching_to_a_subset_approximates_joint_optimisation_for_any_worker_count(
    create_blobs, randomise_curve, compute_variance_ratios, monkeypatch
):
    shapes = {name: randomise_curve(shape) for name, shape in create_blobs(40).items()}
    shapes["blob7"] = shapes["blob7"].with_points(shapes["blob7"].points * [-1, 1])
    with pytest.warns(sm.ShapeWarning, match="reflected: blob7$"):
        joint = sm.correspond(shapes)
        monkeypatch.setattr(groupwise, "_MAX_JOINT_COUNT", 20)
        monkeypatch.setattr(groupwise, "_SUBSET_SIZE", 20)
        monkeypatch.setattr(out_of_sample, "_CHUNK_SIZE", 16)
        serial, parallel = (sm.correspond(shapes, jobs=jobs) for jobs in (1, 2))
    np.testing.assert_allclose(compute_variance_ratios(serial), compute_variance_ratios(joint), atol=0.01)
    np.testing.assert_array_equal(serial.aligned.points, parallel.aligned.points)
