"""Observations of points, a contour or a partial mesh, without correspondence to the model."""

from dataclasses import dataclass, replace

import numpy as np

from shapemodel.checks.shapes import ShapeLike, as_shape
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.pose import Pose
from shapemodel.likelihoods.curve_distances import build_curve_term
from shapemodel.likelihoods.noise import validate_standard_deviation
from shapemodel.likelihoods.point_distance import RobustDistanceDensity
from shapemodel.likelihoods.point_subsampling import PointSample, subsample_curve, subsample_surface
from shapemodel.likelihoods.product import Observation
from shapemodel.likelihoods.residual_checks import check_coverage, check_residual_correlation
from shapemodel.likelihoods.surface_patches import build_patch_term
from shapemodel.likelihoods.term import BindingContext, LikelihoodTerm, NoiseModel
from shapemodel.model.shape_model import ShapeModel
from shapemodel.registration.decimated_mean import get_decimated_mean
from shapemodel.registration.initialisation.arc_length import initialise_by_arc_length
from shapemodel.registration.initialisation.principal_axes import initialise_by_principal_axes
from shapemodel.registration.solver import Placement
from shapemodel.spatial.closest_points import CellTree, ClosestPoints
from shapemodel.spatial.farthest_point_sampling import select_farthest_points

# The number of independent details in a typical outline or bone; more points would narrow the band falsely.
_EFFECTIVE_POINT_COUNTS = {"curve": 40, "surface": 200}
_COMPLETE_COUNT_FACTOR = 1.5  # for a whole shape, relative to a fragment
_SURFACE_OVERSAMPLING = 2.5  # a surface is sampled on this many times the points, each with a lower weight
_INITIAL_MODE_COUNT = 24
_OUTLIER_DEVIATIONS, _OUTLIER_RADII = 5, 0.03  # an outlier is farther from the most probable shape than both
_MAX_OUTLIER_FRACTION = 0.2  # beyond this, the model does not explain the points


class PointLikelihood(Observation):
    """Points on a new specimen, in any pose and scale, without correspondence. Outliers are ignored.

    Parameters
    ----------
    points : Shape or (m, d) array
        Part of a curve in either direction, unordered points, a point cloud or a partial mesh.
    complete : bool
        Whether the points cover the whole shape, so that the model may not extend beyond them.
    noise : float, optional
        The standard deviation of a point's distance from the shape. By default it is inferred.
    """

    def __init__(self, points: ShapeLike, *, complete: bool = False, noise: float | None = None) -> None:
        self.shape, self.complete = as_shape(points, closed=False), bool(complete)
        self.noise = None if noise is None else validate_standard_deviation(noise)

    def bind(self, model: ShapeModel, context: BindingContext) -> list[LikelihoodTerm]:
        self._validate_model(model)
        site_indices, mean = get_decimated_mean(model)
        count = round(_EFFECTIVE_POINT_COUNTS[mean.kind] * (_COMPLETE_COUNT_FACTOR if self.complete else 1))
        if mean.kind == "curve":
            sample = subsample_curve(self.shape, count, self.complete and mean.closed)
        else:
            sample = subsample_surface(self.shape, round(_SURFACE_OVERSAMPLING * count))
        residual_variance = float(model.process.residual[site_indices].mean())
        noise_model = NoiseModel(self.noise is None, residual_variance, known_variance=(self.noise or 0.0) ** 2)
        density = RobustDistanceDensity(CellTree(mean), sample.points[:count], noise_model, self.complete)
        bound = _BoundPoints(model, sample, density, context.allow_reflection)
        term = LikelihoodTerm(
            density.log_density,
            site_indices,
            noise_model=noise_model,
            observed_points=density.observed,
            compute_targets=density.compute_targets,
            initialise_placements=bound.initialise_placements,
            approximate_locally=bound.approximate_locally,
            correspondence="closest",
        )
        return [term]

    def _validate_model(self, model: ShapeModel) -> None:
        if self.shape.dimension != model.dimension:
            raise InputError(f"the points are {self.shape.dimension}D, but the model is {model.dimension}D")
        if model.reference.kind == "points":
            raise InputError("points without correspondence need a model of a curve or a surface, not of landmarks")
        if (model.reference.kind, model.dimension) == ("surface", 2):
            raise InputError("points without correspondence need a surface in 3D; the model's triangles lie in 2D")
        if (model.reference.kind, self.shape.kind) == ("curve", "surface"):
            raise InputError("the target is a surface, but the model is of a curve")


@dataclass(frozen=True, eq=False)
class _BoundPoints:
    """The subsampled points under one model."""

    model: ShapeModel
    sample: PointSample
    density: RobustDistanceDensity
    allow_reflection: bool

    def initialise_placements(self) -> list[Placement]:
        points, min_count = self.density.observed, self.model.dimension + 2
        if len(points) < min_count:
            raise InputError(f"it takes at least {min_count} points to fix the pose; got {len(points)}")
        placements = self._list_placements(points)
        if self.allow_reflection:
            reflection = Pose.reflection(self.model.dimension)
            reflected = self._list_placements(reflection(points))
            placements += [Placement(reflection @ pose, coefficients) for pose, coefficients in reflected]
        return placements

    def approximate_locally(self, placement: Placement, noise: float) -> LikelihoodTerm:
        """Return the Gaussian term of the inliers. Heavy tails would add minor modes in which an end detaches."""
        (site_indices, mean), density, points = get_decimated_mean(self.model), self.density, self.sample.points
        fitted = mean.with_points(placement.compute_sites(self.model.process)[site_indices])
        closest, scale = density.tree.find_closest(fitted.points, points), np.array(placement.pose.scale)
        deviation, known_deviation = np.sqrt(density.noise_model.compute_variance(scale, np.array([noise, 0])))
        is_inlier = closest.distances <= max(_OUTLIER_DEVIATIONS * deviation, _OUTLIER_RADII * fitted.radius)
        if (outlier_fraction := 1 - is_inlier.mean()) > _MAX_OUTLIER_FRACTION:
            fit_warnings: tuple[str, ...] = (f"{outlier_fraction:.0%} of the points lie far from the shape",)
        else:
            points, closest = points[is_inlier], ClosestPoints(*(values[is_inlier] for values in closest))
            fit_warnings = check_residual_correlation(fitted, points, points - closest.points, known_deviation)
            fit_warnings += check_coverage(fitted, points) if density.complete else ()
        if mean.kind == "curve":
            term = build_curve_term(
                site_indices, fitted, points, density.noise_model, self.sample.trace, complete=density.complete
            )
        else:
            term = build_patch_term(site_indices, fitted, closest, points, density.noise_model)
        weight = len(density.observed) / len(self.sample.points)
        return replace(term, likelihood_weight=weight, fit_warnings=fit_warnings)

    def _list_placements(self, points: Array) -> list[Placement]:
        (site_indices, mean), placements = get_decimated_mean(self.model), []
        options = {"complete": self.density.complete, "rigid": self.model.rigid}
        if mean.kind == "curve":
            process = self.model.process[site_indices].select_leading_modes(_INITIAL_MODE_COUNT)
            placements = initialise_by_arc_length(process, mean, points, self.sample.parameters, **options)
        if not self.sample.is_order_known:
            poses = initialise_by_principal_axes(mean, points[select_farthest_points(points, len(points))], **options)
            placements += [Placement(pose, np.zeros(0)) for pose in poses]
        return placements
