import numpy as np
import pytest
import trimesh

from shapemodel.geometry.shape import Shape
from shapemodel.mesh.components import remove_enclosed_components, split_components


def create_sphere(radius, centre=(0, 0, 0)):
    sphere = trimesh.creation.icosphere(2, radius)
    return Shape(sphere.vertices + centre, sphere.faces)


def test_split_components_orders_by_descending_area():
    components = split_components(Shape.join([create_sphere(1), create_sphere(3, (9, 0, 0)), create_sphere(2)]))
    assert [component.radius for component in components] == pytest.approx([3, 2, 1])


@pytest.mark.parametrize("winding", [1, -1])
def test_remove_enclosed_components_removes_nested_shells_of_any_winding(winding):
    outer = create_sphere(3)
    mesh = Shape.join([create_sphere(2.8), Shape(outer.points, outer.cells[:, ::winding]), create_sphere(1)])
    remainder, removed_count = remove_enclosed_components(mesh)
    assert removed_count == 2 and np.array_equal(remainder.points, outer.points)


def test_remove_enclosed_components_handles_unwelded_triangles():
    mesh = Shape.join([create_sphere(3), create_sphere(2)])
    remainder, removed_count = remove_enclosed_components(
        Shape(mesh.points[mesh.cells.ravel()], np.arange(mesh.cells.size).reshape(-1, 3))
    )
    assert removed_count == 1 and remainder.radius == pytest.approx(3)


def test_remove_enclosed_components_keeps_component_in_concavity_or_with_other_label():
    torus, outer = trimesh.creation.torus(3, 1), create_sphere(3)
    for mesh in (
        Shape.join([Shape(torus.vertices, torus.faces), create_sphere(0.9)]),
        Shape.join([outer.select_vertices(np.flatnonzero(outer.points[:, 2] < 0.1)), create_sphere(1, (0, 0, -1.5))]),
        Shape.join({"cell": outer, "nucleus": create_sphere(1)}),
    ):
        assert remove_enclosed_components(mesh) == (mesh, 0)


def test_remove_enclosed_components_preserves_labels():
    mesh = Shape.join(
        {"hollow": Shape.join([create_sphere(3), create_sphere(2)]), "solid": create_sphere(1, (9, 0, 0))}
    )
    remainder, removed_count = remove_enclosed_components(mesh)
    assert removed_count == 1 and remainder.part_names == ("hollow", "solid")
    assert [part.radius for part in remainder.parts()] == pytest.approx([3, 1])
