from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

import shapemodel as sm
from shapemodel.alignment.aligned_set import align_specimens
from shapemodel.calibration.folds import split_folds, train_fold_processes
from shapemodel.calibration.hyperparameters import (
    build_leave_out_batches,
    compute_leave_out_density,
    select_hyperparameters,
)
from shapemodel.kernels import Gaussian, Matern

ANGLES = np.linspace(0, 2 * np.pi, 30, endpoint=False)
OVAL = sm.Shape.curve(np.column_stack([20 * np.cos(ANGLES), 10 * np.sin(ANGLES)]), closed=True)
PRIOR = sm.prior_model(OVAL, Matern(8, 0.6), share=1)


def align_shapes(shapes):
    return align_specimens([f"{index:03}" for index in range(len(shapes))], np.array(shapes), OVAL.cells)


@pytest.mark.parametrize("sizes", [[1] * 9, [1, 2, 2, 7]])
def test_closed_form_equals_the_density_under_a_model_of_the_other_groups(rng, sizes):
    values = rng.normal(size=(sum(sizes), 4))
    values -= values.mean(axis=0)
    groups, added_covariance = np.split(np.arange(len(values)), np.cumsum(sizes)[:-1]), np.diag([0.1, 0.2, 0.3, 0.4])
    actual = [
        compute_leave_out_density(values.T @ values, added_covariance, 1.7, batch).log_densities.ravel()
        for batch in build_leave_out_batches(values, groups)
    ]
    training = [np.delete(values, indices, axis=0) for indices in groups]
    expected = [
        np.atleast_1d(
            stats.multivariate_t.logpdf(
                values[indices], remaining.mean(axis=0), 1.7 * np.cov(remaining.T) + added_covariance, df=4
            )
        )
        for indices, remaining in zip(groups, training, strict=True)
    ]
    assert np.ptp(np.concatenate(actual) - np.concatenate(expected)) < 1e-5


def test_cost_gradient_matches_finite_differences(rng, monkeypatch):
    def compare_gradients(compute_cost, start, **options):
        start = start + np.array([0.3, -0.5, 0.2, -2])
        expected = optimize.approx_fprime(start, lambda logs: compute_cost(logs)[0], 1e-6)
        np.testing.assert_allclose(compute_cost(start)[1], expected, rtol=1e-3, atol=1e-3)
        return optimize.OptimizeResult(x=start)

    monkeypatch.setattr(optimize, "minimize", compare_gradients)
    examples = replace(align_shapes(PRIOR.sample(8, rng)), individuals=tuple("aaabbcde"))
    assert select_hyperparameters(examples).inflation == pytest.approx(np.exp(0.3))


def test_noiseless_low_rank_examples_are_not_inflated(rng):
    assert 0.6 < select_hyperparameters(align_shapes(PRIOR.truncate(8).sample(200, rng))).inflation < 1.4


def test_selection_recovers_the_added_noise(rng):
    shapes = np.array(PRIOR.sample(25, rng)) + 0.2 * rng.normal(size=(25, 30, 2))
    assert select_hyperparameters(align_shapes(shapes)).noise == pytest.approx(0.2, rel=0.2)


def test_replicates_of_one_individual_are_held_out_together(rng):
    examples = align_shapes(np.repeat(PRIOR.sample(6, rng), 4, axis=0) + 0.01 * rng.normal(size=(24, 30, 2)))
    grouped = select_hyperparameters(replace(examples, individuals=tuple(np.repeat(list("abcdef"), 4))))
    assert 0.3 < grouped.deviation < 1.2
    assert select_hyperparameters(examples).deviation < 0.1


def test_default_model_covers_new_specimens_and_plain_pca_does_not(rng):
    examples = align_shapes(PRIOR.sample(10, rng))
    new = align_specimens(
        ["new"] * 60, np.array(PRIOR.sample(60, rng)), OVAL.cells, target_points=examples.mean.points
    ).points

    def compute_coverage(model):
        fits = [model.posterior({point: shape[point] for point in range(0, 30, 5)}, 0.01) for shape in new]
        errors = np.array([(fit.mean.points - shape) ** 2 for fit, shape in zip(fits, new, strict=True)])
        is_covered = errors < 2.706 * np.einsum("ndd->nd", fits[0].pointwise_covariance)
        return is_covered[:, np.arange(30) % 5 > 0].mean()

    assert compute_coverage(sm.build_model(examples, pca=True)) < 0.3
    assert 0.83 < compute_coverage(sm.build_model(examples)) < 0.97


def test_folds_are_contiguous_by_id_and_never_split_an_individual(rng):
    examples = replace(align_shapes(PRIOR.sample(8, rng)), ids=tuple("hgfedcba"))
    assert [held_out.tolist() for _, held_out in split_folds(examples)] == [[6, 7], [4, 5], [2, 3], [0, 1]]
    by_individual = split_folds(replace(examples, individuals=tuple("xyzxyzxy")))
    assert [held_out.tolist() for _, held_out in by_individual] == [[0, 3, 6], [1, 4, 7], [2, 5]]
    assert all(sorted([*training, *held_out]) == list(range(8)) for training, held_out in by_individual)


def test_fold_process_has_the_covariance_of_the_training_folds(rng):
    model = sm.build_model(align_shapes(PRIOR.sample(12, rng))).with_landmarks({"a": OVAL.points[0]})
    hyperparameters, sites = model.hyperparameters, np.array([0, 7, 19])
    smooth = Matern(hyperparameters.length, hyperparameters.deviation)(*[model.mean.points[sites]] * 2)
    for site_indices, indices in [(None, sites), (sites, slice(None))]:
        folds = train_fold_processes(model, 8, site_indices)
        assert [len(held_out) for _, held_out in folds] == [2] * 4
        process, training = folds[0][0][indices], model.examples.sites[3:, sites].reshape(9, -1)
        factor = process.factor.reshape(6, -1)
        assert np.allclose(process.mean.ravel(), training.mean(axis=0))
        assert np.allclose(
            factor @ factor.T, hyperparameters.inflation * np.cov(training.T) + np.kron(smooth, np.eye(2))
        )
    assert {(process.rank, len(process.mean)) for process, _ in train_fold_processes(model.truncate(5))} == {(5, 31)}


def test_no_fold_processes_without_enough_examples_or_after_a_covariance_change(rng):
    model = sm.build_model(align_shapes(PRIOR.sample(8, rng)))
    small_model = sm.build_model(align_shapes(PRIOR.sample(3, rng)))
    for other in (PRIOR, small_model, model.posterior({0: (20, 0)}), model.with_kernel(Gaussian(5))):
        assert train_fold_processes(other, 10) == []
