from itertools import product

import numpy as np
import pytest

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.correspondence.curves import warp_gradient
from shapemodel.correspondence.curves.arc_length_sampling import tabulate_curves
from shapemodel.correspondence.curves.bspline_mdl import compute_added_costs, compute_joint_cost
from shapemodel.correspondence.curves.dynamic_programming import MOVE_COUNT, OVERSAMPLING, find_minimum_cost_paths
from shapemodel.correspondence.curves.rigid_matching import compute_fit_scores
from shapemodel.correspondence.curves.training_set import TrainingSet
from shapemodel.correspondence.curves.warped_curves import WarpedCurves
from shapemodel.correspondence.curves.warps import create_clamped_warps, create_periodic_warps
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.geometry.pose import Pose, compute_nearest_rotation
from shapemodel.geometry.shape import Shape


@pytest.mark.parametrize("is_joint", [False, True])
@pytest.mark.parametrize("dimension", [2, 3])
def test_the_gradient_agrees_with_finite_differences(create_blobs, rng, dimension, is_joint, monkeypatch):
    """The specimens have a closed and an open part, with an anchor on each, one of which is missing."""
    monkeypatch.setattr(warp_gradient, "_ANCHOR_WEIGHT", 10.0)  # so that the anchors do not dominate the gradient
    specimens = [[blob, Shape.curve(blob.points[20:120] / 3, False)] for blob in create_blobs(5, dimension).values()]
    landmarks = np.array([[outer.points[40], inner.points[30]] for outer, inner in specimens])
    landmarks[1, 0] = np.nan
    points, poses = np.array([Shape.join(parts).points for parts in specimens]), (Pose.identity(dimension),) * 5
    aligned = AlignedSet(tuple("abcde"), points, Shape.join(specimens[0]).cells, poses, ("x", "y"), landmarks)
    model = None if is_joint else TrainingSet.from_aligned(aligned, None).model
    parts = tabulate_curves(specimens, landmarks, keep_start=False)
    assert [np.isfinite(part.anchors).sum() for part in parts] == [4, 5]
    curves = WarpedCurves(parts, CorrespondenceOptions(weights=6), model)

    def evaluate(variables):
        if is_joint:
            return compute_joint_cost(curves, variables)
        costs, gradient = compute_added_costs(curves, model, variables, np.arange(5))
        return costs.sum(), gradient

    variables = 0.2 * rng.normal(size=(5, 14 + (1 if dimension == 2 else 3)))
    steps = 1e-7 * np.eye(variables.size).reshape(-1, *variables.shape)
    expected = [(evaluate(variables + step)[0] - evaluate(variables - step)[0]) / 2e-7 for step in steps]
    np.testing.assert_allclose(evaluate(variables)[1].ravel(), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("weight_count", [2, 9])
@pytest.mark.parametrize("create_warps", [create_clamped_warps, create_periodic_warps])
def test_zeros_give_the_identity_and_every_warp_increases_by_one(create_warps, weight_count, rng):
    family, parameters = create_warps(weight_count), np.linspace(0, 1, 50)
    np.testing.assert_allclose(family(np.zeros(weight_count), parameters), parameters, atol=1e-12)
    warps = family(2 * rng.normal(size=(5, weight_count)), parameters)
    assert (np.diff(warps) > 0).all()
    np.testing.assert_allclose(warps[:, -1] - warps[:, 0], 1)


def test_dynamic_programming_agrees_with_exhaustive_search(rng):
    band, step_count = 6, 4
    first = rng.normal(size=(1, step_count, 2)).astype(np.float32)
    second = rng.normal(size=(1, 2, OVERSAMPLING * step_count + 2 * band)).astype(np.float32)
    weights, transition_costs = rng.random((2, MOVE_COUNT), dtype=np.float32)

    def compute_cost(path):
        moves = np.diff(path) + OVERSAMPLING - 1
        if moves.min() < 0 or moves.max() >= MOVE_COUNT:
            return np.inf
        distances = ((first[0] - second[0].T[band + OVERSAMPLING * np.arange(step_count) + path]) ** 2).sum(axis=1)
        return (weights[moves] * distances[1:] + transition_costs[moves]).sum()

    all_paths = ([0, *inner, 0] for inner in product(range(-band, band + 1), repeat=step_count - 2))
    expected = min(all_paths, key=compute_cost)
    pairs = np.zeros((1, 2), dtype=np.intp)
    costs, paths = find_minimum_cost_paths(first, second, pairs, weights, transition_costs, band, 0)
    assert paths[0].tolist() == expected
    assert costs[0] == pytest.approx(compute_cost(expected), rel=1e-5)


@pytest.mark.parametrize("dimension", [2, 3])
def test_fit_scores_agree_with_the_singular_value_decomposition(rng, dimension):
    matrices = np.eye(dimension) + 0.4 * rng.normal(size=(50, dimension, dimension))
    expected = (compute_nearest_rotation(matrices) * matrices).sum(axis=(1, 2))
    np.testing.assert_allclose(compute_fit_scores(matrices.transpose(1, 2, 0)), expected, rtol=0.02)
