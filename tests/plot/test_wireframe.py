"""Links and labels in the figures of landmark configurations."""

import numpy as np
import pytest
from matplotlib.collections import LineCollection

import shapemodel as sm
from shapemodel.datasets.hands import hands
from shapemodel.plot.wireframe import resolve_wireframe

NAMES = ("wrist", "thumb", "index", "middle", "ring", "little")
LINKS = [("wrist", name) for name in NAMES[1:]]
LANDMARKS = {
    key: sm.Landmarks(NAMES, hand.points[[0, 8, 18, 28, 38, 49]]) for key, hand in hands(8, per_segment=1).items()
}
SHAPES = {key: sm.Shape(landmarks.points) for key, landmarks in LANDMARKS.items()}
GROUPS = {key: "ab"[index % 2] for index, key in enumerate(LANDMARKS)}
FIGURES = {
    "gallery": lambda model: sm.plot.gallery(model.examples),
    "overlay": lambda model: sm.plot.overlay(model.examples),
    "correspondence": lambda model: sm.plot.correspondence(SHAPES, model.examples),
    "modes": sm.plot.modes,
    "samples": lambda model: sm.plot.samples(model, 2),
    "group_means": lambda model: sm.plot.group_means(sm.compare_groups(sm.scores(model), GROUPS, permutations=99)),
    "deformation": lambda model: sm.plot.deformation(
        model.mean, model.instance([2]), links=[(1, n) for n in range(2, 7)]
    ),
    "posterior": lambda model: sm.plot.posterior(sm.fit(model, sm.LandmarkLikelihood(LANDMARKS["hand0"]), rng=0)),
}


@pytest.fixture(scope="module")
def model():
    return sm.build_model(LANDMARKS, links=LINKS)


def count_linked_shapes(ax):
    """Count the runs of five segments that start at one point, as LINKS do."""
    start_points = [
        np.array([segment[0] for segment in collection.get_segments()]) for collection in ax.findobj(LineCollection)
    ]
    runs = [run for points in start_points if len(points) % 5 == 0 for run in points.reshape(-1, 5, 2)]
    return sum(not np.ptp(run, axis=0).any() for run in runs)


@pytest.mark.parametrize("figure_name", FIGURES)
def test_figure_has_links_and_landmark_numbers(figure_name, model):
    ax = FIGURES[figure_name](model)
    assert count_linked_shapes(ax) > 0
    assert set("123456") <= {text.get_text() for text in ax.texts}


def test_morphospace_background_has_lines_and_no_markers(model):
    linked, triangulated = (sm.plot.morphospace(sm.scores(model), links=links) for links in (None, []))
    assert count_linked_shapes(linked) >= 10
    assert triangulated.findobj(LineCollection)
    assert not linked.lines and not triangulated.lines


def test_names_take_precedence_over_numbers():
    wireframe = resolve_wireframe(3, ("3", "1", "x"), [("3", "x"), (1, 2)])
    assert wireframe.labels == ("3", "1", "x")
    assert wireframe.edges.tolist() == [[0, 2], [1, 1]]


def test_selecting_points_drops_incident_links():
    wireframe = resolve_wireframe(4, (), [(1, 2), (3, 4), (1, 4)]).select_points(np.array([True, False, True, True]))
    assert wireframe.labels == ("1", "3", "4")
    assert wireframe.edges.tolist() == [[1, 2], [0, 2]]
