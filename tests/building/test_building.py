from dataclasses import replace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.alignment.aligned_set import align_specimens
from shapemodel.data_quality.imputation import _estimate_pose_or_reflection
from shapemodel.kernels import Gaussian
from shapemodel.model import empirical_covariance
from shapemodel.model.pca import principal_components


def create_outline(dimension=2, count=24):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    points = np.column_stack([3 * np.cos(angles), np.sin(angles) * (2 + np.cos(angles)) + np.cos(2 * angles)])
    return sm.Shape.curve(np.column_stack([points, np.sin(2 * angles)])[:, :dimension], closed=True)


def sample_shapes(count, rng, dimension=2):
    return np.array(sm.prior_model(create_outline(dimension), Gaussian(2, 0.2), rank=4 * dimension).sample(count, rng))


def align_shapes(points, **options):
    return align_specimens([str(number) for number in range(len(points))], points, create_outline().cells, **options)


def create_landmark_specimens(points):
    return {
        f"s{index}": {f"p{n}": point for n, point in enumerate(landmarks)} for index, landmarks in enumerate(points)
    }


def test_variance_ratios_of_hands_match_published_values(real_data):
    files = sorted((real_data / "data" / "hands" / "outlines").glob("*.csv"))
    hands = [np.loadtxt(file, delimiter=",", skiprows=1) for file in files]
    model = sm.build_model(hands, closed=False, corresponded=True)
    unprojected = replace(model.examples, keep_size=True)  # the published values use no tangent projection
    assert (100 * principal_components(unprojected).shares[:3]).round(1).tolist() == [64.7, 17.4, 8.0]


@pytest.mark.parametrize("units", [1e-6, 1e4])
def test_model_is_invariant_to_pose_order_and_units(rng, random_pose, units):
    shapes = sample_shapes(12, rng) + 0.02 * rng.normal(size=(12, 24, 2))
    transformed = [units * random_pose(2, scaling=False)(shape) for shape in shapes[::-1]]
    expected, other = (sm.build_model(inputs, closed=True, corresponded=True) for inputs in (shapes, transformed))
    assert np.allclose(other.variances[:20] / units**2, expected.variances[:20], rtol=0.01)


def test_size_is_a_mode_only_with_keep_size(rng):
    shapes = sample_shapes(10, rng) * rng.uniform(0.5, 2, size=(10, 1, 1))
    rigid, scaled = (sm.build_model(shapes, closed=True, corresponded=True, keep_size=keep) for keep in (True, False))
    assert (rigid.rigid, scaled.rigid) == (True, False)
    assert rigid.variances[0] > 10 * scaled.variances[0]


@pytest.mark.filterwarnings("ignore:the examples are all the same")
@pytest.mark.parametrize("pca", [False, True])
@pytest.mark.parametrize("indices", [[0, 1], [0, 0], [0] * 6])
def test_two_or_identical_examples_give_a_finite_model(rng, random_pose, indices, pca):
    model = sm.build_model(
        align_shapes(np.array([random_pose(2)(shape) for shape in sample_shapes(2, rng)[indices]])), pca=pca
    )
    assert model.rank == len(set(indices)) - 1 if pca else model.rank > 20
    assert np.isfinite(model.posterior({0: model.mean.points[0]}).sample(3, rng)).all()
    assert "nan" not in str(model)


@pytest.mark.parametrize("max_exact_size", [2500, 10])
def test_compression_of_many_examples_preserves_the_covariance(rng, monkeypatch, max_exact_size):
    monkeypatch.setattr(empirical_covariance, "_MAX_EXACT_SIZE", max_exact_size)
    monkeypatch.setattr(empirical_covariance, "_SKETCH_RANK", 30)
    examples = align_shapes(sample_shapes(300, rng))
    factor = sm.build_model(examples, pca=True).process.factor.reshape(48, -1)
    assert np.allclose(factor @ factor.T, np.cov(examples.points.reshape(300, -1).T))


def test_truncated_variance_is_added_to_the_residual(rng):
    examples = align_shapes(sample_shapes(10, rng))
    low_rank, truncated = sm.build_model(examples, rank=3), sm.build_model(examples).truncate(3)
    assert np.allclose(low_rank.variances, truncated.variances)
    assert np.allclose(low_rank.process.residual, truncated.process.residual)


def test_landmark_specimens_are_matched_by_name_in_any_order(rng):
    specimens = create_landmark_specimens(sample_shapes(8, rng)[:, ::4])
    model = sm.build_model(specimens)
    assert (model.reference.kind, model.names) == ("points", tuple(specimens["s0"]))
    assert np.allclose(model.process.basis[6:], model.basis, atol=1e-5)
    shuffled = specimens | {"s3": dict(reversed(specimens["s3"].items()))}
    assert np.allclose(sm.build_model(shuffled).variances, model.variances)


@pytest.mark.parametrize("dimension", [2, 3])
def test_imputation_is_more_accurate_than_the_mean(rng, random_pose, dimension):
    shapes = sample_shapes(40, rng, dimension)[:, ::2]
    poses = [random_pose(dimension) for _ in shapes]
    truth = np.array([pose(shape) for pose, shape in zip(poses, shapes, strict=True)])
    missing = rng.random((40, 12)) < 0.1
    missing[np.arange(40), np.arange(40) % 12] = True  # no specimen is complete
    with pytest.warns(sm.ShapeWarning, match=f"estimated {missing.sum()} missing landmarks: s0 \\(p0"):
        model = sm.build_model(create_landmark_specimens(np.where(missing[..., None], np.nan, truth)))
    errors = np.linalg.norm(np.array(list(model.examples.originals().values())) - truth, axis=2)
    errors /= np.array([pose.scale for pose in poses])[:, None]
    assert errors[~missing].max() < 1e-9
    assert errors[missing].mean() < 0.2 * np.linalg.norm(model.examples.points - model.mean.points, axis=2).mean()


@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")
def test_imputation_respects_the_handedness_of_a_mirrored_specimen(rng):
    shapes = sample_shapes(20, rng)[:, ::2]
    shapes[4, :, 0] *= -1
    truth, shapes[4, 2] = shapes[4, 2].copy(), np.nan
    assert np.allclose(
        sm.build_model(create_landmark_specimens(shapes), mirror=True).examples.originals()["s4"].points[2],
        truth,
        atol=0.05,
    )


def test_outline_landmark_is_imputed_unless_no_specimen_has_it(rng):
    shapes = sample_shapes(15, rng)
    truth = (shapes[:, 3] + shapes[:, 15]) / 2
    landmarks = {str(index): {"inner": truth[index], "unobserved": (np.nan, np.nan)} for index in range(2, 15)}
    with pytest.warns(sm.ShapeWarning) as records:
        model = sm.build_model(align_shapes(shapes), landmarks=landmarks)
    assert [str(record.message).split(": ")[-1] for record in records] == ["unobserved", "0 (inner), 1 (inner)"]
    assert model.names == ("inner",)
    assert np.allclose(model.examples.poses[0](model.examples.landmarks[0, 0]), truth[0], atol=0.01)


def test_default_prior_is_scale_equivariant_and_retains_its_variance_ratio():
    shape = create_outline(count=200)
    small, large = sm.prior_model(shape), sm.prior_model(shape.with_points(1000 * shape.points))
    assert np.allclose(large.variances, 1e6 * small.variances, rtol=1e-3)
    assert 0.99 <= small.share_kept < 0.995


def test_mean_displacement_applies_to_points_and_landmarks():
    shape = create_outline()
    for mean in (np.sin, np.sin(shape.points)):
        sites = sm.prior_model(shape, mean=mean, landmarks={"a": shape.points[5]}).process.mean
        assert np.allclose(sites, (shape.points + np.sin(shape.points))[[*range(24), 5]])


def test_invalid_arguments_raise_input_error(rng):
    shapes = sample_shapes(5, rng)
    with pytest.raises(sm.InputError, match="the model has 4"):
        sm.build_model(align_shapes(shapes), pca=True, rank=9)
    with pytest.raises(sm.InputError, match="no individual is given for 3, 4"):
        sm.build_model(align_shapes(shapes), individuals={0: "a", 1: "a", 2: "b"})
    with pytest.raises(sm.InputError, match="keep_size"):
        sm.build_model(align_shapes(shapes), keep_size=True)
    for single_specimen in (align_shapes(shapes[:1]), create_landmark_specimens(shapes[:1])):
        with pytest.raises(sm.InputError, match="prior"):
            sm.build_model(single_specimen)
    shapes[2, 1:] = np.nan
    with pytest.raises(
        sm.InputError, match="too many landmarks are missing to estimate them in s2: a specimen needs 2"
    ):
        sm.build_model(create_landmark_specimens(shapes))


def test_hyperparameters_ignore_the_pose_directions_that_alignment_removed(rng):
    triangles = np.array([[0, 0], [4, 0], [1, 3]]) + 0.3 * rng.normal(size=(8, 3, 2))
    model = sm.build_model(create_landmark_specimens(triangles))
    assert model.hyperparameters.deviation > 0.01 * model.mean.radius
    assert np.isfinite(sm.build_model(create_landmark_specimens(triangles[:, :2])).variances).all()


def test_coplanar_landmarks_are_not_reflected_by_rounding_error(rng, random_pose):
    for _ in range(500):
        coplanar = random_pose(3)(np.column_stack([rng.normal(size=(6, 2)), np.zeros(6)]))
        assert _estimate_pose_or_reflection(coplanar, random_pose(3)(coplanar)).handedness == 1


def test_invalid_landmarks_error_names_the_specimen(rng):
    specimens = create_landmark_specimens(sample_shapes(4, rng))
    specimens["s2"]["p0"] = [1, 2, 3]
    with pytest.raises(sm.InputError, match=r"^s2: every landmark"):
        sm.build_model(specimens)


def test_only_the_examples_couple_the_parts_of_a_shape(rng):
    shapes = [
        sm.Shape.join([sm.Shape.curve(points, True), sm.Shape.curve(points / 2, True)])
        for points in sample_shapes(6, rng)
    ]
    examples = sm.correspond(shapes, corresponded=True, landmarks=[shape.points[[30]] for shape in shapes]).aligned
    hyperparameters = empirical_covariance.Hyperparameters(deviation=0.3, length=2.0)
    factor = sm.ShapeModel.from_aligned(examples, hyperparameters).process.factor[:, 0]
    added = factor @ factor.T - np.cov(examples.sites[..., 0].T)
    assert np.abs(added[:24, 24:]).max() < 1e-9
    np.testing.assert_allclose(added[24:, 24:].diagonal(), 0.09, rtol=0.05)
    parts = examples.mean.vertex_part_indices
    np.testing.assert_allclose(
        added[:48, :48], hyperparameters.compute_added_covariance(examples.mean.points, parts), atol=0.005
    )
