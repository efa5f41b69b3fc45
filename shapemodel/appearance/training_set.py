"""The training images of an appearance model, with their shapes and cross-validation folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.appearance.input_validation import MIN_IMAGE_COUNT, validate_boundary
from shapemodel.appearance.profile_points import ProfilePoints
from shapemodel.calibration.folds import split_folds, train_fold_processes
from shapemodel.errors import prefix_errors
from shapemodel.geometry.arrays import Indices
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.image import ImageData, as_image_data
from shapemodel.imaging.pyramid import Pyramid
from shapemodel.model.process import GaussianProcess
from shapemodel.model.shape_model import ShapeModel

_MAX_HELD_OUT_COUNT = 24  # images on which the band is calibrated
_CROP_MARGIN = 2.5  # in radii around an example: training reads nothing farther away
_MAX_CACHED_BYTES = 200e6  # the pyramid levels add up to twice as much


class TrainingImage(NamedTuple):
    """The `region` of an image around its example, and the `grid` of the whole image."""

    region: Pyramid
    grid: Grid


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The examples with the given `indices` and their images."""

    model: ShapeModel
    examples: AlignedSet
    images: Mapping[str, ImageData | ArrayLike]
    indices: Indices
    _cache: dict[int, TrainingImage] = field(default_factory=dict, init=False)

    @cached_property
    def profile_points(self) -> ProfilePoints:
        return ProfilePoints.from_reference(self.model.reference)

    @cached_property
    def held_out_indices(self) -> Indices:
        return self.indices[select_even_indices(len(self.indices), _MAX_HELD_OUT_COUNT)]

    @cached_property
    def folds(self) -> list[tuple[GaussianProcess, Indices]]:
        """For each fold, the shape model trained without it, and the indices of its examples that have images."""
        folds = train_fold_processes(self.model) or [
            (self.model.process, fold) for _, fold in split_folds(self.examples)
        ]
        folds = [(process, np.intersect1d(fold, self.indices)) for process, fold in folds]
        return [  # a fold that contains all the images is split, so that some remain for training
            (process, subset)
            for process, fold in folds
            for subset in np.array_split(fold, MIN_IMAGE_COUNT if len(fold) == len(self.indices) else 1)
            if len(subset)
        ]

    def get_shape(self, index: int) -> Shape:
        """Return an example in the model's frame."""
        return self.model.reference.with_points(self.examples.points[index])

    def compute_truth(self, index: int) -> Shape:
        """Return an example in the coordinates of its image."""
        return self.model.reference.with_points(self.examples.poses[index](self.examples.points[index]))

    def load_image(self, index: int) -> TrainingImage:
        """Read, validate and crop an example's image. The results are cached up to `_MAX_CACHED_BYTES`."""
        if index in self._cache:
            return self._cache[index]
        specimen_id, truth = self.examples.ids[index], self.compute_truth(index)
        image = self.images[specimen_id]
        with prefix_errors(specimen_id):
            pyramid = Pyramid.from_image(as_image_data(image))
            validate_boundary(truth, pyramid.grid)
        result = TrainingImage(pyramid.crop_around(truth.points, _CROP_MARGIN * truth.radius), pyramid.grid)
        if sum(entry.region.intensities.nbytes for entry in [result, *self._cache.values()]) <= _MAX_CACHED_BYTES:
            self._cache[index] = result
        return result
