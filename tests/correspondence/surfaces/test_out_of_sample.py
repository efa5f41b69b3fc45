import numpy as np
import pytest

import shapemodel as sm
from shapemodel.datasets.surfaces import knobbed_surfaces


def test_correspond_to_uses_model_mesh_and_is_independent_of_batch(apply_random_poses):
    inward = {key: sm.Shape(shape.points, shape.cells[:, ::-1]) for key, shape in knobbed_surfaces(12, rng=1).items()}
    examples = sm.correspond(inward, corresponded=True).aligned
    shapes = apply_random_poses(knobbed_surfaces(2))
    shapes["pebble_2"] = shapes["pebble_2"].with_points(-shapes["pebble_2"].points)
    with pytest.warns(sm.ShapeWarning, match="reflected: pebble_2"):
        result = sm.correspond_to(examples, shapes)
    assert np.array_equal(result.aligned.cells, examples.cells) and not result.quality["flipped"].any()
    for key, mesh in result.aligned.originals().items():
        assert np.linalg.norm(mesh.points - shapes[key].points, axis=1).mean() < 0.02 * mesh.radius
    assert np.linalg.norm(result.aligned.points - examples.mean.points, axis=2).mean() < 0.15 * examples.mean.radius
    single = sm.correspond_to(examples, {"pebble_1": shapes["pebble_1"]})
    assert np.abs(single.aligned.points[0] - result.aligned.points[0]).max() < 1e-9
