"""The Gaussian likelihood of fixed least-squares targets: the linearised form of any observation."""

from typing import Any

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.likelihoods.protocol import Instances
from shapemodel.likelihoods.term import LikelihoodTerm
from shapemodel.registration.solver import Targets


def build_gaussian_term(targets: Targets, **term_fields: Any) -> LikelihoodTerm:
    """Return the term `−½ Σᵢ |Wᵢ (xᵢ − yᵢ)|²` of `targets`, whose vertices index the sites of the model's process.

    `term_fields` are further fields of `LikelihoodTerm`.
    """
    precisions = targets.whitening.mT @ targets.whitening
    site_targets = Targets(*BarycentricPoints.from_vertices(np.arange(len(targets.points))), *targets[2:])

    def compute_point_gradient(points: Array) -> Array:
        return np.asarray(((targets.points - points).swapaxes(0, 1) @ precisions).swapaxes(0, 1))

    def compute_log_density(instances: Instances) -> Array:
        offsets = instances.points - targets.points
        return np.asarray(np.einsum("cmd,cmd->c", compute_point_gradient(instances.points), offsets) / 2)

    def compute_gradient(instances: Instances) -> Instances:
        zeros = np.zeros(len(instances.points))
        return Instances(compute_point_gradient(instances.points), zeros, zeros)

    return LikelihoodTerm(
        compute_log_density,
        targets.vertices,
        targets.shares,
        gradient=compute_gradient,
        compute_targets=lambda _: site_targets,
        **term_fields,
    )
