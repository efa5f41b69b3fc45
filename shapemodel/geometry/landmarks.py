"""The named points of one specimen."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np

from shapemodel.errors import InputError, create_unknown_name_error
from shapemodel.geometry.arrays import Array, as_float_array


@dataclass(frozen=True, eq=False)
class Landmarks(Mapping[str, Array]):
    """A mapping from landmark names to positions.

    Parameters
    ----------
    names : k strings
    points : (k, d) array
        A missing landmark is a row of NaN.
    covariances : (k, d, d) array, optional
        The measurement covariance of each position; NaN where it is unknown.
    unit_scale : float
        The factor from coordinates to the unit in which sizes are compared; NaN if the size is unknown.
    """

    names: tuple[str, ...]
    points: Array
    covariances: Array | None = None
    unit_scale: float = 1.0

    def __post_init__(self) -> None:
        names, points = _as_names(self.names), as_float_array("points", self.points)
        if points.shape not in ((len(names), 2), (len(names), 3)):
            raise InputError(
                f"points must have one row for each name, shape ({len(names)}, 2) or ({len(names)}, 3); "
                f"got shape {points.shape}"
            )
        object.__setattr__(self, "names", names)
        object.__setattr__(self, "points", points)
        if self.covariances is not None:
            covariances = as_float_array("covariances", self.covariances)
            if covariances.shape != (expected := (*points.shape, points.shape[1])):
                raise InputError(f"covariances must have shape {expected}; got shape {covariances.shape}")
            object.__setattr__(self, "covariances", covariances)

    @property
    def missing(self) -> Array:
        """Boolean mask of the missing landmarks, `(k,)`."""
        return np.asarray(np.isnan(self.points).any(axis=1))

    def drop_missing(self) -> Landmarks:
        """Return the landmarks that are not missing."""
        return self.select(compress(self.names, ~self.missing))

    def select(self, names: Iterable[str]) -> Landmarks:
        """Return the landmarks with these `names`, in that order. An unknown name gives a missing landmark."""
        selected_names = _as_names(names)
        index_by_name = {name: index for index, name in enumerate(self.names)}
        indices = np.array([index_by_name.get(name, -1) for name in selected_names], dtype=np.intp)

        def select_rows(values: Array) -> Array:
            return np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])[indices]

        covariances = None if self.covariances is None else select_rows(self.covariances)
        return Landmarks(selected_names, select_rows(self.points), covariances, self.unit_scale)

    def get_indices(self, names: Iterable[str]) -> list[int]:
        """Return the index of each of `names`. An unknown name raises an `InputError`."""
        index_by_name = {name: index for index, name in enumerate(self.names)}
        try:
            return [index_by_name[name] for name in names]
        except KeyError as error:
            raise create_unknown_name_error("landmark", error.args[0], self.names) from None

    def __getitem__(self, name: str) -> Array:
        if name not in self.names:
            raise KeyError(name)
        return np.asarray(self.points[self.names.index(name)])

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def collect_landmark_names(specimens: Iterable[Iterable[str]]) -> tuple[str, ...]:
    """Return the union of the specimens' landmark names, in order of first occurrence."""
    return tuple(dict.fromkeys(name for landmarks in specimens for name in landmarks))


def stack_landmarks(specimens: Iterable[Landmarks], names: tuple[str, ...]) -> Array:
    """Return the positions of `names` in s specimens of one dimension, `(s, k, d)`, with NaN where missing."""
    return np.array(
        [(specimen if specimen.names == names else specimen.select(names)).points for specimen in specimens]
    )


def _as_names(names: object) -> tuple[str, ...]:
    if not isinstance(names, Iterable) or isinstance(names, str):
        raise InputError(f"names must be a sequence of strings; got {reprlib.repr(names)}")
    return tuple(map(str, names))
