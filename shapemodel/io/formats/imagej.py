"""ImageJ's selections: one `.roi`, or the ROI Manager's `.zip` of many. Coordinates are ImageJ's."""

import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
import scipy
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from shapemodel.errors import InputError, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.measures import compute_signed_area
from shapemodel.geometry.shape import Shape
from shapemodel.io.errors import NoShapeDataError, translate_parser_errors
from shapemodel.io.file_warnings import warn_about_file
from shapemodel.io.format_registry import get_specimen_id
from shapemodel.io.record import SpecimenRecord, create_landmark_record

_OPEN_TYPES = (ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.ANGLE)
_QUADRANT_SEGMENT_COUNT = 32
# ImageJ samples a spline every two pixels, at 100 points or more, and bounds the spacing of its knots.
_SPLINE_STEP, _MIN_SPLINE_POINT_COUNT, _MAX_SPLINE_POINT_COUNT, _MIN_KNOT_SPACING = 2, 100, 100_000, 1e-3


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read point selections as landmarks, and all others as curves. An archive's entries name its specimens."""
    if path.suffix.lower() == ".roi":
        return _parse_roi("", path.read_bytes(), path)
    with translate_parser_errors("a zip archive"), zipfile.ZipFile(path) as archive:
        members = {PurePosixPath(member.filename): member for member in archive.infolist()}
        members = {name: member for name, member in members.items() if name.match("[!.]*.roi", case_sensitive=False)}
        validate_limit("bytes of text", sum(member.file_size for member in members.values()))
        contents = {name: archive.read(member) for name, member in members.items()}
    if not contents:
        raise NoShapeDataError("the archive contains no ImageJ selections; extract it, and use the directory")
    records = []
    for name, data in contents.items():
        with prefix_errors(name):
            records += _parse_roi(name.stem if len(contents) > 1 else "", data, path)
    return records


def _parse_roi(name: str, data: bytes, path: Path) -> list[SpecimenRecord]:
    with translate_parser_errors("an ImageJ selection"):
        roi = ImagejRoi.frombytes(data)
        if roi.roitype == ROI_TYPE.NOROI:
            raise InputError("the selection is empty")
        if roi.roitype == ROI_TYPE.POINT:
            return _split_points_by_slice(name, roi, path)
        is_closed = roi.roitype not in _OPEN_TYPES
        if roi.composite:
            rings = [np.array(points, dtype=float) for points in roi.coordinates(multi=True)]
            points = max(rings, key=lambda ring: abs(compute_signed_area(ring)))
            if len(rings) > 1:
                warn_about_file(path, "kept only the outer outline of the largest object of a composite selection")
        elif roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
            points = _sample_rounded_rectangle(roi)
        else:
            points = np.array(roi.coordinates(), dtype=float)
            if roi.options & ROI_OPTIONS.SPLINE_FIT and len(points) > 2:
                points = _sample_spline(points, is_closed)
        return [SpecimenRecord(name, Shape.curve(points, is_closed))]


def _split_points_by_slice(name: str, roi: ImagejRoi, path: Path) -> list[SpecimenRecord]:
    """Return the points on each slice of a stack as one specimen."""
    points, slices = np.array(roi.coordinates(), dtype=float), roi.counter_positions
    if slices is None or slices.min() == slices.max():
        return [create_landmark_record(name, points)]
    prefix, digit_count = name or get_specimen_id(path), len(str(slices.max()))
    return [
        create_landmark_record(f"{prefix}_{key:0{digit_count}}", points[slices == key]) for key in np.unique(slices)
    ]


def _sample_rounded_rectangle(roi: ImagejRoi) -> Array:
    """Sample the outline of a rectangle, whose corners may be arcs. In an oval, the arcs span the bounding box."""
    integer_box = (roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top)
    box = np.array((roi.xd, roi.yd, roi.widthd, roi.heightd) if roi.subpixelrect else integer_box, dtype=float)
    origin, size = box[:2], box[2:]
    radii = (size if roi.roitype == ROI_TYPE.OVAL else np.minimum(size, roi.rounded_rect_arc_size)) / 2
    if not radii.any():
        return np.asarray(origin + size * [[0, 0], [1, 0], [1, 1], [0, 1]])
    angles = np.pi / 2 * (np.arange(4)[:, None] + np.linspace(0, 1, _QUADRANT_SEGMENT_COUNT + 1))
    arc_centres = origin + size / 2 + (size / 2 - radii) * [[1, 1], [-1, 1], [-1, -1], [1, -1]]
    points = (arc_centres[:, None] + radii * np.stack([np.cos(angles), np.sin(angles)], axis=-1)).reshape(-1, 2)
    return np.asarray(points[(points != np.roll(points, -1, axis=0)).any(axis=1)])


def _sample_spline(control_points: Array, is_closed: bool) -> Array:
    """Sample ImageJ's interpolating cubic spline, whose knot spacing is the square root of the chord length."""
    nodes = np.vstack([control_points, control_points[:1]]) if is_closed else control_points
    chord_lengths = np.linalg.norm(np.diff(nodes, axis=0), axis=1)
    knots = np.cumulative_sum(np.sqrt(chord_lengths).clip(_MIN_KNOT_SPACING), include_initial=True)
    spline = scipy.interpolate.CubicSpline(knots, nodes, bc_type="periodic" if is_closed else "natural")
    point_count = int(np.clip(chord_lengths.sum() / _SPLINE_STEP, _MIN_SPLINE_POINT_COUNT, _MAX_SPLINE_POINT_COUNT))
    return np.asarray(spline(np.linspace(0, knots[-1], point_count, endpoint=not is_closed)))
