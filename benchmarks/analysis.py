"""The statistical tests: false-positive rates, speed and memory; and the accuracy of classification and landmarking.

Name sections to run only those: `python benchmarks/analysis.py speed`.
"""

import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import dendropy
import numpy as np
import scipy.stats
from measure import IS_QUICK, get_public_data_path, measure_command, measure_time, print_table

import shapemodel as sm
from shapemodel.alignment.aligned_set import align_specimens
from shapemodel.analysis.phylogeny import compute_tree_covariance
from shapemodel.analysis.scores import score_examples

NULL_SET_COUNT = 50 if IS_QUICK else 1000
NULL_SPECIMEN_COUNT = 32
GEOMORPH_SECONDS = {"anova": 19.8, "sliding": 2.4}  # geomorph 4.0.8 on one thread of the same kind of machine
HALF = np.array([[1.0, 0.2], [1.5, 1.0], [0.6, 2.1], [1.9, -0.7]])
SYMMETRIC_MEAN = np.vstack([HALF, HALF * [-1, 1], [[0, -1], [0, 3]]])
PAIRS = [(1, 5), (2, 6), (3, 7), (4, 8)]

measure_processor_time = partial(measure_time, clock=time.process_time)


def create_scores(points):
    return score_examples(align_specimens(list(map(str, range(len(points)))), points, sm.Shape(points[0]).cells))


def create_tree(tip_count, rng):
    """A random ultrametric tree with the tips 0, 1, …"""
    clades, height = [(str(index), 0.0) for index in range(tip_count)], 0.0
    while len(clades) > 1:
        height += rng.exponential(1 / len(clades))
        children = [clades.pop(rng.integers(len(clades))) for _ in range(2)]
        clades.append(("(" + ",".join(f"{text}:{height - depth}" for text, depth in children) + ")", height))
    return dendropy.Tree.get(data=clades[0][0] + ";", schema="newick")


def compute_null_p_values(rng):
    """The p-value of each kind of test on one simulated data set in which its null hypothesis holds."""
    count, options = NULL_SPECIMEN_COUNT, {"permutations": 199, "rng": rng}

    def sample_offsets(size=count, deviation=0.03):
        return deviation * rng.normal(size=(size, *SYMMETRIC_MEAN.shape))

    def fit_model(offsets, formula, table, **keywords):
        return sm.fit_linear_model(create_scores(SYMMETRIC_MEAN + offsets), formula, table, **keywords, **options)

    p_values, noise = {}, create_scores(SYMMETRIC_MEAN + sample_offsets())
    groups = np.repeat(list("pqr"), [6, 10, 16])
    table = {"g": groups, "h": np.resize(list("uv"), count), "x": (groups == "r") + rng.normal(size=count)}
    p_values["One factor"] = sm.compare_groups(noise, groups, **options).p_value
    p_values["Regression"] = sm.regress(noise, table["x"], **options).p_value

    offsets = sample_offsets() + (groups == "r")[:, None, None] * sample_offsets(1, 0.1)
    for ss_type in ("I", "II", "III"):
        anova = fit_model(offsets, "g * x", table, ss_type=ss_type)
        p_values[f"Covariate beside a correlated effect, type {ss_type}"] = anova.effects["x"].p_value
    p_values["Interaction"] = anova.effects["g:x"].p_value
    p_values["Nested factor"] = fit_model(offsets, "g / h", table).effects["g:h"].p_value
    p_values["Per-point test, family-wise"] = sm.map_effect(anova, "x", rng=rng).p_values.min()
    p_values["Pairwise means, beside a group that differs"] = (
        sm.compare_means(anova, "g", rng=rng).pairs[0].effect.p_value
    )
    p_values["Pairwise slopes"] = sm.compare_slopes(anova, "g", "x", rng=rng).pairs[0].effect.p_value
    p_values["Pairwise disparity"] = sm.compare_disparity(anova, "g", rng=rng).pairs[1].effect.p_value

    individuals, visits = np.divmod(np.arange(2 * count), 4)
    offsets = sample_offsets(count // 2)[individuals] + sample_offsets(2 * count, 0.01)
    table = {"g": np.where(individuals < 6, "p", "q"), "t": visits}
    anova = fit_model(offsets, "g + factor(t)", table, individuals=individuals)
    p_values["Factor between individuals"], p_values["Factor within individuals"] = (
        effect.p_value for effect in anova.effects.values()
    )
    offsets += visits[:, None, None] * sample_offsets(count // 2, 0.01)[individuals]
    anova = fit_model(offsets, "g * t", table, individuals=individuals)
    p_values["Trend within individuals, random slopes"] = anova.effects["t"].p_value
    p_values["Difference between trends"] = anova.effects["g:t"].p_value

    tree = create_tree(count, rng)
    factor = np.linalg.cholesky(compute_tree_covariance(tree, noise.ids))
    anova = fit_model(
        np.tensordot(factor, sample_offsets(deviation=0.01), 1), "x", {"x": factor @ rng.normal(size=count)}, tree=tree
    )
    p_values["Phylogenetic GLS"] = anova.effects["x"].p_value
    p_values["Phylogenetic signal"] = sm.measure_phylogenetic_signal(noise, tree, **options).p_value
    p_values["PLS"] = sm.fit_pls(noise, create_scores(SYMMETRIC_MEAN + sample_offsets()), **options).p_value

    replicated = create_scores(SYMMETRIC_MEAN + sample_offsets(2 * count))
    for kind, individuals, keywords in (
        ("Object", np.arange(2 * count) // 2, {"pairs": PAIRS}),
        ("Matching", np.arange(2 * count) // 4, {"sides": np.arange(2 * count) % 2}),
    ):
        effects = sm.analyse_asymmetry(replicated, individuals, **keywords, **options).effects
        p_values |= {f"{kind} symmetry, {term}": effect.p_value for term, effect in effects.items()}
    return p_values


def print_error_rates():
    rng = np.random.default_rng(0)
    results = [compute_null_p_values(rng) for _ in range(NULL_SET_COUNT)]
    rows = ((name, f"{np.mean([result[name] <= 0.05 for result in results]):.1%}") for name in results[0])
    print_table(f"False positives in {NULL_SET_COUNT:,} null data sets", ["Test", "Rejected at 5%"], rows)


def sample_outlines(count, point_count, rng):
    angles = np.linspace(0, 2 * np.pi, point_count, endpoint=False) + rng.normal(
        0, 0.3 / point_count, (count, point_count)
    )
    radii = 1 + sum(rng.normal(0.2 / order, 0.02, (count, 1)) * np.cos(order * angles + order) for order in range(2, 7))
    return rng.uniform(1, 2, (count, 1, 1)) * np.dstack([radii * np.cos(angles), radii * np.sin(angles)])


def create_table(count, rng):
    return {"a": rng.choice(list("pq"), count), "b": rng.choice(list("uv"), count), "x": rng.normal(size=count)}


def print_peer_speed():
    rng = np.random.default_rng(1)
    scores, table = create_scores(sample_outlines(1000, 100, rng)), create_table(1000, rng)
    specimens = list(map(sm.Shape, sample_outlines(200, 100, rng)))
    sliders = [(number - 1, number, number % 100 + 1) for number in range(2, 101) if number != 51]
    residuals, is_first = scores.procrustes_residuals, table["a"] == "p"

    def compute_distance(first, second):
        return ((residuals[first].mean(axis=0) - residuals[second].mean(axis=0)) ** 2).sum()

    samples = np.flatnonzero(is_first), np.flatnonzero(~is_first)
    scipy_seconds = measure_processor_time(
        lambda: scipy.stats.permutation_test(samples, compute_distance, n_resamples=999, rng=0)
    )[0]
    tasks = {
        "log(size) + a * b, 1,000 specimens of 100 points, 999 permutations": (
            lambda: sm.fit_linear_model(scores, "log(size) + a * b", table, permutations=999),
            "geomorph, recorded",
            GEOMORPH_SECONDS["anova"],
        ),
        "Aligning 200 specimens, 98 of 100 points sliding": (
            lambda: sm.correspond(specimens, corresponded=True, sliders=sliders),
            "geomorph, recorded",
            GEOMORPH_SECONDS["sliding"],
        ),
        "Two groups, 1,000 specimens, 999 permutations": (
            lambda: sm.compare_groups(scores, table["a"], permutations=999),
            "scipy.stats.permutation_test",
            scipy_seconds,
        ),
    }
    rows = []
    for name, (task, peer, peer_seconds) in tasks.items():
        seconds = measure_processor_time(task, repeats=3)[0]
        rows.append((name, seconds, peer, peer_seconds, peer_seconds / seconds))
    print_table("Processor time beside peers", ["Task", "s", "Peer", "Peer, s", "Ratio"], rows)


def measure_analyses(count, rng):
    """The processor time of each analysis on `count` specimens of 100 points, with 999 permutations."""
    points, table, options = sample_outlines(count, 100, rng), create_table(count, rng), {"permutations": 999}
    scores, other, tree = (
        create_scores(points),
        create_scores(sample_outlines(count, 100, rng)),
        create_tree(count, rng),
    )
    model = sm.build_model(list(map(sm.Shape, points)), corresponded=True, pca=True)
    anova = sm.fit_linear_model(scores, "x + a * b", table, **options)
    tasks = {
        "scores": lambda: sm.scores(model),
        "fit_linear_model": lambda: sm.fit_linear_model(scores, "x + a * b", table, **options),
        "fit_linear_model(tree=)": lambda: sm.fit_linear_model(scores, "x", table, tree=tree, **options),
        "compare_means": lambda: sm.compare_means(anova, "a:b"),
        "compare_disparity": lambda: sm.compare_disparity(anova, "a:b"),
        "map_effect": lambda: sm.map_effect(anova, "a"),
        "measure_phylogenetic_signal": lambda: sm.measure_phylogenetic_signal(scores, tree, **options),
        "analyse_asymmetry": lambda: sm.analyse_asymmetry(
            scores, np.arange(count) // 4, sides=np.arange(count) % 2, **options
        ),
        "fit_pls": lambda: sm.fit_pls(scores, other, **options),
        "classify": lambda: sm.classify(scores, table["a"]),
    }
    return {name: measure_processor_time(task, repeats=2)[0] for name, task in tasks.items()}


def print_speed():
    print_peer_speed()
    rng, count = np.random.default_rng(2), 40 if IS_QUICK else 100
    small, large = measure_analyses(count, rng), measure_analyses(10 * count, rng)
    rows = ((f"`{name}`", small[name], large[name], large[name] / small[name]) for name in small)
    print_table("Growth with the specimen count", ["Function", f"{count}, s", f"{10 * count:,}, s", "Ratio"], rows)


def print_surface_cost():
    rng, count = np.random.default_rng(3), 40 if IS_QUICK else 200
    (mesh,) = sm.datasets.knobbed_surfaces(1, resolution=500 if IS_QUICK else 5000).values()
    shapes = [
        mesh.with_points(rng.uniform(1, 2) * mesh.points + rng.normal(0, 0.01 * mesh.radius, mesh.points.shape))
        for _ in range(count)
    ]
    with tempfile.TemporaryDirectory() as directory:
        model_path, table_path = Path(directory, "model.npz"), Path(directory, "table.csv")
        model = sm.build_model(shapes, corresponded=True, pca=True, check_data=False)
        sm.save_model(model_path, model)
        lines = map(",".join, zip(model.examples.ids, *map(create_table(count, rng).get, "ab"), strict=True))
        table_path.write_text("\n".join(["shape,a,b", *lines]))
        arguments = "anova", model_path, "--data", table_path, "-o", Path(directory, "anova.csv"), "-q", "--formula"
        commands = [("log(size) + a * b",), ("a", "--map", "a"), ("log(size) + a * b", "--map", "a")]
        rows = ((f"`{' '.join(options)}`", *measure_command(*arguments, *options)[1:]) for options in commands)
        title = f"`anova` on {count} surfaces of {len(mesh):,} vertices, 9,999 permutations, start-up included"
        print_table(title, ["--formula", "Processor time, s", "Peak memory, MB"], rows)


def print_classification_accuracy():
    if directory := get_public_data_path("molars"):
        scores = sm.scores(sm.build_model(sm.read_shapes(directory / "outlines"), pca=True))
        table = sm.read_specimen_table(directory / "groups.csv")
        accuracies = [
            sm.classify(scores, table["type"], individuals=table["ind"], rng=seed).accuracy for seed in range(5)
        ]
        row = "molars", *(f"{accuracy:.1%}" for accuracy in (accuracies[0], min(accuracies), max(accuracies)))
        print_table("Classification, grouped by individual", ["Set", "Accuracy", "Lowest of 5 seeds", "Highest"], [row])


def measure_landmarking_error(shapes, landmarks):
    """The mean distance, in % of the radius, of estimated from true landmarks if every fourth specimen has them."""
    known = {name: landmarks[name] for name in list(shapes)[::4]}
    with tempfile.TemporaryDirectory() as directory:
        sm.export_model(directory, sm.build_model(shapes, landmarks=known), mode_count=0)
        estimates = sm.read_landmarks(Path(directory, "landmarks.csv"))
    errors = [
        100
        * np.linalg.norm(estimates[name].select(landmarks[name].names).points - landmarks[name].points, axis=1)
        / shape.radius
        for name, shape in shapes.items()
        if name not in known
    ]
    return (
        len(known),
        len(errors),
        float(np.nanmean(np.concatenate(errors))),
        float(np.nanmedian(np.concatenate(errors))),
    )


def print_landmarking_error():
    trilobites = sm.datasets.load_trilobites()
    sets = {"trilobites": (dict(list(trilobites.shapes.items())[::3]), trilobites.landmarks)}
    for name, subdirectory in (("hands", "outlines"), ("femurs", "meshes"), ("vertebrae", "meshes")):
        if directory := get_public_data_path(name):
            sets[name] = sm.read_shapes(directory / subdirectory), sm.read_landmarks(directory / "landmarks.csv")
    rows = ((name, *measure_landmarking_error(*specimens)) for name, specimens in sets.items())
    print_table(
        "Automatic landmarking", ["Set", "With landmarks", "Without", "Mean error, % of radius", "Median"], rows
    )


def print_outlier_rates():
    shapes = sm.datasets.load_trilobites().shapes
    training_ids = np.random.default_rng(0).permutation(list(shapes))[:100]
    scores = sm.scores(sm.build_model({name: shapes[name] for name in training_ids}), shapes)
    rates = (float(np.mean(scores.p_values[mask] < 0.05)) for mask in (scores.training, ~scores.training))
    row = "trilobites", float(np.median(scores.outlyingness[~scores.training])), *rates
    print_table("Outliers", ["Set", "Median of new specimens", "Examples at p < 0.05", "New at p < 0.05"], [row])


SECTIONS = {
    "errors": print_error_rates,
    "speed": print_speed,
    "surfaces": print_surface_cost,
    "classification": print_classification_accuracy,
    "landmarking": print_landmarking_error,
    "outliers": print_outlier_rates,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", sm.ShapeWarning)
    default_sections = ["errors", "speed", "surfaces"] if IS_QUICK else SECTIONS
    for section in [name for name in sys.argv[1:] if name != "--quick"] or default_sections:
        SECTIONS[section]()
