import pytest

import shapemodel as sm

SHAPE = sm.Shape.curve([[0, 0], [1, 0], [1, 1]], True)


@pytest.mark.parametrize(
    "function_name", ["save_model", "write_shape", "write_shapes", "write_landmarks", "write_correspondence"]
)
def test_writer_rejects_swapped_arguments(function_name):
    with pytest.raises(sm.InputError, match="expected a path; got Shape"):
        getattr(sm, function_name)(SHAPE, "a.csv")


@pytest.mark.parametrize("function_name", ["load_model", "read_shapes", "read_landmarks", "read_groups", "read_image"])
@pytest.mark.parametrize("argument", [SHAPE, SHAPE.points, None, [3]])
def test_reader_rejects_non_path_argument(function_name, argument):
    with pytest.raises(sm.InputError, match="expected a path"):
        getattr(sm, function_name)(argument)
