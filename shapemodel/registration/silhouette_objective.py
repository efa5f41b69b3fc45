"""The cost of a surface under observed silhouettes, and its minimisation over pose and coefficients."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.imaging.silhouette import Silhouette
from shapemodel.model.process import GaussianProcess
from shapemodel.registration.contour_matching import MeshEdges, match_contour
from shapemodel.registration.iteration import Iterate, run_gauss_newton
from shapemodel.registration.solver import Placement, Targets
from shapemodel.registration.targets import concatenate_targets

_DEGREES_OF_FREEDOM = 4.0  # of the Student-t residuals, so that a segmentation error or an occluder has little effect
_INDEPENDENT_POINT_COUNT = 50  # in one view: neighbouring contour residuals are strongly correlated
_MISFIT_FACTOR = 2.5  # noise over mean absolute residual: 1.25 if Gaussian, doubled because the residuals are fitted

type Stage = tuple[float, int | None, int]
"""A multiplier of the noise, the number of modes (None: all), and the number of Gauss-Newton steps."""


class TangentResiduals(NamedTuple):
    """The signed pixel distances of m projected sites from fixed contour tangents, in units of the noise.

    The residual of a site X is `(numerators · (X, 1)) / (denominators · (X, 1))`, with both arrays `(m, 4)`. The
    residuals are Gaussian with `precisions`, `(m,)`.
    """

    sites: BarycentricPoints
    numerators: Array
    denominators: Array
    precisions: Array

    def compute_residuals(self, points: Array) -> Array:
        """Return the residuals `(..., m)` of the sites at `points`, `(..., m, 3)`."""
        return np.asarray(_apply_rows(self.numerators, points) / _apply_rows(self.denominators, points))

    def compute_log_density(self, points: Array) -> Array:
        return np.asarray(-(self.compute_residuals(points) ** 2) @ self.precisions / 2)

    def compute_gradient(self, points: Array) -> Array:
        residuals, jacobian = self._linearise(points)
        return np.asarray(-(self.precisions * residuals)[..., None] * jacobian)

    def compute_targets(self, points: Array) -> Targets:
        """Return the least-squares problem that is linearised at `points`, `(m, 3)`."""
        residuals, jacobian = self._linearise(points)
        target_points = points - (residuals / np.vecdot(jacobian, jacobian))[:, None] * jacobian
        return Targets(*self.sites, target_points, (np.sqrt(self.precisions)[:, None] * jacobian)[:, None])

    def reweight_points(self, points: Array) -> tuple[TangentResiduals, float]:
        """Return the Gaussian with the gradient of Student-t residuals at `points`, and the Student-t cost there."""
        ratios = self.compute_residuals(points) ** 2 / _DEGREES_OF_FREEDOM
        precisions = self.precisions * (1 + 1 / _DEGREES_OF_FREEDOM) / (1 + ratios)
        cost = (_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(ratios) @ self.precisions
        return self._replace(precisions=precisions), float(cost)

    def _linearise(self, points: Array) -> tuple[Array, Array]:
        depths = _apply_rows(self.denominators, points)
        residuals = _apply_rows(self.numerators, points) / depths
        return residuals, (self.numerators[:, :3] - residuals[..., None] * self.denominators[:, :3]) / depths[..., None]


def _apply_rows(rows: Array, points: Array) -> Array:
    """Return the product of each of `rows`, `(m, 4)`, with its point of `points`, `(..., m, 3)`, made homogeneous."""
    return np.asarray(sum(rows[:, axis] * points[..., axis] for axis in range(3)) + rows[:, 3])


@dataclass(frozen=True, eq=False)
class SilhouetteObjective:
    """The silhouettes of one specimen, as a cost on the vertices of `mesh`.

    Attributes
    ----------
    noise : (view_count,) array
        The standard deviation of a residual in each view, in pixels.
    prior_targets : Targets, optional
        A Gaussian prior on what the views do not determine.
    """

    silhouettes: list[Silhouette]
    mesh: MeshEdges
    noise: Array
    prior_targets: Targets | None = None

    def match_surface(self, points: Array, noise_multiplier: float = 1.0) -> TangentResiduals | None:
        """Match the surface `points`, `(n, 3)`, to all silhouettes. Return None if some view does not show it."""
        columns = []
        for silhouette, noise in zip(self.silhouettes, noise_multiplier * self.noise, strict=True):
            if (matches := match_contour(points, self.mesh, silhouette)) is None:
                return None
            sites, pixels, normals, weights = matches
            matrix = silhouette.camera.matrix
            numerators = np.column_stack([normals, -np.vecdot(normals, pixels)]) @ matrix / noise
            columns.append(
                (*sites, numerators, np.tile(matrix[2], (len(pixels), 1)), _INDEPENDENT_POINT_COUNT * weights)
            )
        vertices, barycentric_weights, *rows = map(np.concatenate, zip(*columns, strict=True))
        return TangentResiduals(BarycentricPoints(vertices, barycentric_weights), *rows)

    def evaluate_surface(self, points: Array, noise_multiplier: float = 1.0) -> tuple[Targets, float]:
        """Return the targets and the cost of the surface `points`. The cost is infinite if a view does not show it."""
        if (residuals := self.match_surface(points, noise_multiplier)) is None:
            return Targets(*BarycentricPoints.from_vertices(np.arange(1)), points[:1], np.zeros((1, 1, 3))), np.inf
        sites = residuals.sites.interpolate(points)
        residuals, cost = residuals.reweight_points(sites)
        targets = residuals.compute_targets(sites)
        if (prior := self.prior_targets) is None:
            return targets, cost
        offsets = BarycentricPoints(*prior[:2]).interpolate(points) - prior.points
        prior_cost = np.sum(np.matvec(prior.whitening, offsets) ** 2) / 2
        return concatenate_targets([targets, prior]), cost + prior_cost

    def minimise_cost(
        self, process: GaussianProcess, start: Placement, stages: list[Stage], **constraints: bool
    ) -> Iterate:
        """Run `stages` from `start`, matching anew at every step. `constraints` are those of `run_gauss_newton`."""
        for stage in stages:
            iterate = self._run_stage(process, start, stage, constraints)
            start = iterate.placement
        return iterate

    def estimate_noise(
        self, process: GaussianProcess, start: Placement, **constraints: bool
    ) -> tuple[SilhouetteObjective, Iterate]:
        """Return the objective with its noise raised to the misfit of the optimum near `start`, and its optimum.

        A specimen that the model explains less well thereby gets a wider posterior.
        """
        iterate = self.minimise_cost(process, start, [(1, None, 3)], **constraints)
        points = iterate.placement.compute_sites(process)
        if (matched := self.match_surface(points)) is None:
            return self, iterate
        residuals = matched.compute_residuals(matched.sites.interpolate(points))
        misfit = _MISFIT_FACTOR * np.average(np.abs(residuals), weights=matched.precisions)
        objective = replace(self, noise=max(1, misfit) * self.noise)
        return objective, objective.minimise_cost(process, iterate.placement, [(1, None, 2)], **constraints)

    def _run_stage(
        self, process: GaussianProcess, start: Placement, stage: Stage, constraints: dict[str, bool]
    ) -> Iterate:
        noise_multiplier, mode_count, step_count = stage
        process = process if mode_count is None else process.select_leading_modes(mode_count)

        def evaluate_placement(placement: Placement) -> tuple[Targets, float]:
            return self.evaluate_surface(placement.compute_sites(process), noise_multiplier)

        return run_gauss_newton(process, start, evaluate_placement, step_count, **constraints)
