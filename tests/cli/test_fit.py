import csv
import json
import subprocess
import sys

import numpy as np
import pytest

import shapemodel as sm


@pytest.fixture(autouse=True)
def _save_model_in_working_directory(tmp_path, monkeypatch, leaf):
    monkeypatch.chdir(tmp_path)
    sm.save_model("model.npz", leaf)


@pytest.fixture
def fit_landmarks(run):
    """Write landmarks by id, and run `fit` on them with further options."""

    def run_fit(landmarks, *options):
        sm.write_landmarks("landmarks.csv", landmarks)
        return run("fit", "model.npz", "--landmarks", "landmarks.csv", "-o", "out", *options)

    return run_fit


def read_summary_rows(directory):
    with (directory / "out" / "summary.csv").open(encoding="utf-8", newline="") as file:
        return {row["shape"]: row for row in csv.DictReader(file)}


def test_each_target_gets_a_mean_draws_and_diagnostics_in_the_input_frame(fit_landmarks, tmp_path, leaf, specimen):
    truths = {target_id: specimen(leaf) for target_id in ("007", "../x", "MNHN:12/3")}
    result = fit_landmarks({target_id: landmarks for target_id, (_, landmarks) in truths.items()})
    assert result.status == 0
    assert "007: converged, R-hat 1.0" in result.out
    mean, samples = sm.read_shape("out/007/mean.csv"), np.load("out/007/samples.npy")
    np.testing.assert_allclose(mean.points, truths["007"][0], atol=0.15 * mean.radius)
    assert samples.shape == (200, *mean.points.shape)
    assert {"converged", "r_hat", "ess"} <= json.loads((tmp_path / "out/007/summary.json").read_text()).keys()
    assert set(read_summary_rows(tmp_path)) == set(truths)
    assert {key for path in tmp_path.glob("out/*/landmarks.csv") for key in sm.read_landmarks(path)} == set(truths)
    assert {path.name for path in tmp_path.iterdir()} == {"out", "model.npz", "landmarks.csv"}


def test_failed_target_does_not_stop_the_others(run, tmp_path, leaf, specimen):
    sm.write_shapes("in", {"valid": sm.Shape.curve(specimen(leaf)[0][:45], closed=False)})
    (tmp_path / "in" / "invalid.csv").write_text("x,y\n1,2\n")
    result = run("fit", "model.npz", "--points", "in", "-o", "out")
    assert result.status == 3
    assert "invalid.csv" in result.err
    assert read_summary_rows(tmp_path)["invalid"]["error"]
    assert (tmp_path / "out" / "valid" / "mean.csv").exists()


def test_unconverged_chains_give_exit_status_3(fit_landmarks, tmp_path, leaf, specimen):
    result = fit_landmarks({"one": specimen(leaf)[1]}, "--budget", 10)
    assert result.status == 3
    assert "NOT CONVERGED" in result.out
    assert "warning: one: the chains did not converge" in result.err
    assert json.loads((tmp_path / "out/one/summary.json").read_text())["converged"] is False


def test_poor_fit_gives_exit_status_3(fit_landmarks, leaf):
    stretched = sm.Landmarks(leaf.names, leaf.landmarks.points * [6, 1])
    result = fit_landmarks({"one": stretched}, "--noise", 0.05)
    assert result.status == 3
    assert "one: converged" in result.out
    assert "poor fit" in result.out


def test_mirror_image_is_reflected_unless_disabled(fit_landmarks, tmp_path, leaf):
    landmarks = {"one": sm.Landmarks(leaf.names, leaf.landmarks.points * [-1, 1])}
    assert fit_landmarks(landmarks).status == 0
    assert read_summary_rows(tmp_path)["one"]["mirrored"] == "True"
    assert fit_landmarks(landmarks, "--no-mirror").status == 3
    assert read_summary_rows(tmp_path)["one"]["mirrored"] == "False"


def test_finished_targets_survive_an_interrupt(fit_landmarks, tmp_path, leaf, specimen, monkeypatch):
    from shapemodel.fitting import batch

    posteriors = []

    def fit_once(*arguments, **options):
        if posteriors:
            raise KeyboardInterrupt
        posteriors.append(sm.fit(*arguments, **options))
        return posteriors[0]

    monkeypatch.setattr(batch, "fit", fit_once)
    assert fit_landmarks({target_id: specimen(leaf)[1] for target_id in "pq"}).status != 0
    assert list(read_summary_rows(tmp_path)) == ["p"]
    assert (tmp_path / "out/p/summary.json").exists()


def test_one_landmark_is_too_few_unless_the_target_is_aligned(fit_landmarks, tmp_path, leaf):
    landmarks = {"one": leaf.landmarks.select(["a"])}
    result = fit_landmarks(landmarks)
    assert result.status == 2
    assert "landmarks.csv" in result.err
    assert "2 landmarks" in result.err
    assert not (tmp_path / "out").exists()
    assert fit_landmarks(landmarks, "--aligned").status == 0


def test_model_without_landmarks_takes_them_from_a_file(fit_landmarks, tmp_path, pebble, specimen):
    sm.save_model("model.npz", sm.prior_model(pebble.reference, sm.kernels.Gaussian(30, 1.5), rank=12))
    sm.write_landmarks("reference.csv", {"reference": pebble.landmarks})
    landmarks = {"new": specimen(pebble)[1]}
    assert "--model-landmarks" in fit_landmarks(landmarks).err
    assert fit_landmarks(landmarks, "--model-landmarks", "reference.csv").status == 0
    assert b"uncertainty" in (tmp_path / "out/new/mean.ply").read_bytes()[:500]


def test_batch_can_be_completed_in_a_second_run(fit_landmarks, tmp_path, leaf, specimen):
    for target_ids in (["=1", "q"], ["q", "r"]):
        assert fit_landmarks({target_id: specimen(leaf)[1] for target_id in target_ids}).status == 0
    assert list(read_summary_rows(tmp_path)) == ["'=1", "q", "r"]


def test_second_interrupt_is_ignored_during_shutdown():
    code = """
import signal
from shapemodel.cli import app
def interrupt_twice(*_, **__):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        signal.raise_signal(signal.SIGINT)
        print("shut down")
app.app = interrupt_twice
app.main()
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "shut down\n"
