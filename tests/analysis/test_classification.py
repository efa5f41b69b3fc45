import numpy as np
import pytest

import shapemodel as sm


def test_separated_groups_and_unlabelled_specimens_are_predicted(create_scores, sample_noise):
    groups = np.arange(33) % 3
    scores = create_scores(sample_noise(3)[groups] + sample_noise(33, 0.01))
    with pytest.warns(sm.ShapeWarning, match="not used for training: 000, 001, 002"):
        result = sm.classify(scores, [None] * 3 + groups[3:].tolist())
    np.testing.assert_array_equal(result.confusion_matrix, 10 * np.eye(3))
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
    assert (result.ids[30:], result.predictions[30:]) == (("000", "001", "002"), ("0", "1", "2"))
    predicted_mean = result.mean.points + np.tensordot(
        result.canonical_scores[:30:3].mean(axis=0), result.canonical_axes, 1
    )
    np.testing.assert_allclose(predicted_mean, scores.aligned.points[3::3].mean(axis=0), atol=0.005)


def test_replicates_of_an_individual_do_not_leak_between_folds(create_scores, rng):
    individuals = np.arange(64) // 4
    scores = create_scores(
        rng.normal(0, 0.03, (16, 30, 2))[individuals] + rng.normal(0, 0.001, (64, 30, 2)), mean=rng.normal(size=(30, 2))
    )
    result = sm.classify(scores, individuals % 2, individuals=individuals)
    assert (np.ptp(result.fold_indices.reshape(16, 4), axis=1) == 0).all()
    assert result.accuracy < 0.75 < 0.9 < sm.classify(scores, individuals % 2).accuracy


@pytest.mark.parametrize(("groups", "message"), [("aaaaaa", "at least two groups"), ("aaabbc", "got one in c")])
def test_invalid_groups_raise_an_error_that_names_the_cause(create_scores, sample_noise, groups, message):
    with pytest.raises(sm.InputError, match=message):
        sm.classify(create_scores(sample_noise(6)), list(groups))


def test_unknown_specimens_must_be_scored_on_the_same_model(create_scores, sample_noise):
    with pytest.raises(sm.InputError, match="same model"):
        sm.classify(create_scores(sample_noise(6)), list("aaabbb"), create_scores(sample_noise(6)))
