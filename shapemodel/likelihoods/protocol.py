"""The interface of a user's likelihood. `fit` selects its search and sampler by the optional members."""

from typing import NamedTuple, Protocol

import numpy as np

from shapemodel.geometry.arrays import Array, Indices
from shapemodel.registration.solver import Placement, Targets


class Instances(NamedTuple):
    """A batch of c shapes of the model, in the observation's frame.

    Attributes
    ----------
    points : (c, n, d) array
        The shapes' points or, for a likelihood with `sites`, those sites of the model's process.
    scale : (c,) array
        The scale of each pose.
    noise : (c,) array
        The standard deviation of the noise, if it is inferred. Otherwise zero, except in the first stages of the mode
        search, which anneals it.
    """

    points: Array
    scale: Array
    noise: Array


class Likelihood(Protocol):
    """The probability of an observation, given a shape."""

    def log_density(self, instances: Instances) -> Array:
        """Return `log p(observation | instance)`, `(c,)`, up to a constant."""
        ...


class ExtendedLikelihood(Likelihood, Protocol):
    """The optional members of a `Likelihood`. Any subset may be defined.

    Attributes
    ----------
    sites : (m,) integer array
        Only these sites of the model are computed: its n points are followed by its landmarks.
    infers_noise : bool
        Whether `instances.noise` is sampled.
    """

    sites: Indices
    infers_noise: bool

    def gradient(self, instances: Instances) -> Instances:
        """Return the gradient of `log_density` with respect to the points, the log scale and the log noise."""
        ...

    def targets(self, instance: Instances) -> Targets:
        """Return a least-squares problem that has the gradient of `log_density` at this single instance."""
        ...

    def guesses(self, rng: np.random.Generator) -> list[Placement]:
        """Return initial placements for the mode search, the most probable first."""
        ...
