from dataclasses import replace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.fitting.collapsed_density import CollapsedDensity
from shapemodel.fitting.compiled_trajectory import CompiledDensity
from shapemodel.fitting.joint_density import JointDensity
from shapemodel.fitting.problem import Candidate, build_problem
from shapemodel.fitting.state_space import StateSpace
from shapemodel.geometry.barycentric import sample_barycentric_points
from shapemodel.geometry.pose import compute_cayley_rotations
from shapemodel.likelihoods.gaussian_targets import build_gaussian_term
from shapemodel.likelihoods.product import Observation
from shapemodel.likelihoods.term import BindingContext
from shapemodel.registration.solver import Placement, Targets
from shapemodel.sampling.hamiltonian import integrate_leapfrog

CAMERA = sm.Camera(800, (320, 240), sm.Pose(compute_cayley_rotations(np.array([0.1, 0.2, 0.3])), [0, 0, 400.0]))
POSE_MODELS = pytest.mark.parametrize("pose_model", ["similarity", "rigid", "fixed"])


class FixedTerm(Observation):
    def __init__(self, term):
        self.term = term

    def bind(self, model, context):
        return [self.term]


def build_density(model, observation, placement, fixed_pose=False):
    """Return the joint density that `fit` would sample around `placement`, and its candidate."""
    context = BindingContext(placement.pose if fixed_pose else None, placement.pose, np.random.default_rng(0))
    problem = build_problem(model, sm.Product(observation), sm.Prior(), context)[0]
    candidate = Candidate(placement, problem.noise * problem.infers_noise)
    problem = problem.approximate_locally(candidate)
    if restrict := problem.terms[0].restrict:  # so that every penalty is present
        problem = replace(problem, terms=[restrict(problem.instantiate(*candidate[:2])[0]), *problem.terms[1:]])
    return JointDensity.around(problem, candidate), candidate


def draw_specimen(request, model_name, pose_model):
    """Return a model, a placement of it, and that placement's points and landmarks."""
    model, rng = replace(request.getfixturevalue(model_name), rigid=pose_model == "rigid"), np.random.default_rng(0)
    placement = Placement(request.getfixturevalue("random_pose")(model.dimension, False), rng.normal(size=model.rank))
    points, landmarks = np.split(placement.compute_sites(model.process), [len(model.reference)])
    return model, placement, points, dict(zip(model.names, landmarks, strict=True))


def list_point_observations(points):
    yield sm.PointLikelihood(points[: len(points) // 2] + 0.01)
    yield sm.PointLikelihood(points + 0.01, complete=True, noise=0.5)
    yield sm.PointLikelihood(points[:50] + 0.01)


def list_observations(model, points, landmarks, rng):
    dimension = model.dimension
    covariance = np.diag(np.arange(1.0, dimension + 1)) + 0.3
    yield from list_point_observations(points)
    yield sm.LandmarkLikelihood(landmarks)
    yield sm.LandmarkLikelihood(landmarks, covariance, robust=True)
    yield sm.LandmarkLikelihood(landmarks, [covariance * (np.nan if name < "c" else 1) for name in landmarks])
    yield sm.PointLikelihood(points[: len(points) // 2]) * sm.LandmarkLikelihood({"a": landmarks["a"]})
    sites = sample_barycentric_points(model.reference, 9)
    targets = Targets(*sites, sites.interpolate(points), rng.normal(size=(9, 2, dimension)))
    yield FixedTerm(build_gaussian_term(targets, likelihood_weight=0.3))
    if dimension == 3:
        for camera in (CAMERA, sm.Camera()):
            yield sm.LandmarkLikelihood({name: camera(point) for name, point in landmarks.items()}, camera=camera)


@pytest.mark.parametrize("model_name", ["leaf", "pebble"])
@POSE_MODELS
def test_gradient_matches_finite_differences(request, rng, model_name, pose_model):
    model, placement, points, landmarks = draw_specimen(request, model_name, pose_model)
    for observation in list_observations(model, points, landmarks, rng):
        density, _ = build_density(model, observation, placement, pose_model == "fixed")
        states, steps = 0.1 * rng.normal(size=(2, density.space.size)), 1e-6 * np.eye(density.space.size)
        expected = [(density.log_density(x + steps) - density.log_density(x - steps)) / 2e-6 for x in states]
        np.testing.assert_allclose(density.compute_gradient(states), expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("model_name", ["leaf", "pebble"])
@POSE_MODELS
@pytest.mark.parametrize("mirrored", [False, True])
def test_compiled_density_and_trajectory_equal_general_ones(request, rng, model_name, pose_model, mirrored):
    model, placement, points, _ = draw_specimen(request, model_name, pose_model)
    if mirrored:
        reflection = sm.Pose.reflection(model.dimension)
        placement, points = Placement(reflection @ placement.pose, placement.coefficients), reflection(points)
    for observation in list_point_observations(points):
        density, candidate = build_density(model, observation, placement, pose_model == "fixed")
        gaussian, step_sizes = density.fit_gaussian(candidate), np.array([0.02, 0.05, 0.1])
        expected = rng.normal(size=(2, 3, density.space.size))
        actual = expected.copy()
        integrate_leapfrog(density.compute_gradient, gaussian, *expected, step_sizes, 4)
        compiled, states = CompiledDensity(density), 0.1 * rng.normal(size=(3, density.space.size))
        compiled.integrate_leapfrog(gaussian, *actual, step_sizes, 4)
        np.testing.assert_allclose(compiled.log_density(states), density.log_density(states), rtol=1e-5, atol=1e-3)
        np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("model_name", ["leaf", "pebble"])
def test_collapsed_density_is_marginal_of_joint_density(request, rng, model_name):
    model, placement, _, landmarks = draw_specimen(request, model_name, "similarity")
    joint, _ = build_density(model, sm.LandmarkLikelihood(landmarks), placement)
    collapsed, linear = CollapsedDensity(joint.space), joint.linear_slice
    collapsed_states = 0.2 * rng.normal(size=(5, collapsed.size))
    modes = collapsed.complete_states(collapsed_states, None)
    np.testing.assert_allclose(joint.compute_gradient(modes)[:, linear], 0, atol=1e-6)
    # The joint density is exactly Gaussian in translation and coefficients, so Laplace's formula is exact.
    unit_steps = np.eye(joint.space.size)[linear]
    precisions = np.array([-joint.compute_gradient(mode + unit_steps)[:, linear] for mode in modes])
    marginals = joint.log_density(modes) - np.linalg.slogdet(precisions)[1] / 2
    assert np.ptp(marginals - collapsed.log_density(collapsed_states)) < 1e-6

    draws = collapsed.complete_states(collapsed_states[:1].repeat(20_000, axis=0), rng)[:, linear]
    whitened = (draws - modes[0, linear]) @ np.linalg.cholesky(precisions[0])
    np.testing.assert_allclose(whitened.T @ whitened / len(whitened), np.eye(whitened.shape[1]), atol=0.04)


@pytest.mark.parametrize("model_name", ["leaf", "pebble"])
def test_curvature_equals_hessian_at_zero_residual(request, random_pose, model_name):
    model = request.getfixturevalue(model_name)
    model = replace(model, process=replace(model.process, residual=0 * model.process.residual))
    pose = random_pose(model.dimension)
    observation = sm.LandmarkLikelihood(dict(zip(model.names, pose(model.landmarks.points), strict=True)), 0.01)
    problem = build_density(model, observation, Placement(pose, np.zeros(model.rank)))[0].problem
    density = JointDensity(StateSpace(problem, pose, np.ones(model.dimension)))
    steps = 1e-6 * np.eye(density.space.size)
    hessian = (density.compute_gradient(-steps) - density.compute_gradient(steps)) / 2e-6
    np.testing.assert_allclose(density.compute_curvature(np.zeros(len(steps))), hessian, atol=1e-4 * hessian.max())
