"""3D Slicer's markups, `.mrk.json`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shapemodel.errors import InputError, format_list
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.io.coordinates import convert_to_lps, drop_zero_z, pad_to_3d
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.record import (
    FileContent,
    SpecimenRecord,
    create_landmarks,
    create_numeric_names,
    select_valid_names,
)
from shapemodel.io.slicer_labels import infer_landmark_names
from shapemodel.io.text_parsing import read_json

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/"
    "Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.0.json#"
)
_AUTOMATIC_LABEL_FORMAT = "%N-%d"
_MILLIMETRES_PER_UNIT = {"nm": 1e-6, "um": 1e-3, "µm": 1e-3, "μm": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one specimen, in LPS millimetres: point lists as landmarks, and curves as the parts of its shape."""
    document = read_json(path)
    with translate_parser_errors("a 3D Slicer markups file"):
        return [_parse_markups(document["markups"], path)]


def serialise(content: FileContent) -> bytes:
    """Format the landmarks and point sets as point lists, and each part of a curve as a curve."""
    markups = [_create_markup("Fiducial", value.points, value.names) for value in content.landmarks.values()]
    for part in (part for shape in content.shapes.values() for part in shape.parts()):
        markup_type = "Fiducial" if part.kind == "points" else "ClosedCurve" if part.closed else "Curve"
        markups.append(_create_markup(markup_type, part.points, create_numeric_names(len(part))))
    return json.dumps({"@schema": _SCHEMA, "markups": markups}, indent=1).encode()


def _parse_markups(markups: list[dict[str, Any]], path: Path) -> SpecimenRecord:
    curves, labels, positions, has_automatic_labels = [], [], [], True
    for markup in markups:
        if markup["type"] in ("Curve", "ClosedCurve"):
            points = _parse_positions(markup)
            if len(points := points[~np.isnan(points).any(axis=1)]):
                curves.append(Shape.curve(points, markup["type"] == "ClosedCurve"))
        elif markup["type"] == "Fiducial":
            labels += [str(point.get("label") or "").strip() for point in markup.get("controlPoints", [])]
            positions += list(_parse_positions(markup))
            has_automatic_labels &= markup.get("labelFormat", _AUTOMATIC_LABEL_FORMAT) == _AUTOMATIC_LABEL_FORMAT
    if not curves and not positions:
        raise InputError("the file has no points in markups of type Fiducial, Curve or ClosedCurve")
    points = drop_zero_z(np.vstack([*positions, *(curve.points for curve in curves)]))
    names = infer_landmark_names(labels, path) if has_automatic_labels else select_valid_names(labels)
    shape = Shape.join(curves).with_points(points[len(positions) :]) if curves else None
    landmarks = create_landmarks(points[: len(positions)], names) if positions else None
    return SpecimenRecord("", shape, landmarks, has_unnamed_landmarks=names is None)


def _parse_positions(markup: dict[str, Any]) -> Array:
    """Return the control points of `markup` in LPS millimetres, `(n, 3)`, with NaN where none is defined."""
    positions = [
        (point.get("positionStatus", "defined") == "defined" and point.get("position")) or [np.nan] * 3
        for point in markup.get("controlPoints", [])
    ]
    units = markup.get("coordinateUnits", "mm")
    unit = units[0] if isinstance(units, list) else units  # a coded unit is [value, scheme, meaning]
    if unit not in _MILLIMETRES_PER_UNIT:
        raise InputError(f"coordinateUnits must be one of {format_list(_MILLIMETRES_PER_UNIT)}; got {units!r}")
    with np.errstate(over="ignore"):
        points = np.array(positions, dtype=float).reshape(len(positions), 3) * _MILLIMETRES_PER_UNIT[unit]
    return convert_to_lps(points, markup.get("coordinateSystem", "LPS"))


def _create_markup(markup_type: str, points: Array, labels: Sequence[str]) -> dict[str, Any]:
    positions, is_missing = np.nan_to_num(pad_to_3d(points)).tolist(), np.isnan(points).any(axis=1).tolist()
    control_points = [
        {"label": label, "position": position, "positionStatus": "undefined" if missing else "defined"}
        for label, position, missing in zip(labels, positions, is_missing, strict=True)
    ]
    return {"type": markup_type, "coordinateSystem": "LPS", "labelFormat": "%d", "controlPoints": control_points}
