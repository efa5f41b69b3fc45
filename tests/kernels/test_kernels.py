import numpy as np
import pytest
from scipy import special

from shapemodel import InputError, Shape, kernels
from shapemodel.kernels import BSpline, Gaussian, Kernel, Matern, Outer, expand, expand_scalar
from shapemodel.kernels.kernel import as_matrices


def compute_dense_matrix(kernel, x, y=None):
    y = x if y is None else y
    return as_matrices(kernel(x, y), x.shape[1]).transpose(0, 2, 1, 3).reshape(x.size, y.size)


def sample_kernel(rng, dimension, depth):
    """Return a random expression tree of this `depth`, over all composition rules and base kernels."""
    matrix, direction = rng.normal(size=(dimension, dimension)), rng.normal(size=dimension)
    if depth == 0:
        length = rng.uniform(0.3, 2)
        points = Shape(rng.normal(size=(9, dimension)))
        return rng.choice(
            [
                Gaussian(length, 2),
                Matern(length, 0.5, rng.choice([0.5, 1.5, 2.5])),
                BSpline(length),
                Outer(lambda x: np.sin(x @ matrix)),
                kernels.sample_covariance(rng.normal(size=(4, 9, dimension)), points),
            ]
        )
    first, second = (sample_kernel(rng, dimension, depth - 1) for _ in range(2))
    return rng.choice(
        [
            first + second,
            rng.uniform(0.1, 3) * first,
            first * second,
            first.transformed(matrix),
            first.composed(lambda x: np.tanh(x @ matrix)),
            kernels.multiscale(first, 2),
            kernels.anisotropic(first, np.abs(direction), matrix),
            kernels.mirror_symmetric(first, direction, matrix[0], rng.uniform()),
            kernels.spatially_varying(lambda x: special.expit(x @ direction), first, second),
        ]
    )


def create_circle(count, nonuniformity=0.0):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    angles += nonuniformity * np.sin(angles)
    return Shape.curve(np.column_stack([np.cos(angles), np.sin(angles)]), closed=True)


@pytest.mark.parametrize("dimension", [2, 3])
def test_composed_kernels_are_positive_semidefinite_and_equal_the_full_expansion(rng, dimension):
    for _ in range(60):
        kernel, points = sample_kernel(rng, dimension, rng.integers(1, 4)), rng.normal(size=(12, dimension))
        matrix = compute_dense_matrix(kernel, points)
        tolerance = 1e-9 * matrix.max()
        assert np.abs(matrix - matrix.T).max() < tolerance
        assert np.linalg.eigvalsh(matrix).min() > -tolerance
        diagonal = as_matrices(kernel.diagonal(points), dimension, 1)
        assert np.allclose(np.einsum("ndd->nd", diagonal).ravel(), matrix.diagonal())
        expansion = expand(kernel, points, share=1)
        for basis in (expansion.basis, expansion(points)):
            factor = basis.reshape(points.size, -1) * np.sqrt(expansion.variances)
            assert np.abs(factor @ factor.T - matrix).max() < 1e3 * tolerance


@pytest.mark.parametrize("smoothness", [0.5, 1.5, 2.5])
def test_matern_kernel_matches_the_bessel_formula(rng, smoothness):
    x, y = rng.normal(size=(2, 5, 3))
    distances = np.sqrt(2 * smoothness) * np.linalg.norm(x[:, None] - y, axis=2) / 0.7
    expected = (
        9
        * 2 ** (1 - smoothness)
        / special.gamma(smoothness)
        * distances**smoothness
        * special.kv(smoothness, distances)
    )
    assert np.allclose(Matern(0.7, 3, smoothness)(x, y), expected)


def test_composition_rules_match_the_formulas(rng):
    x, matrix = rng.normal(size=(6, 2)), rng.normal(size=(3, 2))
    first, second = Gaussian(1).transformed(matrix), Outer(np.sin)
    assert np.allclose(compute_dense_matrix(first, x), np.kron(Gaussian(1)(x, x), matrix.T @ matrix))
    assert np.allclose(compute_dense_matrix(second, x), np.outer(np.sin(x), np.sin(x)))
    assert np.allclose(
        compute_dense_matrix(first + second, x), compute_dense_matrix(first, x) + compute_dense_matrix(second, x)
    )
    assert np.allclose(
        compute_dense_matrix(first * second, x), compute_dense_matrix(first, x) * compute_dense_matrix(second, x)
    )
    assert np.allclose(compute_dense_matrix(np.float64(3) * second, x), 3 * compute_dense_matrix(second, x))
    assert np.allclose(second.transformed(matrix[:2])(x, x), matrix[:2].T @ second(x, x) @ matrix[:2])


def test_modes_of_a_symmetric_kernel_are_mirror_symmetric(rng):
    half = rng.normal(size=(20, 3))
    points = np.concatenate([half, half * [-1, 1, 1]]) + np.array([5, 0, 0])
    basis = expand(kernels.mirror_symmetric(Gaussian(1), [2, 0, 0], [5, 1, 1]), points, rank=10).basis
    assert np.allclose(basis[20:], basis[:20] * np.array([-1, 1, 1])[:, None])


def test_sample_covariance_matches_numpy_at_vertices_and_is_linear_between_them(rng):
    reference, examples = create_circle(8), rng.normal(size=(5, 8, 2))
    kernel = kernels.sample_covariance(examples, reference)
    assert np.allclose(compute_dense_matrix(kernel, reference.points), np.cov(examples.reshape(5, -1).T))
    midpoint = reference.points[:2].mean(axis=0, keepdims=True)
    assert np.allclose(compute_dense_matrix(kernel, midpoint), np.cov(examples[:, :2].mean(axis=1).T))


@pytest.mark.parametrize(("count", "nonuniformity"), [(300, 0.0), (5000, 0.0), (1000, 0.8)])
def test_eigenvalues_on_a_circle_are_bessel_functions_for_any_sampling(count, nonuniformity):
    shape = create_circle(count, nonuniformity)
    expected = special.ive([0, 1, 1, 2, 2, 3, 3, 4, 4], 1 / 0.5**2)
    assert np.allclose(expand_scalar(Gaussian(0.5), shape.points, shape.weights, rank=9).variances, expected, rtol=1e-4)
    assert np.allclose(expand(Gaussian(0.5), shape.points, shape.weights, rank=18).variances, expected.repeat(2), 1e-4)


def test_custom_brownian_motion_kernel_has_its_known_spectrum():
    class Brownian(Kernel):
        def __call__(self, x, y):
            return np.minimum(x[:, :1], y[:, 0])

    line = Shape.curve(np.linspace([0, 0], [1, 0], 1000), closed=False)
    variances = expand_scalar(Brownian(), line.points, line.weights, rank=40).variances[:5]
    assert np.allclose(variances, 1 / (np.pi * (np.arange(5) + 0.5)) ** 2, rtol=0.01)


@pytest.mark.parametrize(
    "kernel", [Matern(1), kernels.anisotropic(Gaussian(0.5), [1, 3]), kernels.mirror_symmetric(Gaussian(0.5), [1, 1])]
)
def test_expansion_is_orthonormal_nearly_optimal_and_retains_the_requested_variance(kernel):
    shape = create_circle(200, 0.5)
    expansion, roots = expand(kernel, shape.points, shape.weights, share=0.95), np.sqrt(shape.weights.repeat(2))
    exact = np.linalg.eigvalsh(compute_dense_matrix(kernel, shape.points) * np.outer(roots, roots))[::-1]
    basis = expansion.basis.reshape(400, -1) * roots[:, None]
    assert np.allclose(basis.T @ basis, np.eye(expansion.rank))
    assert expansion.share == pytest.approx(expansion.variances.sum() / exact.sum())
    assert expansion.share >= 0.95 > exact[: expansion.rank - 3].sum() / exact.sum()


def test_expansion_reproduces_the_kernel_at_other_points():
    new_points = 1.02 * create_circle(7).points
    expansion = expand(
        Gaussian(2), np.concatenate([create_circle(100).points, 1.1 * create_circle(100).points]), share=1 - 1e-9
    )
    factor = expansion(new_points).reshape(14, -1) * np.sqrt(expansion.variances)
    assert np.allclose(factor @ factor.T, compute_dense_matrix(Gaussian(2), new_points), atol=1e-6)


def test_expansion_is_invariant_to_translation_and_units():
    points = create_circle(150, 0.3).points
    expected = expand(Matern(0.5), points, rank=20).variances
    assert np.allclose(expand(Matern(0.5), points + 1e6, rank=20).variances, expected, rtol=1e-3)
    assert np.allclose(expand(Matern(0.5e-6, 1e-6), points * 1e-6, rank=20).variances * 1e12, expected, rtol=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("family", [Gaussian, Matern, BSpline])
@pytest.mark.parametrize("length", [1e-60, 1e60])
@pytest.mark.parametrize("deviation", [1e-60, 1e60])
def test_extreme_valid_parameters_give_a_finite_expansion(family, length, deviation):
    expansion = expand(family(length, deviation), create_circle(10).points)
    assert np.isfinite(expansion.basis).all()
    assert expansion.share >= 0.99


class Indefinite(Kernel):
    def __call__(self, x, y):
        return 1 - ((x[:, None] - y) ** 2).sum(axis=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda points: Gaussian(-1), "length must be a positive"),
        (lambda points: Gaussian(1e-300), "length must be a positive number from 1e-60"),
        (lambda points: BSpline(1, 1e200), "deviation must be a positive number from 1e-60 to 1e.60; got 1e.200"),
        (lambda points: kernels.multiscale(Gaussian(1), 10**6), "levels"),
        (lambda points: expand(Outer(np.sum), points), "function must return"),
        (lambda points: Matern(1, -1), "deviation must be a positive"),
        (lambda points: Matern(1, 1, 2), "smoothness"),
        (lambda points: -2 * Gaussian(1), "scale must be a positive"),
        (lambda points: kernels.anisotropic(Gaussian(1), [1, -1]), "non-negative"),
        (lambda points: expand(kernels.anisotropic(Gaussian(1), [1, 2, 3]), points), "wrong dimension"),
        (lambda points: expand(kernels.mirror_symmetric(Gaussian(1), [1, 0, 0]), points), "wrong dimension"),
        (lambda points: expand(Outer(np.sin) + Gaussian(1).transformed(np.eye(3)), points), "wrong dimension"),
        (lambda points: expand(Outer(np.sin).transformed(np.ones((3, 2))), points), "wrong dimension"),
        (lambda points: expand(Gaussian(1), points, rank=21), "rank must be an integer from 1 to 20; got 21"),
        (lambda points: expand(Gaussian(1), points, rank=0), "got 0"),
        (lambda points: expand(Gaussian(1), points, rank=2.5), "got 2.5"),
        (lambda points: expand(Gaussian(1), points, share=95), "at most 1"),
        (lambda points: expand(Indefinite(), points), "not positive semi-definite"),
        (lambda points: expand(Outer(np.zeros_like), points), "variance on these points"),
        (lambda points: expand_scalar(Outer(np.sin), points), "scalar"),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call(create_circle(10).points)
