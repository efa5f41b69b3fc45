"""Kernel expansion, model building and model operations: time, memory and growth with size."""

import time

import scipy.linalg
from measure import IS_QUICK, measure_script, measure_time, print_table, run_script

import shapemodel as sm
from shapemodel.kernels import Gaussian, expand, mirror_symmetric

KERNEL = Gaussian(0.4, 0.1)
# The inputs are source code, so that a new interpreter, or the baseline release, can create them too.
INPUT_SCRIPT = """
import numpy as np, shapemodel as sm
rng = np.random.default_rng(0)
points = rng.normal(size=({point_count}, 3))
points /= np.linalg.norm(points, axis=1, keepdims=True)
shapes = np.empty(({example_count}, *points.shape))
for shape in shapes:
    shape[:] = points + 0.05 * np.sin(points @ rng.normal(size=(3, 3)) + rng.normal(size=3))
ids, poses = tuple(map(str, range(len(shapes)))), (sm.Pose.identity(3),) * len(shapes)
examples = sm.AlignedSet(ids, shapes, sm.Shape(points).cells, poses, (), shapes[:, :0])
"""
OPERATIONS_SCRIPT = """
import json, time, timeit
model = sm.build_model(examples)
operations = {
    "build_model": lambda: sm.build_model(examples),
    "prior_model": lambda: sm.prior_model(sm.Shape(points)),
    "100 samples": lambda: model.sample(100, rng=0),
    "posterior, 20 points": lambda: model.posterior({index: points[index] for index in range(20)}),
    "marginal, half": lambda: model.marginal(np.arange(len(points) // 2)),
    "with_kernel, rank 30": lambda: model.with_kernel(sm.kernels.Gaussian(0.5, 0.1), rank=30),
}
print(json.dumps({
    name: min(timeit.repeat(operation, timer=time.process_time, repeat=3, number=1))
    for name, operation in operations.items()
}))
"""


def create_inputs(point_count, example_count=0):
    """Return the points on a sphere and the aligned examples of `INPUT_SCRIPT`."""
    variables = {}
    exec(INPUT_SCRIPT.format(point_count=point_count, example_count=example_count), variables)
    return variables["points"], variables["examples"]


def measure_operations():
    point_count = 500 if IS_QUICK else 5_000
    small, large = (
        INPUT_SCRIPT.format(point_count=count, example_count=30) + OPERATIONS_SCRIPT
        for count in (point_count, 10 * point_count)
    )
    seconds, baseline_seconds, large_seconds = run_script(small), run_script(small, baseline=True), run_script(large)
    for name, duration in seconds.items():
        yield (
            name,
            f"{point_count:,}",
            1000 * duration,
            baseline_seconds[name] / duration,
            large_seconds[name] / duration,
        )


def measure_large_builds():
    for point_count, example_count in [(200, 1_000), (200, 10_000), (50_000, 20), (500_000, 20)]:
        inputs = INPUT_SCRIPT.format(point_count=point_count, example_count=example_count)
        yield f"{example_count:,}", f"{point_count:,}", *measure_script(inputs + "sm.build_model(examples)")


def measure_large_expansions():
    for point_count in (5_000, 50_000):
        inputs = INPUT_SCRIPT.format(point_count=point_count, example_count=0)
        yield f"{point_count:,}", *measure_script(f"{inputs}sm.kernels.expand(sm.kernels.{KERNEL}, points, rank=300)")


def compare_with_dense_eigensolver():
    """The dense solver receives only the scalar kernel matrix, and computes only the leading eigenpairs."""
    points, _ = create_inputs(2_000)

    def compute_dense_eigenvalues():
        return scipy.linalg.eigh(KERNEL(points, points) / 2_000, subset_by_index=(1_900, 1_999))[0]

    dense_seconds, eigenvalues = measure_time(compute_dense_eigenvalues, 2, time.process_time)
    seconds, expansion = measure_time(lambda: expand(KERNEL, points, rank=300), 5, time.process_time)
    yield dense_seconds, seconds, dense_seconds / seconds, f"{expansion.variances.sum() / (3 * eigenvalues.sum()):.4%}"


def compare_with_scalismo():
    points, examples = create_inputs(4_862, 50)
    model, symmetric = sm.prior_model(sm.Shape(points), KERNEL, rank=102), mirror_symmetric(KERNEL, [1, 0, 0])
    observed = {index: 1.05 * points[index] for index in range(20)}
    for name, scalismo_milliseconds, operation in [
        ("Low-rank expansion", 1130, lambda: expand(KERNEL, points, rank=102)),
        ("Low-rank expansion, mirror-symmetric kernel", 1130, lambda: expand(symmetric, points, rank=102)),
        ("1,000 samples", 430, lambda: model.sample(1000, rng=0)),
        ("Posterior model, 20 points", 24, lambda: model.posterior(observed)),
        ("PCA model from 50 examples", 70, lambda: sm.build_model(examples, pca=True)),
    ]:
        milliseconds = 1000 * measure_time(operation, 3 if IS_QUICK else 15, time.process_time)[0]
        yield name, milliseconds, scalismo_milliseconds, scalismo_milliseconds / milliseconds


if __name__ == "__main__":
    print_table(
        "Operations on a 3D model of 30 examples, in processor time",
        ["Operation", "Points", "ms", "Speed-up over fe055f2", "Time ratio at 10 × the points"],
        measure_operations(),
    )
    print_table(
        "Rank 300 on 2,000 vertices, against a dense eigensolver",
        ["Dense, s", "expand, s", "Speed-up", "Variance retained, of the optimum"],
        compare_with_dense_eigensolver(),
    )
    print_table(
        "4,862 vertices at rank 102, against recorded times of Scalismo 0.92.1 (not measured in this run)",
        ["Operation", "shapemodel, ms", "Scalismo, recorded ms", "Speed-up"],
        compare_with_scalismo(),
    )
    if not IS_QUICK:
        columns = ["Seconds", "Processor s", "Peak MB"]
        print_table(
            "Rank 300 of a Gaussian kernel in 3D, start-up included", ["Vertices", *columns], measure_large_expansions()
        )
        print_table("build_model in 3D, start-up included", ["Examples", "Points", *columns], measure_large_builds())
