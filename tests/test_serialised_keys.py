"""The exact keys of every serialised output, which renaming a field in the source must not change."""

import csv
import json
from pathlib import Path

import pytest

import shapemodel as sm

VERSION_1_PATH = Path(__file__).parent / "io" / "fixtures" / "version_1.npz"


def read_header(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return next(csv.reader(file))


@pytest.fixture(scope="module")
def posterior():
    model = sm.load_model(VERSION_1_PATH)
    return sm.fit(model, sm.LandmarkLikelihood(model.landmarks), rng=0)


def test_info_json_keys(run):
    description = json.loads(run("info", VERSION_1_PATH, "--json").out)
    assert " ".join(description) == (
        "kind closed parts part_names dimension points radius rank share_kept landmarks examples keep_size tuning "
        "variances shares"
    )
    assert list(description["tuning"]) == ["inflation", "deviation", "length", "noise"]


def test_posterior_summary_keys(posterior):
    assert " ".join(posterior.summary()) == (
        "converged r_hat ess poor complaints ambiguous placement_weights widening noise scale rotation translation "
        "chains draws acceptance mirrored tail_ess divergences sliding_restricted"
    )


def test_arviz_variable_names(posterior):
    variables = posterior.to_arviz()["posterior"].data_vars
    assert list(variables) == ["rotation", "translation", "scale", "noise", "coefficients"]


def test_acceptance_keys_are_the_public_proposal_names(posterior):
    proposal = sm.sampling.Mixture(sm.sampling.RandomWalk("shape"), sm.sampling.Independence())
    with pytest.warns(sm.ConvergenceWarning):
        result = sm.fit(posterior.model, posterior.observation, proposal=proposal, budget=20, rng=0)
    assert list(result.summary()["acceptance"]) == ["RandomWalk(shape)", "Independence"]


def test_columns_of_the_table_of_tests(run, tmp_path):
    run("scores", VERSION_1_PATH, "--regress", "size", "-o", tmp_path / "scores.csv")
    assert " ".join(read_header(tmp_path / "scores-tests.csv")) == (
        "test first second r_squared f z p_value permutations units df ss ms"
    )
