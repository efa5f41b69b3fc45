"""Only named outputs and unmodified earlier results are replaced, and a transaction is all or nothing."""

import json
import os
from pathlib import Path

import pytest

from shapemodel.errors import InputError
from shapemodel.io import overwrite_policy
from shapemodel.io.atomic import open_independent_transaction, open_transaction, stage_file
from shapemodel.io.manifest import MANIFEST_NAME, compute_checksum


def write_text(path, text):
    with stage_file(path) as temporary_path:
        temporary_path.write_text(text)


def write_results(directory, texts, producer="test", input_paths=()):
    with open_transaction(producer, [directory], input_paths) as transaction:
        transaction.remove_earlier_results(directory)
        for name, text in texts.items():
            write_text(directory / name, text)


def read_texts(directory):
    return {path.name: path.read_text() for path in directory.iterdir() if path.name != MANIFEST_NAME}


def test_rerun_replaces_earlier_results_and_keeps_other_and_modified_files(tmp_path):
    write_results(tmp_path, {"a": "1", "b": "1", "c": "1"})
    (tmp_path / "c").write_text("edited")
    (tmp_path / "d").write_text("user")
    write_results(tmp_path, {"a": "2"})
    assert read_texts(tmp_path) == {"a": "2", "c": "edited", "d": "user"}


def test_modified_result_is_not_replaced(tmp_path):
    write_results(tmp_path, {"a": "1", "b": "1"})
    (tmp_path / "b").write_text("9")
    with pytest.raises(InputError, match="b: would be overwritten"):
        write_results(tmp_path, {"a": "2", "b": "2"})
    assert read_texts(tmp_path) == {"a": "1", "b": "9"}


def test_result_that_is_modified_during_the_run_is_not_replaced(tmp_path):
    write_results(tmp_path, {"a": "1"})
    with pytest.raises(InputError, match="a: would be overwritten"), open_transaction("test") as transaction:
        transaction.validate_replaceable([tmp_path / "a"])
        (tmp_path / "a").write_text("edited")
        write_text(tmp_path / "a", "2")
    assert read_texts(tmp_path) == {"a": "edited"}


def test_rerun_hashes_an_earlier_result_once(tmp_path, monkeypatch):
    write_results(tmp_path, {"a": "1"})
    hashed_paths = []
    monkeypatch.setattr(overwrite_policy, "compute_checksum", lambda p: hashed_paths.append(p) or compute_checksum(p))
    with open_transaction("test") as transaction:
        transaction.validate_replaceable([tmp_path / "a"])
        with open_independent_transaction():
            write_results(tmp_path, {"a": "2"})
    assert hashed_paths == [tmp_path / "a"]


def test_results_of_another_producer_are_neither_replaced_nor_deleted(tmp_path):
    write_results(tmp_path, {"a": "1"}, producer="other")
    write_results(tmp_path, {"b": "2"})
    with pytest.raises(InputError, match="not an unmodified result of an earlier `test`"):
        write_results(tmp_path, {"a": "2"})
    assert read_texts(tmp_path) == {"a": "1", "b": "2"}


def test_earlier_result_that_is_an_input_is_neither_replaced_nor_deleted(tmp_path):
    write_results(tmp_path, {"a": "1"})
    with pytest.raises(InputError, match="would overwrite the input"):
        write_results(tmp_path, {"a": "2"}, input_paths=[tmp_path / "a"])
    write_results(tmp_path, {"b": "2"}, input_paths=[tmp_path / "a"])
    assert read_texts(tmp_path) == {"a": "1", "b": "2"}


def test_results_are_recognised_after_the_directory_is_moved(tmp_path):
    write_results(tmp_path / "old", {"a": "1"})
    (tmp_path / "old").rename(tmp_path / "new")
    write_results(tmp_path / "new", {"a": "2"})
    assert read_texts(tmp_path / "new") == {"a": "2"}


def test_manifest_entry_outside_its_directory_is_ignored(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "user").write_text("user")
    entry = {"producer": "test", "sha256": compute_checksum(tmp_path / "user")}
    (tmp_path / "out" / MANIFEST_NAME).write_text(json.dumps({"files": {"../user": entry}}))
    write_results(tmp_path / "out", {"a": "1"})
    assert (tmp_path / "user").read_text() == "user"


def test_named_file_keeps_its_mode_and_its_symbolic_link(tmp_path):
    (tmp_path / "private").write_text("old")
    (tmp_path / "private").chmod(0o640)
    (tmp_path / "link").symlink_to("private")
    with stage_file(tmp_path / "link") as temporary_path:
        temporary_path.write_text("new")
        assert temporary_path.stat().st_mode & 0o077 == 0
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o640
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"private": "new", "link": "new"}


def test_special_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="regular file"):
        write_text(tmp_path / "pipe", "text")
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("failing_call", range(6))
def test_interrupted_commit_restores_the_earlier_results(failing_call, tmp_path, monkeypatch):
    write_results(tmp_path, {"a": "1", "b": "1"})
    manifest, calls, rename = (tmp_path / MANIFEST_NAME).read_text(), iter(range(100)), Path.replace

    def rename_or_interrupt(source, destination):
        visible_texts = {text for name, text in read_texts(tmp_path).items() if not name.startswith(".")}
        assert len(visible_texts) <= 1  # old and new results never coexist
        if next(calls) == failing_call:
            raise KeyboardInterrupt
        return rename(source, destination)

    monkeypatch.setattr(Path, "replace", rename_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_results(tmp_path, {"a": "2", "c": "2"})
    assert read_texts(tmp_path) == {"a": "1", "b": "1"}
    assert (tmp_path / MANIFEST_NAME).read_text() == manifest


def test_failed_transaction_leaves_only_the_files_of_independent_ones(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_transaction("test"):
        write_text(tmp_path / "discarded" / "nested" / "a", "1")
        with open_independent_transaction():
            write_text(tmp_path / "committed" / "a", "1")
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.iterdir()] == ["committed"]
