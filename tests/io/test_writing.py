import csv

import numpy as np
import pytest

from shapemodel.errors import InputError, ShapeWarning
from shapemodel.export.output_directory import write_shape_directory
from shapemodel.geometry.shape import Shape
from shapemodel.io.atomic import open_transaction
from shapemodel.io.filenames import assign_file_stems
from shapemodel.io.reading import read_landmarks, read_shapes
from shapemodel.io.specimen_index import INDEX_NAME, read_index
from shapemodel.io.tabular.sheets import write_table
from shapemodel.io.writing import write_landmarks, write_shape, write_shapes


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".hdf5", ".h5.json"])
def test_model_file_is_rejected_as_shapes(suffix, create_file):
    with pytest.raises(InputError, match="suffix of a model"):
        read_shapes(create_file(f"a{suffix}", "x"))


def test_tps_gives_every_specimen_the_same_landmark_order(tmp_path):
    with pytest.warns(ShapeWarning, match="order 1=p, 2=q"):
        write_landmarks(tmp_path / "a.tps", {"a": {"p": (1, 2), "q": (3, 4)}, "b": {"q": (5, 6)}})
    np.testing.assert_array_equal(read_landmarks(tmp_path / "a.tps")["b"].points, [[np.nan, np.nan], [5, 6]])


def test_loss_of_precision_is_reported_once_per_set(tmp_path):
    with pytest.warns(ShapeWarning, match=r"a\.stl, b\.stl: .*single precision") as warnings:
        write_shapes(tmp_path, dict.fromkeys("ab", Shape(np.eye(3) + 1e5, [[0, 1, 2]])), suffix="stl")
    assert len(warnings) == 1


def test_file_stems_differ_in_more_than_case():
    stems = assign_file_stems(["a", "A", "a~2", "", "x" * 300, "x" * 301, "summary"], reserved=["summary"])
    assert (stems["a"], stems["a~2"]) == ("a", "a~2")
    assert len({stem.lower() for stem in stems.values()} - {"", "summary"}) == 7
    assert max(map(len, stems.values())) < 245


def test_long_ids_of_separate_calls_do_not_collide(tmp_path):
    ids = ["x" * 300, "x" * 301]
    for specimen_id in ids:
        write_shapes(tmp_path, {specimen_id: np.eye(3)})
    assert list(read_shapes(tmp_path)) == ids


def test_table_escapes_formulas_but_not_numbers(tmp_path):
    write_table(tmp_path / "a.csv", [{"shape": "=1+1", "size": np.float64(-1.5)}, {"shape": "@a", "error": np.nan}])
    with (tmp_path / "a.csv").open() as file:
        assert list(csv.reader(file)) == [["shape", "size", "error"], ["'=1+1", "-1.5", ""], ["'@a", "", ""]]


def test_unsupported_content_is_rejected_and_the_existing_file_is_kept(create_file, tmp_path):
    path = create_file("a.particles", "existing")
    with pytest.raises(InputError, match="missing landmarks"):
        write_landmarks(path, {"a": [[1, 2], [np.nan, np.nan]]})
    with pytest.raises(InputError, match="stores one specimen"):
        write_landmarks(path, {"a": np.eye(2), "b": np.eye(2)})
    with pytest.raises(InputError, match="curves are written as"):
        write_shape(tmp_path / "a.stl", np.eye(3))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["existing"]


def test_result_directory_preserves_long_ids_and_may_have_a_suffix(tmp_path):
    directory, shape = tmp_path / "means.csv", Shape.curve(np.eye(3), closed=False)
    for ids in (["x" * 300, "y" * 300], ["z" * 300], ["short"]):
        with open_transaction("test"):
            write_shape_directory(directory, dict.fromkeys(ids, shape))
        assert list(read_shapes(directory)) == ids
        assert [entry.specimen_id for entry in read_index(directory / INDEX_NAME) or ()] == ids * (ids != ["short"])


def test_foreign_file_with_the_name_of_the_index_is_no_obstacle_unless_an_index_is_needed(create_file, tmp_path):
    path = create_file(INDEX_NAME, "specimen,drawer\na,12\n")
    write_shapes(tmp_path, {"a": np.eye(3)})
    with pytest.raises(InputError, match="would be overwritten"):
        write_shapes(tmp_path, {"x" * 300: np.eye(3)})
    assert path.read_text() == "specimen,drawer\na,12\n"


def test_files_of_one_transaction_share_a_warning(tmp_path):
    with pytest.warns(ShapeWarning, match=r"a\.stl, b\.stl") as warnings, open_transaction("test"):
        for name in ("a.stl", "b.stl"):
            write_shape(tmp_path / name, Shape(np.eye(3) + 1e5, [[0, 1, 2]]))
    assert len(warnings) == 1


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".tps"])
def test_coordinates_of_any_magnitude_are_read_back_exactly(suffix, tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(500, 2)) * 10.0 ** rng.integers(-300, 50, (500, 2))
    write_shape(tmp_path / f"a{suffix}", Shape.curve(points, closed=False))
    np.testing.assert_array_equal(read_shapes(tmp_path, closed=False)["a"].points, points)
