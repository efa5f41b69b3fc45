import numpy as np
import pytest

import shapemodel as sm
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.mesh.clipping import Plane, clip_mesh
from shapemodel.mesh.topology import find_boundary_half_edges

AXIS = np.array([1.0, 0, 0])
pytestmark = pytest.mark.filterwarnings("error::shapemodel.errors.ShapeWarning")


def create_bone(index):
    """Create a head with protrusions, on a shaft that extends to x = 150."""
    shape = list(knobbed_surfaces(8, resolution=1200).values())[index]
    points = 0.25 * shape.points + 0.75 * next(iter(knobbed_surfaces(1, resolution=1200).values())).points
    x = points[:, 0]
    points[:, 0] += 150 * np.clip((x - 20) / (x.max() - 20), 0, 1) ** 1.5
    return shape.with_points(points)


def cut_shaft(shape, position, is_capped=False):
    mesh = clip_mesh(shape, Plane(position * AXIS, AXIS))
    if not is_capped:
        return mesh
    edges = find_boundary_half_edges(mesh.cells)
    cap = np.c_[edges[:, ::-1], np.full(len(edges), len(mesh))]
    return sm.Shape(np.vstack([mesh.points, mesh.points[edges[:, 0]].mean(axis=0)]), np.vstack([mesh.cells, cap]))


def measure_ends(correspondence):
    return [mesh.points[:, 0].max() for mesh in correspondence.aligned.originals().values()]


def test_open_capped_and_intact_shafts_are_clipped_to_shortest():
    shapes = [cut_shaft(create_bone(0), 50), cut_shaft(create_bone(1), 70, True), cut_shaft(create_bone(2), 90)]
    with pytest.warns(sm.ShapeWarning, match="clipped to their common region"):
        result = sm.correspond([*shapes, create_bone(3)])
    assert measure_ends(result) == pytest.approx([50] * 4, abs=4)

    new = {
        "long": cut_shaft(create_bone(4), 100, True),
        "intact": create_bone(5),
        "short": cut_shaft(create_bone(6), 40),
    }
    with pytest.warns(sm.ShapeWarning, match="short: .* extruded"):
        assert measure_ends(sm.correspond_to(result.aligned, new)) == pytest.approx([50] * 3, abs=4)


def test_keep_boundaries_matches_cuts_to_each_other():
    shapes = [cut_shaft(create_bone(0), 50), cut_shaft(create_bone(1), 70)]
    assert measure_ends(sm.correspond(shapes, keep_boundaries=True)) == pytest.approx([50, 70], abs=6)


def test_shafts_cut_at_both_ends_are_clipped_at_both():
    limits = [(-24, 50), (-18, 65), (-21, 80)]
    shapes = [
        clip_mesh(cut_shaft(create_bone(index), end), Plane(start * AXIS, -AXIS))
        for index, (start, end) in enumerate(limits)
    ]
    with pytest.warns(sm.ShapeWarning, match="clipped"):
        result = sm.correspond(shapes)
    for mesh in result.aligned.originals().values():
        assert [mesh.points[:, 0].min(), mesh.points[:, 0].max()] == pytest.approx([-18, 50], abs=4)
