import dataclasses
import io
import json
import zipfile

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.alignment.aligned_set import align_specimens
from shapemodel.io.formats.npz_model import read_extras, read_model_file, write_model_file

IDS = ["007", "Müller 1", "a/b", "=1+1"]
CELLS = np.array([[0, 1, 2], [3, 4, 5]])


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(6, 3)) + 0.1 * rng.normal(size=(4, 6, 3))
    landmarks = {key: {"tïp": shape[0], "base": shape[1]} for key, shape in zip(IDS, points, strict=True)}
    examples = dataclasses.replace(
        align_specimens(IDS, points, CELLS).with_landmarks(landmarks),
        individuals=tuple("aabb"),
        cell_labels=np.array([1, 3]),
        part_names=("femur", "hip"),
        unit_scales=np.array([1, np.nan, 2, 1]),
        links=(("tïp", "base"),),
        correspondence_state={"surfaces/method": np.array("mdl"), "curves/starts": np.arange(3)},
    )
    return sm.ShapeModel.from_aligned(examples)


@pytest.fixture
def model_path(tmp_path, model):
    write_model_file(tmp_path / "model.npz", model)
    return tmp_path / "model.npz"


def test_round_trip_preserves_every_field(tmp_path, model):
    for expected in (model, sm.prior_model(sm.Shape(model.mean.points))):
        write_model_file(path := tmp_path / "MODEL.NPZ", expected, {"profiles/mean": np.arange(3)})
        np.testing.assert_equal(dataclasses.asdict(read_model_file(path)), dataclasses.asdict(expected))
        np.testing.assert_equal(read_extras(path), {"profiles/mean": np.arange(3)})
    assert model.reference.part_names == ("femur", "hip")


def test_file_has_exactly_the_documented_keys(model_path):
    with np.load(model_path) as archive:
        header = json.loads(archive["shapemodel"].item())
        assert set(archive) == {
            *("shapemodel", "reference", "cells", "cell_labels", "mean", "basis", "variances", "residual"),
            *(f"examples/{key}" for key in ("points", "landmarks", "rotation", "translation", "scale", "unit_scales")),
            *("examples/correspondence/surfaces/method", "examples/correspondence/curves/starts"),
        }
    assert header.keys() == {"version", "names", "part_names", "rigid", "tuning", "examples"}
    assert header["tuning"].keys() == {"inflation", "deviation", "length", "noise"}
    assert header["examples"].keys() == {"ids", "names", "keep_size", "individuals", "links"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shapemodel": json.dumps({"version": 3})}, "version 3, which is newer"),
        ({"shapemodel": None}, "not a shapemodel model"),
        ({"basis": None}, "corrupt.*basis"),
        ({"mean": np.zeros((2, 3))}, "mean must have shape"),
        ({"mean": np.full((8, 3), np.nan)}, "not finite"),
        ({"mean": np.array([{}], dtype=object)}, "corrupt"),
        ({"cells": CELLS + 1}, "cell"),
        ({"cell_labels": np.array([1])}, "cell_labels"),
    ],
)
def test_invalid_content_is_rejected_with_its_cause(model_path, changes, message):
    with np.load(model_path) as archive:
        arrays = dict(archive) | changes
    np.savez(model_path, **{key: values for key, values in arrays.items() if values is not None})
    with pytest.raises(sm.InputError, match=f"model.npz: .*{message}"):
        read_model_file(model_path)


@pytest.mark.parametrize(
    ("key", "shape", "message"),
    [
        ("variances", (10_001,), "10,001 modes .*limit"),
        ("basis", (8, 3, 10_001), "10,001 modes .*limit"),
        ("reference", (10_000_001, 3), "points in a shape .*limit"),
        ("extra/profiles/mean", (10**6, 10**6), "numbers in one array .*limit"),
        ("mean", (10**8, 3), "shorter than its shape"),
    ],
)
def test_declared_size_is_checked_before_allocation(key, shape, message, model_path):
    with np.load(model_path) as archive:
        arrays = {name: values for name, values in archive.items() if name != key}
    np.savez(model_path, **arrays)
    array_header = io.BytesIO()
    np.lib.format.write_array_header_1_0(array_header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(model_path, "a") as archive:
        archive.writestr(f"{key}.npy", array_header.getvalue())
    with pytest.raises(sm.InputError, match=f"model.npz: .*{message}"):
        read_model_file(model_path)


def test_truncated_empty_and_foreign_files_have_distinct_errors(model_path):
    data = model_path.read_bytes()
    for content, message in [(data[:-30], "truncated"), (data[:3], "truncated"), (b"", "empty"), (b"x,y", "not a")]:
        model_path.write_bytes(content)
        with pytest.raises(sm.InputError, match=message):
            read_model_file(model_path)


def test_changed_byte_is_rejected_or_has_no_effect(model_path, model, rng):
    data, rejection_count = model_path.read_bytes(), 0
    for index in rng.integers(len(data), size=150):
        model_path.write_bytes(data[:index] + bytes([rng.integers(256)]) + data[index + 1 :])
        try:
            assert np.array_equal(read_model_file(model_path).process.basis, model.process.basis)
        except sm.InputError:
            rejection_count += 1
    assert rejection_count > 75
