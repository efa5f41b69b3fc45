import numpy as np
import pytest

from shapemodel.geometry.pose import Pose
from shapemodel.model.process import GaussianProcess
from shapemodel.registration import solver
from shapemodel.registration.iteration import run_gauss_newton
from shapemodel.registration.solver import Placement, Targets


def create_problem(rng, pose, rank=5):
    """Return a process, a placement of it, and barycentric targets that the placement meets exactly."""
    dimension = len(pose.translation)
    mean, basis = rng.normal(size=(30, dimension)), rng.normal(size=(30, dimension, rank))
    process = GaussianProcess(mean, basis, 0.01 / np.arange(1, rank + 1), np.zeros(30))
    truth = Placement(pose, rng.normal(size=rank))
    vertices, weights = rng.integers(30, size=(40, 2)), rng.dirichlet([1, 1], 40)
    points = np.einsum("mc,mcd->md", weights, truth.compute_sites(process)[vertices])
    return process, truth, Targets(vertices, weights, points, rng.normal(size=(40, 2, dimension)))


def perturb_placement(placement, rng, deviation=0.1):
    parameter_count = solver.count_pose_parameters(len(placement.pose.translation)) + len(placement.coefficients)
    return solver.apply_step(placement, deviation * rng.normal(size=parameter_count))


def compute_data_cost(process, placement, targets):
    return (solver.linearise(process, placement, targets)[0] ** 2).sum() / 2


@pytest.mark.parametrize("dimension", [2, 3])
def test_jacobian_matches_finite_differences(rng, random_pose, dimension):
    process, placement, targets = create_problem(rng, random_pose(dimension))
    jacobian = solver.linearise(process, placement, targets)[1]
    for column, step in zip(jacobian.T, 1e-6 * np.eye(jacobian.shape[1]), strict=True):
        forward, backward = (
            solver.linearise(process, solver.apply_step(placement, sign * step), targets)[0] for sign in (1, -1)
        )
        assert column == pytest.approx((forward - backward) / 2e-6, abs=1e-5)


def test_step_with_fixed_pose_equals_gaussian_posterior_mean(rng):
    process, truth, _ = create_problem(rng, Pose.identity(2))
    observed = truth.compute_sites(process)
    targets = Targets(np.arange(30)[:, None], np.ones((30, 1)), observed, np.tile(np.eye(2) / 0.3, (30, 1, 1)))
    result = solver.take_gauss_newton_step(process, Placement(truth.pose, np.zeros(5)), targets, fixed_pose=True)
    factor = process.factor.reshape(60, 5)
    expected = factor.T @ np.linalg.solve(factor @ factor.T + 0.09 * np.eye(60), (observed - process.mean).ravel())
    assert result.coefficients == pytest.approx(expected, rel=1e-6)
    assert result.pose.rotation == pytest.approx(np.eye(2))
    assert not result.pose.translation.any()


def test_rigid_step_preserves_scale(rng, random_pose):
    process, truth, targets = create_problem(rng, random_pose(3))
    start = perturb_placement(truth, rng)
    assert solver.take_gauss_newton_step(process, start, targets, rigid=True).pose.scale == start.pose.scale


def test_underdetermined_pose_reaches_zero_residual(rng):
    process, truth, targets = create_problem(rng, Pose.identity(3), rank=0)
    targets = Targets(*(field[:1] for field in targets))
    result = run_gauss_newton(process, perturb_placement(truth, rng), lambda _: (targets, None), 4)
    assert compute_data_cost(process, result.placement, targets) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("dimension", [2, 3])
def test_iteration_recovers_placement_from_precise_targets(rng, random_pose, dimension):
    process, truth, targets = create_problem(rng, random_pose(dimension))
    targets = targets._replace(whitening=1e4 * targets.whitening)
    start = perturb_placement(truth, rng, deviation=0.8)
    result = run_gauss_newton(process, start, lambda at: (targets, compute_data_cost(process, at, targets)), 15)
    assert result.placement.coefficients == pytest.approx(truth.coefficients, abs=1e-4)
    assert result.placement.pose.rotation == pytest.approx(truth.pose.rotation, abs=1e-5)


def test_iteration_shortens_steps_that_overshoot(rng):
    process, truth, targets = create_problem(rng, Pose.identity(2))
    targets = targets._replace(whitening=1e3 * targets.whitening)

    def evaluate(placement):  # the targets lie three times too far, so that an undamped iteration diverges
        points = np.einsum("mc,mcd->md", targets.shares, placement.compute_sites(process)[targets.vertices])
        overshooting = targets._replace(points=points + 3 * (targets.points - points))
        return overshooting, compute_data_cost(process, placement, targets)

    result = run_gauss_newton(process, perturb_placement(truth, rng), evaluate, 10)
    assert result.placement.coefficients == pytest.approx(truth.coefficients, abs=1e-3)


def test_iteration_respects_max_scale_ratio(rng):
    process, truth, targets = create_problem(rng, Pose.identity(2))
    enlarged = targets._replace(points=3 * targets.points)
    result = run_gauss_newton(process, truth, lambda _: (enlarged, None), 10, max_scale_ratio=1.5)
    assert 1.4 < result.placement.pose.scale < 1.5
