"""Metropolis-Hastings with any proposal: warm up, then draw until the chains converge or reach their limit."""

import numpy as np

from shapemodel.errors import InputError
from shapemodel.parallel import Rng
from shapemodel.sampling.convergence import Chains, Monitor, SamplerSettings, extend_until_converged
from shapemodel.sampling.density import Array, Density, Gaussian, Guide
from shapemodel.sampling.diagnostics import compute_diagnostics
from shapemodel.sampling.proposals import Mixture, ProposalLike


def metropolis_hastings(
    density: Density,
    gaussian: Gaussian,
    proposal: ProposalLike | Mixture,
    settings: SamplerSettings = SamplerSettings(),  # noqa: B008
    *,
    rng: Rng = None,
    monitor: Monitor = np.asarray,
) -> Chains:
    """Sample a density.

    Parameters
    ----------
    density : Density
    gaussian : Gaussian
        An initial approximation of the density, from which the chains start.
    proposal : Proposal, emcee move or Mixture
    settings : SamplerSettings
    rng : seed or Generator
    monitor : function
        Maps states, `(chain, draw, p)`, to the quantities whose convergence is diagnosed, `(chain, draw, q)`.
    """
    from shapemodel.sampling.adaptation import adapt_guide, run_warm_up
    from shapemodel.sampling.emcee_backend import Ensemble

    rng = np.random.default_rng(rng)
    ensemble = Ensemble(Guide(density, gaussian), Mixture(proposal), rng)
    ensemble.states = _draw_initial_states(density, gaussian, max(settings.chain_count, ensemble.min_chain_count), rng)
    run_warm_up(ensemble, settings.warm_up_windows)

    draw_count = min(settings.initial_draw_count, settings.max_step_count)
    states = ensemble.advance(draw_count)
    diagnostics = compute_diagnostics(monitor(states))
    for min_ess in settings.restart_thresholds:
        if not settings.warm_up_windows or diagnostics.ess >= min_ess or settings.max_step_count < 4 * draw_count:
            break
        # Warm-up missed the slowest direction or the dominant mode, of which this longer run has seen more.
        adapt_guide(ensemble, states[:, -draw_count:])
        run_warm_up(ensemble, settings.warm_up_windows[-1:])
        states = ensemble.advance(2 * draw_count)
        diagnostics = compute_diagnostics(monitor(states))
    max_step_count = int(min(settings.max_step_count, settings.max_gradient_count / max(ensemble.step_cost, 1)))
    states, diagnostics = extend_until_converged(ensemble.advance, states, diagnostics, max_step_count, monitor)
    return Chains(states, diagnostics, ensemble.acceptance_rates, ensemble.divergence_count)


def _draw_initial_states(density: Density, gaussian: Gaussian, chain_count: int, rng: np.random.Generator) -> Array:
    """Return draws from `gaussian`, each shrunk toward its centre until its log-density is near a typical draw's."""
    whitened = rng.standard_normal((chain_count, len(gaussian.centre)))
    peak = density.log(gaussian.centre[None])[0]
    if not np.isfinite(peak):
        raise InputError(f"the log-density must be finite at the initial state; got {peak}")
    min_log_density = peak - 10 - 2 * whitened.shape[1]
    while (is_improbable := ~(density.log(gaussian.unwhiten(whitened)) > min_log_density)).any():
        whitened[is_improbable] /= 2
    return gaussian.unwhiten(whitened)
