"""The posterior of one target: a model, its bound likelihood terms, and the prior with its defaults resolved."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shapemodel.errors import InputError
from shapemodel.fitting.prior import TYPICAL_NOISE, Prior
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.pose import Pose
from shapemodel.likelihoods.product import Product
from shapemodel.likelihoods.protocol import Instances
from shapemodel.likelihoods.term import BindingContext, LikelihoodTerm
from shapemodel.model.process import GaussianProcess
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.solver import Placement, Targets
from shapemodel.registration.targets import concatenate_targets


class Candidate(NamedTuple):
    """A local optimum: its placement, the `noise` of each term, and the Laplace estimate of its mass."""

    placement: Placement
    noise: Array
    log_marginal_likelihood: float = -np.inf


@dataclass(frozen=True, eq=False)
class Problem:
    """The posterior of one target.

    Attributes
    ----------
    pose : Pose, optional
        The pose, if it is known.
    scale, scale_spread, noise_spread : float
        As in `Prior`.
    noise : (term_count,) array
        The typical noise of each term, in its own units.
    """

    model: ShapeModel
    terms: list[LikelihoodTerm]
    pose: Pose | None
    scale: float
    scale_spread: float
    noise: Array
    noise_spread: float

    @cached_property
    def radius(self) -> float:
        """The radius of the model's mean, in the model's units."""
        return self.model.mean.radius

    @cached_property
    def process(self) -> GaussianProcess:
        """The model's process at the sites of all terms, one term after another."""
        parts = [term.select_sites(self.model.process) for term in self.terms]
        mean, basis, residual = map(np.concatenate, zip(*((p.mean, p.basis, p.residual) for p in parts), strict=True))
        return GaussianProcess(mean, basis, self.model.variances, residual)

    @cached_property
    def site_slices(self) -> list[slice]:
        """The sites of each term in `process`."""
        offsets = np.cumsum([0, *(len(term.site_indices) for term in self.terms)]).tolist()
        return [slice(start, stop) for start, stop in pairwise(offsets)]

    @cached_property
    def infers_noise(self) -> Array:
        """Whether the noise of each term is inferred, `(term_count,)`."""
        return np.array([term.noise_model.is_inferred for term in self.terms])

    @property
    def has_all_targets(self) -> bool:
        return all(term.compute_targets for term in self.terms)

    @property
    def has_any_targets(self) -> bool:
        return any(term.compute_targets for term in self.terms)

    def split_instances(self, points: Array, scale: Array, noise: Array) -> list[Instances]:
        """Return each term's view of the sites `points`, `(c, m, d)`, with `scale`, `(c,)`, and `noise`, `(c, j)`."""
        return [Instances(points[:, sites], scale, noise[:, index]) for index, sites in enumerate(self.site_slices)]

    def instantiate(
        self, placement: Placement, noise: Array, process: GaussianProcess | None = None
    ) -> list[Instances]:
        """Return each term's view of `placement` of `process`, by default the problem's, with `noise`, `(j,)`."""
        points = placement.compute_sites(process or self.process)
        return self.split_instances(points[None], np.array([placement.pose.scale]), noise[None])

    def compute_log_likelihood(self, instances: list[Instances]) -> Array:
        pairs = zip(self.terms, instances, strict=True)
        return np.asarray(sum(term.likelihood_weight * term.log_density(view) for term, view in pairs))

    def compute_targets(self, instance: list[Instances]) -> Targets:
        """Return the weighted targets of all terms that have some, on the sites of `process`."""
        target_sets = []
        for term, view, sites in zip(self.terms, instance, self.site_slices, strict=True):
            if term.compute_targets:
                vertices, weights, points, whitening = term.compute_targets(view)
                target_sets.append(
                    Targets(vertices + sites.start, weights, points, term.likelihood_weight**0.5 * whitening)
                )
        return concatenate_targets(target_sets)

    def approximate_locally(self, candidate: Candidate) -> Problem:
        """Return the problem to sample around `candidate`."""
        if not any(term.approximate_locally for term in self.terms):
            return self
        terms = [
            term.approximate_locally(candidate.placement, noise) if term.approximate_locally else term
            for term, noise in zip(self.terms, candidate.noise.tolist(), strict=True)
        ]
        return replace(self, terms=terms)


def build_problem(
    model: ShapeModel, observation: Product, prior: Prior, context: BindingContext
) -> tuple[Problem, list[Placement]]:
    """Return the problem of `observation`, and the initial placements for its mode search."""
    terms = observation.bind(model, context)
    placements = _collect_placements(terms, context)
    if context.pose is None and _has_shared_gauge(terms):
        gauges = [term.build_gauge(placements[0]) for term in terms if term.build_gauge]
        terms = [*terms, max(gauges, key=lambda gauge: gauge.resample_gauge is not None)]
    scale = prior.scale or placements[0].pose.scale
    radii = [term.noise_model.radius or scale * model.mean.radius for term in terms]
    noise = np.array([prior.noise or TYPICAL_NOISE * radius for radius in radii])
    return Problem(model, terms, context.pose, scale, prior.scale_spread, noise, prior.noise_spread), placements


def _has_shared_gauge(terms: list[LikelihoodTerm]) -> bool:
    """Return whether all `terms` leave the same depth unobserved. Otherwise, one determines it for the others."""
    viewpoints = [term.viewpoint for term in terms if term.build_gauge and term.viewpoint is not None]
    return len(viewpoints) == len(terms) and np.linalg.matrix_rank(viewpoints, rtol=1e-6) == 1


def _collect_placements(terms: list[LikelihoodTerm], context: BindingContext) -> list[Placement]:
    placements, failures = [], []
    if context.start is not None:
        placements.append(Placement(context.start, np.zeros(0)))
    for term in terms:
        if term.initialise_placements and (context.start is None or not term.needs_annealing):
            try:
                placements += term.initialise_placements()
            except InputError as error:
                failures.append(str(error))
    if context.pose is not None:
        coefficient_sets = [placement.coefficients for placement in placements if placement.coefficients.any()]
        return [Placement(context.pose, coefficients) for coefficients in [np.zeros(0), *coefficient_sets]]
    if not placements:
        hint = "this likelihood cannot find the pose: give `pose=` if it is known, or `start=` to infer it from there"
        raise InputError("; ".join(failures) or hint)
    return placements
