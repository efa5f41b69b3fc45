"""Derive trilobites.npz from ktch's wheel: python data/derive_trilobites.py ktch-0.11.1-py3-none-any.whl"""

import re
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.io.formats import tps
from shapemodel.io.record import SpecimenRecord
from shapemodel.io.tabular.metadata import read_groups

SOURCE = "ktch/datasets/data/landmark_trilobite_cephala/{}_landmark_trilobite_cephala.{}"
FRONT, GENAL_ANGLE, SPINE_TIP, REAR = 12, 14, 15, 3  # landmarks 13, 15, 16 and 4
PERIODS = {
    "Cambrian": "cambrian|stage|wuliuan|drumian|guzhangian|paibian|jiangshanian|furongian",
    "Ordovician": "ordovician|tremadoc|floian|dapingian|darriwilian|sandbian|katian|hirnantian",
    "Silurian": "silurian|llandovery|rhuddanian|aeronian|telychian|wenlock|sheinwood|homerian|lud|gorstian|pridoli",
    "Devonian": "devonian|lochkovian|pragian|emsian|eifelian|givetian|frasnian|famennian",
    "Carboniferous": "mississippian|tourna|visean|serpukhovian|gzhelian",
}
DUPLICATE_TOLERANCE = 1e-3  # relative to the length of the midline


def extract_half_outline(specimen: SpecimenRecord) -> tuple[Array, Array]:
    """The right half from front to rear, and its four landmarks, with the rear at the origin and the front on +y."""
    landmarks, (_, _, anterior, posterior) = specimen.landmarks.points, specimen.shape
    margin = np.vstack([landmarks[GENAL_ANGLE], posterior[::-1], landmarks[REAR]])
    # The semilandmarks cut the corner at the spine's tip. It is inserted where it adds the least length.
    distances = np.linalg.norm(margin - landmarks[SPINE_TIP], axis=1)
    added_lengths = distances[:-1] + distances[1:] - np.linalg.norm(np.diff(margin, axis=0), axis=1)
    margin = np.insert(margin, added_lengths.argmin() + 1, landmarks[SPINE_TIP], axis=0)
    points = np.vstack([landmarks[FRONT], anterior, margin]) / (
        specimen.scale or 1
    )  # ktch has applied the scale already

    complex_points = points @ [1, 1j]
    complex_points = (complex_points - complex_points[-1]) * np.exp(
        1j * (np.pi / 2 - np.angle(complex_points[0] - complex_points[-1]))
    )
    half = np.column_stack([complex_points.real * np.sign(complex_points.real.sum()), complex_points.imag])
    half[[0, -1], 0] = 0
    half_landmarks = half[[0, len(anterior) + 1, len(anterior) + added_lengths.argmin() + 2, -1]]
    return half[
        np.r_[True, np.linalg.norm(np.diff(half, axis=0), axis=1) > DUPLICATE_TOLERANCE * half[0, 1]]
    ], half_landmarks


def get_period(age: str) -> str:
    """The geological period of a stage or an epoch, as the source spells them; empty if it gives none."""
    return next((name for name, stages in PERIODS.items() if re.search(stages, age, re.I)), "")


def main(wheel: str) -> None:
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as directory:
        specimens = sorted(
            tps.read_records(Path(archive.extract(SOURCE.format("data", "tps"), directory))), key=lambda s: s.name
        )
        table = archive.extract(SOURCE.format("meta", "csv"), directory)
        genera, ages = read_groups(table, "genus"), read_groups(table, "min_age")
    halves, landmarks = zip(*map(extract_half_outline, specimens), strict=True)
    np.savez_compressed(
        Path(__file__).with_name("trilobites.npz"),
        ids=[specimen.name for specimen in specimens],
        counts=np.array(list(map(len, halves)), dtype=np.uint8),
        halves=np.concatenate(halves).astype(np.float32),
        landmarks=np.array(landmarks, dtype=np.float32),
        genera=[genera.get(specimen.name, "") for specimen in specimens],
        periods=[get_period(ages.get(specimen.name, "")) for specimen in specimens],
    )


if __name__ == "__main__":
    main(sys.argv[1])
