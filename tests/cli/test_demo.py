import json
import shlex

import numpy as np

import shapemodel as sm


def test_demo_completes_a_held_out_specimen_and_its_next_steps_run(run, tmp_path, monkeypatch):
    trilobites = sm.datasets.load_trilobites()
    ids = list(trilobites.shapes)[::12]
    subset = trilobites._make({key: field[key] for key in ids if key in field} for field in trilobites)
    monkeypatch.setattr(sm.datasets, "load_trilobites", lambda: subset._make(map(dict, subset)))
    output_directory = tmp_path / "my demo"
    assert run("demo", "-o", output_directory, "--seed", 1).status == 0
    result = run("demo", "-o", output_directory)
    assert result.status == 0

    model = sm.load_model(output_directory / "model.npz")
    (held_out_id,) = subset.shapes.keys() - model.examples.ids
    assert list(sm.read_landmarks(output_directory / "input" / "new.csv")) == [held_out_id]
    assert json.loads((output_directory / "fit" / "summary.json").read_text())["converged"]
    mean, truth = sm.read_shape(output_directory / "fit" / "mean.csv"), subset.shapes[held_out_id]
    assert np.linalg.norm(mean.points[:, None] - truth.points, axis=2).min(axis=1).mean() < 0.15 * truth.radius
    assert len(sm.read_shapes(output_directory / "samples")) == 12
    assert (output_directory / "overview.png").stat().st_size < 150_000
    assert all(f"  {path.name} " in result.out for path in output_directory.glob("[!.]*"))

    commands = [shlex.split(line)[1:] for line in result.out.splitlines() if line.startswith("  shapemodel ")]
    assert [run(*command).status for command in commands] == [0, 0, 0]


def test_demo_does_not_overwrite_a_user_file(run, tmp_path):
    (tmp_path / "model.npz").write_text("user data")
    result = run("demo", "-o", tmp_path)
    assert result.status == 2
    assert "model.npz" in result.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["user data"]
