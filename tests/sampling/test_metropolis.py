from dataclasses import dataclass, replace

import emcee
import numpy as np
import pytest
from scipy import stats

from shapemodel import InputError
from shapemodel.sampling import (
    CrankNicolson,
    Density,
    Gaussian,
    Hamiltonian,
    Independence,
    Mixture,
    RandomWalk,
    SamplerSettings,
    metropolis_hastings,
)
from shapemodel.sampling.independence_sampler import StudentTDistribution, run_independence_sampler
from shapemodel.sampling.laplace import fit_laplace
from shapemodel.sampling.stratified_proposal import StratifiedDistribution

SHEAR = np.array([[1.0, 0, 0], [0.4, 0.5, 0], [-1, 1, 3]])
INVERSE_SHEAR = np.linalg.inv(SHEAR)
# Three independent logarithms of Gamma(3) variables, sheared: skewed, correlated, and of known distribution.
SKEWED_DENSITY = Density(
    log=lambda x: (3 * (x @ INVERSE_SHEAR.T) - np.exp(x @ INVERSE_SHEAR.T)).sum(axis=1),
    gradient=lambda x: (3 - np.exp(x @ INVERSE_SHEAR.T)) @ INVERSE_SHEAR,
    blocks={"first": slice(0, 1), "rest": slice(1, 3)},
)
INITIAL_GAUSSIAN = Gaussian(SHEAR @ np.ones(3), 0.8 * SHEAR)
SETTINGS = SamplerSettings(chain_count=16, warm_up_windows=(50, 100, 50), initial_draw_count=400, max_step_count=20_000)


@dataclass(frozen=True)
class BiasedProposal:
    """Independent draws from a narrow, displaced Gaussian, with the correct Hastings term."""

    def propose(self, states, guide, rng):
        biased = Gaussian(guide.gaussian.unwhiten(np.ones(3)), 0.5 * guide.gaussian.factor)
        whitened = rng.standard_normal(states.shape)
        return biased.unwhiten(whitened), ((whitened**2).sum(axis=1) - (biased.whiten(states) ** 2).sum(axis=1)) / 2


def assert_follows_skewed_density(chains):
    assert chains.diagnostics.converged
    for column in (np.concatenate(chains.states) @ INVERSE_SHEAR.T).T:
        assert stats.kstest(column, stats.loggamma(3).cdf).statistic < 1.8 / np.sqrt(chains.diagnostics.ess)


@pytest.mark.parametrize(
    "proposal",
    [
        RandomWalk(),
        Independence(),
        CrankNicolson(),
        Hamiltonian(),
        Mixture(RandomWalk("first"), RandomWalk("rest")),
        Mixture((BiasedProposal(), 2), Independence()),
        Mixture(emcee.moves.DEMove(), Independence()),
    ],
)
def test_proposal_leaves_density_invariant(proposal):
    assert_follows_skewed_density(metropolis_hastings(SKEWED_DENSITY, INITIAL_GAUSSIAN, proposal, SETTINGS, rng=0))


def test_independence_sampler_extends_run_until_converged(rng):
    distribution = StudentTDistribution(Gaussian(np.zeros(3), SHEAR), Independence())
    chains = run_independence_sampler(SKEWED_DENSITY.log, distribution, SamplerSettings(8, (50,), 100), rng)
    assert chains.states.shape[1] > 100
    assert_follows_skewed_density(chains)


def test_step_sizes_are_tuned_to_target_acceptance_rates():
    mixture = Mixture(Mixture(RandomWalk(), RandomWalk(acceptance=0.7)), (BiasedProposal(), 0.5))
    acceptance = metropolis_hastings(SKEWED_DENSITY, INITIAL_GAUSSIAN, mixture, SETTINGS, rng=0).acceptance
    assert list(acceptance) == ["RandomWalk", "RandomWalk 2", "BiasedProposal"]
    np.testing.assert_allclose(list(acceptance.values())[:2], [0.25, 0.7], atol=0.08)
    assert acceptance["BiasedProposal"] < 0.2


@pytest.mark.parametrize(("narrow_deviation", "seed"), [(0.1, 0), (0.1, 1), (0.3, 0)])
def test_mixture_of_wide_and_narrow_mode_has_correct_mass_or_is_unconverged(narrow_deviation, seed):
    centre = np.eye(6)[0]

    def compute_components(states):
        narrow = -((states - centre) ** 2).sum(axis=-1) / (2 * narrow_deviation**2) - 6 * np.log(narrow_deviation)
        return np.log(0.9) - (states**2).sum(axis=-1) / 2, np.log(0.1) + narrow

    density, settings = Density(lambda x: np.logaddexp(*compute_components(x))), SETTINGS._replace(max_step_count=3000)
    chains = metropolis_hastings(density, Gaussian(centre, 0.15 * np.eye(6)), RandomWalk(), settings, rng=seed)
    wide, narrow = compute_components(chains.states)
    assert not chains.diagnostics.converged or np.mean(narrow > wide) == pytest.approx(0.1, abs=0.05)


def test_divergent_trajectories_are_counted_and_rejected():
    quartic = Density(lambda x: -(x**4).sum(axis=1), lambda x: -4 * x**3)
    settings, gaussian = SamplerSettings(4, (), 200, 200), Gaussian(np.zeros(2), 6 * np.eye(2))
    unstable = metropolis_hastings(quartic, gaussian, Hamiltonian(), settings, rng=0)
    assert unstable.divergence_count > 50
    assert np.abs(unstable.states).max() < 2.5
    assert metropolis_hastings(quartic, Gaussian(np.zeros(2), 0.3 * np.eye(2)), Hamiltonian(), settings, rng=0)[3] == 0


def test_seed_determines_result():
    settings = SamplerSettings(4, (20,), 20, 20)
    first, repeated, other = (
        metropolis_hastings(SKEWED_DENSITY, INITIAL_GAUSSIAN, Independence(), settings, rng=seed) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first.states, repeated.states)
    assert not np.array_equal(first.states, other.states)


def test_proposal_with_nan_density_is_rejected():
    gamma = Density(lambda x: np.where(x[:, 0] > 0, np.log(abs(x[:, 0])) - x[:, 0], np.nan))
    chains = metropolis_hastings(gamma, Gaussian(np.ones(1), np.eye(1)), Independence(), SETTINGS, rng=0)
    assert chains.states.min() > 0
    assert chains.states.mean() == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    ("proposal", "message"),
    [
        (Hamiltonian(), "gradient"),
        (RandomWalk("rst"), "nearest is 'rest'"),
        (emcee.moves.DESnookerMove(), "DESnookerMove"),
        (Mixture(RandomWalk(), emcee.moves.DESnookerMove()), "DESnookerMove"),
        ("hamiltonian", "must have a method `propose`"),
    ],
)
def test_unusable_proposal_raises_input_error(proposal, message):
    with pytest.raises(InputError, match=message):
        metropolis_hastings(replace(SKEWED_DENSITY, gradient=None), INITIAL_GAUSSIAN, proposal, SETTINGS)


def test_laplace_approximation_has_mode_and_curvature():
    gaussian = fit_laplace(SKEWED_DENSITY.log, Gaussian(np.full(3, -2.0), 0.1 * np.eye(3)))
    np.testing.assert_allclose(INVERSE_SHEAR @ gaussian.centre, np.log(3), atol=0.03)
    np.testing.assert_allclose(INVERSE_SHEAR @ gaussian.covariance @ INVERSE_SHEAR.T, np.eye(3) / 3, atol=0.05)


def test_stratified_proposal_samples_funnel_almost_independently(rng):
    def compute_log_density(x):
        return -(x[:, 2] ** 2) / 2 - (x[:, :2] ** 2).sum(axis=1) / np.exp(x[:, 2]) ** 2 / 2 - 2 * x[:, 2]

    mode = fit_laplace(compute_log_density, Gaussian(np.zeros(3), np.eye(3)))
    distribution = StratifiedDistribution.from_density(compute_log_density, mode)
    chains = run_independence_sampler(compute_log_density, distribution, SamplerSettings(32, (10,), 200, 200), rng)
    x, _, log_deviation = np.concatenate(chains.states).T
    assert chains.diagnostics.ess > len(x) / 2
    for standardised in (log_deviation, x / np.exp(log_deviation)):
        assert stats.kstest(standardised, "norm").statistic < 1.8 / np.sqrt(chains.diagnostics.ess)
