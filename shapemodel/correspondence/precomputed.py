"""Validation and alignment of specimens whose points already correspond."""

from dataclasses import replace
from itertools import compress

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet, align_specimens
from shapemodel.alignment.reflection import detect_mirror_images, is_mirror_image
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.correspondence.result import Correspondence
from shapemodel.errors import InputError, format_list
from shapemodel.geometry.shape import Shape


def validate_same_connectivity(shapes: dict[str, Shape], model_mean: Shape | None = None) -> None:
    """Raise `InputError` unless `shapes` have the point count and cells of `model_mean`, or else of the first.

    Triangles may have either winding, since a mirror image with outward normals has the opposite one.
    """
    label, reference = next(iter(shapes.items())) if model_mean is None else ("the model", model_mean)
    if counts := [f"{name} has {len(shape)}" for name, shape in shapes.items() if len(shape) != len(reference)]:
        raise InputError(
            f"corresponding shapes need equal point counts: {label} has {len(reference)}, but {format_list(counts)}"
        )
    if model_mean is not None:
        shapes = {name: shape for name, shape in shapes.items() if shape.kind == reference.kind == "surface"}
    if mismatched := [name for name, shape in shapes.items() if not _has_same_cells(shape, reference)]:
        raise InputError(
            f"the cells of {format_list(mismatched)} differ from those of {label}, so their points cannot correspond"
        )


def align_corresponded_shapes(
    shapes: dict[str, Shape],
    options: CorrespondenceOptions,
    model_mean: Shape | None = None,
    examples: AlignedSet | None = None,
) -> Correspondence:
    """Detect the mirror images among `shapes`, and align all to their own mean or to `model_mean`.

    `examples` are the model's, if it has any.
    """
    validate_same_connectivity(shapes, model_mean)
    ids, points = list(shapes), np.array([shape.points for shape in shapes.values()])
    if model_mean is None:
        is_mirrored = detect_mirror_images(points, points)
    elif examples is None:
        is_mirrored = is_mirror_image(points, model_mean.points)
    else:
        is_mirrored = detect_mirror_images(points, examples.points)
    mirror_images = tuple(compress(ids, is_mirrored))
    reference = shapes[ids[is_mirrored.argmin()]] if model_mean is None else model_mean
    aligned = align_specimens(
        ids,
        points,
        reference.cells,
        keep_size=options.keep_size,
        mirrored_ids=mirror_images if options.mirror else (),
        target_points=None if model_mean is None else model_mean.points,
    )
    aligned = replace(aligned, cell_labels=reference.cell_labels, part_names=reference.part_names)
    return Correspondence(aligned, {}, mirror_images=mirror_images)


def _has_same_cells(shape: Shape, reference: Shape) -> bool:
    if np.array_equal(shape.cells, reference.cells):
        return True
    return np.array_equal(np.sort(shape.cells), np.sort(reference.cells))
