"""The result of a fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shapemodel.calibration.band_scaling import CALIBRATION_LEVEL
from shapemodel.checks.arguments import validate_callable, validate_integer, validate_number
from shapemodel.errors import create_unknown_name_error
from shapemodel.fitting.bands import Band, compute_pointwise_half_widths, compute_simultaneous_half_widths
from shapemodel.fitting.draw_distances import compute_exact_distances, estimate_distances
from shapemodel.fitting.posterior_mode import PosteriorMode
from shapemodel.fitting.state_space import Draws
from shapemodel.formatting import format_table
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.measures import MEASURES, compute_enclosed_volumes
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.likelihoods.product import ObservationLike, Product
from shapemodel.mesh.topology import is_closed_surface
from shapemodel.model.shape_model import ShapeModel

if TYPE_CHECKING:
    from xarray import DataTree

_DRAW_COUNT = 400  # the effective sample size of a fit that has just converged


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """The result of `fit`. Shapes are in the observation's frame, and draws and bands are calibrated.

    Attributes
    ----------
    model : ShapeModel
    observation : Product
    observed : (m, d) array
        The points that were fitted, for figures.
    placements : tuple of PosteriorMode
        The distinct modes, the most probable first. Means, `pose` and `chains` are those of the first; draws, bands
        and intervals cover all.
    refit : function
        Fits another observation with the options of this fit.
    metadata : mapping
        What the likelihood terms record about the observation, such as the grid of an image.
    """

    model: ShapeModel
    observation: Product
    observed: Array
    placements: tuple[PosteriorMode, ...]
    refit: Callable[[ShapeModel, ObservationLike], Posterior]
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def mean(self) -> Shape:
        return self._reference.with_points(self.placements[0].compute_mean(self.model.process, self._vertices))

    @property
    def most_probable(self) -> Shape:
        points = self.placements[0].map_placement.compute_sites(self.model.process[self._vertices])
        return self._reference.with_points(points)

    @property
    def landmarks(self) -> Landmarks:
        """All named points of the model, with their mean positions and covariances."""
        if not self.model.names:
            return self.model.landmarks
        sites = slice(len(self.model.reference), None)
        mean = self.placements[0].compute_mean(self.model.process, sites)
        offsets = np.moveaxis(np.concatenate(self._select_draws(sites, _DRAW_COUNT)) - mean, 0, 1)
        return Landmarks(self.model.names, mean, offsets.mT @ offsets / _DRAW_COUNT)

    @property
    def chains(self) -> Draws:
        """The uncalibrated draws of rotation, translation, scale, noise and coefficients, as `(chain, draw, …)`."""
        return self.placements[0].chains

    @cached_property
    def pose(self) -> Pose:
        """The mean pose, from the model's frame to the observation's. Its rotation includes any reflection."""
        return self.chains.compute_mean_placement().pose

    @property
    def noise(self) -> list[float]:
        """The median standard deviation of each observation whose noise was inferred."""
        return [float(value) for value in np.median(self.chains.noise, axis=(0, 1)) if value]

    @property
    def r_hat(self) -> float:
        return max(mode.diagnostics.r_hat for mode in self.placements)

    @property
    def ess(self) -> float:
        """The smallest bulk effective sample size."""
        return min(mode.diagnostics.ess for mode in self.placements)

    @property
    def tail_ess(self) -> float:
        """The smallest effective sample size of the 5% and 95% quantiles."""
        return min(mode.diagnostics.tail_ess for mode in self.placements)

    @property
    def divergences(self) -> int:
        """The number of Hamiltonian trajectories after warm-up whose energy diverged; they were rejected."""
        return sum(mode.divergence_count for mode in self.placements)

    @property
    def converged(self) -> bool:
        """Whether the object was found, and R-hat < 1.01 and bulk ESS ≥ 400 for pose, noise and ten coefficients."""
        return all(mode.diagnostics.converged and mode.is_detected for mode in self.placements)

    @property
    def acceptance(self) -> dict[str, float]:
        """The acceptance rate of each proposal."""
        return self.placements[0].acceptance

    @property
    def ambiguous(self) -> bool:
        """Whether more than one placement is probable."""
        return len(self.placements) > 1

    @property
    def poor(self) -> bool:
        """Whether no shape of the model explains the observation."""
        return bool(self.placements[0].fit_warnings)

    @property
    def mirrored(self) -> bool:
        """Whether the specimen is a mirror image of the model."""
        return self.placements[0].map_placement.pose.handedness < 0

    def draws(self, count: int = _DRAW_COUNT) -> Array:
        """Return `count` shapes drawn from the posterior, `(count, n, d)`. Any run of them is a fair sample."""
        validate_integer("count", count, minimum=0)
        validate_limit("numbers in one array", count * self.model.reference.points.size)
        draw_sets = self._select_draws(self._vertices, count)
        if len(draw_sets) == 1:
            return draw_sets[0]
        positions = np.concatenate([(np.arange(len(draws)) + 0.5) / max(len(draws), 1) for draws in draw_sets])
        return np.asarray(np.concatenate(draw_sets)[np.argsort(positions)])

    def band(self, level: float = CALIBRATION_LEVEL, *, simultaneous: bool = False) -> Band:
        """Return the band around the mean that holds the true shape at each point or, if `simultaneous`, at all."""
        validate_number("level", level, minimum=0, maximum=1, exclusive=True)
        compute_half_widths = compute_simultaneous_half_widths if simultaneous else compute_pointwise_half_widths
        return Band(self.mean, compute_half_widths(self._distances, level, self.placements[0].band_calibration), level)

    def interval(
        self, measure: str | Callable[[Shape], float], level: float = CALIBRATION_LEVEL
    ) -> tuple[float, float]:
        """Return the central interval of "length", "area", "volume" or any function of a shape.

        That of a closed surface's volume is at least as wide as the errors of held-out volumes require.
        """
        validate_number("level", level, minimum=0, maximum=1, exclusive=True)
        if not isinstance(measure, str):
            validate_callable("measure", measure)
        elif measure not in MEASURES:
            raise create_unknown_name_error("measure", measure, MEASURES)
        probabilities = [(1 - level) / 2, 0.5, (1 + level) / 2]
        if measure == "volume" and is_closed_surface(self.model.reference):
            lower, median, upper = np.quantile(compute_enclosed_volumes(self.mean, self.draws()), probabilities)
            ratio = np.exp(self.placements[0].band_calibration.compute_log_volume_half_width(level))
            return float(min(lower, median / ratio)), float(max(upper, median * ratio))
        function = MEASURES[measure] if isinstance(measure, str) else measure
        lower, _, upper = np.quantile(
            [function(self.mean.with_points(points)) for points in self.draws()], probabilities
        )
        return float(lower), float(upper)

    def update(self, observation: ObservationLike) -> Posterior:
        """Return the posterior after one more observation, which equals that of fitting all at once."""
        return self.refit(self.model, self.observation * observation)

    def traces(self) -> dict[str, Array]:
        """Return some sampled quantities by name, each `(chain, draw)`, for trace plots."""
        chains = self.chains
        cosines, sines = np.moveaxis(chains.rotation[..., 0] @ self.pose.rotation[:, :2], -1, 0)
        series = {"rotation": np.degrees(np.arctan2(sines, cosines)), "scale": chains.scale}
        series |= {"noise": chains.noise.max(axis=2)}
        series |= {f"mode {mode + 1}": chains.coefficients[..., mode] for mode in range(min(3, self.model.rank))}
        return {name: values.copy() for name, values in series.items() if np.ptp(values) > 0}

    def to_arviz(self, placement: int = 0) -> DataTree:
        """Return the uncalibrated chains of one placement for ArviZ. Needs the extra `arviz`."""
        validate_integer("placement", placement, minimum=0, maximum=len(self.placements) - 1)
        import xarray

        chains = self.placements[placement].chains
        dataset = xarray.Dataset(
            {
                "rotation": (("chain", "draw", "row", "column"), chains.rotation),
                "translation": (("chain", "draw", "axis"), chains.translation),
                "scale": (("chain", "draw"), chains.scale),
                "noise": (("chain", "draw", "observation"), chains.noise),
                "coefficients": (("chain", "draw", "mode"), chains.coefficients),
            }
        )
        indexed = dataset.assign_coords({axis: np.arange(size) for axis, size in dataset.sizes.items()})
        return xarray.DataTree.from_dict({"posterior": indexed})

    def summary(self) -> dict[str, Any]:
        """Return the flags, diagnostics and main estimates as plain values."""
        pose, first = self.pose, self.placements[0]
        summary = {
            "converged": self.converged,
            "r_hat": self.r_hat,
            "ess": self.ess,
            "poor": self.poor,
            "complaints": list(first.fit_warnings),
            "ambiguous": self.ambiguous,
            "placement_weights": [mode.weight for mode in self.placements],
            "widening": first.band_calibration.scale_factor,
            "noise": self.noise,
            "scale": pose.scale,
            "rotation": pose.rotation.tolist(),
            "translation": pose.translation.tolist(),
            "chains": self.chains.scale.shape[0],
            "draws": self.chains.scale.shape[1],
            "acceptance": self.acceptance,
            "mirrored": self.mirrored,
            "tail_ess": self.tail_ess,
            "divergences": self.divergences,
            "sliding_restricted": any(mode.is_restricted for mode in self.placements),
        }
        if is_closed_surface(self.model.reference):
            summary["volume_interval"] = list(self.interval("volume"))
        return summary

    def __repr__(self) -> str:
        status = "converged" if self.converged else "NOT CONVERGED"
        return f"Posterior({status}: R-hat {self.r_hat:.4f}, ESS {self.ess:.0f}{', POOR FIT' * self.poor})"

    def __str__(self) -> str:
        first = self.placements[0]
        rows = {
            "Shape": repr(self.mean) + ", mirrored" * self.mirrored,
            "Scale": f"{self.pose.scale:.3g}",
            "Noise SD": ", ".join(f"{value:.3g}" for value in self.noise) or "as given",
            "Band scale factor": f"{first.band_calibration.scale_factor:.2f}",
            "Acceptance rate": ", ".join(f"{name} {rate:.0%}" for name, rate in self.acceptance.items())
            or "exact draws",
            "Tail ESS": f"{self.tail_ess:.0f}",
            "Divergences": str(self.divergences or ""),
            "Sliding": "restricted, because the free chains did not converge" * first.is_restricted,
            "Placement weights": ", ".join(f"{mode.weight:.0%}" for mode in self.placements) * self.ambiguous,
            "Poor fit": "; ".join(first.fit_warnings),
        }
        return f"{self!r}\n{format_table((f'  {label}', text) for label, text in rows.items() if text)}"

    @property
    def _vertices(self) -> slice:
        return slice(len(self.model.reference))

    @cached_property
    def _reference(self) -> Shape:
        """The model's reference, with its triangles reversed if mirrored, so that normals still point outward."""
        reference = self.model.reference
        is_reversed = self.mirrored and reference.kind == "surface"
        return replace(reference, cells=reference.cells[:, ::-1]) if is_reversed else reference

    @cached_property
    def _distances(self) -> Array:
        """From each point of the mean to each draw, `(draw_count, n)`. Only the first mode's draws correspond to it."""
        first, *others = self._select_draws(self._vertices, _DRAW_COUNT)
        other_distances = (compute_exact_distances(self.mean, draws) for draws in others)
        return np.concatenate([estimate_distances(self.mean, first), *other_distances])

    def _select_draws(self, sites: slice, count: int) -> list[Array]:
        """Return draws of `sites` from each mode, in numbers proportional to the weights and summing to `count`."""
        counts = np.diff(np.round(count * np.cumsum([0, *(mode.weight for mode in self.placements)]))).astype(int)
        pairs = zip(self.placements, counts.tolist(), strict=True)
        return [mode.select_draws(self.model.process, sites, mode_count) for mode, mode_count in pairs]
