"""Transfer of a process and its examples to other sites: a subset of the points, a new reference or new landmarks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.landmarks import LandmarksLike, as_landmarks
from shapemodel.checks.shapes import ShapeLike, as_shape
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.geometry.arrays import Array, Indices, as_float_array
from shapemodel.geometry.barycentric import BarycentricPoints
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.interpolation import Interpolant
from shapemodel.model.process import GaussianProcess

_MAX_DISTANCE = 0.25  # × the radius: a point that is farther from the reference is probably in another frame


class Embedding(NamedTuple):
    """m new sites, each at a constant offset from a point on the reference: `anchors`, and `offsets`, `(m, d)`."""

    anchors: BarycentricPoints
    offsets: Array

    def transfer_examples(self, points: Array) -> Array:
        """Return the new sites `(s, m, d)` of examples whose `points` are `(s, n, d)`."""
        return np.array([self.anchors.interpolate(example) + self.offsets for example in points])

    def transfer_process(self, process: GaussianProcess) -> GaussianProcess:
        """Return `process` at the new sites, with the same coefficients."""
        mean, basis, residual = map(self.anchors.interpolate, (process.mean, process.basis, process.residual))
        return GaussianProcess(mean + self.offsets, basis, process.variances, residual)


def concatenate_sites(*processes: GaussianProcess) -> GaussianProcess:
    """Concatenate the sites of `processes` that have the same coefficients."""
    arrays = ((process.mean, process.basis, process.residual) for process in processes)
    mean, basis, residual = map(np.concatenate, zip(*arrays, strict=True))
    return GaussianProcess(mean, basis, processes[0].variances, residual)


def embed_subset(reference: Shape, points: ArrayLike) -> tuple[Shape, Embedding]:
    """Return the shape of the `points` of `reference`, given by indices or a mask, and its embedding.

    The shape has the cells that connect those points, or is a point set if any of them would be in no cell.
    """
    indices = as_vertex_indices(points, len(reference))
    if not 0 < len(indices) == len(np.unique(indices)):
        raise InputError(f"points must be at least one index, each at most once; got [{format_list(indices)}]")
    subset = reference.select_vertices(indices)
    if subset.kind == "curve":  # a segment connects consecutive points, or closes an unbroken polyline
        starts, ends = subset.cells.T
        is_valid = subset.vertex_part_indices[starts] == subset.vertex_part_indices[ends]
        order = np.argsort(starts)
        subset = subset.with_cells(subset.points, subset.cells, order[is_valid[order]])
    if len(np.unique(subset.cells)) < len(indices):
        subset = Shape(subset.points)
    return subset, Embedding(BarycentricPoints.from_vertices(indices), np.zeros_like(subset.points))


def embed_reference(reference: Shape, new_reference: ShapeLike) -> tuple[Shape, Embedding]:
    """Return `new_reference` as a shape, and its embedding at the closest points on `reference`.

    If both are labelled, each part is embedded in the part of the same name. If only `reference` is, the new cells
    take the labels of their closest points.
    """
    shape = as_shape(new_reference, reference.closed)
    if reference.kind != "curve" and not isinstance(new_reference, Shape):
        shape = Shape(as_float_array("reference", new_reference))
    if shape.dimension != reference.dimension:
        raise InputError(f"the model is {reference.dimension}D, but the new reference is {shape.dimension}D")
    if shape.kind == "surface" and shape.part_names and set(shape.part_names) <= set(reference.part_names):
        embedding = _embed_parts(reference, shape)
    else:
        embedding = _embed_points(reference, shape.points)
        if reference.cell_labels is not None and shape.cell_labels is None and shape.kind != "points":
            shape = _transfer_labels(reference, shape, embedding)
    if np.linalg.norm(embedding.offsets, axis=1).max() > _MAX_DISTANCE * reference.radius:
        emit_warning("the new reference is far from the model's; it must be in the same frame and units")
    return shape, embedding


def embed_landmarks(reference: Shape, landmarks: Landmarks) -> Embedding:
    """Return the embedding of `landmarks` at the closest points on `reference`.

    A few distant landmarks inside the shape, such as an eye, give a warning; other distant landmarks are an error.
    """
    embedding = _embed_points(reference, landmarks.points)
    distances, max_distance = np.linalg.norm(embedding.offsets, axis=1), _MAX_DISTANCE * reference.radius
    if (is_distant := distances > max_distance).any():
        message = (
            f"these landmarks are far from the model's reference: {format_list(np.array(landmarks.names)[is_distant])} "
            f"(distance up to {distances.max():.4g}, radius {reference.radius:.4g})"
        )
        clipped = landmarks.points.clip(reference.points.min(axis=0), reference.points.max(axis=0))
        is_outside = np.linalg.norm(landmarks.points - clipped, axis=1).max() > max_distance
        if is_outside or is_distant.sum() > max(len(landmarks) / 2, 2):
            raise InputError(
                f"{message}; give them in the frame of `model.reference`, not of a specimen, "
                "or give the specimens' landmarks to `build --landmarks`"
            )
        emit_warning(message)
    return embedding


def as_reference_landmarks(reference: Shape, landmarks: LandmarksLike) -> Landmarks:
    """Convert `landmarks`, check that they have the dimension of `reference`, and drop the missing ones."""
    converted = as_landmarks(landmarks).drop_missing()
    if converted.points.shape[1] != reference.dimension:
        raise InputError(f"the shape is {reference.dimension}D, but its landmarks are {converted.points.shape[1]}D")
    return converted


def locate_reference_landmarks(reference: Shape, process: GaussianProcess) -> Array:
    """Return the landmarks `(k, d)` on `reference`, assuming that each is displaced like its nearest point."""
    mean_points, landmarks = np.split(process.mean, [len(reference)])
    return np.asarray(landmarks - Interpolant(Shape(mean_points), mean_points - reference.points)(landmarks))


def as_vertex_indices(points: ArrayLike, point_count: int) -> Indices:
    """Convert indices below `point_count`, or a Boolean mask of that length, to an index array."""
    try:
        indices = np.array(points, ndmin=1)
    except ValueError:  # nested sequences of unequal length
        indices = np.array(points, dtype=object)
    if indices.dtype == bool and indices.shape == (point_count,):
        return np.flatnonzero(indices)
    is_integer_vector = indices.ndim == 1 and indices.dtype.kind in "iu"
    if indices.size and not (is_integer_vector and indices.min() >= 0 and indices.max() < point_count):
        raise InputError(f"point indices must be integers from 0 to {point_count - 1}; got {format_list(indices)}")
    return indices.astype(np.intp).ravel()


def _embed_points(reference: Shape, points: Array) -> Embedding:
    anchors = Interpolant(reference, reference.points).locate_points(points)
    return Embedding(anchors, points - anchors.interpolate(reference.points))


def _embed_parts(reference: Shape, surface: Shape) -> Embedding:
    """Embed each part of `surface` in the part of `reference` with its name, even where another part is closer."""
    vertices, weights = np.zeros((len(surface), 3), dtype=np.intp), np.zeros((len(surface), 3))
    for name, indices in zip(surface.part_names, surface.part_vertex_indices, strict=True):
        label = reference.part_labels[reference.part_names.index(name)]
        reference_indices = np.unique(reference.cells[reference.cell_labels == label])
        anchors = _embed_points(reference.select_vertices(reference_indices), surface.points[indices]).anchors
        corners = slice(anchors.weights.shape[1])
        vertices[indices, corners], weights[indices, corners] = reference_indices[anchors.vertices], anchors.weights
    anchors = BarycentricPoints(vertices, weights)
    return Embedding(anchors, surface.points - anchors.interpolate(reference.points))


def _transfer_labels(reference: Shape, shape: Shape, embedding: Embedding) -> Shape:
    """Label the cells of `shape` like their anchors on `reference`, unless a cell connects two parts."""
    assert reference.cell_labels is not None
    vertex_labels = np.full(len(reference), reference.part_labels[0])
    vertex_labels[reference.cells] = reference.cell_labels[:, None]
    corner_labels = vertex_labels[embedding.anchors.vertices[:, 0]][shape.cells]
    if (corner_labels != corner_labels[:, :1]).any():
        emit_warning("the new reference has no part labels, because some of its cells connect two parts of the model")
        return shape
    names = np.array(reference.part_names)[np.isin(reference.part_labels, corner_labels)]
    return replace(shape, cell_labels=corner_labels[:, 0], part_names=tuple(names))
