import numpy as np
import pytest

import shapemodel as sm
from shapemodel.datasets.hands import hands


@pytest.mark.parametrize("labelled_count", [5, 18])
def test_landmarks_of_some_specimens_are_transferred_to_the_others(labelled_count):
    shapes = hands(24, per_segment=1)
    landmarks = {name: shape.points[::2] for name, shape in list(shapes.items())[:labelled_count]}
    with pytest.warns(sm.ShapeWarning, match="estimated"):
        examples = sm.build_model(shapes, landmarks=landmarks, corresponded=True, pca=True).examples
    assert np.linalg.norm(examples.landmarks - examples.points[:, ::2], axis=2).max() < 0.02 * examples.mean.radius
