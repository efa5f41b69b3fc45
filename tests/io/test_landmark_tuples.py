import pytest

import shapemodel as sm


@pytest.mark.parametrize(
    "text",
    [
        "before,slide,after\n1,2,3\n2,3,4\n",
        "1,2,3\n2,3,4\n",
        "Bill curves\nbefore,slide,after\n1.0,2.0,3.0\n2.0,3.0,4.0\n",
        "\ufeffSlide;Before;After\r\n2;1;3\r\n3;2;4\r\n",
        '"","before","slide","after"\n"1",1,2,3\n"2",2,3,4\n',
        '"before" "slide" "after"\n"1" 1 2 3\n"2" 2 3 4\n',
        '"","V1","V2","V3"\n"1",1,2,3\n"2",2,3,4\n',
    ],
)
def test_sliders_are_read_as_spreadsheets_and_r_write_them(tmp_path, text):
    (tmp_path / "sliders.csv").write_text(text, encoding="utf-8")
    assert sm.read_sliders(tmp_path / "sliders.csv") == [("1", "2", "3"), ("2", "3", "4")]


def test_curve_and_surface_sliders_may_share_a_file(tmp_path):
    (tmp_path / "sliders.csv").write_text("before,slide,after\na,b,c\n,d,\n")
    assert sm.read_sliders(tmp_path / "sliders.csv") == [("a", "b", "c"), ("d",)]


def test_row_of_the_wrong_length_is_named(tmp_path):
    (tmp_path / "pairs.csv").write_text("left,right\n1,2\n3\n4,5\n")
    with pytest.raises(sm.InputError, match=r"pairs\.csv: line 3: expected the landmarks left,right"):
        sm.read_pairs(tmp_path / "pairs.csv")


def test_sliders_without_a_neighbour_column_are_rejected(tmp_path):
    (tmp_path / "sliders.csv").write_text("before,slide\n1,2\n")
    with pytest.raises(sm.InputError, match="expected the columns before,slide,after"):
        sm.read_sliders(tmp_path / "sliders.csv")
