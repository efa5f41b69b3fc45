"""A specimen of one or several parts, sampled for registration."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shapemodel.correspondence.surfaces.oriented_samples import SampledSurface, compute_principal_axes, sample_surface
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.spatial.closest_points import find_closest_points

ASSEMBLY_SAMPLE_COUNT = 400  # the assembly is only aligned rigidly

type PartMeshes = Mapping[str, Sequence[Shape]]  # by specimen id, the cleaned mesh of each part


class SampledSpecimen(NamedTuple):
    """The samples of each part, and of all parts together. All their frames have the same rotation.

    With one part, `assembly` is that part. Otherwise its landmarks include the centroid of each part.
    """

    parts: tuple[SampledSurface, ...]
    assembly: SampledSurface


def sample_specimen(meshes: Sequence[Shape], landmarks: Landmarks) -> SampledSpecimen:
    """Sample the cleaned `meshes` of a specimen's parts. Each of the `landmarks` goes to the closest part."""
    if len(meshes) == 1:
        surface = sample_surface(meshes[0], landmarks)
        return SampledSpecimen((surface,), surface)
    joined = Shape.join(meshes)
    axes = compute_principal_axes(joined)
    part_indices = find_closest_parts(meshes, landmarks.points)
    parts = tuple(
        sample_surface(mesh, landmarks.select(np.array(landmarks.names)[part_indices == index].tolist()), axes=axes)
        for index, mesh in enumerate(meshes)
    )
    names = (*landmarks.names, *(f"centroid of part {index}" for index in range(len(meshes))))
    points = np.vstack([landmarks.points, *(mesh.centroid for mesh in meshes)])
    return SampledSpecimen(parts, sample_surface(joined, Landmarks(names, points), ASSEMBLY_SAMPLE_COUNT, axes))


def find_closest_parts(meshes: Sequence[Shape], points: Array) -> Indices:
    """Return the index of the mesh that is closest to each of `points` `(k, 3)`."""
    if len(points) == 0:
        return np.empty(0, dtype=np.intp)
    return np.asarray(np.argmin([find_closest_points(mesh, points).distances for mesh in meshes], axis=0))
