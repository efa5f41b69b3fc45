"""Agreement with values computed by Scalismo 0.92.1, which sums over vertices where this package averages."""

import json
from dataclasses import replace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.kernels import BSpline, Gaussian, expand, multiscale
from shapemodel.model.pca import principal_components

KERNEL = Gaussian(40 / np.sqrt(2), 5)


@pytest.fixture(scope="module")
def scalismo(real_data):
    return json.loads((real_data / "reference" / "scalismo_0.92.1.json").read_text())


@pytest.fixture
def points(scalismo):
    return np.array(scalismo["mesh"]["points"])


@pytest.fixture
def examples(scalismo):
    shapes = np.array(scalismo["training_points"])
    return sm.AlignedSet(tuple("abcdef"), shapes, np.empty((0, 1)), (sm.Pose.identity(3),) * 6, (), shapes[:, :0])


@pytest.mark.parametrize(
    ("key", "kernel"),
    [
        ("gaussian_sigma40_scale5", KERNEL),
        ("bspline_order3_scale_minus5", BSpline(32)),
        ("multiscale_bspline3_minus6_to_minus3", multiscale(BSpline(64, 64), 3)),
    ],
)
def test_kernels_match_scalismo(scalismo, points, key, kernel):
    first, second = np.transpose(scalismo["kernels"]["pairs"])
    assert np.allclose(kernel(points, points)[first, second], scalismo["kernels"][key], rtol=1e-12, atol=0)


def test_eigenvalues_match_scalismo(scalismo, points):
    values = scalismo["eigenvalues"]
    assert np.allclose(42 * expand(KERNEL, points, share=1).variances, values["cholesky_tol_1e-12"], 1e-9, 0)
    assert np.allclose(expand(KERNEL, points, share=1).variances[:12], values["nystrom_all_vertices_top12"], 1e-9, 0)
    coarse = expand(KERNEL, points, share=0.99)
    assert coarse.share >= 0.99
    assert coarse.rank <= len(values["cholesky_tol_0.01"])


@pytest.mark.parametrize("key", ["posterior_isotropic", "posterior_anisotropic"])
def test_posteriors_match_scalismo_on_and_off_the_mesh(scalismo, points, key):
    values, probe = scalismo[key], scalismo[key]["full_gp_probe"]
    prior = sm.prior_model(sm.Shape(points), KERNEL, share=1, landmarks={"probe": probe["point"]})
    observed = dict(zip(values["ids"], points[values["ids"]] + values["displacements"], strict=True))
    model = prior.posterior(observed, covariance=values["noise_covariance"])
    assert np.allclose(model.mean.points, values["mean_points"], 0, 1e-9)
    assert np.allclose(model.pointwise_covariance, values["vertex_covariances"], 0, 1e-9)
    assert np.allclose(42 * model.variances, values["eigenvalues"], 0, 1e-8)
    assert np.allclose(model.landmarks["probe"] - probe["point"], probe["mean_displacement"], 0, 1e-9)
    total_covariance = model.process.covariances[-1] + model.process.residual[-1] * np.eye(3)
    assert np.allclose(total_covariance, probe["covariance"], 0, 1e-9)


def test_pca_and_projection_match_scalismo(scalismo, points, examples):
    values, model = scalismo["pca"], sm.build_model(examples, pca=True)
    assert np.allclose(model.mean.points, values["mean_points"], 0, 1e-10)
    assert np.allclose(42 * model.variances, values["variances"][:5], 1e-10, 0)
    assert np.allclose(
        principal_components(replace(examples, keep_size=True)).variances, values["variances"][:5], 1e-10, 0
    )
    assert np.allclose(model.truncate(3).project(points).points, values["rank3_projection_of_reference"], 0, 1e-6)


def test_with_kernel_matches_scalismo(scalismo, points, examples):
    model = replace(sm.build_model(examples, pca=True), reference=sm.Shape(points)).with_kernel(KERNEL, share=1)
    assert np.allclose(42 * model.variances, scalismo["augment_pca_rank5_plus_gp_eigenvalues"][:126], 0, 1e-8)
