"""The effect of two choices on public bone meshes: clipping cut shafts, and refinement by description length (MDL)."""

import warnings

import numpy as np
from measure import IS_QUICK, get_public_data_path, print_table

import shapemodel as sm
from shapemodel.mesh.clipping import Plane, clip_mesh
from shapemodel.mesh.topology import find_boundary_half_edges
from shapemodel.spatial.closest_points import find_closest_points

SPECIMEN_COUNT = 6 if IS_QUICK else None
SPECIFICITY_DRAW_COUNT = 100


def cut_femur(shape, fraction, is_capped=False):
    """Retain the `fraction` of the length at the proximal end, which has the larger z in the scanner's frame."""
    axis = np.linalg.eigh(np.cov(shape.points.T))[1][:, 2]
    normal = -axis * np.sign(axis[2])
    heights = shape.points @ normal
    plane = Plane((heights.min() + fraction * np.ptp(heights)) * normal, normal)
    mesh = clip_mesh(shape, plane)
    if not is_capped:
        return mesh
    edges = find_boundary_half_edges(mesh.cells)
    edges = edges[np.abs(plane.compute_heights(mesh.points[edges[:, 0]])) < 1e-4 * shape.radius]
    cap = np.column_stack([edges[:, ::-1], np.full(len(edges), len(mesh))])
    return sm.Shape(np.vstack([mesh.points, mesh.points[edges[:, 0]].mean(axis=0)]), np.vstack([mesh.cells, cap]))


def measure_cut_variance(femurs, is_capped, keep_boundaries):
    """Return the percentage of the shape variance that the height of the cut explains linearly."""
    fractions = np.random.default_rng(0).uniform(0.25, 0.45, len(femurs))
    shapes = [cut_femur(shape, fraction, is_capped) for shape, fraction in zip(femurs, fractions, strict=True)]
    rows = sm.correspond(shapes, keep_boundaries=keep_boundaries).aligned.points.reshape(len(shapes), -1)
    rows, fractions = rows - rows.mean(axis=0), fractions - fractions.mean()
    return float(100 * ((fractions @ rows) ** 2).sum() / (fractions @ fractions) / (rows**2).sum())


def measure_model_quality(aligned):
    """Return the leave-one-out generalisation error and the specificity, as mean vertex distances with all modes."""
    rows, count, errors = aligned.points.reshape(len(aligned), -1), len(aligned), []
    for index in range(count):
        others = np.delete(rows, index, axis=0)
        modes = np.linalg.svd(others - others.mean(axis=0), full_matrices=False)[2][: count - 2]
        deviation = rows[index] - others.mean(axis=0)
        errors.append(np.linalg.norm((deviation - modes @ deviation @ modes).reshape(-1, 3), axis=1).mean())
    deviations = aligned.points - aligned.mean.points
    weights = np.random.default_rng(0).normal(size=(SPECIFICITY_DRAW_COUNT, count)) / np.sqrt(count - 1)
    draws = np.tensordot(weights, deviations, 1)
    distances = [np.linalg.norm(draw - deviations, axis=2).mean(axis=1).min() for draw in draws]
    return float(np.mean(errors)), float(np.mean(distances))


def measure_landmark_error(aligned, landmarks):
    """Return the mean distance from each specimen's landmarks to the mean of those transferred from the others."""
    meshes = aligned.originals()
    locations = {key: find_closest_points(meshes[key], landmarks[key].points).barycentric_points for key in meshes}
    offsets = [
        np.mean([locations[other].interpolate(mesh.points) for other in meshes if other != key], axis=0)
        - landmarks[key].points
        for key, mesh in meshes.items()
    ]
    return float(np.linalg.norm(offsets, axis=2).mean())


def compare_methods(name):
    directory = get_public_data_path(name)
    shapes = dict(list(sm.read_shapes(directory / "meshes").items())[:SPECIMEN_COUNT])
    landmarks, figures = sm.read_landmarks(directory / "landmarks.csv"), {}
    for label, method in (("default", "bspline"), ("mdl", "mdl")):
        aligned = sm.correspond(shapes, method=method).aligned
        figures[label] = np.array([*measure_model_quality(aligned), measure_landmark_error(aligned, landmarks)])
        yield name, label, *figures[label].tolist()
    yield "", "ratio", *(figures["mdl"] / figures["default"]).tolist()


def measure_completion_error(femurs, method):
    """Complete the proximal 60% of every fourth femur with a model of the rest; return the error on the distal 40%."""
    model = sm.build_model([shape for index, shape in enumerate(femurs) if index % 4], method=method, keep_size=True)
    errors = []
    for shape in femurs[::4]:
        fragment = cut_femur(shape, 0.6)
        missing = shape.points[find_closest_points(fragment, shape.points).distances > 1e-6 * shape.radius]
        posterior = sm.fit(model, sm.PointLikelihood(fragment), rng=0)
        errors.append(find_closest_points(posterior.mean, missing).distances.mean())
    return float(np.mean(errors))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if (path := get_public_data_path("femurs")) is None:
        print("Skipped: SHAPEMODEL_TEST_DATA is not set")
        raise SystemExit
    femurs = list(sm.read_shapes(path / "meshes").values())[:SPECIMEN_COUNT]
    print_table(
        "Variance explained by the cut height, %",
        ["Cut", "Default", "keep_boundaries"],
        (
            (cut, *(measure_cut_variance(femurs[:10], cut == "capped", keep) for keep in (False, True)))
            for cut in ("open", "capped")[: 1 if IS_QUICK else 2]
        ),
    )
    rows = (row for name in ("vertebrae", "femurs")[: 1 if IS_QUICK else 2] for row in compare_methods(name))
    print_table("MDL, in mm", ["Set", "Method", "Generalisation", "Specificity", "Landmark error"], rows)
    if not IS_QUICK:
        rows = ((method, measure_completion_error(femurs, method)) for method in ("bspline", "mdl"))
        print_table("Completion of femurs, in mm", ["Method", "Error"], rows)
