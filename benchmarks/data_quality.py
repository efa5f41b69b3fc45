"""The cost of the data-quality checks relative to `build`, and their detection rates on landmarks."""

import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import IS_QUICK, get_public_data_path, measure_command, measure_time, print_table

import shapemodel as sm
from shapemodel.data_quality.inspection import inspect_specimens
from shapemodel.geometry.polyline import resample

CURVE_COUNT = 1_000
SET_SIZE = 30


def create_curves(rng):
    """Return smoothly deformed copies of the trilobite outlines, of 200 points each, and their landmarks."""
    trilobites = sm.datasets.load_trilobites()
    ids, curves, landmarks = list(trilobites.shapes), {}, {}
    for index in range(CURVE_COUNT):
        curve, points = trilobites.shapes[ids[index % len(ids)]], trilobites.landmarks[ids[index % len(ids)]].points
        sites = np.vstack([curve.points, points]) / curve.radius
        sites += 0.04 * np.sin(sites @ rng.normal(size=(2, 2)) + rng.normal(size=2))
        curves[f"s{index}"] = resample(curve.with_points(sites[: len(curve)]), 200)
        landmarks[f"s{index}"] = sm.Landmarks(tuple("abcdef"), sites[len(curve) :])
    return curves, landmarks


def measure_overhead(directory, rng):
    curves, landmarks = create_curves(rng)
    sm.write_shapes(directory / "curves", curves)
    sm.write_landmarks(directory / "landmarks.csv", landmarks)
    build = ("build", directory / "curves", "--no-check-data", "--quiet", "-o", directory / "model.npz")
    cases = [("Curves", {}, ()), ("Curves with 6 landmarks", landmarks, ("--landmarks", directory / "landmarks.csv"))]
    for name, landmark_sets, options in cases[: 1 if IS_QUICK else 2]:

        def inspect_copies(landmark_sets=landmark_sets):  # copies, because a shape caches its lengths and weights
            return inspect_specimens(
                {key: curve.with_points(curve.points) for key, curve in curves.items()}, landmark_sets
            )

        check_seconds, inspection = measure_time(inspect_copies, 3, time.process_time)
        build_seconds = min(measure_command(*build, *options).processor_seconds for _ in range(2))
        yield name, build_seconds, check_seconds, f"{check_seconds / build_seconds:.1%}", len(inspection.findings)


def measure_detection_rates(rng):
    """Corrupt one specimen in random subsets of each landmark set; a swap counts only if it is exactly undone."""
    landmark_sets = {"trilobites": sm.datasets.load_trilobites().landmarks}
    for name in ("plethodon", "lizards", "pupfish", "hummingbirds", "fishes", "femurs"):
        if directory := get_public_data_path(name):
            landmark_sets[name] = sm.read_landmarks(directory / "landmarks.csv")
    trial_count = 10 if IS_QUICK else 100
    for name, specimens in landmark_sets.items():
        counts = Counter()
        for _ in range(trial_count):
            subset = {key: specimens[key] for key in rng.permutation(list(specimens))[:SET_SIZE].tolist()}
            key, clean = next(iter(subset.items()))
            first, second = rng.choice(len(clean), 2, replace=False)
            swapped, placeholder, displaced = (clean.points.copy() for _ in range(3))
            swapped[[first, second]], placeholder[first] = clean.points[[second, first]], -999
            displaced[first, 0] += 6 * sm.Shape(clean.points).radius
            results = [
                inspect_specimens({}, subset | {key: replace(clean, points=points)})
                for points in (swapped, placeholder, displaced)
            ]
            counts["swap"] += np.array_equal(results[0].landmarks[key].points, clean.points)
            counts["placeholder"] += results[1].landmarks[key].missing[first]
            counts["far"] += any(finding[:2] == (key, "far point") for finding in results[2].findings)
            counts["false"] += bool(inspect_specimens({}, subset).findings)
        yield name, len(clean), *(f"{counts[key] / trial_count:.0%}" for key in ("swap", "placeholder", "far", "false"))


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as temporary_directory:
        print_table(
            f"The checks on {CURVE_COUNT:,} curves, in processor time",
            ["Input", "build without checks, s", "Checks, s", "Overhead", "Findings"],
            measure_overhead(Path(temporary_directory), generator),
        )
    print_table(
        f"Errors in one of up to {SET_SIZE} landmark sets",
        [
            "Data",
            "Landmarks",
            "Random swap undone",
            "−999 read as missing",
            "Point moved by 6 radii",
            "Clean sets with a finding",
        ],
        measure_detection_rates(generator),
    )
