"""The heavy-tailed likelihood of points by their distances from a shape, which the mode search maximises."""

from dataclasses import dataclass, field

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.cells import compute_cell_measures
from shapemodel.likelihoods.noise import StudentT
from shapemodel.likelihoods.protocol import Instances
from shapemodel.likelihoods.term import NoiseModel
from shapemodel.registration.solver import Targets
from shapemodel.registration.targets import build_closest_point_targets
from shapemodel.spatial.closest_points import CellTree, ClosestPoints

_STUDENT_T = StudentT()


@dataclass(eq=False)
class RobustDistanceDensity:
    """The objective of the mode search: points `observed`, `(m, d)`, at Student-t distances from the cells of `tree`.

    If `complete`, each point is uniform on the shape, so its density is divided by the shape's length or area.
    Otherwise the fragment as a whole is: its two ends on a curve, or its centre on a surface.
    """

    tree: CellTree
    observed: Array
    noise_model: NoiseModel
    complete: bool
    _last_match: tuple[Instances, ClosestPoints] | None = field(default=None, init=False)

    @property
    def codimension(self) -> int:
        return int(self.observed.shape[1] + 1 - self.tree.cells.shape[1])

    def log_density(self, instances: Instances) -> Array:
        variances = self.noise_model.compute_variance(instances.scale, instances.noise)
        squared_residuals = self._match(instances).distances ** 2 / variances[:, None]
        point_count, is_curve = len(self.observed), self.tree.cells.shape[1] == 2
        log_measures = np.log(compute_cell_measures(instances.points, self.tree.cells).sum(axis=1))
        log_normalisers = point_count * self.codimension / 2 * np.log(variances)
        log_normalisers += (point_count if self.complete else 2 if is_curve else 1) * log_measures
        log_kernels = _STUDENT_T.log_density(squared_residuals, self.codimension).sum(axis=1)
        return np.asarray(log_kernels - log_normalisers)

    def compute_targets(self, instance: Instances) -> Targets:
        closest = ClosestPoints(*[values[0] for values in self._match(instance)])
        variance = self.noise_model.compute_variance(instance.scale, instance.noise)
        precisions = _STUDENT_T.compute_weights(closest.distances**2 / variance, self.codimension) / variance
        return build_closest_point_targets(instance.points[0], closest, self.observed, np.sqrt(precisions))

    def _match(self, instances: Instances) -> ClosestPoints:
        """Return the closest points. The search asks for the density and the targets of the same instance in turn."""
        if self._last_match is None or self._last_match[0] is not instances:
            self._last_match = instances, self.tree.track_closest(instances.points, self.observed)
        return self._last_match[1]
