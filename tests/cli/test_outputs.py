"""No command destroys a file of the user's, or damages earlier results when a write fails."""

import os
import resource
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

import shapemodel as sm
from shapemodel.cli.app import COMMANDS
from shapemodel.io.manifest import MANIFEST_NAME

# Every command needs an entry, with the options that make it write all its kinds of file.
ARGUMENTS = {
    "demo": "-o out",
    "check": "in/outlines.csv --report out/report.html",
    "correspond": "in/outlines.csv --landmarks in/landmarks.csv --n-points 20 -o out",
    "build": "in/landmarks.csv --pca -o out/model.npz --report out/report.html",
    "prior": "in/outline.csv --rank 3 -o out/model.h5",
    "info": "in/model.npz",
    "sample": "in/model.npz -n 2 -o out",
    "fit": "in/model.npz --landmarks in/target.csv -o out",
    "scores": "in/model.npz --groups in/groups.csv:group --regress size --permutations 9 -o out/scores.csv",
    "anova": "in/model.npz --data in/groups.csv --formula age+group --pairwise group --map age --remove age --fitted "
    "--permutations 9 -o out/anova.csv",
    "asymmetry": "in/model.npz --data in/groups.csv --individual individual --side group -o out/asymmetry.csv",
    "signal": "in/model.npz --tree in/tree.nwk --permutations 9 -o out/signal.csv",
    "pls": "in/model.npz --data in/groups.csv --column age --permutations 9 -o out/pls.csv",
    "classify": "in/model.npz in/outline.csv --corresponded --groups in/groups.csv:group --folds 2 -o out",
    "export": "in/model.npz --modes 1 -o out",
    "validate": "in/landmarks.csv --pca --folds 2 -o out",
    "convert": "in/outlines.csv --landmarks in/landmarks.csv --format vtp -o out",
}
OUTPUT_DIRECTORY = Path("out")


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory, leaf):
    directory = tmp_path_factory.mktemp("inputs")
    shapes = {f"leaf{index}": shape for index, shape in enumerate(leaf.sample(8, rng=0))}
    landmarks = {shape_id: shape.points[::11] for shape_id, shape in shapes.items()}
    sm.write_shapes(directory / "outlines.csv", shapes)
    sm.write_shape(directory / "outline.csv", shapes["leaf0"])
    sm.write_landmarks(directory / "landmarks.csv", landmarks)
    sm.write_landmarks(directory / "target.csv", {"a": landmarks["leaf0"]})
    sm.save_model(directory / "model.npz", sm.build_model(shapes, landmarks=landmarks, corresponded=True, pca=True))
    rows = (f"leaf{index},{'ab'[index % 2]},{index // 2},{index**2}\n" for index in range(8))
    (directory / "groups.csv").write_text("shape,group,individual,age\n" + "".join(rows))
    (directory / "tree.nwk").write_text(f"({','.join(f'leaf{index}:{index + 1}' for index in range(8))});")
    return directory


@pytest.fixture(autouse=True)
def _enter_working_directory(tmp_path, monkeypatch, input_directory):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(input_directory, "in")


@pytest.fixture
def run_example(run, monkeypatch):
    """Run a command with its entry of `ARGUMENTS`. The demo gets twelve of its specimens."""
    dataset = sm.datasets.load_trilobites()
    ids = list(dataset.shapes)[::25]
    subset = [{key: column[key] for key in ids if key in column} for column in dataset]
    monkeypatch.setattr(sm.datasets, "load_trilobites", lambda: dataset._make(map(dict, subset)))
    return lambda command: run(command, *shlex.split(ARGUMENTS[command]))


def read_tree(directory=Path()):
    """Return the inode and the content of each file, so that a replacement with equal content is detected too."""
    return {path: (path.stat().st_ino, path.read_bytes()) for path in directory.rglob("*") if path.is_file()}


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("command", COMMANDS)
def test_foreign_file_at_any_written_path_is_an_error_and_changes_no_file(command, run_example):
    inputs = read_tree()
    assert run_example(command).status == 0
    written_paths = read_tree().keys() - inputs.keys()
    assert bool(written_paths) == ("out" in ARGUMENTS[command].replace("outline", ""))
    arguments = shlex.split(ARGUMENTS[command])
    named_paths = {Path(arguments[index + 1]) for index, word in enumerate(arguments) if word == "-o"}
    for path in sorted(written_paths - named_paths):
        shutil.rmtree(OUTPUT_DIRECTORY)
        path.parent.mkdir(parents=True)
        path.write_text("the user's data")
        expected_tree = read_tree()
        result = run_example(command)
        assert (result.status, str(path) in result.err) == (2, True), path
        assert read_tree() == expected_tree


@pytest.mark.parametrize("command", [command for command in COMMANDS if command != "info"])
def test_failed_write_leaves_the_earlier_results_and_a_rerun_succeeds(command, run_example):
    assert run_example(command).status == 0
    expected_tree = read_tree()
    largest_size = max(len(content) for _, content in read_tree(OUTPUT_DIRECTORY).values())
    with limit_file_size(largest_size * 9 // 10):  # smaller files can still be written
        result = run_example(command)
    assert (result.status, "File too large" in result.err) == (2, True)
    assert read_tree() == expected_tree
    assert run_example(command).status == 0
    assert read_tree().keys() == expected_tree.keys()


def test_sample_does_not_delete_files_that_only_have_the_names_of_samples(run, leaf):
    sm.write_shapes("own", {f"sample_{number}": shape for number, shape in enumerate(leaf.sample(6, rng=0), 1)})
    expected_tree = read_tree(Path("own"))
    assert run("sample", "in/model.npz", "-n", 6, "-o", "own").status == 2
    assert run("sample", "in/model.npz", "-n", 20, "-o", "own").status == 2
    assert read_tree(Path("own")) == expected_tree


def test_sample_replaces_all_earlier_samples_and_keeps_other_files(run):
    assert run("sample", "in/model.npz", "-n", 12, "-o", "out").status == 0
    Path("out/notes.md").write_text("the user's data")
    assert run("sample", "in/model.npz", "-n", 2, "-o", "out").status == 0
    assert set(os.listdir("out")) == {"notes.md", "sample_1.csv", "sample_2.csv", MANIFEST_NAME}  # noqa: PTH208


def test_scores_without_tests_deletes_the_companion_files_of_an_earlier_run(run, run_example):
    assert run_example("scores").status == 0
    assert run("scores", "in/model.npz", "-o", "out/scores.csv").status == 0
    assert list(OUTPUT_DIRECTORY.iterdir()) == [Path("out/scores.csv")]


def test_fit_does_not_replace_an_input(run, run_example):
    assert run_example("fit").status == 0
    expected_tree = read_tree()
    result = run("fit", "in/model.npz", "--landmarks", "out/a/landmarks.csv", "-o", "out")
    assert (result.status, "would overwrite the input" in result.err) == (2, True)
    assert read_tree() == expected_tree


@pytest.mark.parametrize("output", ["in/outline.csv", "subset/a.csv", "subset/b.csv", "subset"])
def test_output_does_not_modify_an_input_behind_a_symbolic_link(output, run):
    Path("subset").mkdir()
    Path("subset/a.csv").symlink_to("../in/outline.csv")
    expected_tree = read_tree()
    result = run("convert", "subset", "-o", output)
    assert (result.status, "the input subset" in result.err) == (2, True)
    assert read_tree() == expected_tree


ARGUMENTS_WITH_INVALID_OUTPUT = [
    "correspond absent -o blocked",
    "fit absent.npz -o blocked/a/b",
    "sample absent.npz -o blocked",
    "convert absent -o blocked/a.tps",
    "prior absent.csv -o blocked/a.npz",
    "build absent -o new/a.npz --report blocked/a.html",
]


@pytest.mark.parametrize("arguments", ARGUMENTS_WITH_INVALID_OUTPUT)
def test_file_in_the_output_path_is_reported_before_the_input_is_read(arguments, run):
    Path("blocked").write_text("the user's data")
    result = run(*arguments.split())
    assert (result.status, "blocked exists and is not a directory" in result.err) == (2, True)
    assert set(Path().iterdir()) == {Path("in"), Path("blocked")}


@pytest.mark.parametrize("arguments", ARGUMENTS_WITH_INVALID_OUTPUT)
def test_unwritable_directory_is_reported_before_the_input_is_read(arguments, run, monkeypatch):
    Path("blocked").mkdir()
    monkeypatch.setattr(os, "access", lambda path, mode: str(path) != "blocked" or not mode & os.W_OK)  # also for root
    assert "blocked is not writable" in run(*arguments.split()).err
