"""The decisions about a set of surfaces that are saved with its model, and applied to new specimens."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.geometry.arrays import Array
from shapemodel.mesh.clipping import Plane


class RecordedState(NamedTuple):
    """The entries of `AlignedSet.correspondence_state` for surfaces.

    Attributes
    ----------
    stage_counts : one int per part
    residuals : one float per part
        The training specimens' median mean squared distance, which bounds the stiffness.
    planes : one list of Plane per part
        The bounds of the common region, in the aligned frame.
    is_chiral : bool
        Whether mirror images can be detected.
    recorded_cost : float
        As in `PosePolicy`.
    uses_mdl : bool
    """

    stage_counts: Sequence[int]
    residuals: Sequence[float]
    planes: Sequence[Sequence[Plane]]
    is_chiral: bool
    recorded_cost: float
    uses_mdl: bool

    def to_arrays(self) -> dict[str, Array]:
        rows = [[index, *plane.point, *plane.normal] for index, planes in enumerate(self.planes) for plane in planes]
        return {
            "surfaces/stage_counts": np.array(self.stage_counts),
            "surfaces/residuals": np.array(self.residuals),
            "surfaces/clipping_planes": np.reshape(rows, (-1, 7)),
            "surfaces/chiral": np.array(self.is_chiral),
            "surfaces/recorded_cost": np.array(self.recorded_cost),
            "surfaces/mdl": np.array(self.uses_mdl),
        }

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], part_count: int, default_stage_count: int) -> RecordedState:
        """Invert `to_arrays`. A model that was not built by surface correspondence has none of the keys."""
        rows = arrays.get("surfaces/clipping_planes", np.empty((0, 7)))
        return RecordedState(
            arrays.get("surfaces/stage_counts", np.full(part_count, default_stage_count)).astype(int).tolist(),
            arrays.get("surfaces/residuals", np.zeros(part_count)).tolist(),
            [[Plane(row[1:4], row[4:]) for row in rows if row[0] == index] for index in range(part_count)],
            bool(arrays.get("surfaces/chiral", True)),
            float(arrays.get("surfaces/recorded_cost", 0)),
            bool(arrays.get("surfaces/mdl", False)),
        )


def is_clipped(examples: AlignedSet) -> bool:
    """Return whether `examples` are restricted to a common region, to which new specimens are clipped too."""
    return len(examples.correspondence_state.get("surfaces/clipping_planes", ())) > 0
