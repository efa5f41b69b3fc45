"""Whether the uncertainty is right: simulation-based calibration, and the coverage of bands on unseen shapes."""

import warnings
from functools import partial

import numpy as np
from measure import IS_QUICK, print_table
from scipy import stats

import shapemodel as sm
from shapemodel.calibration.band_cross_validation import OBSERVED_DISTANCE
from shapemodel.fitting.prior import compute_noise_multipliers
from shapemodel.geometry.polyline import interpolate_curve
from shapemodel.spatial.closest_points import find_closest_points

RNG = np.random.default_rng(0)
SCALE_SPREAD = 0.3


def draw_pose(dimension):
    rotation = stats.special_ortho_group.rvs(dimension, random_state=RNG)
    return sm.Pose(rotation, 100 * RNG.normal(size=dimension), float(np.exp(SCALE_SPREAD * RNG.normal())))


def observe_landmarks(model, sites, noise, scale):
    deviation = np.sqrt(noise**2 + scale**2 * model.process.residual[len(model.reference) :].mean())
    points = RNG.normal(sites[len(model.reference) :], deviation)
    return sm.LandmarkLikelihood(dict(zip(model.names, points, strict=True)))


def observe_points(count, model, sites, noise, scale):
    """Return `count` ordered, noisy points at random positions on two thirds of the curve."""
    parameters = RNG.random() + np.sort(RNG.uniform(0, 2 / 3, count))
    points = interpolate_curve(model.reference.with_points(sites[: len(model.reference)]), parameters)
    deviation = np.sqrt(noise**2 + scale**2 * model.process.residual[: len(model.reference)].mean())
    return sm.PointLikelihood(RNG.normal(points, deviation))


def observe_surface_points(count, model, sites, noise, scale):
    """Return `count` noisy points at random positions on the two thirds of the surface at one end of a random axis."""
    surface = model.reference.with_points(sites[: len(model.reference)])
    cells = surface.cells[RNG.choice(len(surface.cells), count * 3 // 2, p=surface.cell_measures / surface.measure)]
    points = np.einsum("mk,mkd->md", RNG.dirichlet(np.ones(3), len(cells)), surface.points[cells])
    points = points[np.argsort(points @ RNG.normal(size=3))[:count]]
    deviation = np.sqrt(noise**2 + scale**2 * model.process.residual[: len(model.reference)].mean())
    return sm.PointLikelihood(sm.Shape(RNG.normal(points, deviation)))


def compute_ranks(model, observe, relative_noise, is_pose_known):
    """Draw a truth from a fixed prior, observe it, and return the ranks of its parameters among the posterior's."""
    prior = sm.Prior(1.0, SCALE_SPREAD, relative_noise * model.mean.radius, 0.7)
    pose, coefficients = draw_pose(model.dimension), RNG.normal(size=model.rank)
    noise = prior.noise * compute_noise_multipliers(prior.noise_spread * RNG.normal())
    observation = observe(model, pose(model.process(coefficients)), noise, pose.scale)
    known_pose = pose if is_pose_known else None
    posterior = sm.fit(model, observation, pose=known_pose, prior=prior, mirror=False, widen=False, budget=250, rng=RNG)
    ranks = [
        [
            (mode.chains.rotation[..., 0, 1] < pose.rotation[0, 1]).mean(),
            (mode.chains.translation[..., 0] < pose.translation[0]).mean(),
            (mode.chains.scale < pose.scale).mean(),
            (mode.chains.noise < noise).mean(),
            *(mode.chains.coefficients[..., [0, 9]] < coefficients[[0, 9]]).mean(axis=(0, 1)),
        ]
        for mode in posterior.placements
    ]
    return np.average(ranks, axis=0, weights=[mode.weight for mode in posterior.placements])


def compute_uniformity_p_values(trial_count, model, observe, relative_noise, is_pose_known=False):
    ranks = np.transpose([compute_ranks(model, observe, relative_noise, is_pose_known) for _ in range(trial_count)])
    p_values = [float(stats.kstest(column, "uniform").pvalue) for column in ranks]
    return [trial_count, *(["known"] * 3 if is_pose_known else p_values[:3]), *p_values[3:]]


def trace_fragment(shape):
    return sm.PointLikelihood(interpolate_curve(shape, RNG.random() + np.linspace(0, 2 / 3, 200)))


def evaluate_bands(model, cases):
    """Return the count, the error and half-width in % of the radius, the coverage and the converged fraction."""
    rows = []
    for truth, observation in cases:
        posterior = sm.fit(model, observation, rng=RNG)
        band = posterior.band(0.9)
        errors, weights = find_closest_points(truth, band.centre.points).distances, band.centre.weights
        if isinstance(observation, sm.PointLikelihood):
            distances = find_closest_points(observation.shape, band.centre.points).distances
            weights = weights * (distances > OBSERVED_DISTANCE * truth.radius)
        values = [100 * errors / truth.radius, 100 * band.half_width / truth.radius, errors <= band.half_width]
        rows.append([*np.average(values, axis=1, weights=weights), posterior.converged])
    return [len(rows), *np.mean(rows, axis=0).tolist()]


def main():
    shapes, landmarks, *_ = sm.datasets.load_trilobites()
    divisor = 10 if IS_QUICK else 1
    training_ids, target_ids = list(shapes)[: 200 : 4 if IS_QUICK else 1], list(shapes)[200::divisor]
    model = sm.build_model(
        {key: shapes[key] for key in training_ids}, landmarks={key: landmarks[key] for key in training_ids}
    )
    (surface,), (hand,) = sm.datasets.knobbed_surfaces(1).values(), sm.datasets.hands(1).values()
    surface_model = sm.prior_model(surface, rank=60, landmarks=surface.points[::125])
    outline = sm.Shape.curve(hand.points, closed=True)
    hand_model = sm.prior_model(outline, sm.kernels.Gaussian(0.6 * outline.radius, 0.05 * outline.radius))
    simulations = {
        "Six landmarks of a trilobite": (400 // divisor, model, observe_landmarks, 0.02),
        "Landmarks on a surface": (400 // divisor, surface_model, observe_landmarks, 0.02),
        "A fragment of 120 points": (100 // divisor, hand_model, partial(observe_points, 120), 0.005),
        "A fragment of 40 points": (100 // divisor, hand_model, partial(observe_points, 40), 0.01),
        "150 points on a surface": (100 // divisor, surface_model, partial(observe_surface_points, 150), 0.01),
        "Twelve points": (100 // divisor, hand_model, partial(observe_points, 12), 0.01),
        "Eight points": (100 // divisor, hand_model, partial(observe_points, 8), 0.01, True),
    }
    print_table(
        "Simulation-based calibration: p of the Kolmogorov–Smirnov test for uniform ranks",
        ["Observation", "Trials", "Rotation", "Translation", "Scale", "Noise", "Mode 1", "Mode 10"],
        ([title, *compute_uniformity_p_values(*arguments)] for title, arguments in simulations.items()),
    )

    draws = [shape.with_points(draw_pose(2)(shape.points)) for shape in hand_model.sample(40 // divisor, RNG)]
    trilobites = [shapes[key] for key in target_ids[:: 5 if IS_QUICK else 4]]
    experiments = {
        "Drawn from a prior, two thirds of the outline": (hand_model, [(x, trace_fragment(x)) for x in draws]),
        "New trilobites, six landmarks": (
            model,
            [(shapes[x], sm.LandmarkLikelihood(landmarks[x])) for x in target_ids],
        ),
        "New trilobites, two thirds of the outline": (model, [(x, trace_fragment(x)) for x in trilobites]),
    }
    print_table(
        "The 90% band on the unobserved part; lengths in % of the radius",
        ["Targets", "Count", "Error", "Half-width", "Coverage", "Converged"],
        ([title, *evaluate_bands(*arguments)] for title, arguments in experiments.items()),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", sm.ShapeWarning)
    main()
