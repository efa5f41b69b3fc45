"""Aspect, clipping, text and file formats of the figures."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import shapemodel as sm

SPECIAL_LABELS = ["_a", "$5 and $6", r"$\nonsense{$", "<b>x</b>"]
SHAPE_FIGURES = {
    "overlay": lambda case: sm.plot.overlay(case.model.examples, case.groups),
    "gallery": lambda case: sm.plot.gallery(case.shapes),
    "correspondence": lambda case: sm.plot.correspondence(case.shapes, case.model.examples, 2),
    "modes": lambda case: sm.plot.modes(case.model, 2),
    "morphospace": lambda case: sm.plot.morphospace(sm.scores(case.model), case.groups),
    "deformation": lambda case: sm.plot.deformation(case.model.mean, case.model.instance([2])),
    "posterior": lambda case: sm.plot.posterior(case.posterior, truth=next(iter(case.shapes.values())), draws=3),
}


def assert_not_clipped(ax):
    ax.figure.draw_without_rendering()
    content_box, figure_box = ax.figure.get_tightbbox(), ax.figure.bbox_inches.padded(0.01)
    assert figure_box.contains(*content_box.p0) and figure_box.contains(*content_box.p1)


@pytest.mark.parametrize("kind", ["curve", "space curve", "parts", "points", "surface"])
@pytest.mark.parametrize("figure_name", SHAPE_FIGURES)
def test_shape_figures_have_equal_aspect_and_no_clipping(figure_name, kind, get_case):
    ax = SHAPE_FIGURES[figure_name](get_case(kind))
    assert_not_clipped(ax)
    x_scale, y_scale = np.diff(ax.transData.transform([(0, 0), (1, 1)]), axis=0)[0]
    assert x_scale == pytest.approx(y_scale)
    assert ax.viewLim.contains(*ax.dataLim.p0) and ax.viewLim.contains(*ax.dataLim.p1)
    assert ax.dataLim.width > 0.5 * ax.viewLim.width


def test_chart_labels_are_not_clipped(get_case):
    case = get_case("curve")
    line = sm.regress(sm.scores(case.model), range(8), permutations=99)
    for ax in (sm.plot.variance(case.model), sm.plot.traces(case.posterior), sm.plot.regression(line, case.groups)):
        assert_not_clipped(ax)


@pytest.mark.parametrize("kind", ["curve", "surface"])
@pytest.mark.parametrize(("file_format", "signature"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_figure_on_existing_axes_saves_in_each_format(kind, file_format, signature, get_case):
    from matplotlib import pyplot

    figure, file = Figure(), io.BytesIO()
    ax = figure.add_subplot()
    assert sm.plot.samples(get_case(kind).model, 2, ax=ax) is ax
    figure.savefig(file, format=file_format)
    assert file.getvalue().startswith(signature)
    assert not pyplot.get_fignums()


def test_user_labels_are_rendered_literally(get_case):
    shapes = dict(zip(SPECIAL_LABELS, get_case("curve").shapes.values(), strict=False))
    model, groups = sm.build_model(shapes, corresponded=True), {label: label for label in shapes}
    scores = sm.scores(model)
    for ax in (
        sm.plot.gallery(shapes),
        sm.plot.overlay(shapes, groups),
        sm.plot.correspondence(shapes, model.examples),
        sm.plot.morphospace(scores, groups),
        sm.plot.morphospace(scores, names=shapes),
        sm.plot.traces({label: np.eye(3) for label in shapes}),
    ):
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(file := io.BytesIO(), format="svg")
        assert set(SPECIAL_LABELS) <= set(ElementTree.fromstring(file.getvalue()).itertext())
