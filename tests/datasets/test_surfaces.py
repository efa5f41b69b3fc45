import numpy as np
import pytest
import trimesh

from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.errors import InputError


def compute_volumes(shapes):
    return [trimesh.Trimesh(shape.points, shape.cells).volume for shape in shapes.values()]


def test_knobbed_surfaces_are_watertight_with_identical_cells():
    first, second = knobbed_surfaces(2, resolution=321).values()
    assert len(first) == 321 and np.array_equal(first.cells, second.cells)
    assert trimesh.Trimesh(second.points, second.cells).is_volume


def test_knobbed_surfaces_depend_on_seed_but_not_on_resolution():
    volumes = compute_volumes(knobbed_surfaces(3, resolution=2000, rng=4))
    assert volumes == pytest.approx(compute_volumes(knobbed_surfaces(3, resolution=8000, rng=4)), rel=0.01)
    assert volumes != pytest.approx(compute_volumes(knobbed_surfaces(3, resolution=2000, rng=5)), rel=0.01)


def test_knobbed_surfaces_rejects_resolution_below_minimum():
    with pytest.raises(InputError, match="resolution must be an integer of at least 12"):
        knobbed_surfaces(resolution=3)
