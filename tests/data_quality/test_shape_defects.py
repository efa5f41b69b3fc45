import numpy as np
import pytest
import trimesh

import shapemodel as sm
from shapemodel.data_quality.inspection import inspect_specimens, repair_specimens
from shapemodel.data_quality.self_intersections import find_self_intersections
from shapemodel.data_quality.units import detect_other_units

ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)


@pytest.fixture
def curves(leaf):
    return {f"leaf{index}": shape for index, shape in enumerate(leaf.sample(10, rng=0))}


def reverse_section(points):
    return np.concatenate([points[:10], points[10:30][::-1], points[30:]])


def move_point(points, index=20):
    return points + 60 * (np.arange(len(points)) == index)[:, None]


def create_sphere(radius):
    mesh = trimesh.creation.icosphere(2, radius)
    return sm.Shape(mesh.vertices, mesh.faces)


def summarise_findings(inspection):
    return [(finding.specimen_id, finding.check, finding.repaired) for finding in inspection.findings]


@pytest.mark.parametrize("corresponded", [False, True])
@pytest.mark.parametrize(
    ("corrupt", "check"),
    [
        (reverse_section, "self-intersection"),
        (lambda points: np.random.default_rng(0).permutation(points), "point order"),
        (lambda points: points[points[:, 0].argsort()], "point order"),
        (move_point, "far point"),
        (lambda points: 900 * points, "units"),
    ],
)
def test_each_defect_is_one_problem_that_names_its_specimen(curves, corrupt, check, corresponded):
    curves["leaf0"] = curves["leaf0"].with_points(corrupt(curves["leaf0"].points))
    inspection = inspect_specimens(curves, {}, corresponded=corresponded, keep_size=True)
    assert summarise_findings(inspection) == [("leaf0", check, False)]


def test_start_point_and_direction_are_not_defects(curves):
    curves["leaf0"] = curves["leaf0"].with_points(np.roll(curves["leaf0"].points[::-1], 16, axis=0))
    assert inspect_specimens(curves, {}).findings == []


def test_far_end_point_and_far_mesh_vertex_are_found(curves):
    arc, sphere = curves["leaf0"].points[:40], create_sphere(10)
    for shape in (sm.Shape.curve(move_point(arc, 39), closed=False), sphere.with_points(move_point(sphere.points))):
        assert summarise_findings(inspect_specimens({"a": shape}, {})) == [("a", "far point", False)]


def test_sparse_polygons_are_not_defects(curves):
    star = np.column_stack([np.cos(ANGLES[::5]), np.sin(ANGLES[::5])]) * np.tile([[12], [2]], (20, 1))
    sector = np.vstack([[0, 0], 20 * np.column_stack([np.cos(ANGLES[:40]), np.sin(ANGLES[:40])])])
    assert inspect_specimens({"star": sm.Shape.curve(star, closed=True)}, {}).findings == []
    polygons = {"sector": sector, "triangle": [[0, 0], [30, 0], [0, 2]]}
    assert (
        inspect_specimens(curves | {key: sm.Shape.curve(value, True) for key, value in polygons.items()}, {}).findings
        == []
    )


def test_self_intersection_requires_two_significant_loops():
    figure_eight = np.column_stack([np.sin(ANGLES), np.sin(2 * ANGLES)])  # a vertex lies exactly on the crossing
    circle = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    tiny_loop = circle[[1, 0, *range(2, 200)]]
    outer_arc = np.exp(1.002j * np.linspace(0, 2 * np.pi, 30)) * np.linspace(2, 2.01, 30)
    overlapping_ring = np.r_[outer_arc, outer_arc[::-1] / 2].view(float).reshape(-1, 2)
    bow_tie = [[0, 0], [1, 1], [1, 0], [0, 1]]
    polylines = [
        sm.Shape.curve(points, True) for points in (circle, figure_eight, tiny_loop, overlapping_ring, bow_tie)
    ]
    positions = find_self_intersections([*polylines, sm.Shape.curve(bow_tie[:3], False)])
    assert list(positions) == [1, 4]
    np.testing.assert_allclose(positions[1], 0, atol=0.1)


def test_defect_of_most_specimens_is_a_feature_also_of_new_ones(curves):
    crossing = {key: shape.with_points(reverse_section(shape.points)) for key, shape in curves.items()}
    assert inspect_specimens(crossing, {}).findings == []
    for training, expected_count in ((crossing, 0), (curves, 10)):
        examples = sm.correspond(training, corresponded=True).aligned
        assert len(inspect_specimens(crossing, {}, examples=examples).findings) == expected_count


def test_duplicate_is_a_problem_unless_most_specimens_are_copies(curves):
    (finding,) = inspect_specimens(curves | {"copy": curves["leaf3"]}, {}).findings
    assert (str(finding), finding.repaired) == ("copy: it is a duplicate of leaf3", False)
    assert inspect_specimens(dict.fromkeys("ab", curves["leaf3"]), {}).findings == []


def test_units_are_detected_in_uniform_sets_but_not_in_diverse_ones(rng):
    sizes = np.exp(0.1 * rng.normal(size=12)) * [10, 0.001, np.nan, *[1] * 9]
    assert np.isfinite(detect_other_units(sizes)).tolist() == [True, True, *[False] * 10]
    for count in (3, 5, 10, 40):
        assert all(np.isnan(detect_other_units(np.exp(rng.normal(size=count)))).all() for _ in range(250))


def test_new_specimen_in_other_units_is_a_problem_only_with_keep_size(curves):
    examples = sm.correspond(curves, corresponded=True).aligned
    new = {"new": curves["leaf0"].with_points(curves["leaf0"].points / 1000)}
    assert inspect_specimens(new, {}, examples=examples).findings == []
    assert summarise_findings(inspect_specimens(new, {}, keep_size=True, examples=examples)) == [
        ("new", "units", False)
    ]


def test_enclosed_shells_are_removed_with_one_warning():
    hollow = {f"s{radius}": sm.Shape.join([create_sphere(radius), create_sphere(5)]) for radius in (10, 11)}
    with pytest.warns(sm.ShapeWarning, match="s10, s11: removed 1 enclosed component") as records:
        shapes, _ = repair_specimens(hollow | {"solid": create_sphere(12)}, {})
    assert len(records) == 1
    assert [shape.radius for shape in shapes.values()] == pytest.approx([10, 11, 12])


def test_one_error_lists_all_problems_and_the_override(curves):
    curves |= {"copy": curves["leaf3"], "leaf1": curves["leaf1"].with_points(move_point(curves["leaf1"].points))}
    with pytest.raises(sm.InputError, match=r"(?s)2 problems.*--no-check-data.*copy: .*leaf1: point 21"):
        repair_specimens(curves, {})


@pytest.mark.parametrize("step", [1, 12, 40])
def test_trilobites_have_no_findings(step):
    trilobites = sm.datasets.load_trilobites()
    shapes, landmarks = (
        dict(list(specimens.items())[::step]) for specimens in (trilobites.shapes, trilobites.landmarks)
    )
    assert inspect_specimens(shapes, landmarks).findings == inspect_specimens({}, landmarks).findings == []


@pytest.mark.parametrize("name", ["fishes", "hearts", "hands", "lizards", "pleth-food", "pupfish", "scallops"])
def test_public_data_sets_have_no_findings(real_data, name):
    directory = real_data / "data" / name
    shapes = sm.read_shapes(directory / "outlines") if (directory / "outlines").exists() else {}
    assert inspect_specimens(shapes, sm.read_landmarks(directory / "landmarks.csv"), keep_size=True).findings == []
