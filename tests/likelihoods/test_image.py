from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.appearance.false_edges import find_suspect_edge
from shapemodel.appearance.localisation import SearchHints, locate_shape
from shapemodel.appearance.profile_statistics import compute_moments
from shapemodel.datasets.hands import hands
from shapemodel.datasets.synthetic_images import photograph, photographs
from shapemodel.geometry.polyline import project_onto_curve
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.imaging.pyramid import Pyramid
from shapemodel.likelihoods.term import BindingContext

SIZE = (150, 180)
TIP_INDEX = 36  # the tip of the ring finger
PIXEL_CENTRES = np.dstack(np.indices(SIZE)[::-1])


@pytest.fixture(scope="module")
def study():
    """A model and profiles of twelve hands, and four test cases of (outline, pixels)."""
    outlines, images = photographs(hands(16, per_segment=2), SIZE)
    training = dict(list(outlines.items())[:12])
    landmarks = {name: {"tip": shape.points[TIP_INDEX], "wrist": shape.points[0]} for name, shape in training.items()}
    model = sm.build_model(training, corresponded=True, landmarks=landmarks)
    cases = [(outlines[name], images[name].pixels) for name in outlines if name not in training]
    profiles = sm.learn_profiles(model, images)
    return SimpleNamespace(model=model, profiles=profiles, training=training, images=images, cases=cases)


def locate_outline(study, pixels, *observations, model=None, profiles=None):
    """Return the points that the search finds, and its joined warnings, without sampling."""
    model, context = model or study.model, BindingContext(None, None, np.random.default_rng(0))
    term = sm.Product(sm.ImageLikelihood(pixels, profiles or study.profiles), *observations).bind(model, context)[0]
    points = term.initialise_placements()[0].compute_sites(model.process)[: len(model.reference)]
    return points, " ".join(term.fit_warnings)


def fit_image(study, pixels, **options):
    return sm.fit(study.model, sm.ImageLikelihood(pixels, study.profiles), rng=0, **options)


def replace_statistics(profiles, **changes):
    appearances = {
        channel_count: appearance._replace(statistics=appearance.statistics._replace(**changes))
        for channel_count, appearance in profiles.appearances.items()
    }
    return replace(profiles, appearances=appearances)


def convert_to_grey(images):
    return {name: image.pixels.mean(axis=2) for name, image in images.items()}


def compute_point_error(points, expected_points):
    return np.linalg.norm(points - expected_points, axis=1).mean()


def compute_distances(points, curve):
    return project_onto_curve(curve, points)[1]


def test_held_out_images_are_fitted_within_half_a_pixel_with_a_calibrated_band(study):
    is_covered = []
    for truth, pixels in study.cases[:3]:
        posterior = fit_image(study, pixels)
        errors, half_widths = compute_distances(posterior.mean.points, truth), posterior.band(0.9).half_width
        assert posterior.converged and not posterior.poor
        assert errors.mean() < 0.5 and half_widths.mean() < 1
        is_covered.append(errors <= half_widths)
    assert np.mean(is_covered) > 0.83


def test_search_is_invariant_to_pose_resolution_and_colour(study):
    truth, pixels = study.cases[0]
    points = truth.points
    variants = [
        (np.rot90(pixels), np.column_stack([points[:, 1], SIZE[1] - 1 - points[:, 0]]), 1),
        (np.pad(pixels, [(40, 0), (70, 0), (0, 0)], mode="median"), points + np.array([70, 40]), 1),
        (pixels.repeat(2, axis=0).repeat(2, axis=1), 2 * points + 0.5, 2),
        (np.uint8(255 * pixels.mean(axis=2, keepdims=True).repeat(3, axis=2)), points, 1),
        (np.dstack([pixels[..., ::-1], np.ones(SIZE)]), points, 1),
    ]
    for variant, expected_points, scale in variants:
        assert compute_point_error(locate_outline(study, variant)[0], expected_points) < 1.5 * scale


def test_four_grey_training_images_suffice_for_a_colour_image(study):
    with pytest.warns(sm.ShapeWarning, match="no image"):
        profiles = sm.learn_profiles(study.model, dict(list(convert_to_grey(study.images).items())[:4]))
    truth, pixels = study.cases[0]
    assert list(profiles.appearances) == [1]
    assert compute_point_error(locate_outline(study, pixels, profiles=profiles)[0], truth.points) < 1.5


def test_variance_factor_widens_the_band_and_preserves_the_mode(study):
    narrow, wide = (
        sm.fit(study.model, sm.ImageLikelihood(study.cases[0][1], profiles), rng=0)
        for profiles in (replace_statistics(study.profiles, variance_factor=factor) for factor in (4.0, 24.0))
    )
    assert compute_distances(wide.most_probable.points, narrow.most_probable).mean() < 0.02
    assert wide.band().half_width.mean() > 1.7 * narrow.band().half_width.mean()


def test_an_absent_object_is_poor_and_never_converged(study):
    assert "not found" in locate_outline(study, photograph(None, SIZE))[1]
    with pytest.warns(sm.ShapeWarning) as records:
        posterior = fit_image(study, np.zeros(SIZE))
    assert any("not found" in str(record.message) for record in records)
    assert posterior.poor and not posterior.converged
    assert posterior.band().half_width.mean() > 0.1 * posterior.mean.radius


def test_an_occluded_part_is_flagged_and_has_a_wider_band(study):
    truth, pixels = study.cases[0]
    is_occluded = np.linalg.norm(PIXEL_CENTRES - truth.points[TIP_INDEX], axis=2) < 0.8 * truth.radius
    with pytest.warns(sm.ShapeWarning, match="occluded"):
        posterior = fit_image(study, np.where(is_occluded[..., None], 0.4, pixels))
    errors, half_widths = compute_distances(posterior.mean.points, truth), posterior.band().half_width
    assert half_widths[TIP_INDEX] > 1.5 * np.median(half_widths)
    assert np.mean(errors <= half_widths) > 0.83 and np.median(errors) < 0.5


def truncate_fingers(truth, pixels):
    """Replace the outermost 0.25 radii of the hand, toward the ring finger, with background."""
    direction = normalise_vectors(truth.points[TIP_INDEX] - truth.centroid)
    is_occluded = PIXEL_CENTRES @ direction > (truth.points @ direction).max() - 0.25 * truth.radius
    return np.where(is_occluded[..., None], photograph(None, SIZE).pixels, pixels)


def test_a_false_edge_is_flagged_and_replaced_by_the_prediction_of_the_model(study):
    truth, pixels = study.cases[1]
    points, fit_warnings = locate_outline(study, truncate_fingers(truth, pixels))
    without_test = replace_statistics(study.profiles, max_false_edge_score=np.inf)
    truncated_points = locate_outline(study, truncate_fingers(truth, pixels), profiles=without_test)[0]
    error, truncated_error = (
        compute_distances(truth.points, truth.with_points(fitted)).max() for fitted in (points, truncated_points)
    )
    assert "ignored as an occluder's" in fit_warnings
    assert error < 0.8 * truncated_error


def test_the_suspect_edge_is_invariant_to_the_direction_of_the_normals(study):
    profiles = replace_statistics(study.profiles, max_false_edge_score=np.inf)
    pyramid = Pyramid.from_image(sm.Image(truncate_fingers(*study.cases[0])))
    approximation = locate_shape(study.model, profiles, pyramid, SearchHints()).approximation
    estimate = approximation.estimate
    reversed_estimate = estimate._replace(
        frames=estimate.frames._replace(axes=-estimate.frames.axes), offsets=-estimate.offsets
    )
    expected, actual = (
        find_suspect_edge(approximation),
        find_suspect_edge(approximation._replace(estimate=reversed_estimate)),
    )
    assert actual.score == pytest.approx(expected.score)


def test_a_warning_in_colour_is_dropped_only_if_grey_has_none(study):
    strict = replace_statistics(study.profiles, visible_fraction=1.4)  # even a whole outline then seems occluded
    strict_in_colour = replace(strict, appearances=strict.appearances | {1: study.profiles.appearances[1]})
    assert "occluded" in locate_outline(study, study.cases[1][1], profiles=strict)[1]
    assert not locate_outline(study, study.cases[1][1], profiles=strict_in_colour)[1]


def test_a_large_mahalanobis_distance_is_flagged(study):
    profiles = replace_statistics(study.profiles, squared_mahalanobis_distance=1.0)
    assert "outlier" in locate_outline(study, study.cases[0][1], profiles=profiles)[1]


def test_an_object_partially_outside_the_image_is_detected_and_flagged(study):
    truth, pixels = study.cases[1]
    points, fit_warnings = locate_outline(study, pixels[:, : int(np.quantile(truth.points[:, 0], 0.8))])
    assert "outside the image" in fit_warnings
    assert np.median(compute_distances(points, truth)) < 0.5


def test_a_second_object_is_flagged_and_one_landmark_selects_either(study):
    truth, pixels = study.cases[0]
    both = np.hstack([pixels, pixels])
    assert "another object" in locate_outline(study, both)[1]
    for offset in ([0, 0], [SIZE[1], 0]):
        landmark = sm.LandmarkLikelihood({"tip": truth.points[TIP_INDEX] + offset})
        points, fit_warnings = locate_outline(study, both, landmark)
        assert compute_point_error(points, truth.points + offset) < 1.5 and not fit_warnings


@pytest.mark.parametrize("keyword", ["pose", "start"])
def test_pose_or_start_selects_either_of_two_objects(study, keyword):
    name = next(iter(study.training))
    pose, both = study.model.examples.poses[0], np.hstack([study.images[name].pixels] * 2)
    for offset in np.array([[0, 0], [SIZE[1], 0]]):
        error = np.array([9, -7]) * (keyword == "start")
        posterior = fit_image(study, both, **{keyword: replace(pose, translation=pose.translation + offset + error)})
        assert compute_point_error(posterior.mean.points, study.training[name].points + offset) < 1.5
        assert not posterior.poor


def test_landmarks_locate_an_invisible_object(study):
    points = study.cases[0][0].points
    landmarks = sm.LandmarkLikelihood({"tip": points[TIP_INDEX], "wrist": points[0]}, noise=0.5)
    with pytest.warns(sm.ShapeWarning):
        posterior = sm.fit(study.model, landmarks * sm.ImageLikelihood(np.zeros(SIZE), study.profiles), rng=0)
    assert posterior.poor
    assert compute_point_error(posterior.mean.points[[0, TIP_INDEX]], points[[0, TIP_INDEX]]) < 1


def test_a_mirrored_example_gives_the_same_boundary_profiles(study):
    name, shape = next(iter(study.training.items()))
    frames, pixels = study.profiles.profile_points.compute_frames(shape.points), study.images[name].pixels
    reflection = sm.Pose(np.diag([-1.0, 1]), np.array([SIZE[1] - 1.0, 0]))
    expected, actual = (
        compute_moments(Pyramid.from_image(sm.Image(image)), image_frames, shape.radius, shape.radius)[-3].sums
        for image, image_frames in [(pixels, frames), (pixels[:, ::-1], frames.apply_pose(reflection))]
    )
    np.testing.assert_allclose(actual, expected, atol=0.02)


def test_a_rigid_model_is_fitted_without_scaling(study):
    model = sm.build_model(study.training, corresponded=True, keep_size=True)
    truth, pixels = study.cases[0]
    profiles = sm.learn_profiles(model, convert_to_grey(study.images))
    assert compute_distances(locate_outline(study, pixels, model=model, profiles=profiles)[0], truth).mean() < 0.5


def test_profiles_survive_a_round_trip(study, tmp_path):
    sm.save_profiles(tmp_path / "model.npz", study.model, study.profiles)
    np.testing.assert_equal(vars(sm.load_profiles(tmp_path / "model.npz")), vars(study.profiles))


def test_profiles_of_format_version_1_are_fitted(request):
    path = request.config.rootpath / "tests/io/fixtures/version_1.npz"
    model = sm.load_model(path)
    truth = model.examples.originals()["hand3"]
    points, _ = locate_outline(None, photograph(truth, (96, 96)), model=model, profiles=sm.load_profiles(path))
    assert compute_distances(points, truth).mean() < 0.5


def test_an_outline_partially_outside_the_training_image_is_rejected(study):
    name, shape = list(study.training.items())[2]
    cropped = study.images[name].pixels[:, : int(np.quantile(shape.points[:, 0], 0.8))]
    with pytest.raises(sm.InputError, match=rf"{name}: \d+% of the shape lies outside its image"):
        sm.learn_profiles(study.model, study.images | {name: cropped})


def test_invalid_inputs_are_rejected_with_the_cause(study):
    names = list(study.training)
    with pytest.raises(sm.InputError, match=f"at least 4 images.*got 1.*{names[1]}"):
        sm.learn_profiles(study.model, {names[0]: study.images[names[0]]})
    in_metres = sm.build_model({name: shape.points / 1000 for name, shape in study.training.items()}, corresponded=True)
    with pytest.raises(sm.InputError, match="pixel coordinates"):
        sm.learn_profiles(in_metres, study.images)
    with pytest.raises(sm.InputError, match="another model"):
        locate_outline(study, study.cases[0][1], model=in_metres)
    with pytest.raises(sm.InputError, match="too small"):
        locate_outline(study, np.zeros((3, 3)))
    with pytest.raises(sm.InputError, match=r"a 2D model needs a 2D image; got .* 9 × 9 × 9 voxels"):
        locate_outline(study, sm.Volume(np.zeros((9, 9, 9))))


def test_images_that_do_not_show_the_outlines_give_a_warning(study):
    with pytest.warns(sm.ShapeWarning) as records:
        sm.learn_profiles(study.model, {name: grey[::-1, ::-1] for name, grey in convert_to_grey(study.images).items()})
    assert any("do not differ from those beside" in str(record.message) for record in records)
