import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import shapemodel as sm
from shapemodel.datasets.surfaces import knobbed_surfaces

SHAPES = knobbed_surfaces(4, resolution=800)
FIRST, SECOND, THIRD, FOURTH = SHAPES
TOLERANCE = 0.065  # in radii
pytestmark = pytest.mark.filterwarnings("error::shapemodel.errors.ShapeWarning")


def create_box(bump_position):
    box = trimesh.creation.box([4, 2, 1.2])
    points, cells = trimesh.remesh.subdivide_to_size(box.vertices, box.faces, 0.3)
    x, y, z = points.T
    return sm.Shape(np.c_[x, y, z + 0.5 * np.exp(-((x - bump_position) ** 2 + y**2) / 0.2) * (z > 0.59)], cells)


def compute_pose_angles(aligned):
    return np.degrees(Rotation.from_matrix([pose.rotation for pose in aligned.poses]).magnitude())


@pytest.mark.parametrize(("reflected", "mirror"), [([SECOND], False), ([FIRST, THIRD, FOURTH], True)])
def test_minority_handedness_is_listed_and_reflected_unless_disabled(reflected, mirror, compute_transfer_errors):
    shapes = SHAPES | {key: SHAPES[key].with_points(SHAPES[key].points * [1, -1, 1]) for key in reflected}
    with pytest.warns(sm.ShapeWarning, match=f"mirror images.*{SECOND}"):
        result = sm.correspond(shapes) if mirror else sm.correspond(shapes, mirror=False)
    assert result.mirror_images == (SECOND,)
    assert result.aligned.mirrored.tolist() == [False, mirror, False, False]
    for mesh in (result.aligned.mean, *result.aligned.originals().values()):
        assert trimesh.Trimesh(mesh.points, mesh.cells).volume > 0
    assert (compute_transfer_errors(result, shapes)[SECOND] < TOLERANCE) == mirror


def test_nearly_symmetric_shapes_are_not_reflected(rng, apply_random_poses):
    sphere = trimesh.creation.icosphere(3)
    x, y, z = sphere.vertices.T
    points = np.c_[2 * x, y * (1.2 + 0.3 * x), 0.8 * z + 0.4 * x**2]
    shapes = [sm.Shape(points + 0.04 * np.sin(points @ rng.normal(0, 2, (3, 3)) + 1), sphere.faces) for _ in range(6)]
    result = sm.correspond(apply_random_poses(dict(zip("abcdef", shapes, strict=True))))
    assert result.mirror_images == () and not result.aligned.mirrored.any()


def test_symmetric_shape_is_ambiguous_without_landmarks(apply_random_poses, compute_transfer_errors):
    sphere = trimesh.creation.icosphere(3)
    shapes = {str(size): sm.Shape(sphere.vertices * [2, size, 0.7], sphere.faces) for size in (1.1, 1.2, 1.3)}
    shapes = apply_random_poses(shapes)
    with pytest.warns(sm.ShapeWarning, match="ambiguous"):
        assert sm.correspond(shapes).ambiguous == tuple(shapes)
    landmarks = {key: dict(zip("abc", shape.points[[0, 5, 8]], strict=True)) for key, shape in shapes.items()}
    landmarks["1.2"]["d"] = np.full(3, np.nan)
    assert max(compute_transfer_errors(sm.correspond(shapes, landmarks=landmarks), shapes).values()) < TOLERANCE


@pytest.mark.filterwarnings("ignore:ambiguous.*rotated$")
def test_recorded_orientation_is_kept_except_for_outlier():
    shapes = {f"box{index}": create_box(x) for index, x in enumerate(np.linspace(-1.2, 1.2, 10))}
    rotation = Rotation.from_euler("y", 90, degrees=True).as_matrix()
    shapes["rotated"] = (box := create_box(-1)).with_points(box.points @ rotation.T)
    result = sm.correspond(shapes, n_points=500)
    angles = compute_pose_angles(result.aligned)
    assert angles[:10].max() < 15 and angles[10] > 75 and result.mirror_images == ()
    new = sm.correspond_to(result.aligned, {"left": create_box(-1.1), "right": create_box(1.1)})
    assert compute_pose_angles(new.aligned).max() < 15


def test_keep_pose_applies_to_set_too_small_for_detection():
    aligned = sm.correspond({"left": create_box(-1.2), "right": create_box(1.1)}, keep_pose=True, n_points=500).aligned
    assert compute_pose_angles(aligned).max() < 5


def test_left_and_right_molars_are_distinguished(real_data):
    teeth = sm.read_shapes(real_data / "data" / "teeth" / "meshes")
    with pytest.warns(sm.ShapeWarning, match="mirror images"):
        result = sm.correspond({f"tooth_00{number}": teeth[f"tooth_00{number}"] for number in range(2, 7)})
    assert result.mirror_images == ("tooth_004",) and result.quality["flipped"].max() < 0.0025
