"""Validation and sampling of the input surfaces, shared by groupwise and out-of-sample correspondence."""

from collections.abc import Mapping, Sequence

import numpy as np

from shapemodel.correspondence.surfaces.oriented_samples import NO_LANDMARKS
from shapemodel.correspondence.surfaces.part_matching import SplitSpecimen, split_specimen
from shapemodel.correspondence.surfaces.specimen import PartMeshes, SampledSpecimen, sample_specimen
from shapemodel.errors import InputError, format_list
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.parallel import Progress, map_specimens

_MIN_AREA_RATIO = 1e-6  # to the squared extent: the rounding error of collinear triangles


def clean_specimens(shapes: Mapping[str, Shape], *, jobs: int, progress: Progress) -> dict[str, SplitSpecimen]:
    """Validate and clean the surfaces, and split them into their labels or components."""
    if planar := [specimen_id for specimen_id, shape in shapes.items() if shape.dimension != 3]:
        raise InputError(f"a surface must have 3 coordinates per vertex; got 2 in {format_list(planar)}")
    if degenerate := [key for key, shape in shapes.items() if any(map(_is_degenerate, shape.parts()))]:
        raise InputError(
            f"a surface must have a positive area; the triangles are degenerate in {format_list(degenerate)}"
        )
    return dict(map_specimens(split_specimen, shapes, jobs=jobs, progress=progress, label="Cleaning the surfaces"))


def sample_specimens(
    meshes: PartMeshes, landmarks: Mapping[str, Landmarks], *, jobs: int, progress: Progress
) -> dict[str, SampledSpecimen]:
    """Sample each specimen, given as the cleaned `meshes` of its parts."""
    items = {key: (parts, landmarks.get(key, NO_LANDMARKS).drop_missing()) for key, parts in meshes.items()}
    return dict(map_specimens(_sample_item, items, jobs=jobs, progress=progress, label="Sampling the surfaces"))


def _is_degenerate(mesh: Shape) -> bool:
    return bool(mesh.measure <= _MIN_AREA_RATIO * np.ptp(mesh.points[mesh.cells[:, 0]], axis=0).max() ** 2)


def _sample_item(item: tuple[Sequence[Shape], Landmarks]) -> SampledSpecimen:
    return sample_specimen(*item)
