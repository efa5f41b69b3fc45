import numpy as np
import pytest

import shapemodel as sm
from shapemodel.correspondence.curves.arc_length_sampling import tabulate_curves
from shapemodel.correspondence.curves.reflection_detection import detect_minority_handedness
from shapemodel.correspondence.curves.training_set import TrainingSet
from shapemodel.datasets import bumps, hands
from shapemodel.geometry.polyline import project_onto_curve


def reflect(shape):
    return shape.with_points(sm.Pose.reflection(shape.dimension)(shape.points))


def detect(shapes):
    curves = list(shapes)
    (table,) = tabulate_curves(
        [[curve] for curve in curves], np.empty((len(curves), 0, curves[0].dimension)), keep_start=False
    )
    return detect_minority_handedness(table)


@pytest.mark.parametrize("count", [3, 4, 5, 9, 50])
@pytest.mark.parametrize("kind", ["open", "closed", "closed 3D"])
def test_the_minority_handedness_is_detected_in_sets_of_any_size(create_blobs, randomise_curve, kind, count):
    shapes = hands(count) if kind == "open" else create_blobs(count, 2 if kind == "closed" else 3)
    expected = np.arange(count) % 3 == 1
    curves = (
        reflect(shape) if is_mirrored else shape for shape, is_mirrored in zip(shapes.values(), expected, strict=True)
    )
    np.testing.assert_array_equal(detect(map(randomise_curve, curves)), expected)


@pytest.mark.parametrize("count", [2, 3, 5, 9, 30])
def test_random_asymmetry_is_not_reflected(create_ellipses, count):
    for noise in (0.003, 0.01, 0.02, 0.03):
        assert not detect(create_ellipses(count, noise).values()).any()


@pytest.mark.parametrize("count", [5, 10, 30])
def test_asymmetry_that_varies_continuously_through_zero_is_not_reflected(count):
    assert not detect(bumps(count).values()).any()


def test_a_mirror_image_is_reflected_by_default_and_only_listed_otherwise(compute_variance_ratios):
    shapes = hands(6)
    mixed = shapes | {"hand3": reflect(shapes["hand3"])}
    with pytest.warns(sm.ShapeWarning, match="mirror images, reflected: hand3"):
        result = sm.correspond(mixed)
    with pytest.warns(sm.ShapeWarning, match=r"not reflected \(--no-mirror\): hand3"):
        unreflected = sm.correspond(mixed, mirror=False)
    assert unreflected.mirror_images == result.mirror_images == ("hand3",)
    assert not unreflected.aligned.mirrored.any()
    expected = compute_variance_ratios(sm.correspond(shapes))
    np.testing.assert_allclose(compute_variance_ratios(result), expected, atol=0.01)
    assert project_onto_curve(mixed["hand3"], result.aligned.originals()["hand3"].points)[1].max() < 1e-9


def test_a_new_mirror_image_is_reflected():
    shapes = hands(4)
    aligned = sm.correspond(shapes).aligned
    with pytest.warns(sm.ShapeWarning, match="reflected: left"):
        matched = sm.correspond_to(aligned, {"left": reflect(shapes["hand0"])}).aligned
    np.testing.assert_allclose(matched.points[0], aligned.points[0], atol=0.05 * aligned.mean.radius)


def test_a_symmetric_training_set_is_achiral_wherever_its_points_start():
    shapes = list(sm.datasets.load_trilobites().shapes.values())[:12]
    shifted = [shape.with_points(np.roll(shape.points, len(shape) // 4, axis=0)) for shape in shapes]
    assert TrainingSet.from_aligned(sm.correspond(shifted, keep_start=True).aligned, None).chiral_examples is None
