from dataclasses import replace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.data_quality.inspection import inspect_specimens

NAMES = tuple("abcdefghij")


@pytest.fixture(params=[2, 3])
def points(request, rng, random_pose):
    """20 configurations of 10 landmarks in random poses, every fifth one mirrored."""
    dimension = request.param
    configurations = np.random.default_rng(1).normal(size=(10, dimension)) + 0.04 * rng.normal(size=(20, 10, dimension))
    configurations[::5, :, 0] *= -1
    return np.array([random_pose(dimension)(configuration) for configuration in configurations])


def create_landmarks(points):
    return {f"s{index}": sm.Landmarks(NAMES[: len(row)], row) for index, row in enumerate(points)}


def summarise_findings(inspection):
    return [(finding.specimen_id, finding.check, finding.repaired) for finding in inspection.findings]


def stack_points(specimens):
    return np.array([specimen.points for specimen in specimens.values()])


@pytest.mark.parametrize("count", [1, 2, 3, 20])
def test_clean_landmarks_with_missing_values_have_no_findings(points, count):
    points[1, :8] = points[2, 3] = np.nan
    assert inspect_specimens({}, create_landmarks(points[:count])).findings == []


@pytest.mark.parametrize("value", [0, -1, 999, -9999, -999 * 0.37])
def test_placeholders_become_missing(points, value):
    expected = points.copy()
    for index in ((0, 2), (3, 2), (3, 7)):
        points[index], expected[index] = value, np.nan
    points[3, 7, 0] *= -1  # as after a conversion from RAS to LPS
    inspection = inspect_specimens({}, create_landmarks(points))
    assert summarise_findings(inspection) == [("s0", "placeholder", True), ("s3", "placeholder", True)]
    np.testing.assert_array_equal(stack_points(inspection.landmarks), expected)


@pytest.mark.parametrize("index", [np.s_[:, 4], np.s_[:15, 4], np.s_[6, :]])
def test_placeholders_in_a_whole_row_or_column_become_missing(points, index):
    points[index] = 9999
    assert (np.isnan(stack_points(inspect_specimens({}, create_landmarks(points)).landmarks)) == (points == 9999)).all()


def test_true_landmark_at_the_origin_is_retained(points):
    points[4] -= points[4, 1].copy()
    assert inspect_specimens({}, create_landmarks(points)).findings == []
    points -= points[:, 1:2].copy()
    expected = points.copy()
    points[[2, 3], 1], points[[2, 3], 6] = expected[[2, 3], 6], expected[[2, 3], 1]
    np.testing.assert_array_equal(stack_points(inspect_specimens({}, create_landmarks(points)).landmarks), expected)


def test_every_swap_of_distinct_landmarks_is_undone(points):
    for first, second in zip(*np.triu_indices(10, 1), strict=True):
        if np.linalg.norm(points[1, first] - points[1, second]) > 0.5 * sm.Shape(points[1]).radius:
            swapped = points.copy()
            swapped[:2, [first, second]] = points[:2, [second, first]]
            inspection = inspect_specimens({}, create_landmarks(swapped))
            assert summarise_findings(inspection) == [("s0", "swapped labels", True), ("s1", "swapped labels", True)]
            np.testing.assert_array_equal(stack_points(inspection.landmarks), points)


def test_swap_that_another_swap_explains_equally_is_a_problem(rng):
    points = np.array([[1.0, 0], [0.7, 1], [-1, 0], [-0.7, -1]]) + 5 + 0.01 * rng.normal(size=(10, 4, 2))
    points[0, [0, 2]] = points[0, [2, 0]]  # in a parallelogram, equivalent to a rotation and a swap of 1 and 3
    assert summarise_findings(inspect_specimens({}, create_landmarks(points))) == [("s0", "swapped labels", False)]


def test_far_landmark_and_shuffled_landmarks_are_problems(points):
    points[2, 5, 0] += 6 * sm.Shape(points[2]).radius
    points[7] = points[7, [3, 8, 0, 6, 9, 1, 4, 2, 5, 7]]
    inspection = inspect_specimens({}, create_landmarks(points))
    assert summarise_findings(inspection) == [("s2", "far point", False), ("s7", "point order", False)]
    assert "landmark f is" in inspection.findings[0].message


def test_corresponding_points_are_repaired_like_landmarks(points):
    corrupted = points.copy()
    corrupted[1, 4], corrupted[2, [0, 5]] = -999, points[2, [5, 0]]
    shapes = {f"s{index}": sm.Shape(row) for index, row in enumerate(corrupted)}
    inspection = inspect_specimens(shapes, {}, corresponded=True)
    assert summarise_findings(inspection) == [("s1", "placeholder", True), ("s2", "swapped labels", True)]
    np.testing.assert_allclose(stack_points(inspection.shapes), points, atol=0.2 * sm.Shape(points[1]).radius)


def test_findings_of_a_new_specimen_do_not_depend_on_its_batch(points):
    examples = sm.build_model(create_landmarks(points[:12]), pca=True).examples
    new = points[12:].copy()
    new[:6, [0, 5]] = new[:6, [5, 0]]  # the majority of the batch has the error
    new[6, 2] = 0
    batch = create_landmarks(new) | {"copy": sm.Landmarks(NAMES, new[7])}
    together = inspect_specimens({}, batch, examples=examples).findings
    separately = [
        finding for item in batch.items() for finding in inspect_specimens({}, dict([item]), examples=examples).findings
    ]
    assert sorted(together) == sorted(separately)
    assert sorted(finding.specimen_id for finding in together) == [f"s{index}" for index in range(7)]


def test_landmarks_on_outlines_use_the_outline_as_evidence(leaf):
    shapes = {f"s{index}": shape for index, shape in enumerate(leaf.sample(12, rng=0))}
    # Sliding along the outline makes the configurations so diverse that the Procrustes distance does not show a swap.
    indices = np.array([2, 14, 26, 38, 50]) + np.random.default_rng(0).integers(-4, 5, size=(12, 5))
    expected = np.array([shape.points[row] for shape, row in zip(shapes.values(), indices, strict=True)]) + 100
    shapes = {key: shape.with_points(shape.points + 100) for key, shape in shapes.items()}
    points = expected.copy()
    points[3, [1, 2]] = expected[3, [2, 1]]
    np.testing.assert_array_equal(stack_points(inspect_specimens(shapes, create_landmarks(points)).landmarks), expected)

    single = create_landmarks(expected[:, :1]) | {"s5": sm.Landmarks(("a",), [[0, 0]])}
    assert summarise_findings(inspect_specimens(shapes, single)) == [("s5", "placeholder", True)]


def test_landmarks_in_other_units_get_an_unknown_size(points):
    landmarks = {
        key: replace(value, points=value.points / sm.Shape(value.points).radius)
        for key, value in create_landmarks(points).items()
    }
    landmarks["s3"] = replace(landmarks["s3"], points=10 * landmarks["s3"].points)
    inspection = inspect_specimens({}, landmarks)
    assert summarise_findings(inspection) == [("s3", "units", True)]
    assert np.isnan(inspection.landmarks["s3"].unit_scale)


def test_baseline_landmark_of_the_examples_is_no_placeholder_in_a_new_specimen(points):
    points -= points[:, 1:2].copy()
    examples = sm.build_model(create_landmarks(points[:12]), pca=True).examples
    points[12, [0, *range(2, 10)]] += 0.5 * sm.Shape(points[12]).radius  # an unusual shape, with the same baseline
    assert inspect_specimens({}, create_landmarks(points[12:13]), examples=examples).findings == []
