import numpy as np
import pytest
import trimesh
from scipy.spatial import Delaunay

import shapemodel as sm
from shapemodel.correspondence.surfaces import groupwise, output_mesh
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.spatial.closest_points import find_closest_points

SHAPES = knobbed_surfaces(5, resolution=800)
FIRST, SECOND, THIRD, FOURTH, _ = SHAPES
RADIUS = SHAPES[FIRST].radius
TOLERANCE = 0.065  # in radii: half an edge of the inputs, whose smooth regions do not determine the correspondence
pytestmark = pytest.mark.filterwarnings("error::shapemodel.errors.ShapeWarning")


def test_correspond_is_invariant_to_pose_triangulation_and_winding(rng, apply_random_poses, compute_transfer_errors):
    truth = apply_random_poses(SHAPES)
    shapes, cells = dict(truth), truth[SECOND].cells
    shapes[SECOND] = sm.Shape(truth[SECOND].points, np.where(rng.random((len(cells), 1)) < 0.5, cells, cells[:, ::-1]))
    shapes[THIRD] = sm.Shape(truth[THIRD].points[cells[:, ::-1].ravel()], np.arange(cells.size).reshape(-1, 3))
    shapes[FOURTH] = sm.Shape(*trimesh.remesh.subdivide(truth[FOURTH].points, cells))
    result = sm.correspond(shapes, n_points=1234, check_data=False)
    assert result.aligned.points.shape == (5, 1234, 3)
    assert max(compute_transfer_errors(result, truth).values()) < TOLERANCE
    assert (result.quality["gap"] < 0.004 * result.aligned.sizes).all() and not result.quality["flipped"].any()
    assert trimesh.Trimesh(result.aligned.mean.points, result.aligned.cells).volume > 0
    first = result.aligned.originals()[FIRST]
    samples = trimesh.sample.sample_surface(trimesh.Trimesh(first.points, first.cells), 3000, seed=0)[0]
    expected_gap = find_closest_points(truth[FIRST], samples).distances.mean()
    assert result.quality["gap"][0] == pytest.approx(expected_gap, rel=0.15)


def test_correspond_is_independent_of_jobs_and_input_order():
    shapes = dict(list(SHAPES.items())[:3])
    serial = sm.correspond(shapes).aligned.originals()
    parallel = sm.correspond(dict(reversed(shapes.items())), jobs=2).aligned.originals()
    for key in shapes:
        assert np.abs(parallel[key].points - serial[key].points).max() < 1e-9


def test_named_reference_keeps_its_mesh_and_hole_is_bridged():
    shapes = {key: SHAPES[key] for key in (FIRST, SECOND, THIRD)}
    is_hole = np.linalg.norm(shapes[THIRD].points - shapes[THIRD].points[-1], axis=1) < 0.6 * RADIUS
    damaged = shapes[THIRD].select_vertices(np.flatnonzero(~is_hole))
    aligned = sm.correspond(shapes | {THIRD: damaged}, reference=SECOND, keep_size=True).aligned
    results = aligned.originals()
    assert np.array_equal(aligned.cells, shapes[SECOND].cells)
    assert np.abs(results[SECOND].points - shapes[SECOND].points).max() < 1e-6
    assert find_closest_points(results[THIRD], shapes[THIRD].points[is_hole]).distances.mean() < TOLERANCE * RADIUS
    assert results[THIRD].cell_measures.min() > 0.3 * shapes[THIRD].cell_measures.min()
    assert all(pose.scale == 1 for pose in aligned.poses)


def test_open_sheets_correspond_regardless_of_normal_orientation(apply_random_poses, compute_transfer_errors):
    grid = np.stack(np.meshgrid(*2 * [np.linspace(-1, 1, 25)]), axis=-1).reshape(-1, 2)
    x, y = grid.T
    bumps = 0.3 * np.exp(-((x - 0.4) ** 2 + (y - 0.4) ** 2) / 0.1) - 0.3 * np.exp(-((x + 0.5) ** 2 + y**2) / 0.1)
    sheets = {
        str(bend): sm.Shape(np.c_[x, y * (0.8 + 0.2 * x), bumps + bend * (x**2 + y**2)], Delaunay(grid).simplices)
        for bend in (-0.08, 0.0, 0.08)
    }
    sheets = apply_random_poses(sheets)
    result = sm.correspond(sheets, check_data=False)
    assert max(compute_transfer_errors(result, sheets).values()) < TOLERANCE and not result.quality["flipped"].any()


def test_training_subset_and_embedded_output_mesh_preserve_accuracy(monkeypatch, compute_transfer_errors):
    monkeypatch.setattr(groupwise, "_MAX_TRAINING_COUNT", 3)
    monkeypatch.setattr(output_mesh, "_MAX_TEMPLATE_VERTEX_COUNT", 600)
    assert max(compute_transfer_errors(sm.correspond(SHAPES, n_points=1500), SHAPES).values()) < TOLERANCE


def test_identical_shapes_give_identical_points(apply_random_poses):
    aligned = sm.correspond(apply_random_poses(dict.fromkeys("ab", SHAPES[FIRST])), check_data=False).aligned
    assert np.linalg.norm(np.subtract(*aligned.points), axis=1).mean() < 0.005 * aligned.mean.radius


def test_correspond_preserves_area_of_thin_plate():
    """Both sides of a curved plate that is a third as thick as the sample spacing."""
    shapes = {}
    for key, shape in list(knobbed_surfaces(3, resolution=3000).items()):
        x, y, z = shape.points.T
        shapes[key] = shape.with_points(np.c_[x, y, 0.015 * z + 0.01 * x**2 + 0.02 * y**2 + 0.01 * x * y])
    result = sm.correspond(shapes, check_data=False)
    for key, mesh in result.aligned.originals().items():
        assert mesh.measure == pytest.approx(shapes[key].measure, rel=0.03)


def test_correspond_names_mesh_without_area():
    collinear = SHAPES[FIRST].with_points(SHAPES[FIRST].points * [1, 0, 0])
    with pytest.raises(sm.InputError, match="collinear"):
        sm.correspond({"valid": SHAPES[FIRST], "collinear": collinear})


def test_correspond_preserves_area_of_mouse_skulls(real_data):
    skulls = dict(list(sm.read_shapes(real_data / "data" / "skulls" / "meshes").items())[:3])
    with pytest.warns(sm.ShapeWarning):
        result = sm.correspond(skulls)
    assert result.mirror_images == () and result.quality["gap"].max() < 0.035
    assert all(mesh.measure > 0.9 * skulls[key].measure for key, mesh in result.aligned.originals().items())
