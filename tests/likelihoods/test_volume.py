from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

import shapemodel as sm
from shapemodel.alignment.parts import PARTS_ALIGNED_KEY
from shapemodel.appearance import template_matching
from shapemodel.datasets.synthetic_volumes import render_volume, render_volumes
from shapemodel.geometry.measures import compute_volume
from shapemodel.imaging.segmentation import rasterise_draws
from shapemodel.likelihoods.term import BindingContext
from shapemodel.spatial.closest_points import find_closest_points

SIZE = (44, 44, 44)


@pytest.fixture(scope="module")
def study():
    """A model and profiles of ten surfaces, and three test cases of (surface, volume)."""
    surfaces, volumes = render_volumes(sm.datasets.knobbed_surfaces(13, resolution=400), SIZE)
    training = dict(list(surfaces.items())[:10])
    landmarks = {name: {"pole": surface.points[0]} for name, surface in training.items()}
    model = sm.build_model(training, corresponded=True, landmarks=landmarks, rank=40)
    cases = [(surfaces[name], volumes[name]) for name in surfaces if name not in training]
    spacing = cases[0][1].grid.mean_spacing
    return SimpleNamespace(model=model, profiles=sm.learn_profiles(model, volumes), cases=cases, spacing=spacing)


@pytest.fixture(scope="module")
def posteriors(study):
    return [sm.fit(study.model, sm.ImageLikelihood(volume, study.profiles), rng=0) for _, volume in study.cases]


def measure_search_error(study, volume, expected_points, *observations, start=None):
    """Return the mean distance in voxels from the search result to the truth, and the joined warnings."""
    observation = sm.Product(sm.ImageLikelihood(volume, study.profiles), *observations)
    term = observation.bind(study.model, BindingContext(None, start, np.random.default_rng(0)))[0]
    points = term.initialise_placements()[0].compute_sites(study.model.process)[: len(expected_points)]
    distances = find_closest_points(study.model.reference.with_points(expected_points), points).distances
    return distances.mean() / study.spacing, " ".join(term.fit_warnings)


def test_held_out_volumes_are_segmented_with_a_calibrated_band_and_volume_interval(study, posteriors):
    is_covered, is_volume_covered = [], []
    for (truth, volume), posterior in zip(study.cases, posteriors, strict=True):
        assert posterior.converged and not posterior.poor
        expected = rasterise_draws(truth, truth.points[None], volume.grid).mask
        actual = sm.compute_segmentation(posterior).mask
        assert 2 * (expected & actual).sum() / (expected.sum() + actual.sum()) > 0.96
        half_widths = posterior.band().half_width
        assert half_widths.mean() < 0.5 * study.spacing
        is_covered.append(find_closest_points(truth, posterior.mean.points).distances <= half_widths)
        lower, upper = posterior.summary()["volume_interval"]
        assert upper / lower < 1.15
        is_volume_covered.append(lower < compute_volume(truth) < upper)
    assert np.mean(is_covered) > 0.83 and sum(is_volume_covered) >= 2


def test_search_is_invariant_to_the_grid_and_the_intensity_scale(study):
    truth, volume = study.cases[0]
    rotation, origin = Rotation.from_rotvec(np.radians(20) * np.array([0.6, 0, 0.8])).as_matrix(), [-300, 50, 9]
    # The same anatomy with reversed rows, exchanged axes and slices that are twice as thick.
    voxels = volume.voxels[::2, ::-1].transpose(2, 1, 0)
    direction, first_voxel = np.array([[0, 0, 1], [0, -1, 0], [1, 0, 0]]), [0, (SIZE[1] - 1) * study.spacing, 0]
    variants = [
        (sm.Volume(1e-4 * volume.voxels - 1000 * 1e-4, study.spacing), truth.points),
        (sm.Volume(voxels, study.spacing * np.array([2, 1, 1]), first_voxel, direction), truth.points),
        (sm.Volume(volume.voxels, study.spacing, origin, rotation), truth.points @ rotation.T + origin),
        (sm.Volume(volume.voxels[::-1], study.spacing, [0, 0, first_voxel[1]], np.diag([1, 1, -1])), truth.points),
    ]
    for variant, expected_points in variants:
        error, fit_warnings = measure_search_error(study, variant, expected_points)
        assert error < 0.3 and not fit_warnings


def test_the_structure_is_detected_on_a_tile_border_of_a_larger_volume(study, monkeypatch):
    monkeypatch.setattr(template_matching, "_MAX_TILE_CELL_COUNT", 40**3)
    truth = study.cases[0][0]
    points = truth.points - truth.centroid + study.spacing * np.array([50, 40, 20])
    volume = render_volume(truth.with_points(points), (50, 80, 100), study.spacing)
    error, fit_warnings = measure_search_error(study, volume, points)
    assert error < 0.3 and not fit_warnings


def test_an_absent_structure_is_not_detected(study):
    for volume in (sm.Volume(np.zeros(SIZE), study.spacing), render_volume(None, SIZE, study.spacing)):
        assert "not found" in measure_search_error(study, volume, study.cases[0][0].points)[1]


def test_a_truncated_field_of_view_is_flagged(study):
    truth, volume = study.cases[0]
    width = int(np.quantile(truth.points[:, 0], 0.8) / study.spacing)
    error, fit_warnings = measure_search_error(
        study, sm.Volume(volume.voxels[..., :width], study.spacing), truth.points
    )
    assert error < 1 and "outside the image" in fit_warnings


def test_a_landmark_selects_one_of_two_structures(study):
    truth, volume = study.cases[0]
    both = sm.Volume(np.concatenate([volume.voxels] * 2), study.spacing)
    assert "another object" in measure_search_error(study, both, truth.points)[1]
    for points in (truth.points, truth.points + np.array([0, 0, SIZE[0] * study.spacing])):
        error, fit_warnings = measure_search_error(study, both, points, sm.LandmarkLikelihood({"pole": points[0]}))
        assert error < 0.3 and not fit_warnings


def test_start_locates_a_structure_in_an_unusual_orientation(study, posteriors):
    truth, volume = study.cases[0]
    motion = sm.Pose(Rotation.from_rotvec([0, 2.0, 0]).as_matrix(), np.zeros(3))
    start = motion @ posteriors[0].pose
    start = replace(start, translation=start.translation + 0.5 * truth.radius)
    rotated = sm.Volume(volume.voxels, study.spacing, direction=motion.rotation)
    assert measure_search_error(study, rotated, motion(truth.points), start=start)[0] < 0.3
    assert measure_search_error(study, rotated, motion(truth.points))[1]


def test_a_model_with_aligned_parts_is_rejected(study):
    examples = study.model.examples.with_state({PARTS_ALIGNED_KEY: np.array(True)})
    with pytest.raises(sm.InputError, match="--align-parts"):
        sm.learn_profiles(replace(study.model, examples=examples), {})


def test_a_2d_image_is_rejected(study):
    with pytest.raises(sm.InputError, match=r"a 3D model needs a volume \(wrap a 3D array in `Volume`\)"):
        sm.fit(study.model, sm.ImageLikelihood(study.cases[0][1].voxels, study.profiles))


def test_slice_contours_lie_on_the_mean_surface(study, posteriors):
    mean = posteriors[0].mean
    figure = sm.plot.slices(posteriors[0], study.cases[0][1], figure=Figure(layout="constrained"))
    assert [ax.get_title().split(",")[0] for ax in figure.axes] == ["Axial", "Coronal", "Sagittal"]
    x, y = np.concatenate(figure.axes[0].collections[0].get_segments()).T
    box_centre = (mean.points.min(axis=0) + mean.points.max(axis=0)) / 2
    points = np.column_stack([box_centre[0] + x, box_centre[1] - y, np.full_like(x, mean.centroid[2])])
    np.testing.assert_allclose(find_closest_points(mean, points).distances, 0, atol=1e-9)
