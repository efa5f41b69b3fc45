"""The sampling grid of an image or volume in physical coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapemodel.geometry.arrays import Array, Indices

_GRID_TOLERANCE = 0.05  # voxels: far above the rounding error of single-precision headers


@dataclass(frozen=True, eq=False)
class Grid:
    """A regular grid whose element with the index `(i, j, k)` is centred at `origin + axes @ (i, j, k)`.

    Attributes
    ----------
    shape : tuple of int
        The array shape, in reverse index order: `(height, width)` or `(depth, height, width)`.
    origin : (d,) array
    axes : (d, d) array
        Column a is the physical displacement per step of index a. The determinant may be negative.
    """

    shape: tuple[int, ...]
    origin: Array
    axes: Array

    @staticmethod
    def from_shape(shape: tuple[int, ...]) -> Grid:
        """Create the grid whose physical coordinates equal its indices."""
        return Grid(shape, np.zeros(len(shape)), np.eye(len(shape)))

    @property
    def dimension(self) -> int:
        return len(self.shape)

    @cached_property
    def size(self) -> Array:
        """The element count along each index, `(d,)`."""
        return np.array(self.shape[::-1], dtype=float)

    @cached_property
    def spacing(self) -> Array:
        """The physical distance between elements along each index, `(d,)`."""
        return np.asarray(np.linalg.norm(self.axes, axis=0))

    @property
    def direction(self) -> Array:
        """`axes` with unit columns, `(d, d)`."""
        return np.asarray(self.axes / self.spacing)

    @cached_property
    def mean_spacing(self) -> float:
        """The geometric mean of `spacing`."""
        return float(self.spacing.prod() ** (1 / self.dimension))

    @property
    def extent(self) -> float:
        """The side length of a square or cube with the grid's area or volume."""
        return float((self.size * self.spacing).prod() ** (1 / self.dimension))

    @cached_property
    def inverse_axes(self) -> Array:
        return np.asarray(np.linalg.inv(self.axes), dtype=float)

    def compute_indices(self, points: Array) -> Array:
        """Convert physical `points`, `(..., d)`, to continuous indices."""
        return np.asarray((points - self.origin) @ self.inverse_axes.T)

    def compute_points(self, indices: Array) -> Array:
        """Convert continuous `indices`, `(..., d)`, to physical points."""
        return np.asarray(indices @ self.axes.T + self.origin)

    def contains_points(self, points: Array, margin: float = 0.0) -> Array:
        """Test whether each of `points`, `(..., d)`, is in the field of view enlarged by the distance `margin`."""
        offsets = np.abs(self.compute_indices(points) - (self.size - 1) / 2)
        return np.asarray((offsets <= self.size / 2 + margin / self.spacing).all(axis=-1))

    def select_region(self, lower: Indices, upper: Indices) -> Grid:
        """Return the subgrid from the indices `lower` to the exclusive `upper`, both `(d,)`."""
        return Grid(tuple((upper - lower)[::-1].tolist()), self.compute_points(lower.astype(float)), self.axes)

    def matches_grid(self, other: Grid) -> bool:
        """Test whether `other` has the same element positions, possibly with permuted or reversed indices."""
        steps = self.inverse_axes @ other.axes
        permutation = np.rint(steps)
        centre_offset = self.compute_indices(other.compute_points((other.size - 1) / 2)) - (self.size - 1) / 2
        max_offsets = np.abs(centre_offset) + np.abs(steps - permutation) @ other.size / 2
        has_same_size = np.array_equal(np.abs(permutation) @ other.size, self.size)
        is_permutation = np.array_equal(permutation @ permutation.T, np.eye(self.dimension))
        return bool(is_permutation and has_same_size and max_offsets.max() <= _GRID_TOLERANCE)

    def format_size(self) -> str:
        """Format the element counts, as in `320 × 240 pixels`."""
        return f"{' × '.join(map(str, self.shape[::-1]))} {'pixels' if self.dimension == 2 else 'voxels'}"

    def __str__(self) -> str:
        spacing, origin, direction = (
            ", ".join(f"{value + 0:.5g}" for value in values.ravel())
            for values in (self.spacing, self.origin, self.direction)
        )
        return f"{self.format_size()}, spacing ({spacing}), origin ({origin}), direction ({direction})"
