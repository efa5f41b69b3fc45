import json

import numpy as np
import pytest

import shapemodel as sm

ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
EGG = sm.Shape.curve(np.column_stack([20 * np.sin(ANGLES) * (1 - 0.3 * np.cos(ANGLES)), 30 * np.cos(ANGLES)]), True)


@pytest.fixture
def eggs(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    shapes = {f"egg{number}": shape for number, shape in enumerate(sm.prior_model(EGG).sample(8, rng))}
    sm.write_shapes("eggs", shapes)
    sm.write_shapes("one", {"egg": EGG})
    return shapes


def read_model_info(run):
    return json.loads(run("info", "model.npz", "--json").out)


def test_info_reports_the_variances_of_the_examples(run, eggs, tmp_path):
    (tmp_path / "hens.csv").write_text("shape,hen\n" + "".join(f"egg{n},hen{n // 2}\n" for n in range(8)))
    built = run("build", "eggs", "--corresponded", "--keep-size", "--individuals", "hens.csv", "-o", "model.npz")
    assert built.status == 0
    assert built.out == run("info", "model.npz").out
    description, examples = read_model_info(run), sm.load_model("model.npz").examples
    assert [description[key] for key in ("dimension", "points", "landmarks", "keep_size")] == [2, 40, [], True]
    assert np.allclose(description["variances"], np.linalg.eigvalsh(np.cov(examples.points.reshape(8, -1).T))[:-8:-1])
    assert description["rank"] > 7
    assert examples.individuals[2:4] == ("hen1", "hen1")
    run("build", "eggs", "--corresponded", "--pca", "-o", "model.npz")
    assert read_model_info(run)["rank"] == 7


def test_table_with_a_missing_landmark_gives_a_landmark_model(run, eggs, tmp_path):
    rows = [f"{name},p{n},{x},{y}" for name, egg in eggs.items() for n, (x, y) in enumerate(egg.points[::8])]
    (tmp_path / "landmarks.csv").write_text("\n".join(["shape,landmark,x,y", *rows[:-1], "egg7,p4,,"]))
    built = run("build", "landmarks.csv", "--corresponded", "-o", "model.npz")
    assert "estimated 1 missing landmark: egg7 (p4)" in built.err
    assert [read_model_info(run)[key] for key in ("points", "examples", "landmarks")] == [
        5,
        8,
        ["p0", "p1", "p2", "p3", "p4"],
    ]


def test_symmetric_prior_gives_symmetric_and_reproducible_samples(run, eggs, tmp_path):
    (tmp_path / "named.csv").write_text("landmark,x,y\ntop,0,30\n")
    run("prior", "one/egg.csv", "--symmetric", "x", "--rank", 6, "--landmarks", "named.csv", "-o", "model.npz")
    assert [read_model_info(run)[key] for key in ("rank", "landmarks")] == [6, ["top"]]
    assert read_model_info(run)["variances"] == sm.load_model("model.npz").variances.tolist()
    assert run("sample", "model.npz", "-n", 12, "--seed", 3, "-o", "samples").status == 0
    samples = np.array(list(sm.read_shapes("samples", closed=True).values()))
    assert np.allclose(samples, sm.load_model("model.npz").sample(12, rng=3), atol=1e-4)
    assert np.allclose(samples[:, 1:], samples[:, :0:-1] * [-1, 1], atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("build one", "prior"),
        ("build eggs --corresponded --pca --rank 20", "the model has 7"),
        ("prior eggs", "contains 8"),
        ("prior one/egg.csv --deviation -1", "positive"),
        ("prior one/egg.csv --length 1e-300", "length must be a positive number from 1e-60"),
        ("prior one/egg.csv --deviation 1e200", "got 1e+200"),
        ("prior one/egg.csv --rank 81", "from 1 to 80"),
        ("prior one/egg.csv --kernel gauss", "nearest is 'gaussian'"),
        ("prior one/egg.csv --symmetric z", "no axis is named 'z'"),
    ],
)
def test_invalid_arguments_exit_with_a_message_and_preserve_the_output(run, eggs, tmp_path, arguments, message):
    (tmp_path / "model.npz").write_text("earlier")
    result = run(*arguments.split(), "-o", "model.npz")
    assert result.status == 2
    assert message in result.err
    assert (tmp_path / "model.npz").read_text() == "earlier"
