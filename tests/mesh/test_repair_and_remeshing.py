import numpy as np
import pytest
import trimesh

from shapemodel.errors import ShapeWarning
from shapemodel.geometry.shape import Shape
from shapemodel.mesh.remeshing import remesh_surface
from shapemodel.mesh.repair import clean_mesh
from shapemodel.mesh.topology import find_boundary_vertices, find_edges, remove_unused_vertices
from shapemodel.spatial.closest_points import find_closest_points


def to_shape(mesh):
    return Shape(mesh.vertices, mesh.faces)


def to_trimesh(mesh):
    return trimesh.Trimesh(mesh.points, mesh.cells, process=False)


SPHERE, TORUS = to_shape(trimesh.creation.icosphere(3)), to_shape(trimesh.creation.torus(1, 0.4))
HEMISPHERE = remove_unused_vertices(SPHERE.points, SPHERE.cells[SPHERE.points[SPHERE.cells, 2].min(axis=1) > -0.01])
BOX = to_shape(trimesh.creation.box([1, 2, 3]))
TWO_COMPONENTS = Shape.join([TORUS, SPHERE.with_points(SPHERE.points + 5)])


@pytest.mark.parametrize("mesh", [SPHERE, TORUS, HEMISPHERE, TWO_COMPONENTS])
def test_clean_mesh_restores_triangle_soup_with_random_winding(rng, mesh):
    cells = np.where(rng.random((len(mesh.cells), 1)) < 0.7, mesh.cells[:, ::-1], mesh.cells)
    cells = np.concatenate([cells, cells[:5], cells[:5, [0, 0, 1]]])
    cleaned = clean_mesh(Shape(mesh.points[cells.ravel()], np.arange(cells.size).reshape(-1, 3)))
    assert (len(cleaned), len(cleaned.cells)) == (len(mesh), len(mesh.cells))
    assert cleaned.normals == pytest.approx(mesh.normals[find_closest_points(Shape(mesh.points), cleaned.points).cells])


def test_clean_mesh_removes_small_component_and_preserves_vertex_order():
    with pytest.warns(ShapeWarning, match="small disconnected components"):
        cleaned = clean_mesh(Shape.join([SPHERE.with_points(0.1 * SPHERE.points + 9), TORUS]))
    assert np.array_equal(cleaned.points, TORUS.points) and np.array_equal(cleaned.cells, TORUS.cells)


@pytest.mark.parametrize("vertex_count", [300, 2000])
@pytest.mark.parametrize("mesh", [SPHERE, TORUS, HEMISPHERE, BOX])
def test_remesh_surface_preserves_geometry_and_topology_with_uniform_edges(mesh, vertex_count):
    remeshed = remesh_surface(mesh, vertex_count)
    assert len(remeshed) == vertex_count
    assert to_trimesh(remeshed).euler_number == to_trimesh(mesh).euler_number
    assert to_trimesh(remeshed).is_winding_consistent
    assert find_boundary_vertices(remeshed).any() == find_boundary_vertices(mesh).any()
    assert find_closest_points(mesh, remeshed.points).distances.max() < 1e-9
    assert remeshed.measure == pytest.approx(mesh.measure, rel=0.08)
    lengths = Shape(remeshed.points, find_edges(remeshed.cells)[0]).cell_measures
    assert lengths.std() < 0.2 * lengths.mean()


@pytest.mark.parametrize("scale", [2.0**-170, 2.0**170])
def test_remesh_surface_is_independent_of_unit(scale):
    remeshed, expected = remesh_surface(TORUS.with_points(scale * TORUS.points), 100), remesh_surface(TORUS, 100)
    assert remeshed.points / scale == pytest.approx(expected.points)


def test_remesh_surface_preserves_genus_when_vertex_count_is_too_small():
    remeshed = remesh_surface(TORUS, 4)
    assert len(remeshed) >= 7 and to_trimesh(remeshed).euler_number == 0 and to_trimesh(remeshed).is_watertight


def test_remesh_surface_terminates_on_nearly_collinear_mesh():
    assert len(remesh_surface(BOX.with_points(BOX.points * [1, 1e-12, 1e-12]), 100)) == 100
