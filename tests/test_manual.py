"""The README's and the docs' examples and the tutorials run, and the manual's links are valid."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import typer

import shapemodel as sm
from shapemodel.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = sorted((ROOT / "tutorials").glob("*.py"))


def extract_examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def extract_command_lines(page):
    lines = re.findall(r"^shapemodel (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def format_test_id(path):
    return str(path.relative_to(ROOT))


@pytest.fixture(autouse=True)
def _enter_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.filterwarnings("error::shapemodel.ConvergenceWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if extract_examples(page)], ids=format_test_id)
def test_the_examples_of_a_page_run_in_order(page):
    namespace = {"__name__": "__main__"}
    for example in extract_examples(page):
        exec(compile(example, str(page), "exec"), namespace)


@pytest.mark.filterwarnings("error::shapemodel.ConvergenceWarning")
@pytest.mark.parametrize("tutorial", TUTORIALS, ids=format_test_id)
def test_tutorial_runs_and_saves_figures_that_are_not_blank(tutorial, tmp_path):
    runpy.run_path(str(tutorial), run_name="__main__")
    figure_paths = list(tmp_path.rglob("*.png"))
    assert bool(figure_paths) == (".png" in tutorial.read_text(encoding="utf-8"))
    assert [path.name for path in figure_paths if not plt.imread(path)[..., :3].std()] == []


@pytest.mark.parametrize("page", PAGES, ids=format_test_id)
def test_every_local_link_refers_to_an_existing_file_and_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target


@pytest.mark.parametrize("page", [page for page in PAGES if extract_command_lines(page)], ids=format_test_id)
def test_every_command_line_has_the_arguments_that_its_command_takes(page):
    for name, *arguments in extract_command_lines(page):
        assert typer.main.get_command(app).commands[name].make_context(name, arguments).params


def test_the_commands_page_runs_from_start_to_end(run):
    for line in extract_command_lines(ROOT / "docs" / "commands.md"):
        assert run(*line).status == 0, line


def test_the_commands_of_the_readme_run_on_a_directory_of_outlines(run):
    shapes, landmarks, *_ = sm.datasets.load_trilobites()
    training_ids, target = list(shapes)[::10], shapes[list(shapes)[101]]
    sm.write_shapes("outlines", {name: shapes[name] for name in training_ids})
    sm.write_landmarks("landmarks.csv", {name: landmarks[name] for name in training_ids})
    sm.write_shapes("fragments", {"new": sm.Shape.curve(target.points[: 3 * len(target) // 4], closed=False)})
    for line in extract_command_lines(ROOT / "README.md"):
        assert run(*line).status == 0, line


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [name for name in sm.__all__ if not (re.search(rf"\b{name}\b", page) and getattr(sm, name))] == []
