"""The data that readers return and writers receive."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from shapemodel.checks.shapes import RawShape
from shapemodel.errors import InputError, format_list
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape

type YAxis = Literal["down", "up_from_top", "up_from_bottom"]
"""The direction of y in an image, and the image row at which y is zero."""


@dataclass(frozen=True, eq=False)
class SpecimenRecord:
    """One specimen of a file, before validation.

    Attributes
    ----------
    name : str
        Empty if the file does not name the specimen.
    shape : RawShape, optional
    landmarks : Landmarks, optional
    has_unnamed_landmarks : bool
        Whether landmarks are identified by their index alone, so that all specimens need the same count.
    y_axis : YAxis, optional
        Set by formats that digitise images and can store a scale.
    scale : float, optional
        The length of a pixel, which the coordinates already include.
    image_stem : str
        The stem of the digitised image, if the file names it.
    unit_scale : float
        The true size divided by the size of the coordinates; NaN if unknown.
    """

    name: str = ""
    shape: RawShape | None = None
    landmarks: Landmarks | None = None
    has_unnamed_landmarks: bool = False
    y_axis: YAxis | None = None
    scale: float | None = None
    image_stem: str = ""
    unit_scale: float = 1.0

    def transform_points(self, transform: Callable[[Array], Array]) -> SpecimenRecord:
        """Apply `transform`, a function of points `(n, d)`, to the shape and the landmarks."""
        shape, landmarks = self.shape, self.landmarks
        if shape is not None:
            shape = shape.with_points(transform(shape.points)) if isinstance(shape, Shape) else [*map(transform, shape)]
        if landmarks is not None:
            landmarks = replace(landmarks, points=transform(landmarks.points))
        return replace(self, shape=shape, landmarks=landmarks)


@dataclass(frozen=True, eq=False)
class FileContent:
    """The content of one output file, already validated against its `Format`.

    Attributes
    ----------
    suffix : str
        One of the format's `writable_suffixes`.
    shapes, landmarks : mappings by specimen id
    vertex_values : mapping of (n,) arrays
        Named values at the vertices of a single shape. Formats without point data ignore them.
    """

    suffix: str
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    landmarks: Mapping[str, Landmarks] = field(default_factory=dict)
    vertex_values: Mapping[str, Array] = field(default_factory=dict)

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys([*self.shapes, *self.landmarks]))

    @property
    def single_shape(self) -> Shape:
        (shape,) = self.shapes.values()
        return shape

    @property
    def unit_scales(self) -> dict[str, float]:
        """The `unit_scale` of each specimen by id; empty if all are 1."""
        scales = {key: value.unit_scale for values in (self.landmarks, self.shapes) for key, value in values.items()}
        return scales if any(scale != 1 for scale in scales.values()) else {}

    @property
    def dimension(self) -> int:
        specimens: Mapping[str, Shape | Landmarks] = self.shapes or self.landmarks
        return int(next(iter(specimens.values())).points.shape[1])


def create_landmark_record(name: str, points: Array, landmark_names: Sequence[str] | None = None) -> SpecimenRecord:
    """Create the record of a specimen that has only landmarks; see `create_landmarks`."""
    landmarks = create_landmarks(points, landmark_names)
    return SpecimenRecord(name, landmarks=landmarks, has_unnamed_landmarks=landmark_names is None)


def create_landmarks(points: Array, names: Sequence[str] | None = None, covariances: Array | None = None) -> Landmarks:
    """Validate `points` `(k, d)` as landmarks, numbered from 1 without `names`. A row with a NaN is missing."""
    if points.ndim != 2 or points.shape[1] not in (2, 3) or len(points) == 0:
        raise InputError(f"expected landmarks with 2 or 3 coordinates each; got an array of shape {points.shape}")
    if not np.isfinite(points).all():
        if np.isinf(points).any():
            raise InputError("a landmark coordinate is infinite")
        points = np.where(np.isnan(points).any(axis=1, keepdims=True), np.nan, points)
    if names is not None and len(set(names)) < len(names):
        duplicates = (repr(name) for name, count in Counter(names).items() if count > 1)
        raise InputError(f"more than one landmark is named {format_list(duplicates)}")
    return Landmarks(create_numeric_names(len(points)) if names is None else tuple(names), points, covariances)


@lru_cache(maxsize=8)
def create_numeric_names(count: int) -> tuple[str, ...]:
    """Return the names "1" to `count`."""
    return tuple(map(str, range(1, count + 1)))


def select_valid_names(labels: Sequence[str]) -> Sequence[str] | None:
    """Return `labels` if they can name landmarks, and None if one is empty or repeated."""
    return labels if all(labels) and len(set(labels)) == len(labels) else None
