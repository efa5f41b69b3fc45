from functools import cache
from typing import NamedTuple

import matplotlib
import numpy as np
import pytest

import shapemodel as sm
from shapemodel.datasets.hands import hands
from shapemodel.datasets.surfaces import knobbed_surfaces

CONVERTERS = {
    "curve": lambda hand: hand,
    "space curve": lambda hand: hand.with_points(np.column_stack([hand.points, hand.points[:, 0] ** 2])),
    "parts": lambda hand: sm.Shape.join(map(sm.Shape.curve, np.split(hand.points, [30]), [True, False], strict=True)),
    "points": lambda hand: sm.Shape(hand.points[::4]),
}


class Case(NamedTuple):
    """Shapes in two groups, their model, and a fit to five points of the first."""

    shapes: dict
    groups: dict
    model: sm.ShapeModel
    posterior: sm.Posterior


@pytest.fixture(autouse=True)
def close_figures():
    matplotlib.use("agg")
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture(scope="session")
def get_case():
    """A function from a key of CONVERTERS, or "surface", to its Case."""

    @cache
    def create_case(kind):
        if kind == "surface":
            shapes = knobbed_surfaces(8, resolution=150)
        else:
            shapes = {key: CONVERTERS[kind](hand) for key, hand in hands(8, per_segment=1).items()}
        landmarks = {key: shape.points[:: len(shape) // 5][:5] for key, shape in shapes.items()}
        model = sm.build_model(shapes, corresponded=True, landmarks=landmarks)
        posterior = sm.fit(model, sm.LandmarkLikelihood(next(iter(landmarks.values()))), widen=False, rng=0)
        return Case(shapes, {key: "ab"[index % 2] for index, key in enumerate(shapes)}, model, posterior)

    return create_case
