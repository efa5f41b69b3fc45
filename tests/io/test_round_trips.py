"""Shapes, landmarks and ids survive a round trip through every writable format."""

import os
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.io.format_registry import WRITABLE_FORMATS
from shapemodel.io.reading import read_landmarks, read_shape, read_shapes
from shapemodel.io.writing import write_landmarks, write_shape, write_shapes

pytestmark = pytest.mark.filterwarnings("ignore:.*(no names for landmarks|single precision)")

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("SHAPEMODEL_FUZZ_ROUNDS", "12")),
    suppress_health_check=list(HealthCheck),
)
DIFFICULT_NAMES = [
    *["007", "NA", "Müller 1", "a/b", "../x", "=1+1", "'=2", "<b>", 'a,"b";c', "-3", "CON", "mean", "#1", "50%2F"],
    *["MNHN:12/3", "x" * 300, "x" * 301, "a", "A", "landmarks", "specimen_index", "poses", "shape", "a|b", "LM=2"],
]
# Tables normalise Unicode and trim whitespace, so that names which look equal are equal.
NAMES = st.sampled_from(DIFFICULT_NAMES) | st.text(
    st.characters(categories=["L", "N", "P", "S"], include_characters=" "), min_size=1, max_size=8
).map(lambda name: unicodedata.normalize("NFC", name).strip() or "0")
RNGS = st.integers(0, 2**32).map(np.random.default_rng)
DIMENSIONS = st.sampled_from([2, 3])
ICOSAHEDRON_CELLS = trimesh.creation.icosphere(0).faces


def sample_points(rng, count, dimension):
    return rng.normal(size=(count, dimension)) * 10.0 ** rng.integers(-6, 6) + rng.choice([0, 1e6])


def list_suffixes(kind):
    return [suffix for suffix, file_format in WRITABLE_FORMATS.items() if kind in file_format.writable_kinds]


@pytest.mark.parametrize("suffix", list_suffixes("curve"))
@SEEDED
@given(rng=RNGS, dimension=DIMENSIONS, closed=st.booleans(), sizes=st.lists(st.integers(3, 9), min_size=1, max_size=3))
def test_curve_round_trip_is_exact(suffix, tmp_path, rng, dimension, closed, sizes):
    curve = Shape.join(Shape.curve(sample_points(rng, size, dimension), closed) for size in sizes)
    write_shape(path := tmp_path / f"a{suffix}", curve)
    loaded = read_shape(path, closed=closed)
    assert np.array_equal(loaded, curve)
    assert loaded.cells.tolist() == ([] if suffix == ".particles" else curve.cells.tolist())


@pytest.mark.parametrize("suffix", [suffix for suffix in list_suffixes("curve") if suffix != ".particles"])
def test_half_disc_is_read_back_closed(suffix, tmp_path):
    angles = np.linspace(0, np.pi, 30)
    half_disc = Shape.curve(np.column_stack([np.cos(angles), np.sin(angles)]), closed=True)
    write_shape(path := tmp_path / f"a{suffix}", half_disc)
    loaded = read_shape(path)
    assert loaded.closed
    assert np.array_equal(loaded, half_disc)


@pytest.mark.parametrize("suffix", [".tps", ".mrk.json", ".vtk", ".vtp"])
@pytest.mark.parametrize("closures", [[False], [False, True]])
def test_nearly_closed_curve_keeps_its_closure(suffix, closures, tmp_path):
    angles = np.linspace(0, 6.1 if closures == [False] else 3, 30)
    curve = Shape.join(Shape.curve(np.column_stack([np.cos(angles), np.sin(angles)]) + c, c) for c in closures)
    write_shape(path := tmp_path / f"a{suffix}", curve)
    assert np.array_equal(read_shape(path).cells, curve.cells)


@pytest.mark.parametrize("suffix", list_suffixes("surface"))
@SEEDED
@given(rng=RNGS)
def test_surface_round_trip_is_exact_in_the_precision_of_the_format(suffix, tmp_path, rng):
    is_single_precision = WRITABLE_FORMATS[suffix].is_single_precision
    points = rng.normal(size=(12, 3)).astype(np.float32) if is_single_precision else sample_points(rng, 12, 3)
    surface = Shape(points, rng.permutation(ICOSAHEDRON_CELLS))
    write_shape(path := tmp_path / f"a{suffix}", surface, values={"standard deviation": rng.random(12)})
    loaded = read_shape(path)
    assert np.array_equal(loaded.points[loaded.cells], surface.points[surface.cells]) == (suffix != ".particles")
    assert np.array_equal(loaded, surface) == WRITABLE_FORMATS[suffix].preserves_vertex_order


@pytest.mark.parametrize("suffix", list_suffixes("points"))
@SEEDED
@given(rng=RNGS)
def test_point_set_round_trip_is_exact(suffix, tmp_path, rng):
    write_shape(path := tmp_path / f"a{suffix}", point_set := Shape(sample_points(rng, 7, 3)))
    assert np.array_equal(read_shape(path, closed=False if suffix in (".csv", ".tsv") else None), point_set)


@pytest.mark.parametrize("suffix", list_suffixes("landmarks"))
@SEEDED
@given(rng=RNGS, dimension=DIMENSIONS, names=st.lists(NAMES, min_size=3, max_size=6, unique=True))
def test_landmark_round_trip_is_exact(suffix, tmp_path, rng, dimension, names):
    points = sample_points(rng, len(names), dimension)
    points[0] = -1
    points[rng.integers(1, len(names))] = 1 if suffix == ".particles" else np.nan
    write_landmarks(path := tmp_path / f"a{suffix}", {"a": Landmarks(tuple(names), points)})
    loaded = read_landmarks(path)["a"]
    loaded = loaded.select(names) if WRITABLE_FORMATS[suffix].stores_landmark_names else loaded
    np.testing.assert_allclose(loaded.points, points, rtol=2e-16)


@pytest.mark.parametrize(
    ("name", "suffix"),
    [
        *(("out", suffix) for suffix in WRITABLE_FORMATS),
        *((f"out{suffix}", None) for suffix in (".csv", ".tsv", ".tps")),
    ],
)
@settings(SEEDED, max_examples=SEEDED.max_examples // 2)
@given(ids=st.lists(NAMES, min_size=2, max_size=4, unique=True))
@example(ids=DIFFICULT_NAMES)
def test_ids_survive_a_round_trip_and_no_file_leaves_its_directory(name, suffix, tmp_path, ids):
    directory = Path(tempfile.mkdtemp(dir=tmp_path))
    kinds = WRITABLE_FORMATS[suffix or Path(name).suffix].writable_kinds
    points = {key: np.array([[0, 0, 1], [1, 0, 1], [index + 2, 1, 1.0]]) for index, key in enumerate(ids)}
    if "landmarks" in kinds:
        landmarks = {key: Landmarks(("p", "q", "r"), value) for key, value in points.items()}
        paths = write_landmarks(directory / name, landmarks, suffix=suffix)
    else:
        shapes = {key: Shape(value, [[0, 1, 2]]) for key, value in points.items()}
        paths = write_shapes(directory / name, shapes, suffix=suffix)
    assert {path.parent for path in paths} == {directory / name if suffix else directory}
    assert [path.name for path in directory.iterdir()] == [name]
    loaded = read_shapes(directory / name)
    assert list(loaded) == sorted(ids)
    assert all(np.array_equal(loaded[key], points[key]) for key in ids)


@pytest.mark.parametrize("name", ["out", "out.csv", "out.tsv", "out.tps"])
def test_ids_of_curves_survive_a_round_trip(name, tmp_path, rng):
    curves = {key: Shape.curve(sample_points(rng, 4, 2), False) for key in DIFFICULT_NAMES}
    write_shapes(tmp_path / name, curves)
    loaded = read_shapes(tmp_path / name, closed=False)
    assert {key: shape.points.tolist() for key, shape in loaded.items()} == {
        key: shape.points.tolist() for key, shape in curves.items()
    }


def test_landmark_covariance_survives_scalismo_json(tmp_path, rng):
    factors = rng.normal(size=(2, 3, 3))
    write_landmarks(tmp_path / "a.json", {"a": Landmarks(("p", "q"), factors[:, 0], factors @ factors.mT)})
    np.testing.assert_allclose(read_landmarks(tmp_path / "a.json")["a"].covariances, factors @ factors.mT)


@pytest.mark.parametrize("unit", [1, 1e-5])
def test_specimen_named_mean_is_not_read_as_a_statistic(unit, tmp_path, rng):
    landmarks = {key: Landmarks(("p", "q", "r"), unit * rng.random((3, 2))) for key in ("a", "mean")}
    write_landmarks(tmp_path / "a.csv", landmarks)
    np.testing.assert_array_equal(read_landmarks(tmp_path / "a.csv")["mean"].points, landmarks["mean"].points)
