"""Conversions for specimens that were digitised from images, in formats that store a scale (TPS, StereoMorph)."""

import math
from collections.abc import Mapping
from dataclasses import replace

from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.geometry.arrays import Array
from shapemodel.imaging.image import Image, ImageData
from shapemodel.io.record import SpecimenRecord
from shapemodel.io.record_loading import RecordSet


def mark_unknown_sizes(record_set: RecordSet) -> None:
    """If only some digitised specimens have a scale, mark the sizes of the others, which are in pixels, as unknown."""
    records = record_set.records
    scaled_y_axes = {record.y_axis for record in records.values() if record.scale is not None}
    unscaled_ids = [specimen_id for specimen_id, record in records.items() if record.y_axis and record.scale is None]
    if not scaled_y_axes or not unscaled_ids:
        return
    emit_warning(f"only some specimens have a scale; the size of these is unknown: {format_list(unscaled_ids)}")
    for specimen_id in unscaled_ids:
        record = replace(records[specimen_id], unit_scale=math.nan)
        if record.y_axis == "down" and "down" not in scaled_y_axes:  # otherwise it is a mirror image of the others
            record = replace(record.transform_points(_negate_y), y_axis="up_from_top")
        records[specimen_id] = record


def convert_to_image_coordinates(record_set: RecordSet, images: Mapping[str, ImageData]) -> None:
    """Convert digitised specimens to the pixel coordinates of their `images`, and key them by the images' ids."""
    records, sources = {}, {}
    for specimen_id, record in record_set.records.items():
        image_id = record.image_stem if specimen_id not in images and record.image_stem in images else specimen_id
        if image_id in records:
            raise InputError(f"{record_set.format_location(specimen_id)}: another specimen has the image {image_id}")
        if record.y_axis and image_id in images and isinstance(image := images[image_id], Image):
            record = _convert_to_pixels(record, image.height)
        records[image_id], sources[image_id] = record, record_set.sources[specimen_id]
    record_set.records, record_set.sources = dict(sorted(records.items())), record_set.sources | sources


def _convert_to_pixels(record: SpecimenRecord, image_height: int) -> SpecimenRecord:
    def transform(points: Array) -> Array:
        pixels = points / (record.scale or 1)
        if record.y_axis != "down":
            pixels[:, 1] = (image_height - 1 if record.y_axis == "up_from_bottom" else 0) - pixels[:, 1]
        return pixels

    return replace(record.transform_points(transform), y_axis="down", scale=None)


def _negate_y(points: Array) -> Array:
    return points * [1, -1, 1][: points.shape[1]]
