import csv
from types import SimpleNamespace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.cli.build import _format_surface_quality
from shapemodel.datasets.hands import hands


@pytest.fixture
def input_directory(tmp_path):
    (tmp_path / "in").mkdir()
    for index, (name, shape) in enumerate(hands(6).items()):
        points = (1 + index) * shape.points * [-1 if name == "hand4" else 1, 1] + 100 * index
        np.savetxt(tmp_path / "in" / f"{name}.csv", points, delimiter=",", header="x,y", comments="")
    return tmp_path / "in"


def read_points(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


def read_poses(output_directory):
    with (output_directory / "aligned" / "poses.csv").open() as file:
        return {row["shape"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize("method", [[], ["--method", "bernstein", "--weights", 2]])
def test_points_are_written_in_each_input_frame(run, input_directory, tmp_path, method):
    arguments = "--open", "--keep-start", "--n-points", 40, *method
    assert run("correspond", input_directory, *arguments, "-o", tmp_path / "out").status == 0
    for path in input_directory.iterdir():
        written = read_points(tmp_path / "out" / path.name)
        assert written.shape == (40, 2)
        np.testing.assert_allclose(written[[0, -1]], read_points(path)[[0, -1]], atol=1e-5)


@pytest.mark.parametrize(("flags", "expected"), [([], ["hand4"]), (["--mirror"], ["hand4"]), (["--no-mirror"], [])])
def test_mirror_images_are_listed_and_reflections_are_recorded(run, input_directory, tmp_path, flags, expected):
    result = run("correspond", input_directory, "--open", *flags, "-o", tmp_path / "out")
    assert any("mirror images" in line and line.endswith("hand4") for line in result.err.splitlines())
    assert [name for name, row in read_poses(tmp_path / "out").items() if row["mirrored"] == "True"] == expected


@pytest.mark.parametrize("command", ["correspond", "build"])
@pytest.mark.parametrize(
    ("arguments", "message"), [(["--method", "spline"], "bspline"), (["--n-points", 10**7 + 1], "limit")]
)
def test_an_invalid_option_is_rejected_before_the_input_is_read(run, tmp_path, command, arguments, message):
    result = run(command, tmp_path / "missing", *arguments, "-o", tmp_path / "out.npz")
    assert result.status == 2
    assert message in result.err
    assert not (tmp_path / "out.npz").exists()


def test_build_slides_the_semilandmarks_of_every_sliders_file_and_stores_links(run, tmp_path):
    landmarks = {name: sm.Landmarks(tuple("abcdefgh"), shape.points[::30]) for name, shape in hands(6).items()}
    sm.write_landmarks(tmp_path / "landmarks.csv", landmarks)
    (tmp_path / "first.csv").write_text("before,slide,after\na,b,c\n")
    (tmp_path / "second.csv").write_text("before,slide,after\ne,f,g\n")
    (tmp_path / "links.csv").write_text("first,second\na,h\n")
    arguments = (
        "--sliders",
        tmp_path / "first.csv",
        "--sliders",
        tmp_path / "second.csv",
        "--links",
        tmp_path / "links.csv",
    )
    assert run("build", tmp_path / "landmarks.csv", *arguments, "-o", tmp_path / "model.npz").status == 0
    examples = sm.load_model(tmp_path / "model.npz").examples
    displacements = np.array(list(examples.originals().values())) - [value.points for value in landmarks.values()]
    assert np.flatnonzero(abs(displacements).max(axis=(0, 2)) > 1e-5).tolist() == [1, 5]
    assert examples.links == (("a", "h"),)


@pytest.mark.parametrize("subdirectory", ["", "aligned"])
def test_sizes_survive_building_from_the_output_directory(run, input_directory, tmp_path, subdirectory):
    run("correspond", input_directory, "--open", "-o", tmp_path / "out")
    run("build", tmp_path / "out" / subdirectory, "--corresponded", "--pca", "-o", tmp_path / "model.npz")
    expected = [float(row["size"]) for row in read_poses(tmp_path / "out").values()]
    assert max(expected) > 5 * min(expected)
    np.testing.assert_allclose(sm.load_model(tmp_path / "model.npz").examples.sizes, expected)


def test_the_surface_quality_table_defines_its_columns():
    table = _format_surface_quality(SimpleNamespace(ids=["a"], quality={"gap": [0.5], "flipped": [0.012]}))
    assert "1.20%" in table
    assert "input's units" in table
