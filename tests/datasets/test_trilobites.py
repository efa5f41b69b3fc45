import numpy as np

from shapemodel.checks.shapes import as_shapes
from shapemodel.datasets.trilobites import load_trilobites


def test_trilobites_are_closed_symmetric_outlines_through_the_landmarks():
    shapes, landmarks, genera, periods = load_trilobites()
    assert len(as_shapes(shapes)) == 300
    assert list(shapes) == list(landmarks) == sorted(shapes)
    assert genera.keys() <= shapes.keys() >= periods.keys()
    assert len(set(periods.values())) == 5
    for name, shape in shapes.items():
        assert shape.closed
        assert np.array_equal(shape.points[:0:-1] * [-1, 1], shape.points[1:])
        distances = np.linalg.norm(landmarks[name].points[:, None] - shape.points, axis=2).min(axis=1)
        assert distances.max() < 0.005 * shape.radius
        assert landmarks[name]["front"][1] > landmarks[name]["rear"][1]
