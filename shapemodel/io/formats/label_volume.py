"""Segmentations in NIfTI, NRRD and MetaImage files: one part per label, in physical LPS coordinates."""

import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.io.errors import require_medical_extra
from shapemodel.io.formats.vtk_isosurface import extract_surface
from shapemodel.io.itk_images import read_itk_image
from shapemodel.io.labels import LabelSelection, group_labels
from shapemodel.io.record import SpecimenRecord
from shapemodel.io.segmentation.outlines import trace_outline
from shapemodel.io.segmentation.thresholding import convert_to_labels, find_bounding_box

with require_medical_extra():
    import SimpleITK


class _Segment(NamedTuple):
    """The voxels that have `value` in one `layer` of a segmentation."""

    name: str
    layer: int
    value: int


def read_records(path: Path, selection: LabelSelection) -> list[SpecimenRecord]:
    """Read one specimen, with a part for each label or Slicer segment in `selection`. A single slice gives curves."""
    image = read_itk_image(path)
    if image.GetDimension() > 3:
        raise InputError(f"expected one label volume; got an image of size {image.GetSize()}")
    layers, origin_index = _crop_layers(image)
    segments = _list_slicer_segments(image, layers)
    if not segments:
        if len(layers) > 1:
            raise InputError(f"expected one label volume; got {len(layers)} components per voxel")
        segments = {value: _Segment(str(value), 0, value) for value in _list_values(layers[0]) if value}
    is_slice = image.GetDimension() == 2 or image.GetDepth() == 1
    parts = []
    for group in group_labels({label: segment.name for label, segment in segments.items()}, selection):
        mask = np.zeros(layers[0].shape, dtype=bool)
        for segment in map(segments.__getitem__, group.labels):
            mask |= layers[segment.layer] == segment.value
        part = trace_outline(mask[0], 0.5, path) if is_slice else extract_surface(mask, path)
        part = _convert_to_physical(part, origin_index, image)
        parts.append(part if is_slice else part.with_label(group.labels[0], group.name))
    return [SpecimenRecord(shape=Shape.join(parts) if len(parts) > 1 else parts[0])]


def _crop_layers(image: Any) -> tuple[list[Array], Array]:
    """Return the label arrays `[k, j, i]` of `image`, cropped to the labels, and their origin (i, j, k)."""
    shape = (*(*image.GetSize(), 1)[2::-1], image.GetNumberOfComponentsPerPixel())
    voxels = SimpleITK.GetArrayViewFromImage(image).reshape(shape)
    if shape[-1] == 1 and not image.HasMetaDataKey("Segment0_ID"):
        voxels = convert_to_labels(voxels[..., 0])[..., None]
    if (box := find_bounding_box(voxels)) is None:
        raise InputError("no voxel is labelled")
    return list(np.moveaxis(voxels[box[:3]], 3, 0)), np.array([axis.start for axis in box[2::-1]])


def _list_values(labels: Array) -> list[int]:
    """Return the distinct values of `labels` `[k, j, i]`, examining only the first voxel of each run."""
    run_starts = labels[..., 1:][labels[..., 1:] != labels[..., :-1]]
    return list(map(int, np.union1d(labels[..., 0], run_starts)))


def _list_slicer_segments(image: Any, layers: list[Array]) -> dict[int, _Segment]:
    """Return the non-empty segments in the header of a `.seg.nrrd`, by label value or, if those repeat, by position."""
    metadata = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith("Segment")}
    segments = []
    for index in itertools.count():
        name = metadata.get(f"Segment{index}_Name") or metadata.get(f"Segment{index}_ID")
        if name is None:
            break
        if (value := metadata.get(f"Segment{index}_LabelValue")) is not None:
            fields = metadata.get(f"Segment{index}_Layer", "0"), value
        else:  # before version 4.11, Slicer gave each segment a layer of its own
            fields = str(index), str(max(int(layers[index].max()), 1) if index < len(layers) else 1)
        if not all(field.strip().isdecimal() for field in fields) or int(fields[0]) >= len(layers):
            raise InputError(f"the segment {name!r} has the layer and value {fields}, in {len(layers)} layers")
        segments.append(_Segment(name.strip(), *map(int, fields)))
    values = [segment.value for segment in segments]
    labels = values if len(set(values)) == len(values) else range(1, len(values) + 1)
    return {
        label: segment
        for label, segment in zip(labels, segments, strict=True)
        if (layers[segment.layer] == segment.value).any()
    }


def _convert_to_physical(shape: Shape, origin_index: Array, image: Any) -> Shape:
    """Map `shape` from indices relative to `origin_index` to physical space, keeping its normals outward."""
    dimension = image.GetDimension()
    axes = np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing()
    points = (shape.points + origin_index[: shape.dimension]) @ axes[:, : shape.dimension].T + image.GetOrigin()
    if shape.kind == "curve":
        return shape.with_points(points if axes[2:, :2].any() else points[:, :2])
    return Shape(points, shape.cells if np.linalg.det(axes) > 0 else shape.cells[:, ::-1])
