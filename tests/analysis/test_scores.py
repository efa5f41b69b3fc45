import numpy as np
import pytest

import shapemodel as sm
from shapemodel.analysis.outliers import MahalanobisOutlierModel
from shapemodel.datasets.hands import hands
from shapemodel.datasets.surfaces import knobbed_surfaces

HANDS = hands(40, per_segment=2)
TRAINING, NEW = dict(list(HANDS.items())[:20]), dict(list(HANDS.items())[20:])
LANDMARK_SETS = {name: sm.Landmarks(tuple("abcdefghijkl"), hand.points[::10]) for name, hand in HANDS.items()}


@pytest.fixture(scope="module")
def model():
    return sm.build_model(TRAINING)


def test_scores_are_uncorrelated_and_reconstruct_the_tangent_coordinates(model):
    scores = sm.scores(model)
    np.testing.assert_allclose(np.cov(scores.coefficients.T), np.diag(scores.pca.variances), atol=1e-12)
    deviations = scores.shape_at(scores.coefficients[3]).points - scores.pca.mean
    np.testing.assert_allclose(deviations, scores.pca.compute_deviations(model.examples.points[3]), atol=1e-10)
    np.testing.assert_allclose(scores.centroid_sizes, np.sqrt(len(model.mean)) * scores.sizes)
    assert scores.ids == tuple(TRAINING)


@pytest.mark.parametrize(("dimension", "keep_size", "expected_count"), [(2, False, 20), (3, False, 29), (2, True, 21)])
def test_component_count_is_the_dimension_of_shape_space(rng, dimension, keep_size, expected_count):
    points = rng.normal(size=(12, dimension)) + rng.normal(0, 0.1, (50, 12, dimension))
    model = sm.build_model(list(map(sm.Shape, points)), corresponded=True, pca=True, keep_size=keep_size)
    assert sm.scores(model).coefficients.shape == (50, expected_count)


def test_examples_are_recognised_among_new_specimens_in_any_order(model):
    scores = sm.scores(model, dict(reversed(HANDS.items())))
    assert scores.ids == tuple(HANDS)[::-1]
    assert scores.training.tolist() == [False] * 20 + [True] * 20
    np.testing.assert_allclose(scores.coefficients[:19:-1], sm.scores(model).coefficients, atol=1e-12)
    assert 0.8 < np.median(scores.outlyingness[:20]) < 1.25
    assert scores.outliers == ()


def test_different_shape_with_the_id_of_an_example_is_scored_as_new(model):
    with pytest.warns(sm.ShapeWarning, match="scored as new: hand00"):
        scores = sm.scores(model, {"hand00": NEW["hand30"]})
    np.testing.assert_allclose(scores.coefficients, sm.scores(model, [NEW["hand30"]]).coefficients)


def test_pose_changes_only_the_size(model, random_pose):
    pose, hand = random_pose(2), NEW["hand25"]
    scores = sm.scores(model, {"original": hand, "posed": hand.with_points(pose(hand.points))})
    np.testing.assert_allclose(*scores.coefficients, atol=0.02 * np.sqrt(scores.pca.variances[0]))
    assert scores.sizes[1] / scores.sizes[0] == pytest.approx(pose.scale, rel=1e-3)


@pytest.mark.parametrize("kind", ["open", "closed", "keep_start", "landmarks", "semilandmarks"])
@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")
def test_scores_do_not_depend_on_the_batch(rng, kind):
    trilobites = dict(list(sm.datasets.load_trilobites().shapes.items())[::15])
    specimens, options = {
        "open": (HANDS, {}),
        "closed": (trilobites, {}),
        "keep_start": (trilobites, {"keep_start": True}),
        "landmarks": (LANDMARK_SETS, {}),
        "semilandmarks": (LANDMARK_SETS, {}),
    }[kind]
    ids, sliders = list(specimens), [tuple("abc"), tuple("efg")] if kind == "semilandmarks" else None
    model = sm.build_model({name: specimens[name] for name in ids[:12]}, pca=True, sliders=sliders, **options)
    reference = sm.scores(model, {name: specimens[name] for name in ids[12:20]}, **options)
    for batch_size in (1, 1, 2, 5):
        indices = rng.permutation(8)[:batch_size]
        batch = sm.scores(
            model, {reference.ids[index]: specimens[reference.ids[index]] for index in indices}, **options
        )
        tolerance = 1e-6 * np.sqrt(reference.pca.variances[0])
        np.testing.assert_allclose(batch.coefficients, reference.coefficients[indices], atol=tolerance)


def test_landmark_off_the_outline_counts_as_a_point_of_the_shape(rng):
    angles, groups = np.linspace(0, 2 * np.pi, 30, endpoint=False), np.arange(14) % 2
    outline = np.column_stack([2 * np.cos(angles), np.sin(angles) + 0.3 * np.cos(2 * angles + 1)])
    outlines = {str(index): sm.Shape.curve(outline + rng.normal(0, 0.003, (30, 2)), True) for index in range(14)}
    landmarks = {name: {"tip": outlines[name].points[0], "eye": (1 + 0.1 * groups[int(name)], 0)} for name in outlines}
    model = sm.build_model(
        dict(list(outlines.items())[:12]), landmarks=dict(list(landmarks.items())[:12]), corresponded=True
    )
    scores = sm.scores(model, outlines, landmarks=landmarks, corresponded=True)
    assert scores.point_names[30:] == ("eye",)
    assert abs(np.corrcoef(scores.coefficients[:, 0], groups)[0, 1]) > 0.99
    comparison = sm.compare_groups(scores, groups)
    assert comparison.effect.r_squared > 0.7
    assert comparison.means["0"].closed
    with pytest.warns(sm.ShapeWarning, match="landmarks eye, which the model estimated for 13"):
        assert np.isfinite(sm.scores(model, {"13": outlines["13"]}, corresponded=True).coefficients).all()


def test_hand_without_a_finger_is_an_outlier_as_a_new_specimen_and_as_an_example(model):
    deformed = {"deformed": sm.Shape.curve(np.delete(NEW["hand25"].points, np.s_[48:65], axis=0), False)}
    assert sm.scores(model, HANDS | deformed).outliers == ("deformed",)
    scores = sm.scores(sm.build_model(TRAINING | deformed, pca=True))
    assert scores.outliers == ("deformed",)
    assert "deformed (" in str(scores)


def test_summary_reports_a_distribution_shift(sample_noise):
    mean = sample_noise(1, 1)
    model = sm.build_model(list(map(sm.Shape, mean + sample_noise(20, 0.01))), corresponded=True, pca=True)
    assert "Distribution shift" in str(sm.scores(model, list(map(sm.Shape, mean + sample_noise(6)))))


def test_training_distance_is_that_from_the_other_individuals(create_scores, sample_noise):
    scores = create_scores(sample_noise(9))
    groups = [np.array(indices) for indices in ([0, 4, 5], [1], [2, 3], [6], [7, 8])]
    outlier_model, rows = MahalanobisOutlierModel(scores.pca, groups), scores.coefficients
    for indices in groups:
        others = np.delete(rows, indices, axis=0)
        centred, offsets = others - others.mean(axis=0), rows[indices] - others.mean(axis=0)
        precision = np.linalg.inv(centred.T @ centred / 8 + outlier_model.ridge * np.eye(8))
        np.testing.assert_allclose(
            outlier_model.compute_training_distances()[indices] ** 2, np.vecdot(offsets @ precision, offsets)
        )


def test_outlier_p_values_are_calibrated_for_examples_and_new_specimens(sample_noise):
    rates, mean = [], sample_noise(1, 1)
    for _ in range(40):
        shapes = list(map(sm.Shape, mean + sample_noise(40)))
        scores = sm.scores(
            sm.build_model(shapes[:20], corresponded=True, pca=True, check_data=False), shapes, check_data=False
        )
        rates.append([(scores.p_values[mask] < 0.1).mean() for mask in (scores.training, ~scores.training)])
    assert np.all((np.mean(rates, axis=0) > 0.03) & (np.mean(rates, axis=0) < 0.12))


def test_more_variable_subpopulation_is_not_flagged(create_scores, sample_noise):
    scores = create_scores(sample_noise(100, 0.01) * np.where(np.arange(100) < 25, 3, 1)[:, None, None])
    assert scores.outliers == ()
    assert (scores.p_values < 0.05).mean() < 0.08


def test_identical_or_very_few_examples_have_no_outliers(create_scores, sample_noise):
    identical, small_sample = create_scores(sample_noise(8, 0)), create_scores(sample_noise(2))
    assert identical.outliers == small_sample.outliers == ()
    assert np.isfinite([*identical.outlyingness, *identical.p_values, *small_sample.outlyingness]).all()
    assert "too few examples" in str(small_sample)


def test_landmarks_are_matched_by_name_and_missing_ones_are_estimated():
    training = dict(list(LANDMARK_SETS.items())[:39])
    model, complete = sm.build_model(training), LANDMARK_SETS["hand39"]
    specimens = {
        "a": complete,
        "b": complete.select(complete.names[::-1]),
        "partial": complete.select(list("abcdeghijkl")),
    }
    with pytest.warns(sm.ShapeWarning, match="missing landmarks of partial"):
        scores = sm.scores(model, specimens)
    np.testing.assert_allclose(scores.coefficients[0], scores.coefficients[1], atol=1e-12)
    assert abs(scores.coefficients[2, 0] - scores.coefficients[0, 0]) < 0.5 * np.sqrt(scores.pca.variances[0])
    assert scores.point_names == complete.names
    assert sm.scores(model, training).training.all()


def test_swapped_labels_and_placeholders_are_repaired_before_scoring(sample_noise):
    names, points = tuple("abcdefgh"), sample_noise(1, 1) + sample_noise(21, 0.01)
    model = sm.build_model({str(index): sm.Landmarks(names, values) for index, values in enumerate(points[:20])})
    corrupted = {"swapped": points[20, [1, 0, 2, 3, 4, 5, 6, 7]], "3": points[3, [1, 0, 2, 3, 4, 5, 6, 7]]}
    corrupted["placeholder"] = np.vstack([points[20, :7], [-999, -999]])
    with pytest.warns(sm.ShapeWarning):
        scores = sm.scores(model, {name: sm.Landmarks(names, values) for name, values in corrupted.items()})
    np.testing.assert_allclose(scores.coefficients[0], sm.scores(model, [sm.Shape(points[20])]).coefficients[0])
    assert scores.training.tolist() == [False, True, False]
    assert scores.outlyingness[2] < 2


def test_misspelt_landmark_is_an_error_even_if_none_is_missing():
    landmarks = {name: dict(zip("abcd", hand.points[::30], strict=True)) for name, hand in TRAINING.items()}
    with pytest.raises(sm.InputError, match=r"new: no landmark is named 'dd'"):
        sm.scores(sm.build_model(landmarks), {"new": {**landmarks["hand00"], "dd": (0, 0)}})


def test_model_without_examples_uses_the_model_covariance():
    prior = sm.prior_model(HANDS["hand00"], sm.kernels.Gaussian(length=1, deviation=0.02), rank=10)
    scores = sm.scores(prior, [*prior.sample(5, rng=1), HANDS["hand01"]], corresponded=True)
    assert scores.coefficients.shape == (6, 10)
    assert scores.outliers == ("5",)
    with pytest.raises(sm.InputError, match="has no examples"):
        sm.scores(prior)


def test_swapped_arguments_are_rejected(model):
    with pytest.raises(sm.InputError, match="model must be"):
        sm.scores(NEW, model)


def test_surface_is_recognised_after_renumbering_its_vertices():
    surfaces = knobbed_surfaces(6, resolution=100)
    model = sm.build_model(surfaces, corresponded=True, pca=True)
    renumbered = {name: sm.Shape(mesh.points[::-1], 99 - mesh.cells) for name, mesh in surfaces.items()}
    assert sm.scores(model, renumbered).training.all()
