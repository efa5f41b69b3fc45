"""Statismo's models, which Scalismo also reads and writes: HDF5 of version 0.8 or 0.9, or the same tree in JSON."""

import io
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from shapemodel.checks.shapes import validate_raw_shape
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.formats import hdf5_json
from shapemodel.io.text_parsing import read_json
from shapemodel.mesh.cell_conversion import chain_segments, extract_boundary_triangles
from shapemodel.model.process import GaussianProcess
from shapemodel.model.shape_model import ShapeModel

_DATASET_TYPES = {"surface": "POLYGON_MESH", "curve": "LINE_MESH", "points": "POINT_SET"}
_EXTENSION_GROUP = "shapemodel"  # ignored by other programs; stores what the format does not define
_MAX_GROUP_DEPTH = 3  # at which a model is searched
_VARIANCE_TOLERANCE = 1e-6  # relative to the largest; rounding in single precision may make a variance negative
_MIN_INTERIOR_VARIANCE = 1e-12  # relative to the total; smaller interior modes are rounding errors


def read_model(path: Path, is_json: bool) -> ShapeModel:
    """Read a model. Its modes are orthonormalised, which preserves the covariance but not the coefficients."""
    with translate_parser_errors("a Statismo model"):
        if not is_json:
            with h5py.File(path, "r") as file:
                return _parse_model(file, path)
        document = read_json(path)
        return _parse_model(hdf5_json.Group(document, document["root"]), path)


def serialise_model(model: ShapeModel) -> bytes:
    """Encode `model` as version 0.9, in exactly the types that Scalismo casts to."""
    process, reference = model.process, model.reference
    point_count, buffer = len(reference), io.BytesIO()  # HDF5 crashes if a write to disk fails
    with h5py.File(buffer, "w") as file:
        file["version/majorVersion"], file["version/minorVersion"] = np.int32(0), np.int32(9)
        for name, values in {
            "model/mean": model.mean.points.ravel(),
            "model/pcaBasis": model.basis.reshape(point_count * model.dimension, model.rank),
            "model/pcaVariance": model.variances,
            "model/noiseVariance": [reference.weights @ process.residual[:point_count]],
            "representer/points": reference.points.T,
        }.items():
            file[name] = np.asarray(values, dtype=np.float32)
        if reference.kind != "points":
            file["representer/cells"] = reference.cells.T.astype(np.int32)
        for name, text in {
            "name": "itkStandardMeshRepresenter",
            "datasetType": _DATASET_TYPES[reference.kind],
            "version/majorVersion": "0",
            "version/minorVersion": "9",
        }.items():
            file["representer"].attrs[name] = np.array([text.encode()])
        builder = file.create_group("modelinfo/modelBuilder-0")
        file["modelinfo/build-time"] = builder["buildTime"] = np.array([time.asctime().encode()])
        builder["builderName"] = np.array([b"shapemodel"])
        builder.create_group("parameters")
        builder.create_group("dataInfo")
        extension = file.create_group(_EXTENSION_GROUP)
        extension["names"] = np.array(model.names, dtype=h5py.string_dtype())
        extension["rigid"], extension["residual"] = int(model.rigid), process.residual
        extension["mean"], extension["factor"] = process.mean[point_count:], process[point_count:].factor
        if reference.cell_labels is not None:
            extension["cell_labels"] = reference.cell_labels
            extension["part_names"] = np.array(reference.part_names, dtype=h5py.string_dtype())
    return buffer.getvalue()


def _parse_model(root: Any, path: Path) -> ShapeModel:
    groups = dict(_find_model_groups(root, "/", _MAX_GROUP_DEPTH))
    if len(groups) != 1:
        raise InputError(f"expected one Statismo model; got {format_list(groups) or 'none'}")
    (group,) = groups.values()
    points, cells = _read_representer(group["representer"])
    mean, factor = _read_factor(group["model"], points.shape, is_scaled=_read_version(group, root) == (0, 8))
    reference, order = _create_reference(points, cells, path)
    validate_raw_shape(reference)
    mean, factor = mean[order], factor[order]
    noise = _read_array(group["model"], "noiseVariance").max(initial=0) if "noiseVariance" in group["model"] else 0
    names, rigid, residual = (), True, np.full(len(mean), float(noise))
    if _EXTENSION_GROUP in group:
        extension = group[_EXTENSION_GROUP]
        names, rigid = tuple(extension["names"].asstr()), bool(_read_array(extension, "rigid"))
        residual = _read_array(extension, "residual")
        mean = np.concatenate([mean, _read_array(extension, "mean")])
        factor = np.concatenate([factor, _read_array(extension, "factor")])
        if not len(mean) == len(residual) == len(reference) + len(names):
            raise InputError(f"expected {len(reference)} points and {len(names)} landmarks; got {len(mean)} sites")
        if "cell_labels" in extension:
            cell_labels = _read_array(extension, "cell_labels").astype(np.intp)
            reference = replace(reference, cell_labels=cell_labels, part_names=tuple(extension["part_names"].asstr()))
    return ShapeModel(reference, _diagonalise(mean, factor, reference.weights, residual), names, rigid=rigid)


def _find_model_groups(group: Any, name: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Yield the path and the group of each model within `depth` levels below `group`."""
    if isinstance(group, h5py.Group | hdf5_json.Group):
        if "model" in group and "representer" in group:
            yield name, group
        elif depth:
            for child in list(group.keys()):
                yield from _find_model_groups(group[child], f"{name}{child}/", depth - 1)


def _read_version(group: Any, root: Any) -> tuple[float, float]:
    version = next((parent["version"] for parent in (group, root) if "version" in parent), None)
    if version is None:
        return 0, 8
    major, minor = (_read_array(version, name).item() for name in ("majorVersion", "minorVersion"))
    if major != 1 and (major, minor) not in ((0, 8), (0, 9)):
        raise InputError(f"the Statismo version must be 0.8, 0.9 or 1; got version {major:g}.{minor:g}")
    return major, minor


def _read_factor(model: Any, point_shape: tuple[int, ...], is_scaled: bool) -> tuple[Array, Array]:
    """Read the mean `(n, d)` and the covariance factor `(n, d, r)`. `is_scaled` says that the basis is that factor."""
    validate_limit("modes", model["pcaVariance"].size)
    mean, variances = (_read_array(model, name).ravel() for name in ("mean", "pcaVariance"))
    if mean.size != np.prod(point_shape):
        raise InputError(f"it is not a model of shape: its mean has {mean.size} values for {point_shape[0]} points")
    basis = _read_array(model, "pcaBasis")
    if basis.shape != (mean.size, len(variances)):
        raise InputError(f"pcaBasis must have shape {(mean.size, len(variances))}; got {basis.shape}")
    if variances.min(initial=0) < -_VARIANCE_TOLERANCE * variances.max(initial=0):
        raise InputError(f"pcaVariance must not be negative; got {variances.min():g}")
    if not is_scaled:
        basis *= np.sqrt(variances.clip(0))
    return mean.reshape(point_shape), basis.reshape(*point_shape, len(variances))


def _read_representer(representer: Any) -> tuple[Array, Indices]:
    """Read the points `(n, d)` and cells `(m, k)` of the reference, as they are stored."""
    if "points" in representer:
        validate_limit("points in a shape", representer["points"].shape[-1])
        cells = _read_array(representer, "cells").T if "cells" in representer else np.empty((0, 1))
        return _read_array(representer, "points").T, cells.astype(np.intp)
    if "reference" not in representer:
        raise InputError("expected a model of a curve, a surface or a point set; got one on an image grid")
    from shapemodel.io.formats import vtk

    shape = vtk.parse_legacy_bytes(_read_array(representer, "reference").astype(np.int64).astype(np.uint8).tobytes())
    return shape.points, shape.cells


def _create_reference(points: Array, cells: Indices, path: Path) -> tuple[Shape, Indices | slice]:
    """Return the reference shape, and the index into `points` of each of its vertices."""
    if cells.size == 0 or cells.shape[1] == 1:
        return Shape(points), slice(None)
    if cells.min() < 0 or cells.max() >= len(points):
        raise InputError(f"a cell refers to a vertex that is not among the {len(points)} vertices")
    if cells.shape[1] == 4:
        emit_warning(f"{path}: the model of a volume mesh keeps all its points, with its boundary surface as cells")
        return Shape(points, extract_boundary_triangles(points, cells)), slice(None)
    if cells.shape[1] != 2:
        return Shape(points, cells), slice(None)
    curve, order = chain_segments(points, cells)
    if not np.array_equal(order, np.arange(len(points))):
        emit_warning(f"{path}: the model's points were renumbered in order along its curve")
    return curve, order


def _diagonalise(mean: Array, factor: Array, weights: Array, residual: Array) -> GaussianProcess:
    """Return the process with the covariance of `factor` `(m, d, r)`, and modes that are orthogonal under `weights`.

    Modes that move only vertices of zero weight, such as the interior of a volume mesh, have no norm under `weights`.
    They are normalised under uniform weights.
    """
    process = GaussianProcess.from_factor(mean, factor, weights, residual)
    # Modes that were already orthonormal keep their signs, and therefore their coefficients.
    process.basis[...] *= np.where(np.einsum("mdr,mdr->r", process.basis, factor[..., : process.rank]) < 0, -1, 1)
    if weights.all():
        return process
    weighted_basis = process.basis[: len(weights)] * weights[:, None, None] / np.sqrt(process.variances)
    axes = np.tensordot(weighted_basis, factor[: len(weights)], axes=([0, 1], [0, 1]))
    uniform_weights = np.full(len(weights), 1 / len(weights))
    interior = GaussianProcess.from_factor(mean, factor - process.factor @ axes, uniform_weights)
    rank = np.count_nonzero(interior.variances > _MIN_INTERIOR_VARIANCE * (factor**2).sum() / len(factor))
    variances = np.concatenate([process.variances, interior.variances[:rank]])
    basis = np.concatenate([process.basis, interior.basis[..., :rank]], axis=2)
    order = np.argsort(-variances, kind="stable")
    return GaussianProcess(mean, np.ascontiguousarray(basis[..., order]), variances[order], residual)


def _read_array(group: Any, name: str) -> Array:
    dataset = group[name]
    validate_limit("numbers in one array", dataset.size)
    values = np.array(dataset[()], dtype=float)
    if not np.isfinite(values).all():
        raise InputError(f"the dataset {name} is not finite")
    return values
