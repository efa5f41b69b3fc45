import subprocess
import sys
from dataclasses import replace

import emcee
import numpy as np
import pytest
from scipy import stats

import shapemodel as sm
from shapemodel.fitting.prior import compute_noise_multipliers
from shapemodel.sampling import Hamiltonian, Independence, Mixture, RandomWalk


def assert_same_distribution(first, second, ess):
    """Assert that the means and standard deviations of two sets of draws, `(…, r)`, agree within Monte Carlo error."""
    first, second = first.reshape(-1, first.shape[-1]), second.reshape(-1, second.shape[-1])
    tolerance = 4.5 * np.sqrt(2 / ess)
    np.testing.assert_allclose((first.mean(axis=0) - second.mean(axis=0)) / first.std(axis=0), 0, atol=tolerance)
    np.testing.assert_allclose(second.std(axis=0) / first.std(axis=0), 1, atol=tolerance)


def get_flat_draws(posterior):
    return posterior.draws(2000).reshape(2000, -1)


def transform_landmarks(transform, landmarks):
    return {name: transform(point) for name, point in landmarks.items()}


@pytest.mark.parametrize(
    "proposal",
    [None, Hamiltonian(), Mixture(RandomWalk("shape"), Independence()), Mixture(emcee.moves.DEMove(), Independence())],
)
def test_draws_follow_closed_form_for_known_pose_and_noise(leaf, specimen, random_pose, proposal):
    model = replace(leaf, process=replace(leaf.process, residual=0 * leaf.process.residual))
    pose, landmarks = random_pose(2), specimen(model, sm.Pose.identity(2))[1]
    landmarks = {name: landmarks[name] for name in "abf"}
    observation = sm.LandmarkLikelihood(transform_landmarks(pose, landmarks), 0.2 * pose.scale)
    posterior = sm.fit(model, observation, pose=pose, proposal=proposal, rng=0)
    expected = pose(np.array(model.posterior(landmarks, 0.2).sample(4000, rng=0)))
    assert posterior.converged
    assert_same_distribution(expected.reshape(4000, -1), get_flat_draws(posterior), min(posterior.ess, 2000))


@pytest.mark.parametrize("model_name", ["leaf", "pebble"])
def test_collapsed_sampler_agrees_with_joint_sampler(request, specimen, model_name):
    model = request.getfixturevalue(model_name)
    observation = sm.LandmarkLikelihood(specimen(model)[1])
    collapsed, joint = sm.fit(model, observation, rng=0), sm.fit(model, observation, proposal=Hamiltonian(), rng=0)
    assert list(collapsed.acceptance) == ["StratifiedIndependence"]
    assert_same_distribution(get_flat_draws(collapsed), get_flat_draws(joint), joint.ess)
    assert_same_distribution(np.log(collapsed.chains.noise), np.log(joint.chains.noise), joint.ess)


@pytest.mark.parametrize("model_name", ["leaf", "pebble"])
@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")  # the chains are too short to converge
def test_true_parameters_have_uniform_ranks(request, rng, random_pose, model_name):
    model, prior, ranks = request.getfixturevalue(model_name), sm.Prior(1.0, 0.3, 0.3, 0.7), []
    process = model.process[len(model.reference) :]
    for _ in range(60):
        pose = replace(random_pose(model.dimension), scale=np.exp(0.3 * rng.normal()))
        noise, coefficients = 0.3 * compute_noise_multipliers(0.7 * rng.normal()), rng.normal(size=model.rank)
        points = rng.normal(pose(process(coefficients)), np.sqrt(noise**2 + pose.scale**2 * process.residual.mean()))
        observation = sm.LandmarkLikelihood(dict(zip(model.names, points, strict=True)))
        chains = sm.fit(model, observation, prior=prior, budget=64, rng=rng).chains
        pairs = (chains.scale, pose.scale), (chains.noise, noise), (chains.coefficients[..., 3], coefficients[3])
        pairs += ((chains.translation[..., 0], pose.translation[0]), (chains.rotation[..., 0, 1], pose.rotation[0, 1]))
        ranks.append([(draws < truth).mean() for draws, truth in pairs])
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.002


def test_fit_is_equivariant_under_pose_and_units(leaf, specimen, random_pose):
    landmarks, pose = specimen(leaf)[1], replace(random_pose(2), scale=1e-6, translation=np.array([1.0, -2.0]))
    first = sm.fit(leaf, sm.LandmarkLikelihood(landmarks), rng=0)
    second = sm.fit(leaf, sm.LandmarkLikelihood(transform_landmarks(pose, landmarks)), rng=0)
    np.testing.assert_allclose(pose.inverse()(second.mean.points), first.mean.points, atol=0.01 * first.mean.radius)
    np.testing.assert_allclose(second.band().half_width.mean() / pose.scale, first.band().half_width.mean(), rtol=0.1)


def test_sequential_updates_narrow_band_and_equal_joint_fit(leaf, specimen):
    landmarks = specimen(leaf)[1]
    posteriors = [sm.fit(leaf, sm.LandmarkLikelihood({name: landmarks[name] for name in "ad"}), rng=0)]
    for name in "bcef":
        posteriors.append(posteriors[-1].update(sm.LandmarkLikelihood({name: landmarks[name]})))
    half_widths = [posterior.band().half_width.mean() for posterior in posteriors]
    assert half_widths[0] > half_widths[2] > half_widths[4]
    expected = sm.fit(leaf, sm.LandmarkLikelihood(landmarks), rng=1)
    assert_same_distribution(get_flat_draws(expected), get_flat_draws(posteriors[-1]), 1000)


def test_covariance_leaves_landmark_free_along_its_long_axis(leaf, specimen):
    observation = sm.LandmarkLikelihood({"a": specimen(leaf, sm.Pose.identity(2))[1]["a"]}, np.diag([100, 1e-4]))
    posterior = sm.fit(leaf, observation, pose=sm.Pose.identity(2), rng=0)
    deviations = np.sqrt(np.diag(posterior.landmarks.covariances[0]))
    assert deviations[0] == pytest.approx(0.7, rel=0.15)
    assert deviations[1] < 1.1 * np.sqrt(1e-4 + leaf.process.residual[len(leaf.reference)])


def test_robust_noise_ignores_misplaced_landmark_that_otherwise_flags_fit(pebble, specimen):
    points, landmarks = specimen(pebble)
    radius = pebble.reference.with_points(points).radius
    landmarks["c"] = landmarks["c"] + radius
    with pytest.warns(sm.ShapeWarning, match="poor fit"):
        gaussian = sm.fit(pebble, sm.LandmarkLikelihood(landmarks), rng=0)
    robust = sm.fit(pebble, sm.LandmarkLikelihood(landmarks, robust=True), rng=0)
    errors = [np.linalg.norm(each.mean.points - points, axis=1).mean() / radius for each in (gaussian, robust)]
    assert gaussian.poor
    assert errors[1] < 0.04 < 0.15 < errors[0]


@pytest.mark.parametrize("model_name", ["leaf", "pebble"])
def test_mirrored_landmarks_are_reflected(request, specimen, model_name):
    model = request.getfixturevalue(model_name)
    (points, landmarks), reflection = specimen(model), sm.Pose.reflection(model.dimension)
    with pytest.warns(sm.ShapeWarning, match="mirror image"):
        posterior = sm.fit(model, sm.LandmarkLikelihood(transform_landmarks(reflection, landmarks)), rng=0)
    assert posterior.mirrored
    assert np.linalg.norm(posterior.mean.points - reflection(points), axis=1).mean() < 0.05 * posterior.mean.radius


@pytest.mark.parametrize("focal", [None, 900])
@pytest.mark.filterwarnings("ignore:.*placements are probable")
def test_projected_landmarks_recover_projected_shape(pebble, specimen, random_pose, focal):
    camera, pose = sm.Camera(focal, (300, 200)), replace(random_pose(3, scaling=False), translation=[20, -10, 200.0])
    points, landmarks = specimen(pebble, pose)
    posterior = sm.fit(pebble, sm.LandmarkLikelihood(transform_landmarks(camera, landmarks), camera=camera), rng=0)
    errors = np.linalg.norm(camera(posterior.mean.points) - camera(points), axis=1)
    assert errors.mean() < 0.06 * sm.Shape(camera(points)).radius


@pytest.mark.parametrize("focal", [None, 900])
def test_known_pose_at_any_depth_has_no_depth_gauge(pebble, specimen, random_pose, focal):
    camera, pose = sm.Camera(focal), replace(random_pose(3, scaling=False), translation=[20, -10, 200.0])
    points, landmarks = specimen(pebble, pose)
    observation = sm.LandmarkLikelihood(transform_landmarks(camera, landmarks), camera=camera)
    posterior = sm.fit(pebble, observation, pose=pose, rng=0)
    assert np.linalg.norm(posterior.mean.points - points, axis=1).mean() < 0.1 * pebble.mean.radius


def test_two_views_recover_shape_in_3d(pebble, specimen, random_pose):
    points, landmarks = specimen(pebble, replace(random_pose(3), translation=np.zeros(3), scale=1.2))
    cameras = [sm.Camera(900, pose=sm.Pose(np.roll(np.eye(3), shift, axis=0), [0, 0, 300.0])) for shift in (0, 1)]
    views = [sm.LandmarkLikelihood(transform_landmarks(camera, landmarks), camera=camera) for camera in cameras]
    assert np.linalg.norm(sm.fit(pebble, views, rng=0).mean.points - points, axis=1).mean() < 1


@pytest.mark.parametrize(
    ("landmarks", "options", "message"),
    [
        ({"a": (0, 0)}, {}, "it takes 2 landmarks.*got 1"),
        ({"a": (0, 0), "b": (np.nan, 1)}, {}, "it takes 2 landmarks.*got 1"),
        ({"a": (1, 1), "b": (1, 1)}, {}, "all lie at one point"),
        ({"a": (0, 0), "bb": (1, 1)}, {}, "'bb'; the nearest is 'b'"),
        ({"a": (0, 0, 0), "b": (1, 1, 1)}, {}, "3D, but the model is 2D"),
        ({"a": (0, 0), "b": (1, 1)}, {"noise": -1}, "above 0"),
        ({"a": (0, 0), "b": (1, 1)}, {"noise": "small"}, "noise"),
        ({"a": (0, 0), "b": (1, 1)}, {"noise": [[1, 2], [2, 1]]}, "'a' is not symmetric and positive definite"),
        ({"a": (0, 0), "b": (1, 1)}, {"camera": sm.Camera()}, "2D landmarks of a 3D model"),
        ({"a": (0, 0), "b": (1, 1)}, {"camera": 900}, "camera"),
    ],
)
def test_unusable_landmarks_raise_input_error(leaf, landmarks, options, message):
    with pytest.raises(sm.InputError, match=message):
        sm.fit(leaf, sm.LandmarkLikelihood(landmarks, **options))


def test_collinear_landmarks_do_not_fix_3d_pose(pebble):
    with pytest.raises(sm.InputError, match="all lie on one line"):
        sm.fit(pebble, sm.LandmarkLikelihood({"a": (0, 0, 0), "b": (1, 1, 1), "c": (2, 2, 2)}))


def test_few_landmarks_of_symmetric_specimens_converge():
    *examples, (_, target) = list(sm.datasets.load_trilobites().landmarks.items())[:42]
    posterior = sm.fit(sm.build_model(dict(examples)), sm.LandmarkLikelihood(target.select(target.names[:4])), rng=0)
    assert posterior.converged
    assert posterior.chains.scale.shape[1] < 600


def test_landmark_fit_imports_no_slow_library(leaf, specimen, tmp_path):
    examples = {str(index): shape for index, shape in enumerate(leaf.sample(6, rng=0))}
    model = sm.build_model(examples, corresponded=True)
    model = model.with_landmarks(dict(zip(leaf.names, model.reference.points[::11], strict=True)))
    sm.save_model(tmp_path / "model.npz", model)
    sm.write_landmarks(tmp_path / "target.csv", {"target": specimen(leaf)[1]})
    code = (
        "import atexit, sys; from shapemodel.cli.app import main\n"
        "atexit.register(lambda: print(sorted({'numba', 'arviz_stats', 'emcee'} & set(sys.modules))))\n"
        "main(sys.argv[1:])"
    )
    arguments = ["fit", tmp_path / "model.npz", "--landmarks", tmp_path / "target.csv", "-o", tmp_path / "fit"]
    output = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True).stdout
    assert output.splitlines()[-1] == "[]"
