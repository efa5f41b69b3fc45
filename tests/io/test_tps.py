import numpy as np
import pytest

from shapemodel.errors import InputError, ShapeWarning
from shapemodel.imaging.image import Image
from shapemodel.io.reading import read_landmarks, read_shape, read_shapes
from shapemodel.io.writing import write_landmarks

TRIANGLE = "LM=3\n100 200\n300 400\n500 700\n"
POINTS = "POINTS=3\n0 0\n5 1\n9 0\n"
MIXED_SCALES = f"{TRIANGLE}ID=a\nSCALE=2\n{TRIANGLE}ID=b\nSCALE=\n{TRIANGLE}ID=c\n"


def test_missing_landmarks_are_detected_before_scaling(create_file):
    path = create_file("a.tps", "lm=4\r\n-1 -1\r\n-1 400\r\n-2,5 -2\r\nnan nan\r\nid=a \r\nscale=0,5\r\n")
    expected = [[np.nan] * 2, [-0.5, 200], [-1.25, -1], [np.nan] * 2]
    np.testing.assert_array_equal(read_landmarks(path)["a"].points, expected)


@pytest.mark.parametrize("read", [read_landmarks, read_shapes])
def test_specimen_without_scale_among_scaled_ones_has_unknown_size(read, create_file):
    with pytest.warns(ShapeWarning, match="size of these is unknown: b, c"):
        specimens = read(create_file("a.tps", MIXED_SCALES))
    np.testing.assert_array_equal([specimen.unit_scale for specimen in specimens.values()], [1, np.nan, np.nan])


@pytest.mark.filterwarnings("error")
def test_sizes_are_known_if_no_specimen_has_a_scale(create_file):
    assert [value.unit_scale for value in read_landmarks(create_file("a.tps", TRIANGLE * 2)).values()] == [1, 1]


@pytest.mark.filterwarnings("ignore:.*size of these is unknown")
@pytest.mark.parametrize(("name", "suffix"), [("b.tps", None), ("b.csv", None), ("b", "tps"), ("b", "mrk.json")])
def test_unknown_size_survives_conversion(name, suffix, create_file, tmp_path):
    write_landmarks(tmp_path / name, read_landmarks(create_file("a.tps", MIXED_SCALES)), suffix=suffix)
    unit_scales = [landmarks.unit_scale for landmarks in read_landmarks(tmp_path / name).values()]
    np.testing.assert_array_equal(unit_scales, [1, np.nan, np.nan])


def test_coordinates_that_include_scale_emit_a_warning(create_file):
    text = "LM=3\n0.1 0.2\n1.3 0.4\n2.5 1.7\nCOMMENT=dorsal\nSCALE=0.01\n"
    with pytest.warns(ShapeWarning, match="too small for pixels.*replace all SCALE= with COMMENT="):
        read_landmarks(create_file("a.tps", text))
    corrected_path = create_file("a.tps", text.replace("SCALE=", "COMMENT="))
    assert read_landmarks(corrected_path)["a"].points[0].tolist() == [0.1, 0.2]


@pytest.mark.filterwarnings("ignore:.*are repeated")
@pytest.mark.parametrize(
    ("first", "second", "expected_ids"),
    [
        ("", "", ["a_1", "a_2"]),
        ("IMAGE=C:\\fish\\p.jpg", "IMAGE=q.jpg", ["p", "q"]),
        ("IMAGE=p.jpg\nID=0", "IMAGE=q.jpg\nID=0", ["p", "q"]),
        ("ID=x", "ID=x", ["x#1", "x#2"]),
    ],
)
def test_specimens_get_unique_ids(first, second, expected_ids, create_file):
    assert list(read_landmarks(create_file("a.tps", f"{TRIANGLE}{first}\n{TRIANGLE}{second}\n"))) == expected_ids


def test_outlines_are_closed_and_curves_are_parts(create_file):
    assert read_shape(create_file("a.tps", f"LM=0\nOUTLINES=1\n{POINTS}")).closed
    parts = read_shape(create_file("a.tps", f"LM=0\nCURVES=2\n{POINTS * 2}")).parts()
    assert [part.closed for part in parts] == [False, False]


def test_curves_after_the_declared_count_are_read(create_file):
    assert len(read_shape(create_file("a.tps", f"LM=0\nCURVES=1\n{POINTS * 3}")).parts()) == 3


def test_record_without_points_is_skipped(create_file):
    with pytest.warns(ShapeWarning, match="without points: a_2"):
        assert list(read_landmarks(create_file("a.tps", f"{TRIANGLE}LM=0\n{TRIANGLE}"))) == ["a_1", "a_3"]


def test_tps_is_recognised_in_a_text_file(create_file):
    assert list(read_landmarks(create_file("a.txt", f"{TRIANGLE}ID=p\n{TRIANGLE}ID=q\n"))) == ["p", "q"]


def test_coordinates_are_converted_to_the_pixels_of_the_image(create_file):
    path = create_file("a.tps", f"{TRIANGLE}IMAGE=photo.jpg\nID=0\nSCALE=0.5\n")
    landmarks = read_landmarks(path, images={"photo": Image(np.zeros((701, 2)))})["photo"]
    assert landmarks.points.tolist() == [[100, 500], [300, 300], [500, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{TRIANGLE}LM=2\n1 2\n", "line 5: it declares LM=2, but 1 points follow"),
        (f"LM=0\nCURVES=2\n{POINTS}", "line 2: it declares CURVES=2, but 1 follow"),
        ("LM=3\n1 2\n\n3 x\n5 6\n", "line 4: 'x' is not a number"),
        ("LM=3\n1 2\n3 4 5\n5 6\n", "line 3: expected 2 coordinates"),
        (f"{TRIANGLE}SCALE=0\n", "line 5: SCALE must be"),
        (f"{TRIANGLE}LM=1\n1 2\n", "has 3 unnamed landmarks, but .* has 1"),
        ("LM=0\nID=a\n", "no points"),
    ],
)
def test_invalid_file_is_rejected_with_its_line_and_cause(content, message, create_file):
    with pytest.raises(InputError, match=f"a.tps: .*{message}"):
        read_landmarks(create_file("a.tps", content))
