"""Metropolis-Hastings for any density: proposals, warm-up and convergence diagnostics."""

from shapemodel.sampling.convergence import Chains, SamplerSettings
from shapemodel.sampling.density import Density, Gaussian, Guide
from shapemodel.sampling.diagnostics import Diagnostics, compute_diagnostics
from shapemodel.sampling.hamiltonian import Hamiltonian
from shapemodel.sampling.metropolis import metropolis_hastings
from shapemodel.sampling.proposals import CrankNicolson, Independence, Mixture, Proposal, RandomWalk

__all__ = [
    "Chains",
    "CrankNicolson",
    "Density",
    "Diagnostics",
    "Gaussian",
    "Guide",
    "Hamiltonian",
    "Independence",
    "Mixture",
    "Proposal",
    "RandomWalk",
    "SamplerSettings",
    "compute_diagnostics",
    "metropolis_hastings",
]
