import numpy as np
import pytest
from scipy.spatial.distance import cdist

from shapemodel.correspondence.surfaces import linear_solver
from shapemodel.correspondence.surfaces.deformation_prior import (
    DeformationPrior,
    evaluate_eigenfunctions,
    expand_smooth_kernel,
)
from shapemodel.correspondence.surfaces.nearest_neighbours import match_nearest_neighbours, stack_oriented_points
from shapemodel.correspondence.surfaces.normal_transport import build_normal_transport
from shapemodel.geometry.vectors import normalise_vectors


def test_match_nearest_neighbours_agrees_with_distance_matrix(rng):
    sources, target = rng.normal(size=(2, 50, 6)), rng.normal(size=(70, 6))
    for source, rows, columns in zip(sources, *match_nearest_neighbours(sources, target), strict=True):
        distances = cdist(source, target)
        assert distances[rows, columns] == pytest.approx(np.r_[distances.min(axis=1), distances.min(axis=0)], rel=1e-3)


def test_normal_transport_follows_inverse_transpose_of_affine_map(rng):
    points, matrix = normalise_vectors(rng.normal(size=(1000, 3))), np.eye(3) + 0.2 * rng.normal(size=(3, 3))
    transport = build_normal_transport(stack_oriented_points(points, points))
    assert np.abs(transport(points) - points).max() < 1e-9
    assert np.vecdot(transport(points @ matrix.T), normalise_vectors(points @ np.linalg.inv(matrix))).min() > 0.998


def test_full_rank_eigenfunctions_reproduce_sum_of_gaussians(rng):
    points = rng.normal(0, 0.3, (30, 3))
    functions = evaluate_eigenfunctions(expand_smooth_kernel(points, 30), points)
    scales = zip(2.26 / 2 ** np.arange(6), (0.9, 0.14, 0.08, 0.045, 0.026, 0.015), strict=True)
    expected = sum(deviation**2 * np.exp(-((cdist(points, points) / length) ** 2) / 2) for length, deviation in scales)
    assert np.abs(functions @ functions.T - expected).max() < 1e-5


def test_solve_step_agrees_with_dense_normal_equations(rng, monkeypatch):
    monkeypatch.setattr(linear_solver, "_TOLERANCE", 1e-5)
    modes, functions = rng.normal(size=(2, 40, 3)).astype(np.float32), rng.normal(size=(40, 5)).astype(np.float32)
    prior = DeformationPrior(np.zeros((40, 3)), modes, functions)
    roots, gradients, start = rng.normal(size=(40, 3, 3)), rng.normal(size=(3, 40)), rng.normal(size=prior.rank)
    hessians = (roots @ roots.mT).T
    jacobian = np.array([prior(column) for column in np.eye(prior.rank)])
    matrix = np.einsum("ina,abn,jnb->ij", jacobian, hessians, jacobian) + np.eye(prior.rank)
    factor = linear_solver.factorise_hessian(prior, hessians)
    assert np.abs(factor @ factor.T - matrix).max() < 1e-3 * matrix.max()
    preconditioner = linear_solver.factorise_hessian(prior, np.roll(hessians, 1, axis=2))
    expected = start - np.linalg.solve(matrix, np.einsum("ina,an->i", jacobian, gradients) + start)
    assert linear_solver.solve_step(prior, start, hessians, gradients, preconditioner) == pytest.approx(
        expected, abs=1e-4
    )
