"""The fixed state against which new curves are matched, derived from aligned corresponding points."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.pose_prior import MAX_TOLERANCE, PosePrior
from shapemodel.correspondence.curves.arc_length_sampling import tabulate_curves
from shapemodel.correspondence.curves.bspline_mdl import compute_warped_mean
from shapemodel.correspondence.curves.curve_table import CurveTable, find_longest_part, wrap_parameters
from shapemodel.correspondence.curves.features import (
    NOISE_SD,
    FeatureModel,
    compute_features,
    compute_mean_anchors,
    create_nodes,
)
from shapemodel.correspondence.curves.recording_prior import RecordingPrior
from shapemodel.correspondence.curves.reflection_detection import select_chiral_examples
from shapemodel.correspondence.curves.start_synchronisation import Initialisation
from shapemodel.correspondence.description_length import FixedCovariance
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.polyline import compute_arc_length_parameters
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices

_MAX_EXAMPLE_COUNT = 250  # each new curve is compared with every example
_STRONG_PRIOR_KEY = "curves/strong_prior"
_START_KEY = "curves/start"  # the index of the point at which the inputs start, their direction, and the tolerance


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Curves in correspondence, prepared for matching new ones.

    Attributes
    ----------
    initialisation : Initialisation
        Their tables, in which the input frame and start point are those that the prior expects of a new specimen.
    model : FeatureModel
    point_parameters : list of arrays
        The parameters of the corresponding points on each part.
    chiral_examples : CurveTable, optional
        Curves of the longest part that define the handedness; None if no curve can be a mirror image.
    """

    initialisation: Initialisation
    model: FeatureModel
    point_parameters: list[Array]
    chiral_examples: CurveTable | None

    @staticmethod
    def from_aligned(aligned: AlignedSet, pose_prior: PosePrior | None, weight_count: int | None = None) -> TrainingSet:
        """Recover each curve's warp from the arc-length parameters of its corresponding points."""
        aligned, mean = aligned.select(select_even_indices(len(aligned), _MAX_EXAMPLE_COUNT)), aligned.mean
        specimens = [mean.with_points(points).parts() for points in aligned.points]
        parts = tabulate_curves(specimens, aligned.landmarks, keep_start=True)
        nodes, point_parameters, features, mean_curves, anchors = create_nodes(weight_count), [], [], [], []
        for index, curves in enumerate(zip(*specimens, strict=True)):
            sign = 1 if parts[index].directions.sum() >= 0 else -1
            parts[index] = table = parts[index].reparameterise(directions=sign * parts[index].directions)
            warps = np.array(list(map(compute_arc_length_parameters, curves)))
            warps = warps if sign > 0 else 1 - warps[:, ::-1]
            mean_warp = warps.mean(axis=0)
            features.append(_compute_warped_features(table, nodes, mean_warp, warps))
            mean_curves.append(compute_warped_mean(table, mean_warp, warps))
            warped_anchors = table.anchors % 1 if table.closed else table.anchors
            unwarped = [np.interp(values, warp, mean_warp) for values, warp in zip(warped_anchors, warps, strict=True)]
            anchors.append(compute_mean_anchors(np.array(unwarped), table.closed))
            point_parameters.append(mean_warp[::sign][: len(curves[0])])
        rows = np.concatenate(features, axis=-1).reshape(len(aligned), -1)
        covariance = FixedCovariance.from_deviations((rows - rows.mean(axis=0)) / np.sqrt(len(rows)), NOISE_SD)
        model = FeatureModel(len(rows), rows.mean(axis=0), covariance, mean_curves, anchors)

        longest = find_longest_part(parts)
        parts[longest], prior = _restore_prior(
            parts[longest], [curves[longest] for curves in specimens], pose_prior, aligned.correspondence_state
        )
        initialisation = Initialisation(parts, np.ones(len(aligned)), prior)
        return TrainingSet(
            initialisation, model, point_parameters, select_chiral_examples(replace(parts[longest], keep_start=False))
        )


def summarise_prior(initialisation: Initialisation, warps: Array, parameters: list[Array]) -> dict[str, Array]:
    """The `correspondence_state` that records the prior: its strength, and where the longest part's inputs start.

    `warps` `(s, n)` are the input parameters of all corresponding points, and `parameters` those of each part.
    """
    longest = find_longest_part(initialisation.parts)
    table = initialisation.parts[longest]
    tolerance = MAX_TOLERANCE if table.keep_start else initialisation.prior.start_tolerance
    state = {_STRONG_PRIOR_KEY: np.array(initialisation.prior.is_strong or table.keep_start)}
    if tolerance is None:
        return state
    part_warps = np.split(warps, np.cumsum(list(map(len, parameters))), axis=1)[longest]
    start_index = np.median(abs(wrap_parameters(part_warps)), axis=0).argmin() if table.closed else 0
    return state | {_START_KEY: np.array([start_index, 1 if table.directions.sum() >= 0 else -1, tolerance])}


def _compute_warped_features(table: CurveTable, nodes: Array, mean_warp: Array, warps: Array) -> Array:
    """The features `(s, c, q)` at `nodes`, under the warps that map `mean_warp` `(n,)` to `warps` `(s, n)`."""
    cell_edges = np.array([np.interp(np.linspace(0, 1, len(nodes) + 1), mean_warp, warp) for warp in warps])
    node_warps = np.array([np.interp(nodes, mean_warp, warp) for warp in warps])
    slopes = np.diff(cell_edges) * len(nodes)
    return compute_features(table, np.arange(len(table)), node_warps, slopes, np.ones(len(nodes)))[0]


def _restore_prior(
    table: CurveTable, curves: list[Shape], pose_prior: PosePrior | None, state: Mapping[str, Array]
) -> tuple[CurveTable, RecordingPrior]:
    """Set the input frames of `table`, which tabulates `curves`, from `pose_prior` and its starts from `state`."""
    prior = RecordingPrior(is_strong=bool(state.get(_STRONG_PRIOR_KEY, False)))
    if pose_prior:
        table = replace(table, rotations=np.tile(pose_prior.rotation.T, (len(table), 1, 1)))
        prior = prior._replace(pose_tolerance=pose_prior.tolerance)
    if _START_KEY in state:
        start_index, direction, tolerance = state[_START_KEY].tolist()
        starts = np.array(
            [compute_arc_length_parameters(curve).take(int(start_index), mode="clip") for curve in curves]
        )
        table = replace(table, origins=direction * (table.origins - starts), directions=direction * table.directions)
        prior = prior._replace(start_tolerance=tolerance)
    return table, prior
