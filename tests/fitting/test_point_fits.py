from dataclasses import replace

import numpy as np
import pytest

import shapemodel as sm
from shapemodel.fitting.prior import TYPICAL_NOISE
from shapemodel.geometry.polyline import interpolate_curve
from shapemodel.sampling import Hamiltonian
from shapemodel.spatial.closest_points import find_closest_points


def trace_curve(model, points, start, stop, count):
    return interpolate_curve(model.reference.with_points(points), np.linspace(start, stop, count))


def compute_error(posterior, points):
    """Return the mean distance from the true `points` to the posterior mean, in radii."""
    return find_closest_points(posterior.mean, points).distances.mean() / posterior.mean.radius


def fit_briefly(model, observation, **options):
    """Fit with a budget that cannot converge, for tests of the search alone."""
    with pytest.warns(sm.ConvergenceWarning):
        return sm.fit(model, observation, budget=20, rng=0, **options)


def cut_surface(model, points):
    is_retained = model.reference.points[:, 1] < 8
    return model.reference.with_points(points).select_vertices(np.flatnonzero(is_retained))


@pytest.mark.parametrize("form", ["forward", "backward", "shuffled", "outliers", "gap", "sparse"])
def test_fragment_in_any_pose_and_form_is_completed(leaf, rng, specimen, form):
    points, _ = specimen(leaf)
    trace, radius = trace_curve(leaf, points, 0.3, 1.0, 150), leaf.reference.with_points(points).radius
    outliers = trace.mean(axis=0) + radius * rng.uniform(-2, 2, size=(15, 2))
    observed = {
        "forward": trace,
        "backward": trace[::-1],
        "shuffled": rng.permutation(trace),
        "outliers": np.insert(trace, rng.integers(150, size=15), outliers, axis=0),
        "gap": np.delete(trace, slice(60, 85), axis=0),
        "sparse": trace[::6],
    }[form]
    posterior = sm.fit(leaf, sm.PointLikelihood(observed), rng=0)
    assert compute_error(posterior, points) < 0.02
    assert posterior.converged
    assert not posterior.poor
    assert not posterior.mirrored


def test_band_is_widest_at_unobserved_part_and_independent_of_trace_density(leaf, specimen):
    points, _ = specimen(leaf)
    coarse, fine = (
        sm.fit(leaf, sm.PointLikelihood(trace_curve(leaf, points, 0.4, 1.0, count)), rng=0).band().half_width
        for count in (100, 1000)
    )
    assert coarse[8:18].min() > 2 * coarse[34:58].max()
    assert fine.mean() == pytest.approx(coarse.mean(), rel=0.15)


@pytest.mark.parametrize("point_count", [8, 40])
@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")  # the chains are short, and some fits are ambiguous
def test_band_has_nominal_coverage_for_shapes_from_prior(leaf, rng, point_count):
    noise, pose, coverages = TYPICAL_NOISE * leaf.mean.radius, sm.Pose.identity(2), []
    deviation = np.sqrt(noise**2 + leaf.process.residual.mean())
    for truth in leaf.sample(20, rng):
        points = rng.normal(interpolate_curve(truth, rng.random() + np.linspace(0, 0.6, point_count)), deviation)
        posterior = sm.fit(leaf, sm.PointLikelihood(points, noise=noise), pose=pose, budget=40, rng=rng)
        band = posterior.band()
        coverages.append(find_closest_points(truth, band.centre.points).distances <= band.half_width)
        assert len(posterior.observed) <= point_count
    assert 0.84 < np.mean(coverages) < 0.96


def test_compiled_sampler_agrees_with_general_sampler(leaf, specimen):
    observation = sm.PointLikelihood(trace_curve(leaf, specimen(leaf)[0], 0.3, 1.0, 100))

    class Constant:  # a second term forces the general path
        def log_density(self, instances):
            return np.zeros(len(instances.points))

        def gradient(self, instances):
            return sm.Instances(*map(np.zeros_like, instances))

    compiled = sm.fit(leaf, observation, rng=0).chains
    general = sm.fit(leaf, [observation, Constant()], proposal=Hamiltonian(), rng=1).chains
    for first, second in [(compiled.coefficients, general.coefficients), (compiled.scale, general.scale)]:
        deviations = first.std(axis=(0, 1))
        assert np.abs((first.mean(axis=(0, 1)) - second.mean(axis=(0, 1))) / deviations).max() < 0.25
        np.testing.assert_allclose(second.std(axis=(0, 1)) / deviations, 1, atol=0.2)


def test_equally_probable_placements_are_retained_and_covered_by_band():
    # One corner of a square with a notch: the notch may be in either of the two unobserved sides.
    square = sm.Shape.curve([[0, 0], [4, 0], [4, 4], [3, 4], [2, 2], [1, 4], [0, 4]], closed=True)
    points = interpolate_curve(square, np.arange(100) / 100)
    model = sm.prior_model(points, sm.kernels.Gaussian(4, 0.05), rank=8, keep_size=True)
    corner = interpolate_curve(sm.Shape.curve([[0, 3], [0, 0], [3, 0]], closed=False), np.linspace(0, 1, 50))
    with pytest.warns(sm.ShapeWarning, match="placements are probable"):
        posterior = fit_briefly(model, sm.PointLikelihood(corner))
    assert posterior.ambiguous
    assert sum(mode.weight for mode in posterior.placements) == pytest.approx(1)
    assert posterior.band().half_width.max() > 0.5


def test_mirrored_fragment_is_reflected_unless_mirror_is_off(leaf, specimen):
    points = specimen(leaf)[0] * [-1, 1]
    observation = sm.PointLikelihood(trace_curve(leaf, points, 0.2, 1.0, 100))
    with pytest.warns(sm.ShapeWarning, match="mirror image"):
        posterior = sm.fit(leaf, observation, rng=0)
    assert posterior.summary()["mirrored"] is True
    assert posterior.pose.handedness == -1
    assert compute_error(posterior, points) < 0.02
    assert not fit_briefly(leaf, observation, mirror=False).mirrored


def test_mirrored_surface_has_outward_normals(pebble, specimen):
    points = specimen(pebble)[0] * [-1, 1, 1]
    with pytest.warns(sm.ShapeWarning, match="mirror image"):
        posterior = sm.fit(pebble, sm.PointLikelihood(pebble.reference.with_points(points), complete=True), rng=0)
    assert compute_error(posterior, points) < 0.01
    assert np.vecdot(posterior.mean.normals, posterior.mean.points - posterior.mean.centroid).mean() > 0


def test_complete_outline_and_one_landmark_combine(leaf, specimen):
    points, landmarks = specimen(leaf)
    outline = sm.PointLikelihood(np.roll(points, 9, axis=0), complete=True)
    posterior = fit_briefly(leaf, outline * sm.LandmarkLikelihood({"c": landmarks["c"]}))
    assert len(posterior.noise) == 2
    np.testing.assert_allclose(posterior.mean.points, points, atol=0.03 * posterior.mean.radius)


@pytest.mark.parametrize(("rigid", "is_mesh"), [(False, True), (True, False)])
def test_partial_surface_in_any_pose_is_completed(pebble, rng, specimen, rigid, is_mesh):
    model = replace(pebble, rigid=rigid)
    points, _ = specimen(model)
    part = cut_surface(model, points)
    posterior = sm.fit(model, sm.PointLikelihood(part if is_mesh else rng.permutation(part.points)), rng=0)
    assert posterior.converged
    assert compute_error(posterior, points) < 0.015


def test_surface_of_several_parts_is_completed_with_its_labels(pebble, specimen):
    small = pebble.reference.with_points(0.6 * pebble.reference.points + [0, 0, 2.5 * pebble.reference.radius])
    reference = sm.Shape.join({"large": pebble.reference, "small": small})
    model = sm.prior_model(reference, sm.kernels.Gaussian(30, 1.0), rank=12)
    points, _ = specimen(model)
    posterior = fit_briefly(model, sm.PointLikelihood(cut_surface(model, points)))
    assert posterior.mean.part_names == ("large", "small")
    assert compute_error(posterior, points) < 0.015


def test_curve_in_3d_is_completed(specimen):
    t = np.linspace(0, 1, 60)
    spiral = np.column_stack([(1 + 2 * t) * np.cos(7 * t), (1 + t) * np.sin(7 * t), 4 * t**2])
    model = sm.prior_model(spiral, sm.kernels.Gaussian(3, 0.1), rank=9, closed=False)
    points, _ = specimen(model)
    assert compute_error(fit_briefly(model, sm.PointLikelihood(points[:10:-1])), points) < 0.02


def test_fine_model_is_fitted_on_decimated_vertices(leaf, specimen):
    fine = leaf.with_reference(interpolate_curve(leaf.reference, np.arange(5000) / 5000))
    points, _ = specimen(fine)
    posterior = fit_briefly(fine, sm.PointLikelihood(points[:3500]))
    assert len(posterior.mean) == 5000
    assert compute_error(posterior, points) < 0.02


def test_trilobite_fragment_converges_without_spurious_spine():
    shapes, landmarks, *_ = sm.datasets.load_trilobites()
    ids, truth = list(shapes)[::6], list(shapes.values())[1]
    model = sm.build_model({key: shapes[key] for key in ids}, landmarks={key: landmarks[key] for key in ids})
    observation = sm.PointLikelihood(interpolate_curve(truth, np.linspace(0, 2 / 3, 200)))
    posterior = sm.fit(model, observation, widen=False, rng=0)
    assert posterior.converged
    for shape in (posterior.mean, posterior.most_probable):
        assert find_closest_points(truth, shape.points).distances.max() < 0.2 * truth.radius


@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")  # the chains are short
def test_larger_wrong_shape_that_follows_fine_detail_does_not_displace_right_one():
    shapes, landmarks, *_ = sm.datasets.load_trilobites()
    ids = list(shapes)
    model = sm.build_model({key: shapes[key] for key in ids[::3]}, landmarks={key: landmarks[key] for key in ids[::3]})
    for index, start in [(181, 0.16), (169, 0.216)]:
        truth = shapes[ids[index]]
        observation = sm.PointLikelihood(interpolate_curve(truth, start + np.arange(200) / 300))
        fitted = sm.fit(model, observation, budget=8, widen=False, rng=0).most_probable
        assert find_closest_points(truth, fitted.points).distances.mean() < 0.1 * truth.radius


def test_unusable_points_raise_input_error(leaf, pebble):
    with pytest.raises(sm.InputError, match="2D, but the model is 3D"):
        sm.fit(pebble, sm.PointLikelihood(leaf.reference))
    with pytest.raises(sm.InputError, match="at least 4 points to fix the pose; got 3"):
        sm.fit(leaf, sm.PointLikelihood(sm.Shape(leaf.reference.points[:3])))
    with pytest.raises(sm.InputError, match="at least 4 points to fix the pose; got 2"):
        sm.fit(leaf, sm.PointLikelihood(sm.Shape.curve(leaf.reference.points[[0, 20]], closed=False)))
    with pytest.raises(sm.InputError, match="not of landmarks"):
        sm.fit(leaf.marginal([1, 5, 9]), sm.PointLikelihood(leaf.reference))


def test_partial_femur_is_fitted_to_under_a_millimetre(real_data, random_pose):
    model = sm.load_model(real_data / "data/formats/h5/femur_gp_model_50-components.h5")
    femur = sm.read_shape(real_data / "data/formats/stl/femur_target.stl")
    heights = femur.points[:, np.ptp(femur.points, axis=0).argmax()]
    part = femur.select_vertices(np.flatnonzero(heights < heights.min() + np.ptp(heights) * 2 / 3))
    part = part.with_points(random_pose(3, scaling=False)(part.points))
    posterior = sm.fit(model, sm.PointLikelihood(part), rng=0)
    assert posterior.converged
    assert find_closest_points(posterior.mean, part.points).distances.mean() < 1


@pytest.mark.filterwarnings("ignore::shapemodel.ShapeWarning")
def test_misfits_are_flagged_and_independent_noise_is_not(leaf, rng):
    model = replace(leaf, process=replace(leaf.process, residual=0 * leaf.process.residual))

    def get_fit_warnings(points):
        posterior = sm.fit(model, sm.PointLikelihood(points, complete=True), budget=8, rng=0)
        return " ".join(posterior.summary()["complaints"])

    outline = sm.Shape.curve(interpolate_curve(leaf.mean, np.arange(60) / 60), closed=True)
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)[:, None]
    assert "systematically" in get_fit_warnings(
        outline.points + 0.04 * outline.radius * np.sin(8 * angles) * outline.normals
    )
    assert "not covered" in get_fit_warnings(outline.points[:35])
    assert get_fit_warnings((1 + 0.5 * np.cos(7 * angles)) * np.hstack([np.cos(angles), np.sin(angles)]))
    assert not get_fit_warnings(outline.points + 0.02 * outline.radius * rng.normal(size=(60, 2)))
