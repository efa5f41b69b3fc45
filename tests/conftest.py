import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy.stats import special_ortho_group

import shapemodel as sm
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.geometry.pose import Pose


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def random_pose(rng):
    """A factory of random poses, far from the identity."""

    def draw_pose(dimension, scaling=True):
        rotation = special_ortho_group.rvs(dimension, random_state=rng)
        return Pose(rotation, 50 * rng.normal(size=dimension), float(np.exp(rng.normal() * scaling)))

    return draw_pose


@pytest.fixture
def run(capsys):
    """A function that runs a command line in this process."""
    from shapemodel.cli.app import main

    def run_command(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_command


@pytest.fixture(scope="session")
def real_data():
    """The directory of public data sets (`data/`) and reference values (`reference/`), which are not bundled."""
    if "SHAPEMODEL_TEST_DATA" not in os.environ:
        pytest.skip("SHAPEMODEL_TEST_DATA is not set")
    return Path(os.environ["SHAPEMODEL_TEST_DATA"])


@pytest.fixture(scope="session")
def leaf():
    """A small model of a closed plane curve with no symmetry, with landmarks "a" to "f"."""
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    radii = 10 + 2.5 * np.cos(2 * angles) + 1.5 * np.sin(3 * angles) + np.cos(5 * angles + 1) + np.sin(4 * angles + 2)
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return sm.prior_model(
        points, sm.kernels.Gaussian(9, 0.7), rank=12, landmarks=dict(zip("abcdef", points[::11], strict=True))
    )


@pytest.fixture(scope="session")
def pebble():
    """A small model of a closed surface with no symmetry, with landmarks "a" to "h"."""
    (shape,) = knobbed_surfaces(1, resolution=300).values()
    return sm.prior_model(
        shape, sm.kernels.Gaussian(30, 1.5), rank=12, landmarks=dict(zip("abcdefgh", shape.points[::40], strict=True))
    )


@pytest.fixture
def specimen(rng, random_pose):
    """A function that draws a shape of a model in a random pose, and returns its points and its landmarks."""

    def draw_specimen(model, pose=None):
        pose = pose or random_pose(model.dimension, scaling=not model.rigid)
        sites = pose(model.process(rng.normal(size=model.rank)))
        return sites[: len(model.reference)], dict(zip(model.names, sites[len(model.reference) :], strict=True))

    return draw_specimen
