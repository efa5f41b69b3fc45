import numpy as np
import pytest
import trimesh

from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.geometry.shape import Shape
from shapemodel.mesh.clipping import Plane, clip_mesh, extrude_boundary
from shapemodel.mesh.planar_cuts import find_planar_cuts
from shapemodel.mesh.topology import find_boundary_vertices

AXIS = np.array([0, 0, 1.0])


def to_shape(mesh):
    return Shape(mesh.vertices, mesh.faces)


SPHERE = to_shape(trimesh.creation.icosphere(4))
ELLIPSOID = SPHERE.with_points(SPHERE.points * [1, 1, 4])


@pytest.mark.parametrize("height", [-0.3, 0, 0.5])
def test_clip_mesh_gives_area_of_spherical_cap_with_one_planar_boundary(height):
    clipped = clip_mesh(SPHERE, Plane(height * AXIS, AXIS))
    assert clipped.measure == pytest.approx(2 * np.pi * (1 + height), rel=0.005)
    assert clipped.points[find_boundary_vertices(clipped), 2] == pytest.approx(height, abs=1e-6)
    assert trimesh.Trimesh(clipped.points, clipped.cells, process=False).is_winding_consistent


def test_extrude_boundary_adds_cylinder_with_consistent_winding():
    hemisphere = clip_mesh(SPHERE, Plane(0 * AXIS, AXIS))
    extruded = extrude_boundary(hemisphere, np.ones(len(hemisphere), dtype=bool), Plane(2 * AXIS, AXIS))
    assert extruded.measure == pytest.approx(6 * np.pi, rel=0.005)
    assert trimesh.Trimesh(extruded.points, extruded.cells, process=False).is_winding_consistent


def test_find_planar_cuts_locates_tilted_and_jagged_boundaries():
    plane = Plane(AXIS, np.array([0.28, 0, 0.96]))
    jagged = ELLIPSOID.select_vertices(np.flatnonzero(plane.compute_heights(ELLIPSOID.points) < 0))
    for mesh, tolerance in ((clip_mesh(ELLIPSOID, plane), 1e-6), (jagged, 0.2)):
        (cut,) = find_planar_cuts(mesh)
        assert cut.plane.normal == pytest.approx(plane.normal, abs=tolerance)
        assert abs(plane.compute_heights(cut.plane.point)) < tolerance


def test_find_planar_cuts_locates_both_caps_of_cylinder():
    cuts = find_planar_cuts(to_shape(trimesh.creation.cylinder(1, 6)))
    assert sorted(cut.plane.point[2] * abs(cut.plane.normal[2]) for cut in cuts) == pytest.approx([-3, 3])
    assert [cut.radius for cut in cuts] == pytest.approx([1, 1], rel=0.05)


@pytest.mark.parametrize(
    "mesh",
    [
        ELLIPSOID,
        knobbed_surfaces(1)["pebble_1"],
        knobbed_surfaces(1, resolution=200)["pebble_1"],
        to_shape(trimesh.creation.box([1, 1, 5]).subdivide().subdivide()),
        to_shape(trimesh.creation.cylinder(1, 0.5)),
        clip_mesh(SPHERE, Plane(0.9 * AXIS, AXIS)),
    ],
    ids=["ellipsoid", "knobbed", "coarse", "box", "disc", "hole"],
)
def test_find_planar_cuts_ignores_shapes_that_are_not_cut_shafts(mesh):
    assert find_planar_cuts(mesh) == []
