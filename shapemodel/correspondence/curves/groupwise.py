"""Correspondence of a set of curves: initialise the poses, minimise the description length, extract the points."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.pose_prior import get_pose_prior
from shapemodel.correspondence.curves.arc_length_sampling import tabulate_curves
from shapemodel.correspondence.curves.bernstein_mdl import optimise_bernstein_warps
from shapemodel.correspondence.curves.bspline_mdl import optimise_bspline_warps
from shapemodel.correspondence.curves.curve_table import find_longest_part
from shapemodel.correspondence.curves.out_of_sample import match_new_curves
from shapemodel.correspondence.curves.part_assignment import select_landmark_points, split_into_parts
from shapemodel.correspondence.curves.point_extraction import (
    SpecimenResults,
    create_correspondence,
    create_point_parameters,
    extract_points,
)
from shapemodel.correspondence.curves.reflection_detection import detect_minority_handedness
from shapemodel.correspondence.curves.start_synchronisation import initialise_poses
from shapemodel.correspondence.curves.training_set import TrainingSet, summarise_prior
from shapemodel.correspondence.optimisers import MAX_ITERATION_COUNT
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.correspondence.result import Correspondence
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.landmarks import Landmarks, collect_landmark_names
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.parallel import Progress, Rng, limit_blas_threads, track_progress

_MAX_JOINT_COUNT = 400  # joint optimisation takes quadratic time
_SUBSET_SIZE = 200  # curves that represent a larger set


def correspond_curves(
    shapes: dict[str, Shape],
    landmarks: dict[str, Landmarks],
    options: CorrespondenceOptions,
    *,
    rng: Rng,
    jobs: int,
    progress: Progress,
) -> Correspondence:
    """Corresponding points on `shapes`. Of a large set, a subset is optimised jointly and all are matched to it."""
    ids, first = list(shapes), next(iter(shapes.values()))
    specimens = split_into_parts(shapes, first, ids[0])
    names = sorted(collect_landmark_names(landmarks.values()))
    landmark_points = select_landmark_points(ids, landmarks, names, first.dimension)

    # Sorting by shape makes the result independent of the input order, and spreads the subset over the set.
    relative_lengths = np.array([shape.measure / shape.radius for shape in shapes.values()])
    order = np.lexsort([relative_lengths, np.isnan(landmark_points).sum(axis=(1, 2))])
    is_small = len(ids) <= _MAX_JOINT_COUNT
    subset = order if is_small else order[select_even_indices(len(ids), _SUBSET_SIZE)]
    with limit_blas_threads(), track_progress(progress, "Finding correspondence", MAX_ITERATION_COUNT) as advance:
        subset_specimens = [specimens[index] for index in subset]
        results, cells, history, state = _optimise_jointly(
            subset_specimens, landmark_points[subset], options, rng, advance
        )

    if is_small:
        results = SpecimenResults(*(values[np.argsort(order)] for values in results))
    else:
        examples = _align_subset([ids[index] for index in subset], results, cells, options)
        examples = examples.with_landmarks(landmarks).with_state(state)
        with limit_blas_threads():
            training = TrainingSet.from_aligned(examples, get_pose_prior(examples), options.weights)
        landmark_points = select_landmark_points(ids, landmarks, examples.names, first.dimension)
        results = match_new_curves(training, specimens, landmark_points, options, jobs=jobs, progress=progress)
    result = create_correspondence(ids, results, cells, options)
    return replace(result, aligned=result.aligned.with_state(state), description_lengths=history)


def _optimise_jointly(
    specimens: list[list[Shape]],
    landmarks: Array,
    options: CorrespondenceOptions,
    rng: Rng,
    on_iteration: Callable[[], None],
) -> tuple[SpecimenResults, Indices, Array, dict[str, Array]]:
    """The results for `specimens`, their cells, the cost by iteration, and the state for new specimens."""
    tables = tabulate_curves(specimens, landmarks, keep_start=options.keep_start)
    parameters = create_point_parameters(tables, options.n_points)
    is_mirror_image = detect_minority_handedness(tables[find_longest_part(tables)])
    tables = [table.reflect(is_mirror_image & bool(options.mirror)) for table in tables]
    initialisation = initialise_poses(tables, keep_pose=options.keep_pose)
    if options.method == "bernstein":
        solution = optimise_bernstein_warps(specimens, initialisation.parts, options, rng, on_iteration)
    else:
        solution = optimise_bspline_warps(initialisation.parts, options, on_iteration)
    points, warps = extract_points(specimens, solution, parameters, is_joint=True)
    results = SpecimenResults(points, warps, solution.description_lengths, initialisation.support, is_mirror_image)
    polylines = (
        Shape.curve(np.zeros((len(values), 2)), table.closed) for values, table in zip(parameters, tables, strict=True)
    )
    return results, Shape.join(polylines).cells, solution.history, summarise_prior(initialisation, warps, parameters)


def _align_subset(
    ids: list[str], results: SpecimenResults, cells: Indices, options: CorrespondenceOptions
) -> AlignedSet:
    """The aligned subset, without any mirror images that were not reflected."""
    aligned = create_correspondence(ids, results, cells, options).aligned
    return aligned.select(np.flatnonzero(bool(options.mirror) | ~results.is_mirror_image))
