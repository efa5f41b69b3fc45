import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import shapemodel as sm
from shapemodel.correspondence.surfaces.part_matching import match_parts, select_part_layout, split_specimen
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.mesh.clipping import Plane, clip_mesh

PROXIMAL, DISTAL = (list(knobbed_surfaces(4, resolution=500, rng=seed).values()) for seed in (0, 1))
TOLERANCE = 0.04  # in radii of both parts together
pytestmark = pytest.mark.filterwarnings("error::shapemodel.errors.ShapeWarning")


def create_joint(index, angle):
    """Create two parts, of which the second is rotated by `angle` degrees about a point between them."""
    rotation = Rotation.from_euler("z", angle, degrees=True).as_matrix()
    distal = DISTAL[index].with_points((DISTAL[index].points * [1, 0.6, 0.7] + [45, 0, 0]) @ rotation.T + [40, 0, 0])
    return sm.Shape.join({"proximal": PROXIMAL[index], "distal": distal})


def remove_labels(shape, order=1):
    return sm.Shape.join(sm.Shape(part.points, part.cells) for part in shape.parts()[::order])


JOINTS = {f"joint{index}": create_joint(index, angle) for index, angle in enumerate([-40, 0, 75])}


def test_labelled_parts_correspond_by_name_with_separate_poses(apply_random_poses, compute_transfer_errors):
    truth = apply_random_poses(JOINTS)
    proximal, distal = truth["joint1"].parts()
    relabelled = sm.Shape.join([distal.with_label(3, "distal"), proximal.with_label(7, "proximal")])
    result = sm.correspond(truth | {"joint1": relabelled}, n_points=1001)
    assert result.aligned.part_names == ("proximal", "distal") and result.aligned.points.shape == (3, 1001, 3)
    assert max(compute_transfer_errors(result, truth).values()) < TOLERANCE

    new = {"new": create_joint(3, 30)}
    mesh = sm.correspond_to(result.aligned, {"new": remove_labels(new["new"], -1)}).aligned.originals()["new"]
    for part, expected in zip(mesh.parts(), new["new"].parts(), strict=True):
        assert np.linalg.norm(part.centroid - expected.centroid) < 0.02 * expected.radius


def test_components_become_parts_in_any_order_and_handedness(apply_random_poses, compute_transfer_errors):
    truth = apply_random_poses(JOINTS)
    truth["joint2"] = truth["joint2"].with_points(-truth["joint2"].points)
    shapes = {key: remove_labels(shape, order) for (key, shape), order in zip(truth.items(), (1, -1, 1), strict=True)}
    with pytest.warns(sm.ShapeWarning, match="reflected: joint2"):
        result = sm.correspond(shapes)
    assert result.aligned.part_names == ("1", "2")
    assert max(compute_transfer_errors(result, truth).values()) < TOLERANCE


def test_match_parts_orients_each_open_component_about_its_centroid():
    dome = clip_mesh(PROXIMAL[0], Plane(np.array([10.0, 0, 0]), np.array([-1.0, 0, 0])))
    opposite = sm.Shape(0.8 * dome.points * [-1, 1, 1] + [300, 0, 0], dome.cells[:, ::-1])
    specimens = {"facing": split_specimen(sm.Shape.join([dome, opposite]))}
    parts = match_parts(select_part_layout(specimens), specimens, jobs=1, progress=False)["facing"]
    for part, expected in zip(parts, (dome, opposite), strict=True):
        assert part.normals == pytest.approx(expected.normals)


def test_align_parts_removes_relative_pose_from_examples_and_new_specimens():
    shapes = {str(angle): create_joint(0, angle) for angle in (-30, 0, 40)}
    landmarks = {key: {"tip": shape.points[-1]} for key, shape in shapes.items()}
    aligned = sm.correspond(shapes, corresponded=True, landmarks=landmarks, align_parts=True).aligned
    assert aligned.points.std(axis=0).max() < 1e-6
    assert aligned.landmarks[:, 0] == pytest.approx(aligned.points[:, -1])
    new = sm.correspond_to(aligned, {"new": create_joint(0, 70)}, corresponded=True).aligned
    assert np.abs(new.points[0] - aligned.mean.points).max() < 1e-6


def test_align_parts_rejects_single_part():
    with pytest.raises(sm.InputError, match="at least 2 parts"):
        sm.correspond(PROXIMAL, corresponded=True, align_parts=True)


@pytest.mark.parametrize(("is_labelled", "name"), [(True, "distal"), (False, "2")])
def test_missing_part_is_error_that_names_specimen(is_labelled, name):
    shapes = {key: shape if is_labelled else remove_labels(shape) for key, shape in JOINTS.items()}
    with pytest.raises(sm.InputError, match=f"incomplete .*lacks part {name}"):
        sm.correspond(shapes | {"incomplete": PROXIMAL[3]})


def test_small_component_does_not_replace_missing_part():
    fragment = DISTAL[0].with_points(0.17 * DISTAL[0].points + [80, 0, 0])
    shapes = {key: remove_labels(shape) for key, shape in JOINTS.items()}
    with pytest.raises(sm.InputError, match="incomplete has only 1"):
        sm.correspond(shapes | {"incomplete": sm.Shape.join([PROXIMAL[3], fragment])})


def test_additional_component_is_error_that_names_specimen():
    with pytest.raises(sm.InputError, match="pair has 2 separate components"):
        sm.correspond({"a": PROXIMAL[1], "b": PROXIMAL[2], "pair": remove_labels(JOINTS["joint0"])})


def test_fragments_of_one_part_are_not_separate_parts():
    def split_into_fragments(shape):
        return sm.Shape.join(
            clip_mesh(shape, Plane(0.3 * normal, -normal)) for normal in np.array([[1, 0, 0], [-1, 0, 0]])
        )

    with pytest.warns(sm.ShapeWarning, match="form one part"):
        result = sm.correspond(
            {"a": split_into_fragments(PROXIMAL[0]), "b": split_into_fragments(PROXIMAL[1]), "c": PROXIMAL[2]},
            reference="c",
        )
    assert result.aligned.part_names == () and result.quality["gap"].max() < 0.01 * PROXIMAL[0].radius


def test_flat_interface_between_parts_is_not_clipped():
    def split_into_parts(shape, position):
        halves = {}
        for name, normal in (("front", np.array([1.0, 0, 0])), ("back", np.array([-1.0, 0, 0]))):
            hull = trimesh.convex.convex_hull(clip_mesh(shape, Plane(np.array([position, 0, 0]), normal)).points)
            halves[name] = sm.Shape(hull.vertices, hull.faces)
        return sm.Shape.join(halves)

    shapes = {
        str(position): split_into_parts(shape, position) for shape, position in zip(PROXIMAL, (-5, 4), strict=False)
    }
    for key, mesh in sm.correspond(shapes, keep_pose=True).aligned.originals().items():
        assert mesh.measure == pytest.approx(shapes[key].measure, rel=0.05)
