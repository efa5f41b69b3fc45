import warnings

import numpy as np
import pytest

from shapemodel.errors import ShapeWarning
from shapemodel.geometry.polyline import (
    compute_arc_length_parameters,
    create_uniform_parameters,
    interpolate_curve,
    project_onto_curve,
)
from shapemodel.geometry.shape import Shape


@pytest.fixture
def ignore_shape_warnings():
    """Override the modules' filter, which turns every warning into an error."""
    warnings.simplefilter("ignore", ShapeWarning)


@pytest.fixture
def create_blobs():
    """Return a factory of asymmetric closed curves whose points correspond exactly by index."""

    def create(count, dimension=2, seed=0):
        t = 2 * np.pi * np.arange(200) / 200
        shapes = {}
        for index, (a, b, c) in enumerate(np.random.default_rng(seed).uniform(-1, 1, (count, 3))):
            lobes = [(0.9 + 0.15 * a, 0, 12), (0.45 + 0.1 * b, 1.5, 20), (-0.35, 3.0, 8)]
            radius = 1 + sum(height * np.exp(sharpness * (np.cos(t - phase) - 1)) for height, phase, sharpness in lobes)
            angle = t + 0.12 * c * np.sin(t)
            points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), 0.5 * np.sin(2 * t + 1)])
            shapes[f"blob{index}"] = Shape.curve(points[:, :dimension], True)
        return shapes

    return create


@pytest.fixture
def create_ellipses(rng):
    """Return a factory of ellipses that start at +x, with random radial harmonics of amplitude `noise`."""

    def create(count=10, noise=0.0):
        t = 2 * np.pi * np.arange(100) / 100
        shapes = {}
        for index, width in enumerate(rng.uniform(0.4, 0.6, count)):
            harmonics = np.cos(np.outer(t, np.arange(2, 7)) + rng.uniform(0, 2 * np.pi, 5))
            radius = 1 + noise * harmonics @ rng.normal(size=5)
            shapes[f"e{index}"] = Shape.curve(radius[:, None] * np.column_stack([np.cos(t), width * np.sin(t)]), True)
        return shapes

    return create


@pytest.fixture
def randomise_curve(rng, random_pose):
    """Return a function that gives a curve a random pose, start point, direction and point count."""

    def randomise(curve, pose=None):
        parameters = create_uniform_parameters(int(rng.integers(400, 600)), curve.closed) + curve.closed * rng.random()
        points = interpolate_curve(curve, parameters)[:: rng.choice([-1, 1])]
        return Shape.curve((pose or random_pose(curve.dimension))(points), curve.closed)

    return randomise


@pytest.fixture
def compute_transfer_errors():
    """Return a function for each specimen's mean distance, in radii, from landmarks to their mean parameter."""

    def compute(result, landmarks):
        curves = result.aligned.originals()
        knots = {name: compute_arc_length_parameters(curves[name]) for name in landmarks}
        grid = np.linspace(0, 1, len(result.aligned.cells) + 1)
        parameters = np.array(
            [np.interp(project_onto_curve(curves[name], landmarks[name])[0], knots[name], grid) for name in landmarks]
        )
        circular_mean = np.angle(np.exp(2j * np.pi * parameters).sum(axis=0)) / (2 * np.pi) % 1
        mean = circular_mean if result.aligned.mean.closed else parameters.mean(axis=0)
        errors = []
        for name, expected in landmarks.items():
            predicted = interpolate_curve(curves[name], np.interp(mean, grid, knots[name]))
            errors.append(np.linalg.norm(predicted - expected, axis=1).mean() / curves[name].radius)
        return np.array(errors)

    return compute


@pytest.fixture
def compute_variance_ratios():
    """Return a function for the variance ratios of a correspondence's principal components."""

    def compute(result):
        deviations = (result.aligned.points - result.aligned.mean.points).reshape(len(result.aligned), -1)
        variances = np.linalg.svdvals(deviations) ** 2
        return variances / variances.sum()

    return compute
