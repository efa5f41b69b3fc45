from shapemodel.errors import format_list
from shapemodel.formatting import format_count, format_table


def test_format_list_truncates_by_length_but_keeps_the_first_item():
    assert format_list(["x" * 70] * 10).endswith("x and 7 more")
    assert format_list(["x" * 300]) == "x" * 300


def test_format_table_aligns_columns_without_trailing_spaces():
    assert format_table([("a", 1), ("long", 234)]) == "a     1\nlong  234"


def test_format_count_pluralises():
    assert [format_count(count, "mode") for count in (0, 1, 1200)] == ["0 modes", "1 mode", "1,200 modes"]
