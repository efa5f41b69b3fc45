import csv
import shutil

import numpy as np
import PIL.Image
import pytest

import shapemodel as sm
from shapemodel.alignment.aligned_set import align_specimens
from shapemodel.errors import InputError, ShapeWarning
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.io.reading import read_each, read_landmarks, read_shapes

SQUARE = "x,y\n0,0\n1,0\n1,1\n0,1\n"


@pytest.fixture
def create_directory(tmp_path, create_file):
    def create(files):
        for name, content in files.items():
            create_file(name, content)
        return tmp_path

    return create


def create_correspondence(ids, rng):
    points = 5 * rng.normal(size=(6, 2)) + rng.normal(size=(len(ids), 6, 2))
    points *= np.arange(1, len(ids) + 1)[:, None, None]
    aligned = align_specimens(ids, points, sm.Shape.curve(points[0], True).cells)
    landmarks = {specimen_id: {"tip": shape[0]} for specimen_id, shape in zip(ids, points, strict=True)}
    return sm.Correspondence(aligned.with_landmarks(landmarks), {"gap": np.arange(len(ids)) / 2})


def test_unrelated_files_are_skipped_with_a_warning(create_directory):
    unrelated = {".DS_Store": "", "._a.csv": "", "README.md": "", "Thumbs.db": "", "about.txt": "Traced in May"}
    path = create_directory({"b.CSV": SQUARE, "a.txt": SQUARE, "groups.csv": "shape,sex\na,f\nb,m\n", **unrelated})
    PIL.Image.new("L", (2, 2)).save(path / "a.jpg")
    with pytest.warns(ShapeWarning, match=r"skipped \.DS_Store, \._a.csv, README.md, Thumbs.db, a.jpg, about.txt, gro"):
        assert list(read_shapes(path)) == ["a", "b"]


def test_warning_about_many_files_is_emitted_once(create_directory):
    path = create_directory({f"{name}.csv": "id,x,y\n1,0,0\n2,1,0\n3,1,1\nTotal,2,1\n" for name in "abc"})
    with pytest.warns(ShapeWarning, match=r"a\.csv, b\.csv, c\.csv: skipped the final rows") as warnings:
        read_shapes(path)
    assert len(warnings) == 1


def test_two_shapes_with_one_stem_are_rejected(create_directory):
    with pytest.raises(InputError, match=r"a\.csv and .*a\.txt both"):
        read_shapes(create_directory({"a.csv": SQUARE, "a.txt": SQUARE}))


def test_one_error_names_every_invalid_file(create_directory):
    files = {"a.csv": SQUARE, "b.csv": "", "c.csv": "x,y\n1,2\n", "d.csv": "x,y\n1,nan\n2,3\n", "e.csv": "hello"}
    with pytest.raises(InputError, match=r"(?s)5 problems.*b\.csv.*c\.csv.*d\.csv.*e\.csv.*a\.csv is a 2D.*f\.csv is"):
        read_shapes(create_directory(files | {"f.csv": "x,y,z\n5,2,3\n4,5,6\n"}))


def test_read_each_returns_the_error_of_an_invalid_file(create_directory):
    results = read_each(create_directory({"a.csv": SQUARE, "b.csv": "", "c.xyz": "1 2 3\n4 5 6\n"}), closed=False)
    assert (results["a"].kind, type(results["b"]), results["c"].kind) == ("curve", InputError, "points")


def test_shape_and_landmarks_may_be_separate_files(create_directory):
    path = create_directory({"a.csv": SQUARE, "landmarks.csv": "shape,landmark,x,y\na,tip,1,1\n"})
    assert len(read_shapes(path)["a"]) == 4
    assert read_landmarks(path)["a"].names == ("tip",)


def test_single_specimen_tps_files_are_named_by_stems(create_directory):
    assert list(read_landmarks(create_directory(dict.fromkeys(["a.tps", "b.tps"], "LM=1\n1 2\nID=0\n")))) == ["a", "b"]


def test_aligned_shapeworks_particles_are_skipped(create_directory):
    path = create_directory(dict.fromkeys(["a_local.particles", "a_world.particles"], "1 2 3\n4 5 6\n"))
    with pytest.warns(ShapeWarning, match="skipped a_world"):
        assert list(read_shapes(path)) == ["a_local"]


def test_missing_or_empty_directory_is_rejected(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_shapes(tmp_path / "missing")
    with pytest.raises(InputError, match="contains no shapes"):
        read_shapes(tmp_path)


def test_unnamed_and_named_landmarks_cannot_be_mixed(create_directory):
    with pytest.raises(InputError, match=r"a\.tps has 1 unnamed landmarks, but .*b\.csv has named ones"):
        read_landmarks(create_directory({"a.tps": "LM=1\n1 2\n", "b.csv": "landmark,x,y\ntip,1,2\n"}))


@pytest.mark.filterwarnings("error")
def test_poses_map_aligned_specimens_to_input_frames(tmp_path, rng):
    sm.write_correspondence(tmp_path, correspondence := create_correspondence(["=a/b", "c"], rng))
    originals, aligned = (
        read_shapes(path, closed=True, corresponded=True) for path in (tmp_path, tmp_path / "aligned")
    )
    with (tmp_path / "aligned" / "poses.csv").open() as file:
        row = list(csv.DictReader(file))[1]
    rotation = np.array([[float(row[f"rotation{i}{j}"]) for j in (1, 2)] for i in (1, 2)])
    translation = [float(row[f"translation{i}"]) for i in (1, 2)]
    np.testing.assert_allclose(float(row["scale"]) * aligned["c"].points @ rotation.T + translation, originals["c"])
    assert (float(row["gap"]), float(row["size"])) == (0.5, correspondence.aligned.sizes[1])
    np.testing.assert_allclose(read_landmarks(tmp_path / "aligned")["=a/b"]["tip"], aligned["=a/b"].points[0])


@pytest.mark.parametrize("as_file_list", [False, True])
def test_aligned_specimens_get_sizes_from_the_pose_table(as_file_list, tmp_path, rng):
    sm.write_correspondence(tmp_path / "out", correspondence := create_correspondence(["a", "b", "poses"], rng))
    directory = shutil.copytree(tmp_path / "out" / "aligned", tmp_path / "copy")
    shapes = read_shapes(sorted(directory.glob("*.csv")) if as_file_list else directory, closed=True)
    sizes = [compute_centroid_radius(shape.points) * shape.unit_scale for shape in shapes.values()]
    np.testing.assert_allclose(sizes, correspondence.aligned.sizes)
    unit_scales = [value.unit_scale for value in read_landmarks(directory / "landmarks.csv").values()]
    np.testing.assert_allclose(unit_scales, [shape.unit_scale for shape in shapes.values()])


def test_correspondence_replaces_only_an_earlier_correspondence(tmp_path, create_directory, rng):
    sm.write_correspondence(tmp_path, create_correspondence(["a", "=b", "poses"], rng))
    sm.write_correspondence(tmp_path, create_correspondence(["a", "c"], rng))
    for path in (tmp_path, tmp_path / "aligned"):
        assert list(read_shapes(path, closed=True)) == ["a", "c"]
    with pytest.raises(InputError, match=r"d\.csv: would be overwritten"):
        sm.write_correspondence(create_directory({"d.csv": SQUARE}), create_correspondence(["a", "d"], rng))
    assert (tmp_path / "d.csv").read_text() == SQUARE
    assert (tmp_path / "c.csv").exists()
