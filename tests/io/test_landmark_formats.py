import numpy as np
import pytest

from shapemodel.errors import InputError, ShapeWarning
from shapemodel.imaging.image import Image
from shapemodel.io.reading import read_landmarks, read_shape, read_shapes

MORPHOLOGIKA = """[Individuals]
2
[landmarks]
3
[dimensions]
2
[names]
Pan 1
007
[labels]
sex
[labelvalues]
f
m
[rawpoints]
' #1
1 2
3 4
5 6

'#2
7\t8
9\t10
11\t12
[wireframe]
1 2
"""
AMIRA = """# Avizo 3D ASCII 2.0

define Markers 2

Parameters {
    NumSets 1,
    ContentType "LandmarkSet"
}

Markers { float[3] Coordinates } @1

# Data section follows
@1
1.0e+00 2 3
4 5 -6
"""
MESHLAB = """<!DOCTYPE PickedPoints>
<PickedPoints>
 <DocumentData><DataFileName name="skull.ply"/></DocumentData>
 <point y="2" x="1" z="3" active="1" name="nasion"/>
 <point y="0" x="0" z="0" active="0" name="inion"/>
</PickedPoints>
"""


def format_stereomorph(**elements):
    children = "".join(
        f"\t<{tag.replace('_', '.')} type=matrix rownames=TRUE >\n{body}\t</{tag.replace('_', '.')}>\n"
        for tag, body in elements.items()
    )
    return f"<shapes type=list>\n\t<scaling type=logical >NA</scaling>\n{children}</shapes>\n"


PIXEL_ROWS = "\t\tcup rim\t100\t200\n\t\tbase\t300\t40\n\t\tlid\tNA\tNA\n"
SCALED_ROWS = "\t\tcup rim\t10\t-20\n\t\tbase\t30\t-4\n\t\tlid\tNA\tNA\n"
STEREOMORPH = format_stereomorph(landmarks_pixel=PIXEL_ROWS, landmarks_scaled=SCALED_ROWS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.nts", '"title\n1 2 4 0\n1 2 3 4\n5 6 7\n', "line 2: the header declares 8 numbers, but the file has 7"),
        ("a.nts", "1 1 6 0\n1 2 3 4 5 6\n", "add dim=2 or dim=3"),
        ("a.pts", "version: 1\nn_points: 3\n{\n1 2\n}", "line 2: it declares 3 points, but 1 follow"),
        ("a.fcsv", "# CoordinateSystem = IJK\nid,1,2,3\n", "must be LPS or RAS"),
        ("a.json", '[{"id": "a", "coordinates": [1, 2', "truncated or not JSON"),
        ("a.json", {"unrelated": 1}, "neither Scalismo's"),
        ("a.mrk.json", {"markups": [{"type": "Fiducial", "coordinateUnits": "furlong"}]}, "coordinateUnits must be"),
        ("a.txt", MORPHOLOGIKA.replace("3 4\n", ""), "line 15: expected 2 × 3 points"),
        ("a.txt", MORPHOLOGIKA.replace("007\n", ""), "line 7: expected 2 names"),
        ("a.txt", STEREOMORPH[:-30], "truncated"),
        ("a.txt", STEREOMORPH.replace("\t30\t", "\tthirty\t"), "line 10: 'thirty' is not a number"),
        ("a.landmarkAscii", AMIRA.replace("4 5 -6\n", ""), "line 13: expected 2 points"),
        ("a.landmarkAscii", AMIRA.replace("3D ASCII", "BINARY-LITTLE-ENDIAN"), "save the landmarks as"),
        ("a.pp", MESHLAB.replace('x="0"', 'x="zero"'), "line 5: 'zero' is not a number"),
        ("a.pp", MESHLAB[:-20], "not XML"),
        ("a.npy", "x,y\n", "not a numeric NumPy array"),
        ("a.roi", "x,y\n", "not an ImageJ selection"),
        ("a.docx", "x,y\n", "is not one of"),
    ],
)
def test_invalid_file_is_rejected_with_its_location_and_cause(name, content, message, create_file):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_landmarks(create_file(name, content))


@pytest.mark.parametrize(
    "content",
    [
        "1 2L 4 1 -999\nb 7\n1.5-2.5 3.5 4.5\n-999 -999 5 6\n",
        "1 2B 4 1 -999 dim=2\nb\n1.5 -2.5\n3.5 4.5\n7\n-999 -999\n5 6\n",
        "1 2L 4 1 DIM=2 -999\nb 7\n1.5 -2.5 3.5 4.5\n-999 -999 5 6\n",
        '" comment\n1 2E 4L 1 -999\nx1 y1 x2 y2\n1.5-2.5 3.5 4.5 b\n-999 -999 5 6 7\n',
    ],
)
def test_nts_labels_and_missing_code_are_read_in_any_position(content, create_file):
    landmarks = read_landmarks(create_file("a.nts", content))
    assert landmarks["b"].points.tolist() == [[1.5, -2.5], [3.5, 4.5]]
    assert landmarks["7"].missing.tolist() == [True, False]


@pytest.mark.parametrize(("header", "names"), [("1 2 3 0 dim=3", ("1", "2")), ("1 2L 3 0\np q", ("p", "q"))])
def test_nts_with_one_landmark_per_row_is_one_specimen(header, names, create_file):
    ((specimen_id, landmarks),) = read_landmarks(create_file("a.nts", f"{header}\n1 2 3\n4 5 6\n")).items()
    assert (specimen_id, landmarks.names, landmarks.points.tolist()) == ("a", names, [[1, 2, 3], [4, 5, 6]])


def test_ibug_pts_is_converted_to_zero_based_pixels(create_file):
    path = create_file("a.pts", "version: 1\nn_points: 2\n{\n1 2\n3 4\n}\n")
    assert read_landmarks(path)["a"].points.tolist() == [[0, 1], [2, 3]]


def test_idav_pts_has_names_and_a_missing_code(create_file):
    landmarks = read_landmarks(create_file("a.pts", "Version 1.0\n2\nS0 9999 9999 9999\nS1 4 5 6\n"))["a"]
    assert (landmarks["S1"].tolist(), landmarks.missing.tolist()) == ([4, 5, 6], [True, False])


@pytest.mark.parametrize(("coordinate_system", "sign"), [("0", -1), ("RAS", -1), ("LPS", 1)])
def test_slicer_formats_agree_in_lps_and_number_automatic_labels(coordinate_system, sign, create_file):
    rows = "".join(f"n{k},{sign * k},{sign * 2},3,0,0,0,1,1,1,0,skull7-{k},,\r,2,0\n" for k in (1, 2))
    control_points = [{"label": f"F-{k}", "position": [sign * k, sign * 2, 3]} for k in (1, 2)]
    system_name = coordinate_system.replace("0", "RAS")
    markup = {"type": "Fiducial", "coordinateSystem": system_name, "controlPoints": control_points}
    table_rows = "".join(f"skull7-{k},{sign * k},{sign * 2},3,1\n" for k in (1, 2))
    for path in (
        create_file("a.fcsv", f"# CoordinateSystem = {coordinate_system}\n{rows}"),
        create_file("a.json", {"markups": [markup]}),
        create_file("a.csv", f"label,{','.join(system_name.lower())},defined\n{table_rows}"),
    ):
        landmarks = read_landmarks(path)["a"]
        assert (landmarks.names, landmarks.points.tolist()) == (("1", "2"), [[1, 2, 3], [2, 2, 3]])


def create_markups(control_point, **properties):
    return {"markups": [{"type": "Fiducial", "controlPoints": [{"position": [1, 2, 3]}, control_point], **properties}]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(
            ("a.fcsv", f"# CoordinateSystem = LPS\n1,1,2,3,0,0,0,1,1,1,0,p,,,2,0\n2,0,0,0,0,0,0,1,1,1,0,q,,{tail}\n")
            for tail in (",0,0", ",3,0", "\r,0,0")
        ),
        ("a.csv", "label,l,p,s,defined,selected\np,1,2,3,1,1\nq,0,0,0,0,1\n"),
        ("a.mrk.json", create_markups({"label": "q"})),
        ("a.mrk.json", create_markups({"position": "", "positionStatus": "missing"})),
        ("a.mrk.json", create_markups({"position": [0, 0, 0], "positionStatus": "undefined"})),
    ],
)
def test_undefined_slicer_point_is_missing(name, content, create_file):
    np.testing.assert_array_equal(read_landmarks(create_file(name, content))["a"].points, [[1, 2, 3], [np.nan] * 3])


@pytest.mark.parametrize("units", ["um", ["um", "UCUM", "micrometer"]])
def test_slicer_units_are_converted_to_millimetres(units, create_file):
    path = create_file("a.mrk.json", create_markups({"position": [4000, 0, 0]}, coordinateUnits=units))
    np.testing.assert_allclose(read_landmarks(path)["a"].points, [[0.001, 0.002, 0.003], [4, 0, 0]])


def test_scalismo_uncertainty_becomes_a_covariance(create_file):
    uncertainty = {"stddevs": [3, 2, 1], "pcvectors": [[0, 1, 0], [0, 0, 1], [1, 0, 0]]}
    entries = [{"id": "a", "coordinates": [1, 2, 3], "uncertainty": uncertainty}, {"id": "b", "coordinates": [4, 5, 6]}]
    covariances = read_landmarks(create_file("a.json", entries))["a"].covariances
    assert covariances[0].tolist() == np.diag([1, 9, 4]).tolist()
    assert np.isnan(covariances[1]).all()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_morphologika_gives_named_specimens(encoding, create_file):
    landmarks = read_landmarks(create_file("a.txt", MORPHOLOGIKA.encode(encoding)))
    points = {specimen_id: value.points.ravel().tolist() for specimen_id, value in landmarks.items()}
    assert points == {"Pan 1": [1, 2, 3, 4, 5, 6], "007": [7, 8, 9, 10, 11, 12]}


def test_stereomorph_gives_scaled_landmarks_or_pixels_over_an_image(create_file):
    path = create_file("a.txt", STEREOMORPH)
    landmarks = read_landmarks(path)["a"]
    assert landmarks.names == ("cup rim", "base", "lid")
    np.testing.assert_array_equal(landmarks.points, [[10, -20], [30, -4], [np.nan] * 2])
    pixels = read_landmarks(path, images={"a": Image(np.zeros((500, 2)))})["a"].points
    np.testing.assert_allclose(pixels[:2], [[100, 200], [300, 40]])


def test_unscaled_stereomorph_specimen_has_unknown_size_and_the_same_handedness(create_file, tmp_path):
    create_file("a.txt", STEREOMORPH)
    create_file("b.txt", format_stereomorph(landmarks_pixel=PIXEL_ROWS))
    with pytest.warns(ShapeWarning, match="unknown: b"):
        scaled, unscaled = read_landmarks(tmp_path).values()
    np.testing.assert_allclose(unscaled.points, 10 * scaled.points)
    assert np.isnan(unscaled.unit_scale)


def test_stereomorph_curves_are_parts_sorted_by_name(create_file):
    curves = "<keel type=matrix >\n0\t0\t1\n4\t1\t1\n9\t0\t1\n</keel>\n<beak type=matrix >\n0\t5\t2\n7\t5\t2\n</beak>\n"
    path = create_file("a.txt", format_stereomorph(landmarks="\ttip\t1\t2\t3\n", curves=curves))
    assert [len(part) for part in read_shape(path).parts()] == [2, 3]
    assert read_landmarks(path)["a"]["tip"].tolist() == [1, 2, 3]


def test_inactive_meshlab_point_is_missing(create_file):
    landmarks = read_landmarks(create_file("a.pp", MESHLAB))["a"]
    assert landmarks.names == ("nasion", "inion")
    np.testing.assert_array_equal(landmarks.points, [[1, 2, 3], [np.nan] * 3])


@pytest.mark.parametrize("name", ["a.landmarkAscii", "a.txt"])
def test_amira_gives_numbered_landmarks(name, create_file):
    assert read_landmarks(create_file(name, AMIRA))["a"].points.tolist() == [[1, 2, 3], [4, 5, -6]]


def test_paired_amira_sets_are_two_specimens(create_file):
    text = AMIRA.replace("} @1\n", "} @1\nMarkers { float[3] Coordinates2 } @2\n") + "\n@2\n7 8 9\n1 1 1\n"
    landmarks = read_landmarks(create_file("a.landmarkAscii", text))
    assert {key: value.points[0].tolist() for key, value in landmarks.items()} == {"a_1": [1, 2, 3], "a_2": [7, 8, 9]}


def test_numpy_array_is_one_curve_or_many_specimens(tmp_path, rng):
    points = rng.normal(size=(10, 5, 2))
    np.save(tmp_path / "one.npy", points[0])
    np.save(tmp_path / "many.npy", points)
    assert np.array_equal(read_shape(tmp_path / "one.npy", closed=True), points[0])
    assert np.array_equal(list(read_shapes(tmp_path / "many.npy", closed=True).values()), points)


def test_normals_of_a_point_cloud_are_ignored(create_file):
    cloud = read_shape(create_file("a.xyz", "1 2 3 0 0 1\n4 5 6 0 1 0\n"))
    assert (cloud.kind, cloud.points.tolist()) == ("points", [[1, 2, 3], [4, 5, 6]])
