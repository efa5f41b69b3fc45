"""A model's mean at the resolution used for fitting, on a subset of its own vertices."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy

from shapemodel.geometry.arrays import Indices
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.model.shape_model import ShapeModel

# The cost of a fit grows with the vertex count. With this many, the discretisation error is below the noise floor.
_MAX_VERTEX_COUNTS = {"curve": 600, "surface": 2500, "points": 2500}
_MIN_PART_VERTEX_COUNTS = {"curve": 3, "surface": 100, "points": 0}


class DecimatedMean(NamedTuple):
    """The `shape` whose vertices are the `vertex_indices` of the model's mean."""

    vertex_indices: Indices
    shape: Shape


_means_by_model: WeakKeyDictionary[ShapeModel, DecimatedMean] = WeakKeyDictionary()


def get_decimated_mean(model: ShapeModel) -> DecimatedMean:
    """Return the mean of `model`, decimated if it has more vertices than a fit needs. The result is cached."""
    if model not in _means_by_model:
        _means_by_model[model] = _decimate_shape(model.mean)
    return _means_by_model[model]


def _decimate_shape(shape: Shape) -> DecimatedMean:
    max_count = _MAX_VERTEX_COUNTS[shape.kind]
    if len(shape) <= max_count:
        return DecimatedMean(np.arange(len(shape)), shape)
    parts = [
        _decimate_part(part, _MIN_PART_VERTEX_COUNTS[shape.kind] + len(part) * max_count // len(shape))
        for part in shape.parts()
    ]
    index_sets = [indices[part.vertex_indices] for indices, part in zip(shape.part_vertex_indices, parts, strict=True)]
    return DecimatedMean(np.concatenate(index_sets), Shape.join(part.shape for part in parts))


def _decimate_part(part: Shape, max_count: int) -> DecimatedMean:
    if part.kind == "surface":
        from shapemodel.mesh.decimation import decimate_mesh

        decimated = decimate_mesh(part, max_count)
        indices = scipy.spatial.KDTree(part.points).query(decimated.points)[1]
        return DecimatedMean(indices, Shape(part.points[indices], decimated.cells))
    indices = select_even_indices(len(part), max_count)
    points = part.points[indices]
    return DecimatedMean(indices, Shape.curve(points, part.closed) if part.kind == "curve" else Shape(points))
