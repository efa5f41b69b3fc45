import numpy as np
import pytest

import shapemodel as sm
from shapemodel.datasets.hands import hands
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.evaluation import completion, data_splits
from shapemodel.evaluation.fold_evaluation import FoldEvaluator

HANDS = hands(12, per_segment=2)
FINGERTIPS = {
    specimen_id: sm.Landmarks(tuple("abcdefg"), hand.points[[0, 16, 36, 56, 76, 98, 112]])
    for specimen_id, hand in HANDS.items()
}


@pytest.fixture(scope="module")
def validation():
    return sm.validate(HANDS, landmarks=FINGERTIPS, folds=3)


def test_curves_are_completed_from_landmarks(validation):
    assert (validation.task, set(validation.completions), validation.failures) == ("landmarks", set(HANDS), {})
    assert validation.error < 3
    assert 0.8 < validation.coverage < 0.99
    assert validation.truth_coverage == pytest.approx(validation.coverage, abs=0.05)
    assert np.all(np.diff(validation.compactness) > 0)
    assert np.all(np.diff(validation.generalisation) < 0)
    assert len(validation.specificity) == len(validation.modes) == 7
    assert not validation.is_completion_capped


def test_summary_has_both_coverages_and_the_mode_count(validation):
    summary = " ".join(str(validation).split())
    assert (
        f"{validation.coverage:.0%} from mean to truth, {validation.truth_coverage:.0%} from truth to mean" in summary
    )
    assert f"Modes to keep {validation.recommended_mode_count}: the smallest number" in summary


def test_held_out_specimen_does_not_affect_its_fold(validation):
    shapes = HANDS | {"hand00": HANDS["hand00"].with_points(HANDS["hand00"].points * [1.3, 1])}
    landmarks = FINGERTIPS | {
        "hand00": sm.Landmarks(FINGERTIPS["hand00"].names, FINGERTIPS["hand00"].points * [1.3, 1])
    }
    modified = sm.validate(shapes, landmarks=landmarks, folds=3)
    unchanged_ids = [key for key in HANDS if modified.completions[key].error == validation.completions[key].error]
    assert unchanged_ids == ["hand01", "hand02", "hand03"]


def test_held_out_specimen_is_not_the_reference(monkeypatch):
    monkeypatch.setattr("shapemodel.evaluation.fold_evaluation.build_model", lambda shapes, **options: options)
    evaluator = FoldEvaluator(HANDS, {}, "fragment", {"reference": "hand00"})
    assert evaluator.train_model(["hand00", "hand01"])["reference"] == "hand00"
    assert "reference" not in evaluator.train_model(["hand01", "hand02"])


def test_individual_is_in_one_fold():
    individuals = {specimen_id: f"person {index % 3}" for index, specimen_id in enumerate(FINGERTIPS)}
    validation = sm.validate(FINGERTIPS, individuals=individuals)
    assert validation.task == "other landmarks"
    assignments = {(individuals[specimen_id], fold) for specimen_id, fold in validation.folds.items()}
    assert assignments == {("person 0", 1), ("person 1", 2), ("person 2", 3)}


def test_metrics_are_invariant_to_units_order_and_reflection():
    expected = sm.validate(FINGERTIPS)
    specimens = {key: sm.Landmarks(tips.names, 1000 * tips.points + 5e4) for key, tips in reversed(FINGERTIPS.items())}
    specimens["hand05"] = sm.Landmarks(specimens["hand05"].names, specimens["hand05"].points * [-1, 1])
    with pytest.warns(sm.ShapeWarning, match="hand05") as recorded_warnings:
        actual = sm.validate(specimens, mirror=True)
    assert len(recorded_warnings) == 1
    np.testing.assert_allclose(actual.generalisation, expected.generalisation, rtol=1e-6)
    assert actual.error == pytest.approx(expected.error, rel=0.05)


@pytest.mark.parametrize("true_rank", [2, 5])
def test_recommended_mode_count_is_the_rank_of_the_signal(true_rank, rng, monkeypatch):
    monkeypatch.setitem(data_splits._MAX_COMPLETION_COUNTS, "other landmarks", 1)
    mean, basis = rng.normal(size=(20, 2)), np.linalg.qr(rng.normal(size=(40, true_rank)))[0].T.reshape(-1, 20, 2)
    signal = 0.2 * np.tensordot(rng.normal(size=(60, true_rank)), basis, 1)
    shapes = [sm.Shape(points) for points in mean + signal + 0.003 * rng.normal(size=signal.shape)]
    assert sm.validate(shapes, corresponded=True, pca=True).recommended_mode_count == true_rank


def test_large_set_is_subsampled_and_completions_are_capped(monkeypatch):
    monkeypatch.setitem(data_splits._MAX_COMPLETION_COUNTS, "fragment", 1)
    with pytest.warns(sm.ShapeWarning, match="on 10 of the 12 specimens"):
        validation = sm.validate(HANDS, corresponded=True, limit=10)
    (result,) = validation.completions.values()
    assert (validation.task, len(validation.ids), validation.input_count) == ("fragment", 10, 12)
    assert result.error < 8
    assert "1 (the cap)" in str(validation)


def test_surfaces_are_completed_from_landmarks():
    surfaces = knobbed_surfaces(8, resolution=100)
    landmarks = {specimen_id: mesh.points[::15] for specimen_id, mesh in surfaces.items()}
    validation = sm.validate(surfaces, landmarks=landmarks, corresponded=True, folds=2)
    assert len(validation.completions) == 8
    assert validation.error < 4


def test_aligned_parts_are_evaluated_without_relative_pose(rng, monkeypatch):
    monkeypatch.setattr(data_splits, "_MAX_SURFACE_COMPLETION_COUNT", 2)
    joints = {}
    for specimen_id, mesh in knobbed_surfaces(8, resolution=100).items():
        offset = mesh.radius * rng.normal([4, 0, 0], 0.5)
        joints[specimen_id] = sm.Shape.join({"a": mesh, "b": mesh.with_points(mesh.points + offset)})
    landmarks = {specimen_id: joint.points[:100:15] for specimen_id, joint in joints.items()}
    validation = sm.validate(joints, landmarks=landmarks, corresponded=True, align_parts=True, folds=2)
    assert validation.error < 3


def test_unconverged_completions_are_counted_in_one_warning(monkeypatch):
    unconverged = completion.Completion(1.0, 0.9, 0.9, 1.0, False, None, None, None)
    monkeypatch.setattr(completion, "complete_hidden_landmarks", lambda *arguments: unconverged)
    with pytest.warns(sm.ConvergenceWarning, match="12 of the 12 completions"):
        assert sm.validate(FINGERTIPS, folds=2).converged == 0


def test_swapped_landmarks_are_repaired_once_for_all_folds():
    expected = sm.validate(FINGERTIPS, folds=2)
    swapped = sm.Landmarks(FINGERTIPS["hand05"].names, FINGERTIPS["hand05"].points[[0, 4, 2, 3, 1, 5, 6]])
    with pytest.warns(sm.ShapeWarning, match="hand05") as recorded_warnings:
        actual = sm.validate(FINGERTIPS | {"hand05": swapped}, folds=2)
    assert len(recorded_warnings) == 1
    np.testing.assert_array_equal(actual.reconstruction, expected.reconstruction)
    assert actual.error == expected.error


def test_failed_completions_are_reported():
    landmark_pairs = {specimen_id: landmarks.select(list("ad")) for specimen_id, landmarks in FINGERTIPS.items()}
    with pytest.warns(sm.ShapeWarning, match="could not complete hand00"):
        validation = sm.validate(landmark_pairs, keep_size=True)
    assert set(validation.failures) == set(landmark_pairs)
    assert np.isnan(validation.error)
    assert "Error" not in str(validation)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": 3}, "limit must be an integer.*4.*got 3"),
        ({"folds": 1}, "folds must be an integer.*2.*got 1"),
        ({"folds": 2.5}, "folds must be an integer"),
        ({"keep_sise": True}, "keep_size"),
        ({"rng": "seed"}, "rng"),
        ({"individuals": dict.fromkeys(HANDS, "one")}, "one individual"),
        ({"individuals": {"hand00": "one"}}, "hand01"),
        ({"landmarks": {"hand0": FINGERTIPS["hand00"]}}, "no specimen is named 'hand0'"),
    ],
)
def test_invalid_arguments_raise_input_error(options, message):
    with pytest.raises(sm.InputError, match=message):
        sm.validate(HANDS, **options)


def test_aligned_specimens_are_rejected():
    with pytest.raises(sm.InputError, match="unaligned input specimens; got Correspondence"):
        sm.validate(sm.correspond(HANDS, corresponded=True))
