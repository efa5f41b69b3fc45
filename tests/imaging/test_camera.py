import numpy as np
import pytest

import shapemodel as sm


def project(matrix, points):
    homogeneous = points @ matrix[:, :3].T + matrix[:, 3]
    return homogeneous[:, :2] / homogeneous[:, 2:]


@pytest.mark.parametrize("factor", [1.0, -0.003])
@pytest.mark.parametrize("is_orthographic", [False, True])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_camera_from_matrix_projects_as_the_matrix(factor, is_orthographic, is_mirrored, rng, random_pose):
    pose = random_pose(3, scaling=False)
    extrinsics = np.column_stack([pose.rotation, [1, 2, 30]])
    if is_orthographic:
        extrinsics[2] = 0, 0, 0, 1
    matrix = factor * np.array([[900, 20, 250], [0, -700 if is_mirrored else 700, 200], [0, 0, 1]]) @ extrinsics
    camera, points = sm.Camera.from_matrix(matrix, np.zeros(3) if is_mirrored else None), rng.normal(size=(5, 3))
    np.testing.assert_allclose(camera(points), project(matrix, points))
    np.testing.assert_allclose(matrix @ camera.viewpoint, 0, atol=1e-9)
    assert camera.pose.handedness == 1
    differences = [(camera(points + step) - camera(points - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(camera.compute_jacobian(points), np.stack(differences, axis=-1), atol=1e-5)


@pytest.mark.parametrize(
    "matrix",
    [np.zeros((3, 4)), np.ones((3, 4)), [[1, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, 1]], np.eye(3, 4) * [[1], [1], [0]]],
)
def test_singular_matrix_is_an_error(matrix):
    with pytest.raises(sm.InputError, match="singular"):
        sm.Camera.from_matrix(matrix)


@pytest.mark.parametrize(
    "options", [{"focal": "a"}, {"focal": 0}, {"centre": 3}, {"pose": sm.Pose.identity(2)}], ids=str
)
def test_invalid_camera_argument_is_named(options):
    with pytest.raises(sm.InputError, match=next(iter(options))):
        sm.Camera(**options)


def test_rendered_square_covers_exactly_the_pixel_centres_inside_it():
    corners = np.array([[-3.5, 1.5, 2], [6.5, 1.5, 2], [6.5, 4.5, 2], [-3.5, 4.5, 2]])
    square = sm.Shape(corners, [[0, 1, 2], [0, 2, 3]])
    expected = np.zeros((6, 9), bool)
    expected[2:5, :7] = True
    np.testing.assert_array_equal(sm.render_silhouette(square, sm.Camera(focal=2), (6, 9)), expected)
    assert not sm.render_silhouette(square.with_points(-corners), sm.Camera(focal=2), (6, 9)).any()
