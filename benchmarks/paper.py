"""Reproduces figures 1 and 3 to 6 of Hladůvka and Bühler's paper: `python benchmarks/paper.py [DIRECTORY]`.

The default directory is `paper`. `--quick` omits the optimiser comparison on hands.
"""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from measure import IS_QUICK, print_table

import shapemodel as sm
from shapemodel.correspondence.curves.arc_length_sampling import tabulate_curves
from shapemodel.correspondence.curves.bernstein_mdl import (
    PolynomialDescriptionLength,
    fit_splines,
    subtract_specimen_mean,
)
from shapemodel.correspondence.curves.start_synchronisation import initialise_poses
from shapemodel.correspondence.curves.warps import create_bernstein_warps
from shapemodel.correspondence.optimisers import minimise_cost
from shapemodel.datasets import bumps, hands
from shapemodel.geometry.polyline import resample
from shapemodel.model.pca import principal_components
from shapemodel.parallel import limit_blas_threads

CONVERGENCE_FRACTION = 0.01  # of the total decrease in description length that may remain
MAX_EVALUATION_COUNT = 100  # for conjugate gradients
MAX_EVALUATION_RATIO = 25  # of Nelder-Mead's evaluations to those that conjugate gradients needed


class EvaluationLimitError(Exception):
    pass


def plot_polynomials(path):
    figure, t = Figure(figsize=(9, 5.5), layout="constrained"), np.linspace(0, 1, 200)
    for (top, bottom), degree in zip(figure.subplots(2, 3, sharex=True, sharey=True).T, (2, 4, 8), strict=True):
        basis = create_bernstein_warps(degree + 1).basis
        top.plot(t, basis(t, 1) / (degree + 1))
        top.set_title(f"Bernstein polynomials, degree {degree}")
        bottom.plot(t, basis(t))
        bottom.set(title=f"Their integrals, degree {degree + 1}", xlabel="t")
    figure.savefig(path)


def undo_alignment(aligned):
    """The set in the frame in which it was generated, since the paper removes no pose."""
    return replace(aligned, points=np.array([shape.points for shape in aligned.originals().values()]), keep_size=True)


def plot_modes(path, correspondence, mode_count):
    pca = principal_components(undo_alignment(correspondence.aligned))
    figure = Figure(figsize=(9, 2.4 * mode_count), layout="constrained")
    for mode, row in enumerate(figure.subplots(mode_count, 3, squeeze=False, sharex=True, sharey=True)):
        for axes, sd_count in zip(row, (-2, 0, 2), strict=True):
            axes.plot(*pca.mean.T, color="0.8")
            axes.plot(*(pca.mean + sd_count * np.sqrt(pca.variances[mode]) * pca.components[mode]).T)
            title = f"{sd_count:+} SD" if sd_count else f"Mode {mode + 1}: {pca.shares[mode]:.1%} of the variance"
            axes.set(title=title, aspect=1)
            axes.axis("off")
    figure.savefig(path)


def trace_optimiser(objective, optimiser, max_evaluation_count):
    """The lowest description length after each evaluation, and the number of gradients computed by then."""
    costs, gradient_counts = [], [0]

    def compute_cost(log_weights):
        if len(costs) >= max_evaluation_count:
            raise EvaluationLimitError
        costs.append(objective(subtract_specimen_mean(log_weights)))
        gradient_counts.append(gradient_counts[-1])
        return costs[-1]

    def compute_gradient(log_weights):
        gradient_counts[-1] += 1
        return subtract_specimen_mean(objective.compute_gradient(subtract_specimen_mean(log_weights)))

    with contextlib.suppress(EvaluationLimitError):
        minimise_cost(compute_cost, compute_gradient, objective.start, lambda: None, optimiser)
    return np.minimum.accumulate(costs), gradient_counts[1:]


def compare_optimisers(path, label, shapes, weight_count):
    curves = list(shapes.values())
    tables = tabulate_curves([[curve] for curve in curves], np.empty((len(curves), 0, 2)), keep_start=True)
    objective = PolynomialDescriptionLength([fit_splines(curves, initialise_poses(tables).parts[0])[0]], weight_count)
    cg_costs, gradient_counts = trace_optimiser(objective, "conjugate-gradients", MAX_EVALUATION_COUNT)
    threshold = cg_costs[-1] + CONVERGENCE_FRACTION * (cg_costs[0] - cg_costs[-1])
    cg_count = int(np.argmax(cg_costs <= threshold)) + 1
    simplex_costs, _ = trace_optimiser(objective, "nelder-mead", MAX_EVALUATION_RATIO * cg_count)

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, costs in (("Conjugate gradients", cg_costs), ("Nelder-Mead", simplex_costs)):
        axes.semilogx(np.arange(len(costs)) + 1, costs, label=name)
    axes.set(title=f"{label}, {weight_count} weights", xlabel="Evaluations", ylabel="Description length")
    axes.legend()
    figure.savefig(path)
    has_converged = simplex_costs[-1] <= threshold
    simplex_count = int(np.argmax(simplex_costs <= threshold)) + 1 if has_converged else len(simplex_costs)
    prefix = "" if has_converged else "over "
    ratio = f"{prefix}{simplex_count / cg_count:.1f}"
    return label, weight_count, cg_count, gradient_counts[cg_count - 1], f"{prefix}{simplex_count}", ratio


def measure_first_modes():
    resampled = {name: resample(shape, 128) for name, shape in bumps().items()}
    for label, shapes, options in [
        ("Arc length", resampled, {"corresponded": True}),
        ("Bernstein, 2 weights", bumps(), {"method": "bernstein", "weights": 2}),
        ("Bernstein, 4 weights", bumps(), {"method": "bernstein", "weights": 4}),
        ("Default", bumps(), {}),
        ("Ground truth", bumps(), {"corresponded": True}),
    ]:
        aligned = sm.correspond(shapes, **options).aligned
        yield label, *(f"{principal_components(points).shares[0]:.2%}" for points in (undo_alignment(aligned), aligned))


if __name__ == "__main__":
    output_directory = Path(next((argument for argument in sys.argv[1:] if not argument.startswith("--")), "paper"))
    output_directory.mkdir(parents=True, exist_ok=True)
    with limit_blas_threads():
        plot_polynomials(output_directory / "figure1.png")
        plot_modes(output_directory / "figure3.png", sm.correspond(bumps(), method="bernstein", weights=2), 1)
        plot_modes(output_directory / "figure5.png", sm.correspond(hands(), method="bernstein", weights=4), 4)
        header = ["Warps", "Without alignment", "After Procrustes"]
        print_table("Variance ratio of the bumps' first mode", header, measure_first_modes())
        cases = [("figure4.png", "10 bumps", bumps(), 2), ("figure6.png", "16 hands", hands(), 4)]
        print_table(
            "Evaluations to achieve 99% of the decrease that conjugate gradients achieve",
            ["Set", "Weights", "Conjugate gradients", "Gradient evaluations", "Nelder-Mead", "Ratio"],
            (compare_optimisers(output_directory / name, *case) for name, *case in cases[: 1 if IS_QUICK else 2]),
        )
