"""The prior from how curves were recorded: in a common orientation, from a common start point, or both."""

from functools import partial
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.pose_prior import COST_FACTOR, compute_rotation_probability, estimate_tolerance
from shapemodel.correspondence.curves.curve_table import CurveTable
from shapemodel.correspondence.curves.pairwise_matching import Matches, match_pairs
from shapemodel.geometry.arrays import Array, Indices

_COST_MARGIN = 0.005  # a smaller gain than this does not justify overriding the recording of a nearly round curve
_WEAK_COST_FACTOR = 1.25


class RecordingPrior(NamedTuple):
    """The angles within which a match agrees with the input orientations and start points; None without a prior.

    If shape alone determines the poses, the prior is not `is_strong` and only breaks ties, so that new specimens may be
    recorded differently.
    """

    pose_tolerance: float | None = None
    start_tolerance: float | None = None
    is_strong: bool = False

    @property
    def is_informative(self) -> bool:
        return self.pose_tolerance is not None or self.start_tolerance is not None

    def apply(self, first: CurveTable, second: CurveTable, pairs: Indices, matches: Matches) -> Matches:
        """Raise the costs of those `matches` of `pairs` that contradict the recording.

        A nearly round curve may have no local optimum in the recorded pose, which then replaces its last candidate.
        """
        matches = Matches(*(values.copy() for values in matches))
        indices = np.flatnonzero(~self._find_consistent(matches).any(axis=1))
        if self.is_strong and self.is_informative and len(indices):
            recorded = match_pairs(first, second, pairs[indices], "start" if self.pose_tolerance is None else "pose")
            is_usable = self._find_consistent(recorded)[:, 0]  # false for opposite handedness
            for values, recorded_values in zip(matches, recorded, strict=True):
                values[indices[is_usable], -1] = recorded_values[is_usable, 0]
        costs = COST_FACTOR * (matches.costs + _COST_MARGIN) if self.is_strong else _WEAK_COST_FACTOR * matches.costs
        return matches._replace(costs=np.where(self.find_contradictions(matches), costs, matches.costs))

    def find_contradictions(self, matches: Matches) -> Array:
        """Whether each candidate disagrees with the recording while another candidate of its pair agrees."""
        is_consistent = self._find_consistent(matches)
        return np.asarray(~is_consistent & is_consistent.any(axis=1, keepdims=True))

    def _find_consistent(self, matches: Matches) -> Array:
        pose_tolerance, start_tolerance = (-1 if tolerance is None else tolerance for tolerance in self[:2])
        return np.asarray((matches.pose_angles <= pose_tolerance) | (matches.start_angles <= start_tolerance))


def estimate_recording_prior(table: CurveTable, matches: Matches) -> RecordingPrior:
    """Test for a common orientation and start point. `matches` must be of statistically independent pairs."""

    def compute_start_probability(angles: Array) -> Array:
        offset_probability = compute_rotation_probability(angles, 2) if table.is_periodic else np.ones_like(angles)
        return offset_probability / (2 if table.is_reversible else 1)

    compute_pose_probability = partial(compute_rotation_probability, dimension=table.dimension)
    return RecordingPrior(
        estimate_tolerance(matches.pose_angles, matches.costs, compute_pose_probability),
        estimate_tolerance(matches.start_angles, matches.costs, compute_start_probability),
        is_strong=True,
    )
