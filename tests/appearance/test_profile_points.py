import numpy as np
import trimesh

from shapemodel.appearance.profile_points import ProfilePoints
from shapemodel.geometry.shape import Shape


def test_points_are_evenly_spaced_on_each_curve_with_outward_normals():
    angles = 2 * np.pi * np.linspace(0, 1, 500, endpoint=False) ** 1.5
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    rings = Shape.join([Shape.curve(3 * circle, True), Shape.curve(circle, True)])
    frames = ProfilePoints.from_reference(rings).compute_frames(rings.points)
    np.testing.assert_allclose(frames.positions, frames.normals * np.repeat([3, 1], [75, 25])[:, None], atol=5e-3)
    distances = np.linalg.norm(np.diff(frames.positions[:75], axis=0), axis=1)
    np.testing.assert_allclose(distances, 6 * np.sin(np.pi / 75), rtol=1e-3)


def test_frames_on_touching_surfaces_are_orthonormal_and_do_not_cross_parts():
    mesh = trimesh.creation.icosphere(4)
    centres = np.array([[0.0, 0, 0], [3, 0, 0]])
    spheres = Shape.join(
        {"a": Shape(2 * mesh.vertices, mesh.faces), "b": Shape(mesh.vertices + centres[1], mesh.faces)}
    )
    profile_points = ProfilePoints.from_reference(spheres)
    frames = profile_points.compute_frames(spheres.points)
    part_indices = np.repeat([0, 1], [480, 120])
    expected_normals = (frames.positions - centres[part_indices]) / np.array([[2], [1]])[part_indices]
    np.testing.assert_allclose(frames.normals, expected_normals, atol=0.04)
    np.testing.assert_allclose(frames.axes @ frames.axes.mT - np.eye(3), 0, atol=1e-12)
    assert not profile_points.pooling[:480, 480:].any()
