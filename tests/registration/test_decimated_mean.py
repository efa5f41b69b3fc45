import numpy as np
import pytest

import shapemodel as sm
from shapemodel.registration.decimated_mean import get_decimated_mean


@pytest.mark.parametrize("vertex_counts", [[601], [2000], [1500, 2]])
def test_decimated_curve_repeats_no_vertex(vertex_counts):
    lines = [np.column_stack([np.linspace(0, 1, count), np.full(count, y)]) for y, count in enumerate(vertex_counts)]
    curve = sm.Shape.join(sm.Shape.curve(points, False) for points in lines)
    vertex_indices, shape = get_decimated_mean(sm.prior_model(curve, rank=2))
    assert len(set(vertex_indices)) == len(vertex_indices) < 610
    assert shape.measure == pytest.approx(curve.measure)


def test_decimated_surface_joins_no_touching_parts():
    (part,) = sm.datasets.knobbed_surfaces(1, resolution=1500).values()
    model = sm.prior_model(sm.Shape.join({"first": part, "second": part}), rank=2)
    vertex_indices, shape = get_decimated_mean(model)
    part_indices = model.reference.vertex_part_indices[vertex_indices[shape.cells]]
    assert len(shape) < len(model.reference)
    assert not np.ptp(part_indices, axis=1).any()
    assert part_indices.mean() == pytest.approx(0.5, abs=0.05)
