"""Curves tabulated by arc length, centred and scaled to unit radius."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices

CELL_COUNT = 512  # four per quadrature node of the description length

_PER_SPECIMEN_FIELDS = ("values", "alignment_landmarks", "anchors", "origins", "directions", "rotations")


@dataclass(frozen=True, eq=False)
class CurveTable:
    """One part (polyline) of each of s specimens. Most specimens have a single part.

    Attributes
    ----------
    values : (s, 2d + 1, CELL_COUNT + 1) array
        The channels position, tangent and unsigned curvature, at uniform arc-length parameters in [0, 1].
    alignment_landmarks : (s, g, d) array
        Landmarks and other points that constrain the rotation; NaN where missing.
    anchors : (s, k) array
        The parameter of each landmark; NaN where it is missing or not on this part.
    origins, directions : (s,) arrays
        Parameter u of the table is parameter `origin + direction · u` of the input polyline.
    rotations : (s, d, d) array
        From the input frame to that of the table; improper for a reflected specimen.
    closed, keep_start : bool
    length_fraction : float
        This part's mean fraction of the total length.
    """

    values: Array
    alignment_landmarks: Array
    anchors: Array
    origins: Array
    directions: Array
    rotations: Array
    closed: bool
    keep_start: bool
    length_fraction: float

    @property
    def dimension(self) -> int:
        return int(self.rotations.shape[2])

    @property
    def points(self) -> Array:
        """`(s, d, CELL_COUNT + 1)`."""
        return self.values[:, : self.dimension]

    @property
    def tangents(self) -> Array:
        """`(s, d, CELL_COUNT + 1)`."""
        return self.values[:, self.dimension : -1]

    @property
    def input_starts(self) -> Array:
        """The parameter `(s,)` in [0, 1] at which each closed input polyline starts."""
        return np.asarray(-self.origins * self.directions % 1)

    @property
    def is_oriented(self) -> bool:
        """Whether the direction is known without a search: closed plane curves are tabulated anticlockwise."""
        return self.closed and self.dimension == 2

    @property
    def is_periodic(self) -> bool:
        """Whether the start point must be searched for."""
        return self.closed and not self.keep_start

    @property
    def is_reversible(self) -> bool:
        """Whether the direction must be searched for."""
        return not self.is_oriented and (self.closed or not self.keep_start)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, indices: Indices | slice) -> CurveTable:
        return replace(self, **{name: getattr(self, name)[indices] for name in _PER_SPECIMEN_FIELDS})

    def reparameterise(self, shifts: Array | float = 0.0, directions: Array | int = 1) -> CurveTable:
        """The curves traversed in `directions` (±1) from the parameters `shifts`, which apply only if periodic."""
        signs = np.broadcast_to(directions, len(self))
        if self.is_periodic:
            first_cells = np.rint(shifts * np.full(len(self), CELL_COUNT)).astype(np.intp)
        else:
            first_cells = CELL_COUNT * (signs < 0)
        cells = first_cells[:, None] + signs[:, None] * np.arange(CELL_COUNT + 1)
        cells = cells % CELL_COUNT if self.is_periodic else cells
        values = np.array(
            [channels.take(indices, axis=1) for channels, indices in zip(self.values, cells, strict=True)]
        )
        values[:, self.dimension : -1] *= signs[:, None, None]
        anchors = signs[:, None] * (self.anchors - first_cells[:, None] / CELL_COUNT)
        origins = self.origins + self.directions * first_cells / CELL_COUNT
        return replace(self, values=values, anchors=anchors, origins=origins, directions=self.directions * signs)

    def rotate(self, rotations: Array) -> CurveTable:
        """Each curve multiplied by its orthogonal matrix in `rotations` `(s, d, d)`."""
        return replace(
            self,
            values=expand_to_channels(rotations) @ self.values,
            alignment_landmarks=self.alignment_landmarks @ rotations.mT,
            rotations=rotations @ self.rotations,
        )

    def reflect(self, mask: Array) -> CurveTable:
        """The table with the curves selected by `mask` `(s,)` replaced by their mirror images."""
        if not mask.any():
            return self
        signs = np.where(mask, -1, 1)
        reflections = np.tile(np.eye(self.dimension), (len(self), 1, 1))
        reflections[:, 0, 0] = signs
        return self.rotate(reflections).reparameterise(directions=signs if self.is_oriented else 1)


def expand_to_channels(rotations: Array) -> Array:
    """`rotations` `(s, d, d)` as block-diagonal matrices that rotate positions and tangents and keep curvature."""
    count, d, _ = rotations.shape
    matrices = np.zeros((count, 2 * d + 1, 2 * d + 1))
    matrices[:, :d, :d], matrices[:, d:-1, d:-1], matrices[:, -1, -1] = rotations, rotations, 1
    return matrices


def find_longest_part(parts: Sequence[CurveTable]) -> int:
    """The index of the part with the largest `length_fraction`."""
    return int(np.argmax([part.length_fraction for part in parts]))


def wrap_parameters(differences: Array) -> Array:
    """`differences` of parameters on a closed curve, reduced to [−1/2, 1/2]."""
    return np.asarray(differences - np.rint(differences))


@compile_function(fastmath=True)
def interpolate_tables(tables: Array, indices: Indices, parameters: Array, closed: bool) -> tuple[Array, Array]:
    """Values and derivatives `(s, c, q)` of `tables[indices]` `(s, c, k + 1)` at `parameters` `(s, q)`, linearly."""
    count, node_count = parameters.shape
    channel_count, cell_count = tables.shape[1], tables.shape[2] - 1
    values, derivatives = np.empty((count, channel_count, node_count)), np.empty((count, channel_count, node_count))
    cells, fractions = np.empty(node_count, dtype=np.uintp), np.empty(node_count)
    for i in range(count):
        for q in range(node_count):
            position = (parameters[i, q] - np.floor(parameters[i, q]) if closed else parameters[i, q]) * cell_count
            cell = min(max(int(position), 0), cell_count - 1)
            cells[q], fractions[q] = cell, position - cell
        for c in range(channel_count):
            table = tables[indices[i], c]
            for q in range(node_count):
                difference = table[cells[q] + np.uintp(1)] - table[cells[q]]
                values[i, c, q] = table[cells[q]] + fractions[q] * difference
                derivatives[i, c, q] = difference * cell_count
    return values, derivatives


def sample_curves(table: CurveTable, parameters: Array) -> Array:
    """The channels `(s, c, q)` of `table` at `parameters`, `(s, q)` or `(q,)`."""
    parameters = np.broadcast_to(parameters, (len(table), parameters.shape[-1])).copy()
    return interpolate_tables(np.ascontiguousarray(table.values), np.arange(len(table)), parameters, table.closed)[0]
