import numpy as np

import shapemodel as sm
from shapemodel.datasets.surfaces import knobbed_surfaces


def test_mdl_reduces_variance_on_the_surfaces_and_applies_to_new_specimens():
    shapes = knobbed_surfaces(5, resolution=500)
    default, refined = (sm.correspond(shapes, n_points=500, method=method) for method in ("bspline", "mdl"))
    assert refined.description_lengths[-1] < refined.description_lengths[0] - 1
    assert refined.aligned.points.var(axis=0).sum() < 0.8 * default.aligned.points.var(axis=0).sum()
    assert refined.quality["gap"].max() < 1.3 * default.quality["gap"].max() and not refined.quality["flipped"].any()
    new = sm.correspond_to(refined.aligned, {"copy": shapes["pebble_1"]}).aligned
    deviation = np.linalg.norm(refined.aligned.points[0] - refined.aligned.mean.points)
    assert np.linalg.norm(new.points[0] - refined.aligned.points[0]) < 0.3 * deviation
