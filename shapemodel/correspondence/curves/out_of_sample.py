"""Correspondence of new curves with a fixed training set. No specimen's result depends on the other new ones."""

from dataclasses import replace
from typing import cast

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.pose_prior import get_pose_prior
from shapemodel.correspondence.curves.arc_length_sampling import tabulate_curves
from shapemodel.correspondence.curves.bspline_mdl import optimise_new_warps
from shapemodel.correspondence.curves.curve_table import find_longest_part
from shapemodel.correspondence.curves.part_assignment import select_landmark_points, split_into_parts
from shapemodel.correspondence.curves.point_extraction import SpecimenResults, create_correspondence, extract_points
from shapemodel.correspondence.curves.reflection_detection import detect_mirror_images
from shapemodel.correspondence.curves.start_synchronisation import initialise_poses
from shapemodel.correspondence.curves.training_set import TrainingSet
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.correspondence.result import Correspondence
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.model.shape_model import ShapeModel
from shapemodel.parallel import Progress, limit_blas_threads, map_specimens

_CHUNK_SIZE = 128  # curves whose arrays fit in the processor cache
_SAMPLE_COUNT = 100  # samples that replace the examples of a model that has none


def correspond_curves_to(
    template: AlignedSet | ShapeModel,
    shapes: dict[str, Shape],
    landmarks: dict[str, Landmarks],
    options: CorrespondenceOptions,
    *,
    jobs: int,
    progress: Progress,
) -> Correspondence:
    """Corresponding points on the new curves `shapes`, aligned to the mean of `template`."""
    ids, mean = list(shapes), template.mean
    specimens = split_into_parts(shapes, mean, "the model")
    examples = template if isinstance(template, AlignedSet) else template.examples
    pose_prior = get_pose_prior(examples)
    examples = examples or _sample_examples(cast(ShapeModel, template))
    with limit_blas_threads():
        training = TrainingSet.from_aligned(examples, pose_prior)
    landmark_points = select_landmark_points(ids, landmarks, examples.names, mean.dimension)
    results = match_new_curves(training, specimens, landmark_points, options, jobs=jobs, progress=progress)
    return create_correspondence(ids, results, mean.cells, options, mean.points)


def match_new_curves(
    training: TrainingSet,
    specimens: list[list[Shape]],
    landmarks: Array,
    options: CorrespondenceOptions,
    *,
    jobs: int,
    progress: Progress,
) -> SpecimenResults:
    """Match `specimens`, with `landmarks` `(s, k, d)`, to `training` in parallel chunks."""
    slices = (slice(start, start + _CHUNK_SIZE) for start in range(0, len(specimens), _CHUNK_SIZE))
    chunks = {f"curves from number {rows.start + 1}": (specimens[rows], landmarks[rows]) for rows in slices}
    results = map_specimens(
        _match_chunk, chunks, training, options, jobs=jobs, progress=progress, label="Matching curves"
    )
    return SpecimenResults(*map(np.concatenate, zip(*(result for _, result in results), strict=True)))


def _match_chunk(
    training: TrainingSet, options: CorrespondenceOptions, chunk: tuple[list[list[Shape]], Array]
) -> SpecimenResults:
    (specimens, landmarks), examples = chunk, training.initialisation.parts
    is_anchor = np.isfinite(training.model.anchors)
    tables = tabulate_curves(specimens, landmarks, keep_start=options.keep_start, is_anchor=is_anchor)
    tables = [
        replace(table, length_fraction=part.length_fraction) for table, part in zip(tables, examples, strict=True)
    ]
    is_mirror_image = detect_mirror_images(tables[find_longest_part(examples)], training.chiral_examples)
    tables = [table.reflect(is_mirror_image & bool(options.mirror)) for table in tables]
    parts, support, _ = initialise_poses(tables, training.initialisation, keep_pose=options.keep_pose)
    solution = optimise_new_warps(parts, options, training.model)
    points, warps = extract_points(specimens, solution, training.point_parameters, is_joint=False)
    return SpecimenResults(points, warps, solution.description_lengths, support, is_mirror_image)


def _sample_examples(model: ShapeModel) -> AlignedSet:
    """Antithetic samples of `model` in its own frame."""
    coefficients = np.random.default_rng(0).normal(size=(_SAMPLE_COUNT // 2, model.rank))
    sites = model.process(np.concatenate([coefficients, -coefficients]))
    points, landmarks = np.split(sites, [len(model.reference)], axis=1)
    poses = (Pose.identity(model.dimension),) * len(sites)
    return AlignedSet(("",) * len(sites), points, model.reference.cells, poses, model.names, landmarks)
