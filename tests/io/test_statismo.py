import json

import h5py
import numpy as np
import pytest
import trimesh

from shapemodel.errors import InputError, ShapeWarning
from shapemodel.geometry.shape import Shape
from shapemodel.io.models import load_model, save_model
from shapemodel.io.writing import write_shape
from shapemodel.model.process import GaussianProcess
from shapemodel.model.shape_model import ShapeModel

MESH = trimesh.creation.icosphere(0)
RNG = np.random.default_rng(0)
BASIS, VARIANCES = RNG.normal(size=(36, 4)), np.array([9.0, 4, 1, 0])
MEAN = MESH.vertices.ravel() + RNG.normal(size=36) / 10
COVARIANCE = BASIS * VARIANCES @ BASIS.T
TREE = {
    "version/majorVersion": 0,
    "version/minorVersion": 9,
    "model/mean": MEAN,
    "model/pcaBasis": BASIS,
    "model/pcaVariance": VARIANCES,
    "representer/points": MESH.vertices.T,
    "representer/cells": MESH.faces.T.astype(np.uint32),
}


def compute_covariance(model):
    factor = model.process.factor.reshape(-1, model.rank)
    return factor @ factor.T


@pytest.fixture
def save_tree(tmp_path):
    def save(tree):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file.update({name: values for name, values in tree.items() if values is not None})
        return tmp_path / "a.h5"

    return save


def assert_expected_model(model):
    np.testing.assert_allclose(compute_covariance(model), COVARIANCE, atol=1e-9)
    np.testing.assert_allclose(model.mean.points.ravel(), MEAN)
    assert np.array_equal(model.reference.cells, MESH.faces)
    assert (model.rigid, model.rank) == (True, 3)


def test_non_orthonormal_basis_keeps_its_covariance(save_tree):
    assert_expected_model(load_model(save_tree(TREE)))


def test_model_is_found_in_a_subgroup(save_tree):
    assert_expected_model(
        load_model(save_tree({"femur/" * ("version" not in name) + name: TREE[name] for name in TREE}))
    )


def test_version_0_8_has_a_scaled_basis_and_an_embedded_reference(save_tree, tmp_path):
    write_shape(tmp_path / "a.vtk", Shape(MESH.vertices, MESH.faces))
    tree = {name: TREE[name] for name in TREE if name.startswith("model")} | {
        "model/pcaBasis": BASIS * np.sqrt(VARIANCES),
        "representer/reference": np.fromfile(tmp_path / "a.vtk", np.int8)[:, None],
    }
    assert_expected_model(load_model(save_tree(tree)))


def test_json_is_detected_by_its_content(tmp_path):
    groups = {"/": {"links": []}}
    for name in TREE:
        group, title = name.split("/")
        if group not in groups:
            groups["/"]["links"].append({"title": group, "id": group, "collection": "groups"})
        groups.setdefault(group, {"links": []})["links"].append({"title": title, "id": name, "collection": "datasets"})
    datasets = {name: {"value": np.asarray(values).tolist()} for name, values in TREE.items()}
    (tmp_path / "a.h5").write_text(json.dumps({"root": "/", "groups": groups, "datasets": datasets}))
    assert_expected_model(load_model(tmp_path / "a.h5"))


def test_contour_points_are_reordered_with_modes(save_tree):
    order = RNG.permutation(12)
    with pytest.warns(ShapeWarning, match="renumbered"):
        model = load_model(save_tree(TREE | {"representer/cells": np.array([order[:-1], order[1:]])}))
    order = order if order[0] < order[-1] else order[::-1]
    np.testing.assert_allclose(model.mean.points, MEAN.reshape(12, 3)[order])
    np.testing.assert_allclose(model.pointwise_variance, COVARIANCE.diagonal().reshape(12, 3).sum(axis=1)[order])


def test_tetrahedral_model_keeps_modes_that_move_only_interior_vertices(save_tree, rng):
    points = np.vstack([MESH.vertices, [0, 0, 0]])
    basis = rng.normal(size=(39, 4))
    basis[:36, 2:] = 0
    tree = TREE | {
        "model/mean": points.ravel(),
        "model/pcaBasis": basis,
        "model/pcaVariance": np.ones(4),
        "representer/points": points.T,
        "representer/cells": np.column_stack([np.full(20, 12), MESH.faces]).T,
    }
    with pytest.warns(ShapeWarning, match="volume mesh"):
        model = load_model(save_tree(tree))
    assert (model.rank, len(model.reference.cells)) == (4, 20)
    np.testing.assert_allclose(compute_covariance(model), basis @ basis.T, atol=1e-9)
    instance = model.instance([1, -2, 3, 1])
    np.testing.assert_allclose(model.project(instance).points[:12], instance.points[:12], atol=1e-9)


def test_round_trip_preserves_part_labels(tmp_path, rng):
    reference = Shape.join({name: Shape(rng.normal(size=(3, 3)), [[0, 1, 2]]) for name in ("femur", "hip")})
    process = GaussianProcess.from_factor(reference.points, rng.normal(size=(6, 3, 2)), reference.weights)
    save_model(tmp_path / "a.h5", ShapeModel(reference, process))
    loaded = load_model(tmp_path / "a.h5").reference
    assert (loaded.cell_labels.tolist(), loaded.part_names) == ([1, 2], ("femur", "hip"))


@pytest.mark.parametrize(
    "reference", [Shape(MESH.vertices, MESH.faces), Shape.curve(MESH.vertices[:, :2], True), Shape(MESH.vertices)]
)
@pytest.mark.parametrize("names", [(), ("tip", "Müller")])
def test_round_trip_preserves_covariance_and_landmarks(reference, names, tmp_path, rng):
    mean = rng.normal(size=(12 + len(names), reference.dimension))
    model = ShapeModel(
        reference, GaussianProcess.from_factor(mean, rng.normal(size=(*mean.shape, 5)), reference.weights), names
    )
    save_model(tmp_path / "a.h5", model)
    loaded = load_model(tmp_path / "a.h5")
    np.testing.assert_allclose(compute_covariance(loaded), compute_covariance(model), atol=1e-5)
    np.testing.assert_allclose(loaded.process.mean, mean, atol=1e-6)
    np.testing.assert_allclose(loaded.instance([1, 2, 3]), model.instance([1, 2, 3]), atol=1e-4)
    assert (loaded.names, loaded.rigid, loaded.reference.cells.tolist()) == (names, False, reference.cells.tolist())


def test_written_file_has_the_types_that_scalismo_casts_to(save_tree, tmp_path):
    save_model(tmp_path / "b.h5", load_model(save_tree(TREE)))
    with h5py.File(tmp_path / "b.h5") as file:
        assert [(file[name].dtype.str, file[name].shape) for name in TREE] == [
            *[("<i4", ())] * 2,
            *[("<f4", shape) for shape in [(36,), (36, 3), (3,), (3, 12)]],
            ("<i4", (3, 20)),
        ]
        assert file["representer"].attrs["datasetType"].tolist() == [b"POLYGON_MESH"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version/majorVersion": 2}, "version 2.9"),
        ({"model/mean": MEAN[:12]}, "not a model of shape"),
        ({"model/pcaBasis": None}, "pcaBasis"),
        ({"model/pcaVariance": -VARIANCES}, "negative"),
        ({"representer/cells": MESH.faces.T + 1}, "not among the 12"),
        ({name: None for name in TREE if name.startswith("model")}, "one Statismo model; got none"),
    ],
)
def test_invalid_file_is_rejected_with_its_cause(change, message, save_tree):
    with pytest.raises(InputError, match=rf"a\.h5: .*{message}"):
        load_model(save_tree(TREE | change))


def test_truncated_file_is_rejected(save_tree):
    path = save_tree(TREE)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="truncated"):
        load_model(path)
