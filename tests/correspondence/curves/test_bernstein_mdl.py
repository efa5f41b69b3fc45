from math import comb

import numpy as np
import pytest
from scipy.integrate import quad_vec

import shapemodel as sm
from shapemodel.correspondence.curves import warps
from shapemodel.correspondence.curves.bernstein_mdl import PolynomialDescriptionLength
from shapemodel.correspondence.description_length import THODBERG_THRESHOLD_SD
from shapemodel.datasets.bumps import bumps
from shapemodel.geometry.splines import fit_tension_spline

SHAPE_COUNT, WEIGHT_COUNT = 4, 3


def create_reparameterisation(weights):
    """Equations 16 to 18."""
    t, degree = np.polynomial.Polynomial([0, 1]), len(weights) - 1
    slope = sum(w * comb(degree, k) * t**k * (1 - t) ** (degree - k) for k, w in enumerate(weights)) / sum(weights)
    return len(weights) * slope.integ()


def integrate(compute_integrand, tolerance=1e-11):
    return quad_vec(compute_integrand, 0, 1, epsabs=tolerance, epsrel=tolerance)[0]


@pytest.fixture
def splines(rng):
    """Nearly identical, so that there are eigenvalues on both sides of the threshold."""
    mean_nodes = rng.normal(size=(4, 2))
    noise_sds = np.array([0.3, 0.001, 0.001, 0.001])
    return [
        fit_tension_spline(np.linspace(0, 1, 4), mean_nodes + sd * rng.normal(size=(4, 2)), 2.0) for sd in noise_sds
    ]


@pytest.fixture
def weights(rng):
    return np.exp(np.array([[0.5], [0.3], [0.01], [0.01]]) * rng.normal(size=(SHAPE_COUNT, WEIGHT_COUNT)))


def compute_covariance(splines, weights):
    """Equations 4 to 6, by adaptive quadrature; and the function V."""
    polynomials = list(map(create_reparameterisation, weights))

    def compute_deviations(t):
        shapes = np.array([spline(warp(t)) for spline, warp in zip(splines, polynomials, strict=True)])
        return shapes - shapes.mean(axis=0)

    return integrate(lambda t: compute_deviations(t) @ compute_deviations(t).T), compute_deviations


@pytest.mark.parametrize("count", [2, 3, 8, 16])
def test_the_warps_are_integrals_of_bernstein_polynomials(rng, count):
    weights, parameters = rng.random(count), np.linspace(0, 1, 11)
    np.testing.assert_allclose(
        warps.create_bernstein_warps(count)(np.log(weights), parameters),
        create_reparameterisation(weights)(parameters),
        atol=1e-8,
    )


def test_the_exact_integrals_agree_with_adaptive_quadrature(splines, weights):
    exact = PolynomialDescriptionLength([splines], WEIGHT_COUNT).compute_covariance(np.log(weights)[None])
    np.testing.assert_allclose(exact, compute_covariance(splines, weights)[0], atol=1e-10)


def test_the_length_and_its_gradient_are_equations_10_and_12_to_15(splines, weights):
    matrix, compute_deviations = compute_covariance(splines, weights)
    (eigenvalues, e), threshold, n = np.linalg.eigh(matrix), SHAPE_COUNT * THODBERG_THRESHOLD_SD**2, SHAPE_COUNT
    assert eigenvalues[1] < threshold < eigenvalues[-1]
    length = sum(1 + np.log(value / threshold) if value >= threshold else value / threshold for value in eigenvalues)

    wrt_eigenvalues = np.array([1 / value if value >= threshold else 1 / threshold for value in eigenvalues])
    wrt_matrix = np.array([[e[i, s] * e[j, s] for i in range(n) for j in range(n)] for s in range(n)])
    columns = []
    for s, k in np.ndindex(n, WEIGHT_COUNT):
        warp, delta = create_reparameterisation(weights[s]), np.eye(n)[s]
        wrt_weight = (create_reparameterisation(np.eye(WEIGHT_COUNT)[k]) - warp) / weights[s].sum()

        def compute_integrand(t, s=s, warp=warp, wrt_weight=wrt_weight, delta=delta):
            products = compute_deviations(t) @ splines[s](warp(t), 1) * wrt_weight(t)
            return (np.outer(delta * n - 1, products) + np.outer(products, delta * n - 1)).ravel() / n

        columns.append(integrate(compute_integrand, 1e-8))
    gradient = wrt_eigenvalues @ wrt_matrix @ np.transpose(columns)

    objective, log_weights = PolynomialDescriptionLength([splines], WEIGHT_COUNT), np.log(weights)[None]
    assert objective(log_weights) == pytest.approx(length, rel=1e-7)
    np.testing.assert_allclose(
        (objective.compute_gradient(log_weights) / weights).ravel(), gradient, rtol=1e-5, atol=1e-6
    )


@pytest.mark.parametrize(("options", "min_ratio"), [({"method": "bernstein", "weights": 2}, 0.97), ({}, 0.99)])
def test_one_mode_explains_the_bumps(options, min_ratio):
    result = sm.correspond(bumps(), **options)
    variances = np.linalg.svd((result.aligned.points - result.aligned.mean.points).reshape(10, -1))[1] ** 2
    assert variances[0] / variances.sum() >= min_ratio
    assert result.quality["description_length"].sum() == pytest.approx(result.description_lengths[-1])


@pytest.mark.parametrize("options", [{"optimiser": "nelder-mead"}, {"optimiser": "l-bfgs"}, {"bracket": True}])
def test_every_optimiser_reaches_the_minimum_of_conjugate_gradients(options):
    histories = [sm.correspond(bumps(3), method="bernstein", weights=2, **o).description_lengths for o in ({}, options)]
    assert histories[1][-1] == pytest.approx(histories[0][-1], abs=1e-3)
    assert histories[0][-1] < histories[0][0] - 0.5
    if "bracket" in options:
        assert histories[1][0] < histories[0][0] - 0.5


def test_bernstein_warps_match_closed_curves_in_any_pose(
    create_blobs, randomise_curve, random_pose, compute_transfer_errors
):
    shapes = create_blobs(5)
    poses = {name: random_pose(2) for name in shapes}
    result = sm.correspond(
        {name: randomise_curve(shapes[name], poses[name]) for name in shapes}, method="bernstein", weights=3
    )
    assert (
        compute_transfer_errors(result, {name: poses[name](shapes[name].points[::10]) for name in shapes}).max() < 0.1
    )
