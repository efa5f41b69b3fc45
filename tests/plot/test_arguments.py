"""Invalid arguments of the figure and report functions."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import shapemodel as sm

MANUAL = (Path(__file__).parents[2] / "docs" / "figures.md").read_text(encoding="utf-8")
FUNCTIONS = {name: getattr(package, name) for package in (sm.plot, sm.report) for name in package.__all__}


@pytest.mark.parametrize("invalid_value", ["model.npz", None, 3.5, object()], ids=lambda value: type(value).__name__)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_wrong_argument_type_raises_input_error(name, invalid_value):
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    with pytest.raises(sm.InputError):
        FUNCTIONS[name](*(invalid_value for parameter in parameters if parameter.default is parameter.empty))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_manual_gives_the_real_parameter_names(name):
    documented_parameters = re.search(rf"`{name}\(([^`]*)\)`", MANUAL)[1]
    parameter_names = re.findall(r"(?:^|, )([a-z_]+)", documented_parameters)
    assert parameter_names
    assert set(parameter_names) <= set(inspect.signature(FUNCTIONS[name]).parameters)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model, fit: sm.plot.posterior(model), "posterior must be of type Posterior; got ShapeModel"),
        (lambda model, fit: sm.plot.modes(model, 0), "count must be an integer"),
        (lambda model, fit: sm.plot.modes(model, deviations="2"), "deviations must be a finite number"),
        (lambda model, fit: sm.plot.modes(model, view=30), "view must be"),
        (lambda model, fit: sm.plot.modes(model, ax=Figure()), "ax must be of type Axes"),
        (lambda model, fit: sm.plot.modes(model, ax=Figure().add_subplot(projection="3d")), "rectilinear"),
        (lambda model, fit: sm.plot.modes(model, links=[1, 2]), "links must be pairs"),
        (lambda model, fit: sm.plot.modes(model, links=[(1, 99)]), "'99'"),
        (lambda model, fit: sm.plot.gallery([]), "at least one shape"),
        (lambda model, fit: sm.plot.gallery(model.examples, columns=1.5), "columns must be an integer"),
        (lambda model, fit: sm.plot.overlay(model.examples, {"other": "a"}), "groups must contain some of the ids"),
        (lambda model, fit: sm.plot.morphospace(sm.scores(model), components=(1, 9)), "from 1 to 7"),
        (lambda model, fit: sm.plot.morphospace(sm.scores(model), components=1), "two different integers"),
        (lambda model, fit: sm.plot.morphospace(sm.scores(model), names=["hand"]), "'hand'"),
        (lambda model, fit: sm.plot.deformation(model.mean, model.mean.points[1:]), "target must have finite points"),
        (lambda model, fit: sm.plot.posterior(fit, truth=np.eye(3)), "truth must be 2D"),
        (lambda model, fit: sm.plot.posterior(fit, draws=-1), "draws must be an integer"),
        (lambda model, fit: sm.plot.band(fit.band(), observed=np.eye(3)), "observed must have shape"),
        (lambda model, fit: sm.plot.traces({"scale": [1, 2]}), r"shape \(chain_count, draw_count\)"),
        (lambda model, fit: sm.report.fit_page({"a": model}, "page.html"), "got ShapeModel"),
        (lambda model, fit: sm.report.model_page(model, "page.html", model.examples), "correspondence must be"),
        (lambda model, fit: sm.report.model_page(model, 3), "path"),
    ],
)
def test_error_names_the_parameter(draw, message, get_case):
    case = get_case("points")
    with pytest.raises(sm.InputError, match=message):
        draw(case.model, case.posterior)
