import csv

import pytest

import shapemodel as sm

INPUT_ARGUMENTS = "outlines", "--open", "--corresponded", "--landmarks", "landmarks.csv"


@pytest.fixture
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hands = sm.datasets.hands(8, per_segment=1)
    sm.write_shapes("outlines", hands)
    sm.write_landmarks("landmarks.csv", {specimen_id: hand.points[::14] for specimen_id, hand in hands.items()})
    return tmp_path


def test_each_command_writes_a_report_with_the_specimen_ids(run, project_directory):
    for command, *arguments in (
        ("check", *INPUT_ARGUMENTS),
        ("build", *INPUT_ARGUMENTS, "-o", "model.npz"),
        ("fit", "model.npz", "--landmarks", "landmarks.csv", "-o", "fits"),
        ("validate", *INPUT_ARGUMENTS, "-o", "tables"),
    ):
        assert run(command, *arguments, "--report", f"{command}.html").status == 0
        assert "<strong>hand3</strong>" in (project_directory / f"{command}.html").read_text(encoding="utf-8")
    for file_name, expected_columns in {
        "specimens.csv": "shape fold error coverage truth_coverage half_width converged failure",
        "modes.csv": "modes compactness generalisation specificity held_out_variance",
    }.items():
        lines = (project_directory / "tables" / file_name).read_text(encoding="utf-8-sig").splitlines()
        assert next(csv.reader(lines)) == expected_columns.split()


def test_report_does_not_replace_a_file_of_another_type(run, project_directory):
    original_bytes = (project_directory / "landmarks.csv").read_bytes()
    result = run("build", "outlines", "-o", "model.npz", "--report", "landmarks.csv")
    assert (result.status, (project_directory / "landmarks.csv").read_bytes()) == (2, original_bytes)
    assert "landmarks.csv" in result.err
    assert not (project_directory / "model.npz").exists()
