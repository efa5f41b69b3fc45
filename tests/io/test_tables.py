import numpy as np
import openpyxl
import pytest

from shapemodel.errors import InputError, ShapeWarning
from shapemodel.io.reading import read_landmarks, read_shape, read_shapes
from shapemodel.io.tabular.metadata import read_groups, read_specimen_table

POINTS = [[1200.5, 2.25], [3.5, -4.0], [5.125, 6.5], [-7.25, 8.5]]
CURVE = [["x", "y"], *POINTS]
LONG = [["shape", "landmark", "x", "y"]] + [
    [name, label, *point] for name in ("007", "Müller 1", "NA") for label, point in zip("abcd", POINTS, strict=True)
]
GROUPS = [["shape", "species"], ["007", "Homo sapiens"], ["Müller 1", "Pan"], ["NA", "Pan"]]


def format_table(rows, delimiter=",", decimal=".", quote=""):
    def format_cell(value):
        formatted = str(value).replace(".", decimal) if isinstance(value, float) else str(value)
        return f'"{formatted}"' if quote or delimiter in formatted else formatted

    return "".join(delimiter.join(map(format_cell, row)) + "\n" for row in rows)


DIALECTS = {
    "clean": lambda rows: format_table(rows).encode(),
    "semicolons and decimal commas": lambda rows: format_table(rows, ";", ",").encode(),
    "quoted decimal commas": lambda rows: format_table(rows, ",", ",").encode(),
    "tabs": lambda rows: format_table(rows, "\t").encode(),
    "tabs and decimal commas": lambda rows: format_table(rows, "\t", ",").encode(),
    "spaces": lambda rows: format_table(rows, " ").encode(),
    "spaces and decimal commas": lambda rows: format_table(rows, " ", ",").encode(),
    "spaces after commas": lambda rows: format_table(rows, ", ").encode(),
    "all quoted": lambda rows: format_table(rows, quote=True).encode(),
    "byte-order mark": lambda rows: format_table(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: format_table(rows, "\t").encode("utf-16"),
    "Windows-1252": lambda rows: format_table(rows).encode("cp1252"),
    "CRLF": lambda rows: format_table(rows).replace("\n", "\r\n").encode(),
    "CR": lambda rows: format_table(rows).replace("\n", "\r").encode(),
    "capitals": lambda rows: format_table([[cell.upper() for cell in rows[0]], *rows[1:]]).encode(),
    "titles": lambda rows: ("Skulls, series 2\nMeasured 2024\n\n" + format_table(rows)).encode(),
    "Excel's separator line": lambda rows: ("sep=;\n" + format_table(rows, ";")).encode(),
    "blank rows": lambda rows: format_table(rows).replace("\n", "\n\n,,\n").encode(),
    "no header": lambda rows: format_table(rows[1:]).encode(),
    "title and no header": lambda rows: ("Skulls\n" + format_table(rows[1:])).encode(),
    "unnamed index": lambda rows: format_table([[index or " ", *row] for index, row in enumerate(rows)]).encode(),
    "R's row names": lambda rows: format_table(
        [rows[0], *([number, *row] for number, row in enumerate(rows[1:], 1))], " "
    ).encode(),
    "index and no header": lambda rows: format_table([[index, *row] for index, row in enumerate(rows[1:])]).encode(),
    "footer": lambda rows: (format_table(rows) + "End of data\n").encode(),
    "true minus signs": lambda rows: format_table(rows).replace("-", "−").encode(),
    "no-break spaces": lambda rows: format_table(rows).replace(" ", "\xa0").encode(),
    "decomposed accents": lambda rows: format_table(rows).replace("ü", "u\u0308").encode(),
}


@pytest.fixture
def create_table(create_file):
    return lambda content: create_file("table.csv", content)


def convert_to_lists(landmark_sets):
    return {
        name: {label: point.tolist() for label, point in landmarks.items()} for name, landmarks in landmark_sets.items()
    }


@pytest.mark.parametrize("encode", DIALECTS.values(), ids=DIALECTS)
def test_curves_landmarks_and_groups_are_invariant_to_the_csv_dialect(encode, create_table):
    assert read_shape(create_table(encode(CURVE))).points.tolist() == POINTS
    landmarks = dict(zip("abcd", POINTS, strict=True))
    assert convert_to_lists(read_landmarks(create_table(encode(LONG)))) == {
        "007": landmarks,
        "Müller 1": landmarks,
        "NA": landmarks,
    }
    assert read_groups(create_table(encode(GROUPS))) == dict(GROUPS[1:])


@pytest.mark.parametrize(
    "header",
    [
        "# x y",
        "X (mm) Y (mm)",
        "x_px y_px",
        "posX posY",
        "V1 V2",
        "X1 X2",
        "0 1",
        "x y\nmm mm",
        "x y\n- -",
        "east north",
    ],
)
def test_header_is_not_read_as_a_point(header, create_table):
    header = header.replace(" (", "(")
    assert read_shape(create_table(f"{header}\n{format_table(POINTS, ' ')}")).points.tolist() == POINTS


def test_coordinate_columns_are_found_by_name(create_table):
    rows = [[" ", "Label", "Area", "Y", "X", "XM"]] + [[k, "a.jpg", 0, y, x, 9] for k, (x, y) in enumerate(POINTS, 1)]
    assert read_shapes(create_table(format_table(rows)))["table"].points.tolist() == POINTS


@pytest.mark.parametrize(
    "header", ["id,x1,y1,x2,y2", "specimen,X.1,Y.1,X.2,Y.2", ",1.X,1.Y,2.X,2.Y", "X,X1.X,X1.Y,X2.X,X2.Y"]
)
def test_wide_and_long_tables_give_the_same_specimens(header, create_table):
    long_table = read_landmarks(create_table("shape,landmark,x,y\n007,1,1,2\n007,2,3,4\n08,1,5,6\n08,2,7,8\n"))
    assert convert_to_lists(read_landmarks(create_table(f"{header}\n007,1,2,3,4\n08,5,6,7,8\n"))) == convert_to_lists(
        long_table
    )


def test_wide_columns_are_paired_by_name(create_table):
    landmarks = read_landmarks(create_table("id,nose_x,tail_x,nose_y,tail_y\na,1,2,3,4\n"))
    assert convert_to_lists(landmarks) == {"a": {"nose": [1, 3], "tail": [2, 4]}}


def test_numbered_points_become_curves_if_closed_is_set(create_table):
    path = create_table("id,x1,y1,x2,y2,x3,y3,x4,y4\na,0,0,1,0,1,1,0,1\nb,0,0,2,0,2,2\n")
    assert [(shape.closed, len(shape)) for shape in read_shapes(path, closed=True).values()] == [(True, 4), (True, 3)]


@pytest.mark.parametrize("column_name", ["shape", "id", "Label", "fish"])
@pytest.mark.filterwarnings("ignore:.*read the column")
def test_column_of_repeated_ids_separates_curves(column_name, create_table):
    shapes = read_shapes(
        create_table(format_table([[column_name, "x", "y"], *([name, *point] for name in "ab" for point in POINTS)]))
    )
    assert {name: shape.points.tolist() for name, shape in shapes.items()} == {"a": POINTS, "b": POINTS}


def test_column_of_distinct_names_labels_landmarks(create_table):
    assert convert_to_lists(read_landmarks(create_table("# Scalismo\ntip, 1, 2, 3\nbase, 4, 5, 6\n"))) == {
        "table": {"tip": [1, 2, 3], "base": [4, 5, 6]}
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Ä1", "é", "µm", "a–b", "×", "Ødegård", "’s"])
def test_non_ascii_names_are_decoded(name, encoding, create_table):
    assert read_landmarks(create_table(f"{name},-1,-2\nb,-3,-4\n".encode(encoding)))["table"].names == (name, "b")


def test_empty_id_continues_the_previous_row(create_table):
    landmarks = read_landmarks(create_table("shape,landmark,x,y\na,p,1,2\n,q,3,4\nb,p,5,6\n,q,7,8\n"))
    assert convert_to_lists(landmarks)["b"] == {"p": [5, 6], "q": [7, 8]}


@pytest.mark.parametrize("token", ["", "NA", "nan", "?"])
def test_landmark_with_a_missing_coordinate_is_missing(token, create_table):
    landmarks = read_landmarks(create_table(f"landmark,x,y\na,1,{token}\nb,3,4\n"))["table"]
    assert np.isnan(landmarks["a"]).all()
    assert landmarks.missing.tolist() == [True, False]


def test_summary_rows_are_skipped(create_table):
    rows = [["Label", "X", "Y"], *(["", *point] for point in POINTS), ["Mean", *np.mean(POINTS, axis=0).round(3)]]
    with pytest.warns(ShapeWarning, match="summary statistics"):
        assert read_shape(create_table(format_table(rows))).points.tolist() == POINTS


def test_unambiguous_thousands_separators_are_parsed(create_table):
    for content in ('x,y\n"1,200.5",2\n3,4.5\n', "x;y\n1.200,5;2\n3;4,5\n", "x;y\n1 200,5;2\n3;4,5\n"):
        assert read_shape(create_table(content)).points.tolist() == [[1200.5, 2], [3, 4.5]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n3,four\n", "line 3: 'four' is not a number"),
        ("x,y\n1,2\n3,1_0\n", "line 3: '1_0' is not a number"),
        ("1,oops\n3,4\n5,6\n7,9\n", "line 1: 'oops' is not a number"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells"),
        ("x;y\n1,5;2\n3.5;4\n", "line 2: '1,5' has a decimal comma"),
        ("x\ty\n1,234\t2\n987\t4\n", "decimals or thousands"),
        ("x,y\n1,2\n3,inf\n", "line 3: a coordinate is infinite"),
        ("x,y\n", "no points"),
        ("5,2,3,4,5,6\n7,8,9,1,2,3\n", "add a header"),
        ("x,y,x,y\n1,2,3,4\n", "more than one column is named x"),
        ("shape,landmark,x,y\na,tip,1,2\na,tip,3,4\n", "more than one landmark is named 'tip'"),
        ("shape,person,pose\na,1,2\nb,3,4\n", "no columns of coordinates"),
    ],
)
def test_ambiguous_table_is_rejected_with_its_cause(content, message, create_table):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        read_shapes(create_table(content))


def test_misspelt_landmark_is_rejected_with_the_nearest_name(create_table):
    rows = [["shape", "landmark", "x", "y"], *([name, "notch", 1, 2] for name in "ab"), ["c", "ntoch", 1, 2]]
    with pytest.raises(InputError, match=r"c: .*'ntoch'; the nearest is 'notch'"):
        read_landmarks(create_table(format_table(rows)))


@pytest.mark.parametrize(
    ("names", "expected_ids"),
    [
        (["TIP", "tip"], "s0"),
        (["tip", "tip", "tip.", "tip.", "tip"], "s2, .*s3"),
        (["tipp"] * 2 + ["tip"] * 6, "s0, .*s1"),
    ],
)
def test_spelling_variants_of_a_landmark_are_rejected(names, expected_ids, create_table):
    rows = [["shape", "landmark", "x", "y"], *([f"s{index}", name, 1, 2] for index, name in enumerate(names))]
    with pytest.raises(InputError, match=f"{expected_ids}: .*the nearest is 'tip'"):
        read_landmarks(create_table(format_table(rows)))


def test_similar_landmarks_of_equal_frequency_are_distinct(create_table):
    rows = [["shape", "landmark", "x", "y"], *([f"s{k}", f"orbit {'LR'[k % 2]}", 1, 2] for k in range(8))]
    assert len(read_landmarks(create_table(format_table(rows)))) == 8


def test_workbook_is_read_like_the_equivalent_csv(tmp_path, create_table):
    workbook = openpyxl.Workbook()
    for row in [["Skulls"], [], *LONG]:
        workbook.active.append(row)
    workbook.save(tmp_path / "landmarks.xlsx")
    assert convert_to_lists(read_landmarks(tmp_path / "landmarks.xlsx")) == convert_to_lists(
        read_landmarks(create_table(format_table(LONG)))
    )


def test_workbook_may_have_a_sheet_per_curve(tmp_path):
    workbook = openpyxl.Workbook()
    for name in "ab":
        sheet = workbook.create_sheet(name)
        for row in CURVE:
            sheet.append(row)
    workbook.save(tmp_path / "curves.xlsx")
    assert list(read_shapes(tmp_path / "curves.xlsx")) == ["a", "b"]


def test_groups_are_read_from_the_requested_column(create_table):
    path = create_table("Site,Specimen,Sex\nnorth,a,f\nsouth,b,\n")
    assert read_groups(path, "sex") == {"a": "f"}
    with pytest.raises(InputError, match="the nearest is 'Site'"):
        read_groups(path, "Sit")
    with pytest.raises(InputError, match="line 3: a has the value 'y', but earlier 'x'"):
        read_groups(create_table("shape,group\na,x\na,y\n"))


def test_specimen_table_has_every_id_in_every_column(create_table):
    path = create_table("Specimen;Sex;Mass\n007;f;1,5\nb;NA;20\nc\n")
    assert read_specimen_table(path) == {
        "Sex": {"007": "f", "b": "", "c": ""},
        "Mass": {"007": "1.5", "b": "20", "c": ""},
    }


def format_morphoj(prefix, points, **other_columns):
    header = ["Id", *other_columns, *(f"{prefix}{number}" for number in range(1, points[0].size + 1))]
    values = np.column_stack([*other_columns.values(), points.reshape(len(points), -1)])
    return format_table([header, *([f"s{index}", *row] for index, row in enumerate(values.tolist()))], "\t")


@pytest.mark.parametrize(("point_count", "dimension"), [(5, 2), (6, 2), (12, 2), (5, 3), (4, 3), (10, 3)])
def test_dimension_of_interleaved_coordinates_is_inferred(point_count, dimension, create_table, rng, random_pose):
    mean = rng.normal(size=(point_count, dimension))
    points = np.array([random_pose(dimension)(mean + 0.05 * rng.normal(size=mean.shape)) for _ in range(8)])
    content = format_morphoj("RawCoord", points, Mass=np.arange(8))
    headerless_content = format_morphoj("RawCoord", points).split("\n", 1)[1]
    for path in map(create_table, (content, headerless_content)):
        assert np.array_equal([landmarks.points for landmarks in read_landmarks(path).values()], points)


@pytest.mark.parametrize("dimension", [2, 3])
def test_morphoj_procrustes_coordinates_get_centroid_sizes(dimension, create_table, rng):
    points = rng.normal(size=(6, dimension)) + 0.05 * rng.normal(size=(4, 6, dimension))
    points -= points.mean(axis=1, keepdims=True)
    points /= np.linalg.norm(points, axis=(1, 2), keepdims=True)
    path = create_table(format_morphoj("ProcCoord", points, **{"Centroid Size": [2, 3, 4, 5]}))
    landmark_sets = read_landmarks(path).values()
    assert np.array_equal([landmarks.points for landmarks in landmark_sets], points)
    np.testing.assert_allclose([landmarks.unit_scale for landmarks in landmark_sets], [2, 3, 4, 5])


def test_ambiguous_dimension_is_rejected(create_table, rng):
    points = rng.normal(size=(6, 2)) + 0.05 * rng.normal(size=(20, 6, 2))
    with pytest.raises(InputError, match="cannot be identified as 2D or 3D"):
        read_landmarks(create_table(format_morphoj("RawCoord", points)))
