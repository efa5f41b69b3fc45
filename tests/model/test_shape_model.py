import numpy as np
import pytest
import trimesh
from scipy import stats

import shapemodel as sm
from shapemodel.alignment.aligned_set import align_specimens
from shapemodel.alignment.tangent_space import project_to_tangent_space
from shapemodel.kernels import Gaussian, Matern, anisotropic
from shapemodel.model.pca import compute_principal_variances, principal_components

KERNEL = anisotropic(Matern(1.5, 0.2), [1, 2], [[1, 1], [1, -1]])
ANGLES = np.linspace(0, 1, 16, endpoint=False) ** 1.3 * 2 * np.pi
OVAL = sm.Shape.curve(np.column_stack([2 * np.cos(ANGLES), np.sin(ANGLES)]), closed=True)


@pytest.fixture
def model():
    return sm.prior_model(OVAL, KERNEL, share=1, mean=[1, 0], landmarks={"tip": OVAL.points[3]})


def compute_covariance(model):
    factor = model.process.factor[: len(model.reference)].reshape(-1, model.rank)
    return factor @ factor.T


def compute_dense_matrix(kernel, points):
    return kernel(points, points).transpose(0, 2, 1, 3).reshape(points.size, -1)


def is_orthonormal(model):
    gram = np.einsum("n,ndr,nds->rs", model.reference.weights, model.basis, model.basis)
    return np.allclose(gram, np.eye(model.rank), atol=1e-7) and (np.diff(model.variances) <= 0).all()


def test_samples_have_the_kernel_covariance_and_the_specified_mean(model):
    draws, expected = (
        np.array([shape.points.ravel() for shape in model.sample(20_000, rng=0)]),
        compute_dense_matrix(KERNEL, OVAL.points),
    )
    assert np.abs(np.cov(draws.T) - expected).max() < 0.04 * expected.max()
    assert np.allclose(draws.mean(axis=0), (OVAL.points + np.array([1, 0])).ravel(), atol=0.01)
    assert np.allclose(model.pointwise_variance, expected.diagonal().reshape(-1, 2).sum(axis=1))
    assert np.allclose(model.pointwise_covariance, KERNEL.diagonal(OVAL.points))


def test_coefficients_invert_instance_and_determine_log_density(model, rng):
    coefficients = rng.normal(size=model.rank)
    shape = model.instance(coefficients)
    assert np.allclose(model.coefficients(shape), coefficients)
    assert model.log_density(shape) == pytest.approx(stats.norm.logpdf(coefficients).sum())
    assert np.allclose(model.truncate(4).project(shape).points, model.instance(coefficients[:4]).points)


def test_posterior_matches_gaussian_process_regression(model, rng):
    indices, noise = np.array([0, 3, 9]), np.array([0.01, 0.1, 0.3])
    displacements, rows, prior = (
        rng.normal(size=(3, 2)),
        (2 * indices[:, None] + [0, 1]).ravel(),
        compute_dense_matrix(KERNEL, OVAL.points),
    )
    posterior = model.posterior(
        dict(zip([0, "tip", 9], model.mean.points[indices] + displacements, strict=True)), noise
    )
    gain = prior[:, rows] @ np.linalg.inv(prior[np.ix_(rows, rows)] + np.diag(noise.repeat(2) ** 2))
    assert np.allclose((posterior.mean.points - model.mean.points).ravel(), gain @ displacements.ravel())
    assert np.allclose(compute_covariance(posterior), prior - gain @ prior[rows])
    assert is_orthonormal(posterior)


def test_sequential_conditioning_equals_joint_conditioning(model, rng):
    observed = {point: model.mean.points[point] + rng.normal(size=2) for point in (1, 5, 12)}
    sequential = model = model.truncate(10)
    for point, position in observed.items():
        sequential = sequential.posterior({point: position})
    assert np.allclose(sequential.mean.points, model.posterior(observed).mean.points)
    assert np.allclose(compute_covariance(sequential), compute_covariance(model.posterior(observed)))


def test_noiseless_observation_is_exact_and_missing_observation_is_ignored(model):
    posterior = model.posterior({"tip": (3, 1), 8: (np.nan, np.nan)}, noise=0)
    assert np.allclose([shape.points[3] for shape in posterior.sample(5, rng=0)], (3, 1), atol=1e-5)
    assert np.allclose(compute_covariance(model.posterior({8: (np.nan, np.nan)})), compute_covariance(model))


def test_landmark_covariance_is_the_default_noise(model):
    landmarks = sm.Landmarks(("tip",), np.array([[3.0, 1.0]]), np.array([0.04 * np.eye(2)]))
    assert np.allclose(
        compute_covariance(model.posterior(landmarks)), compute_covariance(model.posterior({"tip": (3, 1)}, 0.2))
    )


def test_truncation_adds_discarded_variance_to_the_residual(model):
    truncated = model.truncate(6)
    assert np.allclose(truncated.pointwise_variance + 2 * truncated.process.residual[:16], model.pointwise_variance)
    assert truncated.share_kept == pytest.approx(model.variances[:6].sum() / model.variances.sum())


@pytest.mark.parametrize(
    ("points", "cell_count"),
    [([2, 3, 4], 2), ([14, 15, 0, 1], 3), ([0, 1, 14, 15], 2), (range(16), 16), ([9, 2, 3], 0)],
)
def test_marginal_has_the_covariance_and_segments_of_its_points(model, points, cell_count):
    marginal = model.marginal(points)
    assert np.allclose(compute_covariance(marginal), compute_dense_matrix(KERNEL, OVAL.points[points]))
    assert len(marginal.reference.cells) == cell_count
    assert is_orthonormal(marginal)
    assert np.allclose(marginal.landmarks["tip"], model.landmarks["tip"])


def test_with_kernel_adds_covariances_at_points_and_landmarks(model):
    combined = model.with_kernel(Gaussian(1, 0.3), share=1)
    added = np.kron(Gaussian(1, 0.3)(OVAL.points, OVAL.points), np.eye(2))
    assert np.allclose(compute_covariance(combined), compute_covariance(model) + added)
    assert np.allclose(combined.process.factor[-1], combined.process.factor[3], atol=1e-6)
    assert is_orthonormal(combined)


def test_new_reference_or_landmark_moves_with_the_closest_point(model):
    midpoint_weights = (np.eye(16) + np.roll(np.eye(16), 1, axis=1)) / 2
    resampled, interpolation = (
        model.with_reference(midpoint_weights @ OVAL.points),
        np.kron(midpoint_weights, np.eye(2)),
    )
    assert resampled.reference.closed
    assert np.allclose(resampled.mean.points, midpoint_weights @ model.mean.points)
    assert np.allclose(compute_covariance(resampled), interpolation @ compute_covariance(model) @ interpolation.T)
    with pytest.warns(sm.ShapeWarning, match="replace the model's landmarks of the same name: tip"):
        extended = model.with_landmarks({"side": OVAL.points[:2].mean(axis=0), "tip": OVAL.points[7]})
    sites = extended.process(np.ones(extended.rank))
    assert extended.names == ("side", "tip")
    assert np.allclose(sites[16:], [sites[:2].mean(axis=0), sites[7]])


def test_points_in_another_frame_give_an_error_or_a_warning(model):
    with pytest.raises(sm.InputError, match=r"reference: distant \(distance up to [\d.]+.*give them in the frame"):
        model.with_landmarks({"distant": (50, 50)})
    with pytest.warns(sm.ShapeWarning, match="same frame"):
        model.with_reference(10 * OVAL.points)


@pytest.mark.parametrize("count", [6, 50])
def test_principal_components_diagonalise_the_sample_covariance(rng, count):
    examples = align_specimens(
        list(map(str, range(count))), OVAL.points + 0.1 * rng.normal(size=(count, 16, 2)), OVAL.cells
    )
    coordinates = project_to_tangent_space(examples.points, examples.mean.points)
    pca, exact = principal_components(examples), np.linalg.eigvalsh(np.cov(coordinates.reshape(count, -1).T))
    assert np.allclose(compute_principal_variances(examples), exact[::-1][: count - 1])
    assert np.allclose(np.cov(pca.scores.T), np.diag(pca.variances))
    assert np.allclose(pca.mean + np.tensordot(pca.scores, pca.components, 1), coordinates)
    assert np.allclose(pca.compute_scores(examples.points), pca.scores)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.truncate(33), "33 modes were requested, but the model has 32"),
        (lambda model: model.truncate(0), "rank must be an integer of at least 1"),
        (lambda model: model.instance(np.zeros(40)), "has 32"),
        (lambda model: model.coefficients(np.zeros((5, 2))), r"shape \(16, 2\)"),
        (lambda model: model.posterior({"top": (0, 0)}), "nearest is 'tip'"),
        (lambda model: model.posterior({16: (0, 0)}), "from 0 to 15"),
        (lambda model: model.posterior(np.zeros((2, 2))), "mapping"),
        (lambda model: model.posterior({1: (0, 0, 0)}), "are 3D"),
        (lambda model: model.posterior({1: (0, 0)}, -1), "non-negative"),
        (lambda model: model.posterior({1: (0, 0)}, covariance=[[1, 2], [2, 1]]), "positive semi-definite"),
        (lambda model: model.marginal([1, 1]), "at most once"),
        (lambda model: model.with_landmarks({"a": (0, 0, 0)}), "are 3D"),
        (lambda model: model.sample(10**9), "limit"),
    ],
)
def test_invalid_arguments_raise_input_error(model, call, message):
    with pytest.raises(sm.InputError, match=message):
        call(model)


def create_two_part_surface(resolution):
    mesh = trimesh.creation.icosphere(resolution)
    sphere = sm.Shape(mesh.vertices, mesh.faces)
    return sm.Shape.join(
        [
            sphere.with_label(3, "head"),
            sphere.with_points(sphere.points + np.array([2.01, 0, 0])).with_label(5, "socket"),
        ]
    )


def test_every_operation_preserves_part_labels():
    reference = create_two_part_surface(1)
    samples = sm.prior_model(reference, Gaussian(1, 0.02), rank=9).sample(5, rng=0)
    model = sm.build_model(samples, corresponded=True, pca=True)
    subdivided = create_two_part_surface(2)
    subdivided = subdivided.with_points(subdivided.points + model.reference.centroid - subdivided.centroid)
    for derived in [
        model.posterior({0: model.mean.points[0]}),
        model.truncate(2),
        model.with_kernel(Gaussian(1), rank=3),
        model.with_landmarks({"a": model.mean.points[0]}),
        model.marginal(np.arange(len(reference))[::-1]),
        model.with_reference(subdivided),
        model.with_reference(sm.Shape(model.reference.points, model.reference.cells)),
    ]:
        for shape in (derived.instance([1]), *derived.sample(), derived.project(derived.mean), derived.examples.mean):
            assert (shape.part_labels.tolist(), shape.part_names) == ([3, 5], ("head", "socket"))
    assert model.marginal(reference.vertex_part_indices == 1).examples.mean.part_names == ("socket",)
    assert "2 parts (head: surface of 42 points, socket: surface of 42 points)" in str(model)


def test_new_reference_part_moves_with_the_part_of_the_same_name():
    reference = create_two_part_surface(1)
    model = sm.prior_model(reference, sm.kernels.Outer(lambda points: (points[:, :1] > 1.005) * [0, 0, 1.0]), rank=1)
    overlapping = reference.with_points(
        reference.points + 0.1 * (reference.vertex_part_indices == 0)[:, None] * [1, 0, 0]
    )
    np.testing.assert_allclose(
        model.with_reference(overlapping).pointwise_variance, reference.vertex_part_indices, atol=1e-9
    )
