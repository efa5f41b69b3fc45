"""The result of correspondence."""

from dataclasses import dataclass, field

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.geometry.arrays import Array


@dataclass(frozen=True, eq=False)
class Correspondence:
    """Specimens with corresponding points, and diagnostics of the search.

    Attributes
    ----------
    aligned : AlignedSet
        `aligned.originals()` gives the points in each specimen's input frame.
    quality : dict of (s,) arrays
        Diagnostics by name. Curves have "description_length", each specimen's term of the final cost (for a new
        specimen, the cost that it adds), and "start_support", the confidence in its start point, from 0 to 1.
    description_lengths : array
        The cost before the first iteration and after each one; for a large set of curves, that of its training subset.
    warps : (s, n) array, optional
        For curves: the arc-length parameter in [0, 1] of each point on its input polyline.
    mirror_images : ids
        Specimens that are mirror images of the others. They are reflected unless `mirror` is false.
    ambiguous : ids
        Specimens with a second start point or pose of nearly equal cost.
    """

    aligned: AlignedSet
    quality: dict[str, Array]
    description_lengths: Array = field(default_factory=lambda: np.empty(0))
    warps: Array | None = None
    mirror_images: tuple[str, ...] = ()
    ambiguous: tuple[str, ...] = ()

    @property
    def ids(self) -> tuple[str, ...]:
        """The specimens' ids, in the order of every per-specimen array."""
        return self.aligned.ids
