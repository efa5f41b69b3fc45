"""The speed of fitting: beside other samplers on the same posteriors, and beside the baseline release.

The effective sample size (ESS) is the minimum over pose, noise and the first ten coefficients. Beside other samplers,
our time is that of `fit` without calibration or mirror images, so that the posterior is the same: search, warm-up,
draws and diagnostics. Their times exclude the search and compilation.
"""

import tempfile
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import emcee
import numpy as np
from measure import (
    IS_QUICK,
    get_public_data_path,
    measure_command,
    measure_script,
    measure_time,
    print_table,
    run_script,
)

import shapemodel as sm
from shapemodel.fitting.joint_density import JointDensity
from shapemodel.fitting.mode_search import refine_mode, search_modes
from shapemodel.fitting.prior import NOISE_FLOOR
from shapemodel.fitting.problem import build_problem
from shapemodel.geometry.polyline import interpolate_curve
from shapemodel.likelihoods.term import BindingContext
from shapemodel.parallel import limit_blas_threads
from shapemodel.sampling import RandomWalk, SamplerSettings, compute_diagnostics, metropolis_hastings

# Uses only names that both releases have. Prints, for each target: seconds, converged, flagged, and the error in radii.
FRAGMENT_SCRIPT = """
import json, sys, time, warnings
import numpy as np, scipy, shapemodel as sm
from shapemodel.geometry.polyline import resample
warnings.simplefilter("ignore")
source, count = sys.argv[1], int(sys.argv[2])
landmarks = None
if source == "Trilobites":
    shapes, landmarks = sm.datasets.load_trilobites()[:2]
else:
    shapes = sm.datasets.hands(40) if source == "Synthetic hands" else sm.read_shapes(source)
    shapes = dict(list(shapes.items())[:: max(len(shapes) // 40, 1)])
ids = list(shapes)
training_ids = ids[::3] if landmarks else [key for index, key in enumerate(ids) if index % 4]
target_ids = ids[1::6] if landmarks else ids[::4]
landmarks = landmarks and {key: landmarks[key] for key in training_ids}
model, rows = sm.build_model({key: shapes[key] for key in training_ids}, landmarks=landmarks, rng=0), []
for index, truth in enumerate(shapes[key] for key in target_ids[:count]):
    if truth.kind == "surface":
        heights = (-1) ** index * (truth.points - truth.centroid) @ np.linalg.eigh(np.cov(truth.points.T))[1][:, -1]
        is_retained = heights < heights.min() + 0.6 * np.ptp(heights)
        fragment = sm.Shape(truth.points, truth.cells[is_retained[truth.cells].all(axis=1)])
    else:
        truth = resample(truth, 300)
        start = int(0.618 * index % 1 * (300 if truth.closed else 100))
        fragment = np.roll(truth.points, -start, axis=0)[:200]
    if index == 0:
        sm.fit(model, sm.PointLikelihood(fragment), budget=8, rng=0).band()
    start_time = time.process_time()
    posterior = sm.fit(model, sm.PointLikelihood(fragment), rng=index)
    band = posterior.band()
    seconds = time.process_time() - start_time
    error = scipy.spatial.KDTree(truth.points).query(band.centre.points)[0].mean() / truth.radius
    rows.append([seconds, bool(posterior.converged), bool(posterior.poor or posterior.ambiguous), float(error)])
print(json.dumps(rows))
"""
WRONG_FIT_ERROR = 0.1  # in radii, over the whole shape: a fit this far off is in a wrong mode


def build_density(model, observation):
    """Return the joint density that `fit` samples, and its Laplace approximation."""
    context = BindingContext(None, None, np.random.default_rng(0))
    problem, placements = build_problem(model, sm.Product(observation), sm.Prior(), context)
    candidate = search_modes(problem, placements)[0][0]
    problem = problem.approximate_locally(candidate)
    candidate = refine_mode(problem, candidate)
    density = JointDensity.around(problem, candidate)
    return density, density.fit_gaussian(candidate)


def measure_processor_time(function):
    return measure_time(function, clock=time.process_time)


def run_fit(model, observation):
    """Return the seconds and the diagnostics of `fit`, as the other samplers do."""
    seconds, posterior = measure_processor_time(lambda: sm.fit(model, observation, mirror=False, widen=False, rng=0))
    return seconds, posterior.ess, posterior.r_hat


def diagnose_states(density, seconds, states):
    diagnostics = compute_diagnostics(density.space.select_monitored(states))
    return seconds, diagnostics.ess, diagnostics.r_hat


def run_stretch_move(model, observation):
    density, gaussian = build_density(model, observation)
    starts = gaussian.unwhiten(
        np.random.default_rng(0).standard_normal((2 * density.space.size + 2, density.space.size))
    )
    sampler = emcee.EnsembleSampler(*starts.shape, density.log_density, vectorize=True)
    state = emcee.State(starts, random_state=np.random.RandomState(0).get_state())
    seconds, _ = measure_processor_time(lambda: sampler.run_mcmc(state, 60 if IS_QUICK else 300, thin_by=10))
    return diagnose_states(density, seconds, sampler.get_chain().swapaxes(0, 1))


def run_random_walk(model, observation):
    """A random walk on the general density, with the Gauss-Newton covariance and an acceptance rate tuned to 25%."""
    (density, gaussian), step_count = build_density(model, observation), 6000 if IS_QUICK else 30_000
    settings, monitor = SamplerSettings(8, (200, 400, 800, 400), step_count, step_count), density.space.select_monitored
    seconds, chains = measure_processor_time(
        lambda: metropolis_hastings(density.to_density(), gaussian, RandomWalk(), settings, rng=0, monitor=monitor)
    )
    return seconds, chains.diagnostics.ess, chains.diagnostics.r_hat


def run_nuts(model, observation):
    """NumPyro's NUTS with its defaults, on the density of 2D landmarks rewritten in JAX."""
    import jax
    import jax.numpy as jnp
    from numpyro.infer import MCMC, NUTS

    jax.config.update("jax_enable_x64", True)
    density, gaussian = build_density(model, observation)
    space, problem, (term,) = density.space, density.problem, density.problem.terms
    mean, factor = (problem.process.mean - space.pivot) @ [1, 1j], [1, 1j] @ problem.process.factor
    observed = space.base.inverse()(term.observed_points) @ [1, 1j]

    def compute_potential(state):
        similarity, translation = 1 + state[0] + 1j * state[1], problem.radius * (state[2] + 1j * state[3])
        scale, coefficients = space.base.scale / jnp.abs(similarity), state[4:-1]
        residuals = space.base.scale * ((mean + factor @ coefficients - translation) / similarity - observed)
        variance = problem.noise[0] ** 2 * (jnp.exp(2 * state[-1]) + NOISE_FLOOR**2)
        variance += scale**2 * term.noise_model.residual_variance
        data_cost = (residuals * residuals.conj()).real.sum() / variance / 2 + len(observed) * jnp.log(variance)
        prior_cost = (coefficients @ coefficients + jnp.log(scale / problem.scale) ** 2 + (state[-1] / 1.5) ** 2) / 2
        return data_cost + prior_cost + 4 * jnp.log(jnp.abs(similarity))

    starts = gaussian.unwhiten(0.5 * np.random.default_rng(0).standard_normal((4, space.size)))
    potentials = [float(compute_potential(state)) for state in starts]
    assert np.ptp(density.log_density(starts) + potentials) < 1e-6, "the two posteriors differ"
    sampler = MCMC(NUTS(potential_fn=compute_potential), num_warmup=500, num_samples=1000, progress_bar=False)

    @jax.jit
    def run_chain(key, start):
        sampler.run(key, init_params=start)
        return sampler.get_samples()

    np.asarray(run_chain(jax.random.key(9), starts[0]))
    seconds, states = measure_processor_time(
        lambda: np.array([run_chain(jax.random.key(index), start) for index, start in enumerate(starts)])
    )
    return diagnose_states(density, seconds, states)


def compare_samplers(title, model, observations, samplers):
    def generate_rows():
        rates = []
        for name, sampler in {"shapemodel": run_fit, **samplers}.items():
            seconds, ess, r_hat = np.transpose([sampler(model, observation) for observation in observations])
            rates.append(float(np.exp(np.log(ess / seconds).mean())))
            yield name, float(np.median(seconds)), f"{r_hat.max():.3f}", rates[-1], rates[0] / rates[-1]

    run_fit(model, observations[0])
    print_table(title, ["Sampler", "Processor seconds", "Worst R-hat", "ESS a second", "Speed-up"], generate_rows())


def compare_fragment_fits(title, source):
    """Return the table row of one data set. The baseline is slow, so the speed-up is on the first few targets."""
    seconds, converged, flagged, errors = np.transpose(run_script(FRAGMENT_SCRIPT, source, 3 if IS_QUICK else 50))
    baseline_seconds = np.transpose(run_script(FRAGMENT_SCRIPT, source, 1 if IS_QUICK else 3, baseline=True))[0]
    speed_up = float(np.median(baseline_seconds / seconds[: len(baseline_seconds)]))
    wrong_count = int(((errors > WRONG_FIT_ERROR) & (converged > flagged)).sum())
    return title, len(seconds), float(np.median(seconds)), float(seconds.max()), speed_up, converged.mean(), wrong_count


def compare_landmark_commands(landmarks):
    """Print the cost of `fit --landmarks`: for one target, and for each further one."""
    ids, target_count = list(landmarks), 20 if IS_QUICK else 100
    with tempfile.TemporaryDirectory() as directory:
        shapes, paths = (
            sm.datasets.load_trilobites().shapes,
            {n: Path(directory, f"{n}.csv") for n in (1, 1 + target_count)},
        )
        sm.write_shapes(Path(directory, "outlines"), {key: shapes[key] for key in ids[::10]})
        sm.write_landmarks(Path(directory, "examples.csv"), {key: landmarks[key] for key in ids[::10]})
        for count, path in paths.items():
            sm.write_landmarks(path, {key: landmarks[key] for key in ids[1::2][:count]})
        inputs = [Path(directory, "outlines"), "--landmarks", Path(directory, "examples.csv")]
        for baseline in (True, False):
            measure_command("build", *inputs, "-o", Path(directory, f"{baseline}.npz"), baseline=baseline)

        def measure_fit(baseline, count, repeat):
            arguments = Path(directory, f"{baseline}.npz"), "--landmarks", paths[count]
            output = Path(directory, f"{baseline}-{count}-{repeat}")
            return measure_command("fit", *arguments, "-o", output, baseline=baseline).processor_seconds

        # The minimum of alternating runs excludes compilation, and changes in the machine's load.
        seconds = [
            [[measure_fit(baseline, count, repeat) for count in paths] for baseline in (True, False)]
            for repeat in range(2 if IS_QUICK else 4)
        ]
    import_seconds = min(measure_script("import emcee").processor_seconds for _ in range(2))
    rows = [
        [single, single / import_seconds, target_count / (batch - single)]
        for single, batch in np.min(seconds, axis=0).tolist()
    ]
    header = ["Release", "Seconds, one target", "Ratio to import emcee", "Further targets a second", "Speed-up"]
    titled_rows = ([title, *row, row[2] / rows[0][2]] for title, row in zip(("Baseline", "Current"), rows, strict=True))
    print_table("shapemodel fit --landmarks", header, titled_rows)


def main():
    shapes, landmarks, *_ = sm.datasets.load_trilobites()
    training_ids, target_count = list(shapes)[:: 10 if IS_QUICK else 3], 1 if IS_QUICK else 3
    model = sm.build_model(
        {key: shapes[key] for key in training_ids}, landmarks={key: landmarks[key] for key in training_ids}
    )
    peers = {"emcee's stretch move": run_stretch_move}
    peers |= {"NumPyro's NUTS": run_nuts} if find_spec("numpyro") and not IS_QUICK else {}
    observations = [sm.LandmarkLikelihood(landmarks[key]) for key in list(shapes)[1::50][:target_count]]
    compare_samplers(f"Six landmarks of a trilobite, rank {model.rank}", model, observations, peers)

    hands = list(sm.datasets.hands(30 + target_count).values())
    fragments = [
        sm.PointLikelihood(interpolate_curve(hand, index / 9 + np.linspace(0, 2 / 3, 200)))
        for index, hand in enumerate(hands[30:])
    ]
    compare_samplers(
        "Two thirds of a synthetic hand", sm.build_model(hands[:30]), fragments, {"Random walk": run_random_walk}
    )

    sources = {"Synthetic hands": "Synthetic hands"}
    if not IS_QUICK:
        sources["Trilobites"] = "Trilobites"
        for name in ("hands/outlines", "bottles/outlines", "hearts/outlines", "femurs/meshes"):
            if path := get_public_data_path(name):
                sources[path.parent.name.title()] = path
    print_table(
        "A fragment: the whole of fit and its band, in processor time",
        ["Set", "Targets", "Median seconds", "Longest", "Speed-up", "Converged", "Wrong and unflagged"],
        (compare_fragment_fits(title, source) for title, source in sources.items()),
    )
    compare_landmark_commands(landmarks)


if __name__ == "__main__":
    with warnings.catch_warnings(), limit_blas_threads():
        warnings.simplefilter("ignore", sm.ShapeWarning)
        main()
