"""Closest points on a mesh that deforms between queries, beside libigl, which rebuilds its tree for each."""

import time

import igl
import numpy as np
import trimesh
from measure import IS_QUICK, measure_time, print_table

from shapemodel.geometry.shape import Shape
from shapemodel.spatial.closest_points import CellTree

FRAME_COUNT = 10


def measure_case(subdivision_count, query_count, offset):
    rng = np.random.default_rng(0)
    sphere = trimesh.creation.icosphere(subdivision_count)
    points, cells = np.array(sphere.vertices) * [1, 0.7, 0.5], np.array(sphere.faces)
    frames = [points + 0.1 * np.sin(points @ rng.normal(0, 2, (3, 3))) for _ in range(FRAME_COUNT)]
    queries = [rng.choice(frame, query_count) + rng.normal(0, offset, (query_count, 3)) for frame in frames]
    tree = CellTree(Shape(points, cells))

    def measure_search(search):
        seconds, results = measure_time(lambda: list(map(search, frames, queries, strict=True)), 3, time.process_time)
        return 1e6 * seconds / query_count / FRAME_COUNT, np.array(results)

    duration, distances = measure_search(lambda frame, batch: tree.find_closest(frame, batch).distances)
    peer_duration, squared = measure_search(
        lambda frame, batch: igl.point_mesh_squared_distance(batch, frame, cells)[0]
    )
    difference = float(np.abs(distances - np.sqrt(squared)).max())
    return len(cells), query_count, offset, duration, peer_duration, peer_duration / duration, difference


if __name__ == "__main__":
    cases = [(3, 100, 0.02), (4, 300, 0.02), (4, 300, 0.3), (4, 10_000, 0.02), (4, 10_000, 0.3), (6, 10_000, 0.02)]
    print_table(
        "Closest points on a deforming mesh (processor time)",
        ["Triangles", "Queries", "Offset", "µs per query", "libigl", "Speed-up", "Largest difference"],
        (measure_case(*case) for case in cases[: 4 if IS_QUICK else None]),
    )
