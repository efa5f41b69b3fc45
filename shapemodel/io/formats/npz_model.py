"""This package's model file: one `.npz` of plain arrays, with strings and settings in a JSON header.

Every key is a string literal, and `docs/formats.md` lists them. Version 2 adds optional entries to version 1.
"""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.errors import InputError, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import Quantity, validate_limit
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.io.atomic import stage_file
from shapemodel.io.paths import PathLike
from shapemodel.model.empirical_covariance import Hyperparameters
from shapemodel.model.process import GaussianProcess
from shapemodel.model.shape_model import ShapeModel

FORMAT_VERSION = 2

_HEADER_KEY = "shapemodel"
_EXTRA_PREFIX = "extra/"
_STATE_PREFIX = "examples/correspondence/"
_FIRST_AXIS_LIMITS: dict[str, Quantity] = {
    "reference": "points in a shape",
    "variances": "modes",
    "examples/points": "shapes",
}

type _Archive = Mapping[str, Array]


def write_model_file(path: PathLike, model: ShapeModel, extras: Mapping[str, Array] | None = None) -> None:
    """Save `model` with `extras`, further arrays with names such as "profiles/mean"."""
    reference, process, examples = model.reference, model.process, model.examples
    header: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "names": model.names,
        "part_names": reference.part_names,
        "rigid": bool(model.rigid),
        "tuning": model.hyperparameters and model.hyperparameters.to_dict(),
        "examples": None if examples is None else _create_examples_header(examples),
    }
    arrays: dict[str, Any] = {
        _HEADER_KEY: np.array(json.dumps(header).encode()),
        "reference": reference.points,
        "cells": reference.cells,
        "cell_labels": reference.cell_labels,
        "mean": process.mean,
        "basis": process.basis,
        "variances": process.variances,
        "residual": process.residual,
        **({} if examples is None else _collect_example_arrays(examples)),
        **{_EXTRA_PREFIX + name: values for name, values in (extras or {}).items()},
    }
    with stage_file(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **{key: values for key, values in arrays.items() if values is not None})


def read_model_file(path: PathLike) -> ShapeModel:
    """Load a model that `write_model_file` saved, in this or any earlier release."""
    with _open_archive(path) as (archive, header):
        points, names = _read_array(archive, "reference", None, None), tuple(map(str, header["names"]))
        reference = Shape(points, archive["cells"], archive.get("cell_labels"), tuple(header.get("part_names", ())))
        variances, site_count = _read_array(archive, "variances", None), len(points) + len(names)
        process = GaussianProcess(
            _read_array(archive, "mean", site_count, reference.dimension),
            _read_array(archive, "basis", site_count, reference.dimension, len(variances)),
            variances,
            _read_array(archive, "residual", site_count),
        )
        if (variances < 0).any() or (process.residual < 0).any():
            raise ValueError("a variance is negative")
        examples = header["examples"] and _read_examples(archive, header["examples"], reference)
        hyperparameters = header["tuning"] and Hyperparameters.from_dict(header["tuning"])
        return ShapeModel(reference, process, names, examples, bool(header["rigid"]), hyperparameters)


def read_extras(path: PathLike) -> dict[str, Array]:
    """Load the `extras` that were saved with a model. A file in another format has none."""
    if not zipfile.is_zipfile(path):
        return {}
    with _open_archive(path) as (archive, _):
        return select_prefixed_arrays(archive, _EXTRA_PREFIX)


def select_prefixed_arrays(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    """Return the `arrays` whose keys start with `prefix`, by the rest of their keys."""
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def _create_examples_header(examples: AlignedSet) -> dict[str, Any]:
    return {
        "ids": examples.ids,
        "names": examples.names,
        "keep_size": bool(examples.keep_size),
        "individuals": examples.individuals,
        "links": examples.links,
    }


def _collect_example_arrays(examples: AlignedSet) -> dict[str, Array | None]:
    return {
        "examples/points": examples.points,
        "examples/landmarks": examples.landmarks,
        "examples/rotation": np.array([pose.rotation for pose in examples.poses]),
        "examples/translation": np.array([pose.translation for pose in examples.poses]),
        "examples/scale": np.array([pose.scale for pose in examples.poses]),
        "examples/unit_scales": examples.unit_scales,
        **{_STATE_PREFIX + key: values for key, values in examples.correspondence_state.items()},
    }


def _read_examples(archive: _Archive, header: dict[str, Any], reference: Shape) -> AlignedSet:
    ids, names = tuple(map(str, header["ids"])), tuple(map(str, header["names"]))
    count, dimension = len(ids), reference.dimension
    poses = map(
        Pose,
        _read_array(archive, "examples/rotation", count, dimension, dimension),
        _read_array(archive, "examples/translation", count, dimension),
        _read_array(archive, "examples/scale", count).tolist(),
        strict=True,
    )
    unit_scales = archive.get("examples/unit_scales")  # NaN where a size is unknown
    return AlignedSet(
        ids=ids,
        points=_read_array(archive, "examples/points", count, len(reference), dimension),
        cells=reference.cells,
        poses=tuple(poses),
        names=names,
        landmarks=_read_array(archive, "examples/landmarks", count, len(names), dimension),
        keep_size=bool(header["keep_size"]),
        individuals=header["individuals"] and tuple(map(str, header["individuals"])),
        cell_labels=reference.cell_labels,
        part_names=reference.part_names,
        unit_scales=None if unit_scales is None else unit_scales.astype(float).reshape(count),
        links=tuple((str(first), str(second)) for first, second in header.get("links", ())),
        correspondence_state=select_prefixed_arrays(archive, _STATE_PREFIX),
    )


@contextmanager
def _open_archive(path: PathLike) -> Iterator[tuple[_Archive, dict[str, Any]]]:
    """Yield the arrays and the header of a model file. An exception within the block is reported as corruption."""
    foreign_file_error = InputError("not a shapemodel model; `shapemodel build` and `shapemodel prior` create models")
    with prefix_errors(path), Path(path).open("rb") as file:
        if (signature := file.read(2)) != b"PK":
            raise foreign_file_error if signature else InputError("the model file is empty")
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as archive:
                if _HEADER_KEY not in archive:
                    raise foreign_file_error
                _validate_declared_sizes(archive.zip)
                header = json.loads(archive[_HEADER_KEY].item())
                if header["version"] > FORMAT_VERSION:
                    raise InputError(
                        f"the model has format version {header['version']}, which is newer than this program's "
                        f"{FORMAT_VERSION}; update shapemodel"
                    )
                yield archive, header
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise InputError("the model file is truncated or corrupt") from error
        except MemoryError as error:
            raise InputError("there is not enough memory to load the model") from error
        except (ValueError, KeyError, TypeError, AttributeError, SyntaxError) as error:
            raise InputError(f"the model file is corrupt: {error}") from error


def _validate_declared_sizes(archive: zipfile.ZipFile) -> None:
    """Check the shape in each array's header against `LIMITS` and the stored length, before any allocation."""
    for member in archive.infolist():
        with archive.open(member) as file:
            is_version_1 = np.lib.format.read_magic(file) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if is_version_1 else np.lib.format.read_array_header_2_0
            shape, _, dtype = read_header(file)
        key = member.filename.removesuffix(".npy")
        if shape and key in _FIRST_AXIS_LIMITS:
            validate_limit(_FIRST_AXIS_LIMITS[key], shape[0])
        if shape and key == "basis":
            validate_limit("modes", shape[-1])
        validate_limit("numbers in one array", math.prod(shape))
        byte_count = math.prod(shape) * dtype.itemsize
        if dtype.kind not in "biuf":
            validate_limit("bytes of text", byte_count)
        if byte_count > member.file_size:
            raise ValueError(f"the array {key} is shorter than its shape {shape}")


def _read_array(archive: _Archive, key: str, *expected_shape: int | None) -> Array:
    """Read finite numbers with the `expected_shape`, in which None matches any length."""
    values = np.asarray(archive[key], dtype=float)
    if values.ndim != len(expected_shape) or any(
        expected not in (None, actual) for expected, actual in zip(expected_shape, values.shape, strict=True)
    ):
        raise ValueError(f"the array {key} must have shape {expected_shape}; got {values.shape}")
    if not np.isfinite(values.sum()):
        raise ValueError(f"the array {key} is not finite")
    return values
