import numpy as np
import pytest

from shapemodel.spatial.closest_points import find_closest_points


@pytest.fixture
def apply_random_poses(random_pose):
    return lambda shapes: {key: shape.with_points(random_pose(3)(shape.points)) for key, shape in shapes.items()}


@pytest.fixture
def compute_transfer_errors():
    def compute(correspondence, truth):
        """Return, by id and in radii, the error of the first specimen's vertices when transferred to each specimen."""
        results = correspondence.aligned.originals()
        first = next(iter(results))
        locations = find_closest_points(results[first], truth[first].points).barycentric_points
        return {
            key: np.linalg.norm(locations.interpolate(result.points) - truth[key].points, axis=1).mean() / result.radius
            for key, result in results.items()
        }

    return compute
