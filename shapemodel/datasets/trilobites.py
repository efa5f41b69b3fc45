"""The bundled trilobite outlines."""

import importlib.resources
from typing import NamedTuple

import numpy as np

from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape

_LANDMARK_NAMES = ("front", "genal angle", "spine tip", "rear", "left spine tip", "left genal angle")


class TrilobiteDataset(NamedTuple):
    """Outlines, landmarks and metadata, each by specimen id."""

    shapes: dict[str, Shape]
    landmarks: dict[str, Landmarks]
    genera: dict[str, str]
    periods: dict[str, str]


def load_trilobites() -> TrilobiteDataset:
    """The head shields of 300 trilobites, from the TriloMorph database (Serra et al. 2023, CC BY 4.0).

    Each is a closed curve, made symmetric by mirroring its right half, with the front up. It has the landmarks "front",
    "genal angle", "spine tip" and "rear", and the mirror images "left spine tip" and "left genal angle". Thirteen
    specimens have no scale, so compare shapes and not sizes. `genera` and `periods` (geological) omit the few
    specimens for which the source gives none.

    Examples
    --------
    >>> len(load_trilobites().shapes)
    300
    """
    with (importlib.resources.files("shapemodel_data") / "trilobites.npz").open("rb") as file, np.load(file) as data:
        ids, half_landmarks = data["ids"].tolist(), data["landmarks"].astype(float)
        halves = np.split(data["halves"].astype(float), data["counts"].cumsum(dtype=int)[:-1])
        genera, periods = (
            {name: value for name, value in zip(ids, data[column].tolist(), strict=True) if value}
            for column in ("genera", "periods")
        )
    shapes, landmarks = {}, {}
    for name, half, points in zip(ids, halves, half_landmarks, strict=True):
        shapes[name] = Shape.curve(np.vstack([half, half[-2:0:-1] * [-1, 1]]), closed=True)
        landmarks[name] = Landmarks(_LANDMARK_NAMES, np.vstack([points, points[-2:0:-1] * [-1, 1]]))
    return TrilobiteDataset(shapes, landmarks, genera, periods)
