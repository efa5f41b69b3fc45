from types import SimpleNamespace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.datasets.hands import hands
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.evaluation import completion
from shapemodel.fitting.bands import Band


def create_segment(length):
    return sm.Shape.curve(np.linspace([0, 0], [length, 0], 401), closed=False)


@pytest.mark.parametrize(("mean_length", "expected_coverages"), [(5, (1, 0.6)), (20, (0.55, 1))])
def test_each_coverage_direction_detects_one_kind_of_error(mean_length, expected_coverages):
    """The truth has length 10, and the band has half-width 1."""
    truth, band = create_segment(10), Band(create_segment(mean_length), np.ones(401), 0.9)
    posterior = SimpleNamespace(band=lambda level: band, converged=True, observed=truth.points[:2])
    result = completion._evaluate_completion(posterior, truth, truth, None)
    assert (result.coverage, result.truth_coverage) == pytest.approx(expected_coverages, abs=0.02)
    assert result.half_width == pytest.approx(100 / truth.radius)


def test_split_leaves_a_third_unobserved(rng):
    (mesh,), (hand,) = knobbed_surfaces(1).values(), hands(1, per_segment=2).values()
    angles = 2 * np.pi * np.arange(90) / 90
    circle = sm.Shape.curve(np.column_stack([np.cos(angles), np.sin(angles)]), closed=True)
    for shape in (mesh, circle, hand):
        split_shape = completion._split_surface if shape is mesh else completion._split_curve
        fractions = [part.measure / shape.measure for part in split_shape(shape, rng)]
        np.testing.assert_allclose(fractions, [2 / 3, 1 / 3], atol=0.02)
