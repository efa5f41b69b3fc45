import numpy as np
import pytest
import SimpleITK

import shapemodel as sm
from shapemodel.model.process import GaussianProcess

TPS = "".join(f"LM=2\n0 0\n{k} 0\nOUTLINES=1\nPOINTS=4\n0 0\n{k} 0\n{k} {k}\n0 {k}\nID=s{k}\n" for k in (1, 2))


@pytest.fixture
def input_path(tmp_path):
    (tmp_path / "all.tps").write_text(TPS)
    return tmp_path / "all.tps"


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


@pytest.mark.parametrize(
    ("options", "expected_names"),
    [
        ([], ["landmarks.csv", "s1.csv", "s2.csv"]),
        (["--format", "mrk.json"], ["s1.mrk.json", "s2.mrk.json"]),
        (["--format", "vtp"], ["landmarks.csv", "s1.vtp", "s2.vtp"]),
    ],
)
def test_curves_and_landmarks_survive_a_round_trip(options, expected_names, run, input_path, tmp_path):
    assert run("convert", input_path, "-o", tmp_path / "out", *options).status == 0
    assert sorted(read_directory(tmp_path / "out")) == expected_names
    assert run("convert", tmp_path / "out", "-o", tmp_path / "copy.tps").status == 0
    assert (tmp_path / "copy.tps").read_text().replace(".0", "") == TPS


@pytest.mark.parametrize(
    ("output_name", "message"),
    [
        ("all.tps", "overwrite the input"),
        ("a.ply", "curves are written as"),
        ("a.h5", "as one of"),
        ("a.vtp", "--format"),
    ],
)
@pytest.mark.filterwarnings("ignore::shapemodel.errors.ShapeWarning")
def test_invalid_conversion_writes_no_file(output_name, message, run, input_path, tmp_path):
    status, _, stderr = run("convert", input_path, "-o", tmp_path / output_name)
    assert (status, message in stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == [TPS]


def test_model_survives_a_round_trip_through_statismo(run, tmp_path, rng):
    curve = sm.Shape.curve(rng.normal(size=(8, 2)), True)
    model = sm.ShapeModel(curve, GaussianProcess.from_factor(curve.points, rng.normal(size=(8, 2, 3)), curve.weights))
    sm.save_model(tmp_path / "a.npz", model)
    assert run("convert", tmp_path / "a.npz", "-o", tmp_path / "b.h5").status == 0
    assert run("convert", tmp_path / "b.h5", "-o", tmp_path / "c.npz").status == 0
    np.testing.assert_allclose(sm.load_model(tmp_path / "c.npz").variances, model.variances, rtol=1e-5)
    assert run("convert", tmp_path / "a.npz", "-o", tmp_path / "d.csv").status == 2


@pytest.mark.parametrize("suffix", ["csv", "vtp", "mrk.json"])
def test_repeated_conversion_replaces_only_its_unmodified_files(suffix, run, input_path, tmp_path):
    output_directory = tmp_path / "out"
    arguments = ["convert", input_path, "-o", output_directory, "--format", suffix]
    assert [run(*arguments).status for _ in range(2)] == [0, 0]
    (output_directory / f"s1.{suffix}").unlink()
    (output_directory / f"s2.{suffix}").write_text("edited")
    expected_files = read_directory(output_directory)
    status, _, stderr = run(*arguments)
    assert (status, f"s2.{suffix}: would be overwritten" in stderr) == (2, True)
    assert read_directory(output_directory) == expected_files


def test_ids_survive_file_name_collisions(run, tmp_path):
    ids = ["Landmarks", "a", "A", "É", "é", "%41", "ab", "aB", "Ab", "AB"]
    (tmp_path / "a.tps").write_text("".join(f"{TPS.split('ID=')[0]}ID={name}\n" for name in ids), encoding="utf-8")
    assert run("convert", tmp_path / "a.tps", "-o", tmp_path / "out").status == 0
    assert list(sm.read_shapes(tmp_path / "out")) == list(sm.read_landmarks(tmp_path / "out")) == sorted(ids)


@pytest.mark.parametrize("output", [["all.tps"], ["out", "--format", "tps"], ["out", "--format", "particles"]])
def test_order_of_unnamed_landmarks_is_reported_once(output, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("shape,landmark,x,y\na,tip,1,2\na,eye,3,4\nb,eye,7,8\nb,tip,5,6\n")
    assert run("convert", "a.csv", "-o", *output).err.count("order 1=tip, 2=eye") == 1
    assert sm.read_landmarks(output[0])["b"].points.tolist() == [[5, 6], [7, 8]]


def test_labels_option_selects_and_merges_parts(run, tmp_path):
    labels = np.arange(1, 5, dtype=np.uint8).repeat(4**3).reshape(16, 4, 4)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(labels), tmp_path / "a.nrrd")
    assert run("convert", tmp_path / "a.nrrd", "--labels", "1+2,4", "-o", tmp_path / "a.ply").status == 0
    assert sm.read_shape(tmp_path / "a.ply").part_names == ("1+2", "4")
