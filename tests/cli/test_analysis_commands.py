import csv
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import shapemodel as sm
from shapemodel import parallel
from shapemodel.alignment.parts import PARTS_ALIGNED_KEY
from shapemodel.datasets.hands import hands

HALF = np.array([[1.0, 0.2], [1.5, 1.0], [0.6, 2.1]])
SYMMETRIC = np.vstack([HALF, HALF * [-1, 1], [[0, -1], [0, 3]]])


def read_rows(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def hand_model():
    shapes = hands(16, per_segment=1)
    landmarks = {name: {"tip": hand.points[8], "base": hand.points[0]} for name, hand in list(shapes.items())[:8]}
    with pytest.warns(sm.ShapeWarning, match="estimated"):
        return sm.build_model(dict(list(shapes.items())[:14]), landmarks=landmarks), shapes


@pytest.fixture
def hand_study(tmp_path, monkeypatch, hand_model):
    """Sixteen hands, a model of the first fourteen, and a specimen table."""
    monkeypatch.chdir(tmp_path)
    model, shapes = hand_model
    sm.write_shapes("hands", shapes)
    sm.write_landmarks("tips.csv", {name: hand.points[8::10] for name, hand in shapes.items()})
    sm.save_model("model.npz", model)
    lines = [f"{name};{['=a', '../b'][index // 8]};{index},5;p{index // 2}" for index, name in enumerate(shapes)]
    Path("table.csv").write_text("\n".join(["shape;group;age;person", *lines]))


@pytest.fixture
def landmark_study(tmp_path, monkeypatch, rng):
    """A model of 24 nearly symmetric landmark sets, a specimen table, the landmark pairs and a tree."""
    monkeypatch.chdir(tmp_path)
    points = (SYMMETRIC + rng.normal(0, 0.03, (24, 8, 2))) * rng.uniform(1, 2, (24, 1, 1))
    specimens = {f"s{index}": sm.Landmarks(tuple("abcdefgh"), values) for index, values in enumerate(points)}
    sm.save_model("model.npz", sm.build_model(specimens, pca=True, links=[("a", "b"), ("b", "c")]))
    lines = [f"s{index},{'pq'[index % 2]},i{index // 2},{rng.normal()},{rng.normal()}" for index in range(24)]
    Path("table.csv").write_text("\n".join(["shape,sex,animal,x,y", *lines]))
    Path("pairs.csv").write_text("left,right\na,d\nb,e\nc,f\n")
    Path("tree.nwk").write_text("(" + ",".join(f"(s{index}:1,s{index + 1}:1):2" for index in range(0, 24, 2)) + ");")
    return sm.scores(sm.load_model("model.npz")), sm.read_specimen_table("table.csv")


def test_scores_writes_specimens_tests_and_shapes(run, hand_study):
    options = "--groups", "table.csv:group", "--regress", "table.csv:age", "--individuals", "table.csv:person"
    result = run("scores", "model.npz", "hands", *options, "-o", "out/s.csv")
    table, tests = read_rows("out/s.csv"), read_rows("out/s-tests.csv")
    assert result.status == 0
    assert "16 specimens of 8 individuals" in result.out
    assert [row["training"] for row in table] == ["True"] * 14 + ["False"] * 2
    assert (table[0]["shape"], table[0]["group"], table[3]["covariate"]) == ("hand00", "'=a", "3.5")
    expected = sm.scores(sm.load_model("model.npz")).table()
    for column in ("PC1", "centroid_size"):
        np.testing.assert_allclose([float(row[column]) for row in table[:14]], expected[column])
    assert [(row["test"], row["units"], row["df"]) for row in tests] == [
        (test, "8", "1") for test in ("groups", "pair", "regression")
    ]
    assert set(sm.read_shapes("out/s-means")) == {"=a", "../b"}
    assert set(sm.read_shapes("out/s-trend")) == {"lowest", "highest"}


def test_rerun_removes_the_companions_of_the_earlier_run(run, hand_study):
    run("scores", "model.npz", "--groups", "table.csv:person", "--regress", "table.csv:age", "-o", "s.csv")
    run("scores", "model.npz", "--groups", "table.csv:group", "-o", "s.csv")
    assert set(sm.read_shapes("s-means")) == {"=a", "../b"}
    assert not Path("s-trend").exists()
    Path("s-means/notes.txt").write_text("keep")
    run("scores", "model.npz", "-o", "s.csv")
    assert [path.name for path in Path().glob("s-*/*")] == ["notes.txt"]
    assert not Path("s-tests.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scores model.npz --groups table.csv -o table.csv", "table.csv"),
        ("scores model.npz hands -o hands/scores.csv", "the input hands"),
        ("scores model.npz -o scores.xlsx", "ends in .csv"),
        ("scores model.npz --regress table.csv:person", "table.csv: person must be a finite number"),
        ("scores model.npz --groups table.csv:sex", "no column is named 'sex'"),
        ("scores model.npz tips.csv", "landmarks alone"),
        ("scores model.npz --groups table.csv:group --groups=table.csv:person", "--groups takes one value"),
        ("sample model.npz -n 2 -n 3 -o out", "takes one value, but was given 2 times"),
        ("anova model.npz --formula group", "requires a table"),
        ("anova model.npz --data table.csv --formula gruop", "the nearest is 'group'"),
        ("anova model.npz --data table.csv --formula group --ss-type IV", "ss_type must be"),
        ("anova model.npz --data table.csv --formula group --map age", "no term is named 'age'"),
        ("anova model.npz --data table.csv --formula age --remove age", "require -o"),
        ("asymmetry model.npz --individual person", "give --data"),
        ("pls model.npz", "one second block"),
        ("export model.npz --format stl -o out", "mean.stl"),
    ],
)
def test_bad_input_exits_with_status_2_and_names_the_cause(run, hand_study, arguments, message):
    result = run(*arguments.split())
    assert result.status == 2
    assert message in result.err


def test_unreachable_scheduler_is_bad_input(run, hand_study, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(parallel.cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        result = run("scores", "model.npz", "--scheduler", f"127.0.0.1:{reserved.getsockname()[1]}")
    assert result.status == 2
    assert "Dask scheduler" in result.err


def test_nearly_closed_curve_is_open_if_the_models_is(run, hand_study):
    hand = hands(1, per_segment=1)["hand0"].points
    np.savetxt("new.csv", np.vstack([hand, np.linspace(hand[-1], hand[0], 12)[1:-1]]), delimiter=",")
    assert sm.read_shape("new.csv").closed
    assert run("scores", "model.npz", "new.csv").status == 0


def test_anova_writes_the_table_of_the_python_api_and_its_companions(run, landmark_study):
    options = "--ss-type II --pairwise sex --map sex --remove log(size) --fitted --permutations 99 -o a.csv"
    assert (
        run("anova", "model.npz", "--data", "table.csv", "--formula", "log(size) * sex", *options.split()).status == 0
    )
    scores, table = landmark_study
    expected, rows = (
        sm.fit_linear_model(scores, "log(size) * sex", table, ss_type="II", permutations=99),
        read_rows("a.csv"),
    )
    assert ",".join(rows[0]) == "term,df,ss,ms,r_squared,f,z,p"
    assert [row["term"] for row in rows] == ["log(size)", "sex", "log(size):sex", "residual", "total"]
    assert [float(row["p"]) if row["p"] else None for row in rows] == expected.table()["p"]
    assert [row["quantity"] for row in read_rows("a-pairwise.csv")] == ["mean", "slope", "disparity"]
    assert [row["point"] for row in read_rows("a-maps/sex.csv")] == list("abcdefgh")
    assert b"adjusted_p" in Path("a-maps/sex.vtk").read_bytes()
    assert run("build", "a-corrected", "--pca", "-o", "corrected.npz").status == 0
    corrected = sm.scores(sm.load_model("corrected.npz"))
    assert sm.regress(corrected).effect.r_squared < 0.1 * sm.regress(scores).effect.r_squared
    assert len(sm.read_landmarks("a-fitted")) == 24


def test_asymmetry_writes_symmetric_components_that_build_reads(run, landmark_study):
    arguments = "asymmetry model.npz --data table.csv --individual animal --permutations 99 -o a.csv"
    assert run(*arguments.split(), "--side", "sex").status == 0
    assert set(sm.read_shapes("a-sides")) == {"p", "q"}
    assert run(*arguments.split(), "--pairs", "pairs.csv").status == 0
    assert [row["term"] for row in read_rows("a.csv")] == ["individual", "side", "individual:side", "error"]
    assert run("build", "a-symmetric", "--pca", "-o", "symmetric.npz").status == 0
    symmetric = sm.scores(sm.load_model("symmetric.npz"))
    assert symmetric.coefficients.shape == (12, 6)
    assert symmetric.sizes.mean() == pytest.approx(landmark_study[0].sizes.mean())


def test_signal_and_pls_write_the_statistics_of_the_python_api(run, landmark_study):
    scores, table = landmark_study
    assert run("signal", "model.npz", "--tree", "tree.nwk", "--permutations", 99, "-o", "k.csv").status == 0
    assert (
        float(read_rows("k.csv")[0]["k"])
        == sm.measure_phylogenetic_signal(scores, sm.read_tree("tree.nwk"), permutations=99).k
    )
    assert (
        run(
            *[
                "pls",
                "model.npz",
                "--data",
                "table.csv",
                "--column",
                "x",
                "--column",
                "y",
                "--permutations",
                "99",
                "-o",
                "p.csv",
            ]
        ).status
        == 0
    )
    expected = sm.fit_pls(scores, {name: table[name] for name in "xy"}, permutations=99)
    np.testing.assert_allclose([float(row["r"]) for row in read_rows("p.csv")], expected.correlations)
    assert [row["variable"] for row in read_rows("p-loadings.csv")] == ["x", "y"]


def test_classify_writes_the_confusion_matrix_and_probabilities(run, hand_study):
    sm.write_shapes("new", {"unknown": hands(17, per_segment=1)["hand16"]})
    result = run(
        "classify", "model.npz", "new", "--groups", "table.csv:group", "--individuals", "table.csv:person", "-o", "out"
    )
    assert result.status == 0
    assert [sum(map(int, list(row.values())[1:])) for row in read_rows("out/confusion.csv")] == [6, 8]
    (row,) = read_rows("out/probabilities.csv")
    assert (row["shape"], float(row["p_=a"]) + float(row["p_../b"])) == ("unknown", pytest.approx(1))


def test_export_writes_the_mean_the_modes_and_estimated_landmarks(run, hand_study, hand_model):
    model, shapes = hand_model
    assert run("export", "model.npz", "--modes", 2, "--deviations", 3, "-o", "out").status == 0
    mean, modes, pca = (
        sm.read_shape("out/mean.csv").points,
        sm.read_shapes("out/modes"),
        sm.principal_components(model.examples),
    )
    np.testing.assert_allclose(mean, model.mean.points)
    assert list(modes) == ["mode1_minus", "mode1_plus", "mode2_minus", "mode2_plus"]
    np.testing.assert_allclose(
        modes["mode2_plus"].points - mean, 3 * np.sqrt(pca.variances[1]) * pca.components[1], atol=1e-9
    )
    np.testing.assert_allclose(sm.read_shapes("out/aligned")["hand03"].points, model.examples.points[3])
    landmarks = sm.read_landmarks("out/landmarks.csv")
    errors = [
        np.linalg.norm(landmarks[name]["tip"] - shapes[name].points[8]) / shapes[name].radius
        for name in model.examples.ids
    ]
    assert max(errors[:8]) < 1e-9 < max(errors[8:]) < 0.05


def test_export_omits_input_landmarks_if_parts_were_aligned(hand_model, tmp_path):
    model = replace(hand_model[0], examples=hand_model[0].examples.with_state({PARTS_ALIGNED_KEY: np.array(True)}))
    with pytest.warns(sm.ShapeWarning, match="no input frames"):
        sm.export_model(tmp_path, model, mode_count=0)
    assert not (tmp_path / "landmarks.csv").exists()


def test_export_writes_surface_displacements_as_vertex_values(pebble, tmp_path):
    sm.export_model(tmp_path, pebble, mode_count=1)
    assert b"normal_displacement" in (tmp_path / "modes/mode1_plus.ply").read_bytes()
    np.testing.assert_allclose(
        sm.read_shape(tmp_path / "modes/mode1_plus.ply").points, pebble.instance([2]).points, atol=1e-4
    )
