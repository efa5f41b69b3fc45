"""Scalismo's landmarks in JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.io.errors import NoShapeDataError, translate_parser_errors
from shapemodel.io.record import FileContent, SpecimenRecord, create_landmarks
from shapemodel.io.text_parsing import read_json


def read_records(path: Path) -> list[SpecimenRecord]:
    """Read one specimen's landmarks, with their uncertainties as covariances."""
    entries = read_json(path)
    if not isinstance(entries, list) or not any(
        isinstance(entry, dict) and "coordinates" in entry for entry in entries
    ):
        raise NoShapeDataError("the JSON contains neither Scalismo's landmarks nor 3D Slicer's markups")
    with translate_parser_errors("a list of Scalismo landmarks"), np.errstate(all="ignore"):
        points = np.array([entry["coordinates"] for entry in entries], dtype=float)
        covariances = np.array([_parse_covariance(entry, points.shape[1]) for entry in entries])
        names = [str(entry["id"]) for entry in entries]
    landmarks = create_landmarks(points, names, None if np.isnan(covariances).all() else covariances)
    return [SpecimenRecord(landmarks=landmarks)]


def serialise(content: FileContent) -> bytes:
    """Format one specimen's landmarks, omitting the missing ones."""
    (all_landmarks,) = content.landmarks.values()
    landmarks, entries = all_landmarks.drop_missing(), []
    for index, name in enumerate(landmarks.names):
        entry: dict[str, Any] = {"id": name, "coordinates": landmarks.points[index].tolist()}
        if landmarks.covariances is not None and np.isfinite(landmarks.covariances[index]).all():
            variances, axes = np.linalg.eigh(landmarks.covariances[index])
            deviations = np.sqrt(variances.clip(0))
            entry["uncertainty"] = {"stddevs": deviations[::-1].tolist(), "pcvectors": axes.T[::-1].tolist()}
        entries.append(entry)
    return json.dumps(entries, indent=1).encode()


def _parse_covariance(entry: dict[str, Any], dimension: int) -> Array:
    """Return the covariance `(d, d)` of a landmark, or NaN if it declares no uncertainty."""
    uncertainty = entry.get("uncertainty") or {}
    if not uncertainty.keys() >= {"stddevs", "pcvectors"}:
        return np.full((dimension, dimension), np.nan)
    deviations, axes = np.array(uncertainty["stddevs"], dtype=float), np.array(uncertainty["pcvectors"], dtype=float)
    if deviations.shape != (dimension,) or axes.shape != (dimension, dimension):
        raise InputError(f"the uncertainty of {entry['id']!r} must have {dimension} stddevs and {dimension} pcvectors")
    return np.asarray(axes.T * deviations**2 @ axes)
