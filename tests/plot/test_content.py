"""The geometry and colours that the figures draw."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, TriMesh

import shapemodel as sm
from shapemodel.analysis.mode_selection import select_display_modes
from shapemodel.datasets.hands import hands
from shapemodel.fitting.bands import Band
from shapemodel.plot.groups import group_ids
from shapemodel.plot.projection import compute_view_matrix

WHITE = (255, 255, 255)


def sample_colours(ax, points):
    """Render the figure, and return its RGB colour at each point in data coordinates."""
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba()).astype(int)
    return [tuple(pixels[len(pixels) - 1 - int(y), int(x), :3]) for x, y in ax.transData.transform(points)]


def test_modes_are_drawn_at_two_standard_deviations_of_the_scores(get_case):
    model = get_case("curve").model
    lines = [
        line for collection in sm.plot.modes(model, 1).findobj(LineCollection) for line in collection.get_segments()
    ]
    scores = sm.scores(model)
    expected = scores.shape_at([2 * scores.coefficients[:, 0].std(ddof=1)]).points - scores.pca.mean
    assert np.allclose(lines[5] - lines[2], expected)
    assert np.allclose(lines[3] - lines[0], -expected)


def test_display_modes_equal_those_of_scores_with_a_landmark_off_the_outline(get_case, rng):
    shapes = get_case("curve").shapes
    landmarks = {
        key: {"eye": shape.centroid + shape.radius * rng.normal([0, -0.9], 0.1)} for key, shape in shapes.items()
    }
    model = sm.build_model(shapes, landmarks=landmarks, corresponded=True, pca=True, check_data=False)
    scores, modes = sm.scores(model), select_display_modes(model, 1)
    assert len(scores.pca.mean) == len(modes.mean) + 1
    expected = scores.shape_at([scores.pca.variances[0] ** 0.5]).points
    np.testing.assert_allclose(modes.mean.points + modes.displacements[0], expected)


def test_conditioned_model_displays_its_eigenfunctions(get_case):
    model = get_case("curve").model
    conditioned_model = model.posterior({0: model.mean.points[0]}, noise=1e-6)
    conditioned, prior = (select_display_modes(source, 3).displacements[:, 0] for source in (conditioned_model, model))
    assert np.abs(conditioned).max() < 0.1 * np.abs(prior).max()


def test_band_is_a_uniformly_filled_union_of_discs_at_a_sharp_corner():
    spike = sm.Shape.curve([(0, 0.1), (5, 0.1), (10, 0), (5, -0.1), (0, -0.1)], closed=False)
    ax = sm.plot.band(Band(spike, np.array([0.5, 1, 2, 1, 0.5]), 0.9))
    interior_points = [(11.8, 0), (10, 1.8), (10, -1.8), (7.5, 1.3), (5, 0.5), (2.5, 0.6), (-0.3, 0.2)]
    (interior_colour,) = set(sample_colours(ax, interior_points))
    assert interior_colour != WHITE
    assert set(sample_colours(ax, [(11.7, 1.7), (2.5, 1.1), (7, -1.8)])) == {WHITE}


def test_band_far_from_the_origin_fills_the_axes():
    triangle = sm.Shape.curve(np.array([(0, 0), (1, 0), (1, 1)]) + 1e6, closed=True)
    assert sm.plot.band(Band(triangle, np.full(3, 0.1), 0.9)).viewLim.width < 2


def test_image_background_uses_pixel_coordinates():
    image = np.zeros((20, 30))
    image[4, 25] = 1
    ax = sm.plot.band(Band(sm.Shape.curve([(2, 12), (9, 15)], False), np.ones(2), 0.9), image=image)
    assert sample_colours(ax, [(25, 4), (25, 5)]) == [WHITE, (0, 0, 0)]
    assert ax.yaxis_inverted()


def test_front_of_a_surface_occludes_its_back(get_case):
    mesh = next(iter(get_case("surface").shapes.values()))
    band = Band(mesh, 1.0 + (mesh.points[:, 2] > 0), 0.9)
    for elevation, is_yellow in ((90, True), (-90, False)):
        ax = sm.plot.band(band, view=(elevation, 0))
        ((red, _, blue),) = sample_colours(ax, [(0, 0)])
        assert (red > blue) == is_yellow
        assert ax.findobj(TriMesh)[0].get_rasterized()


def test_labelled_parts_have_different_colours(get_case):
    mesh = get_case("surface").model.mean
    offset = np.array([0, 2 * mesh.radius, 0])
    joint = sm.Shape.join({"a": mesh.with_points(mesh.points - offset), "b": mesh.with_points(mesh.points + offset)})
    ax = sm.plot.gallery([joint], view=(90, 0))
    first, second = sample_colours(ax, [(-offset[1], 0), (offset[1], 0)])
    assert first[0] > first[2] and second[0] < second[2]


@pytest.mark.parametrize("view", [None, (30, 40), (90, 0)])
def test_view_matrix_is_a_rotation(view, random_pose, get_case):
    mesh = get_case("surface").model.mean
    for _ in range(8):
        view_matrix = compute_view_matrix(mesh.with_points(random_pose(3)(mesh.points)), view)
        assert np.allclose(view_matrix.T @ view_matrix, np.eye(3))
        assert np.linalg.det(view_matrix) == pytest.approx(1)


def test_grid_of_an_affine_deformation_is_straight(get_case):
    shape = get_case("curve").model.mean
    lines = sm.plot.deformation(shape, shape.points @ [[1, 0.3], [0, 1]]).findobj(LineCollection)[0].get_segments()
    assert all(np.allclose(np.diff(line, 2, axis=0), 0) for line in lines)
    dx, dy = lines[0][1] - lines[0][0]
    assert dy / dx == pytest.approx(0.3)


def test_more_groups_than_colours_have_distinct_styles():
    shapes = hands(20, per_segment=1)
    lines = sm.plot.overlay(shapes, {key: key for key in shapes}).get_legend().get_lines()
    assert len({(line.get_color(), line.get_linestyle()) for line in lines}) == 20


def test_missing_group_values_form_one_last_group():
    groups = {"a": None, "b": np.nan, "c": "", "d": "z"}
    assert list(group_ids(list("abcde"), groups).items()) == [("z", ["d"]), ("no group", list("abce"))]


def test_slice_legend_gives_the_exact_level(get_case):
    surface = get_case("surface").model.mean
    figure = sm.plot.slices(Band(surface, np.ones(len(surface)), 0.995), sm.Volume(np.arange(8.0).reshape(2, 2, 2)))
    assert [text.get_text() for text in figure.legends[0].get_texts()][-1] == "99.5% band"


def test_group_means_are_labelled_by_group(get_case):
    case = get_case("curve")
    ax = sm.plot.group_means(sm.compare_groups(sm.scores(case.model), case.groups, permutations=99))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]


def test_group_means_of_surfaces_are_coloured_by_signed_difference(get_case, rng):
    mesh = get_case("surface").model.mean
    groups = {str(index): "large" if index < 4 else "small" for index in range(8)}
    shapes = {
        key: mesh.with_points(mesh.points * {"large": 1.1, "small": 0.9}[group] * rng.normal(1, 0.01, 3))
        for key, group in groups.items()
    }
    scores = sm.scores(sm.build_model(shapes, corresponded=True, keep_size=True, pca=True))
    large, small = sm.plot.group_means(sm.compare_groups(scores, groups, permutations=99)).findobj(TriMesh)
    assert (large.get_facecolor()[:, 0] > large.get_facecolor()[:, 2]).all()
    assert (small.get_facecolor()[:, 0] < small.get_facecolor()[:, 2]).all()


def test_correspondence_draws_inputs_at_the_aligned_size():
    shapes = hands(3, per_segment=1)
    shapes["hand0"] = shapes["hand0"].with_points(30 * shapes["hand0"].points)
    ax = sm.plot.correspondence(shapes, sm.correspond(shapes, corresponded=True, check_data=False))
    heights = [np.ptp(line[:, 1]) for collection in ax.findobj(LineCollection) for line in collection.get_segments()]
    assert max(heights) < 1.5 * min(heights)


def test_correspondence_labels_reflected_specimens():
    shapes = hands(6, per_segment=1)
    shapes["hand0"] = shapes["hand0"].with_points(shapes["hand0"].points * [-1, 1])
    with pytest.warns(sm.ShapeWarning):
        correspondence = sm.correspond(shapes, corresponded=True, mirror=True)
    labels = sm.plot.correspondence(shapes, correspondence, 2).get_xticklabels()
    assert [label.get_text() for label in labels] == ["hand0\n(reflected)", "hand5", "All 6"]
