"""Selection of the specimens, the folds and the completion task of a cross-validation."""

from typing import Any

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.analysis.out_of_sample import Specimens, SpecimensLike, convert_specimens
from shapemodel.building.from_shapes import validate_build_arguments
from shapemodel.calibration.folds import split_by_label
from shapemodel.checks.arguments import index_by_id, validate_integer
from shapemodel.checks.landmark_matching import match_landmarks_to_ids
from shapemodel.checks.landmarks import LandmarkSets, as_landmarks, is_landmark_collection
from shapemodel.correspondence.result import Correspondence
from shapemodel.data_quality.inspection import repair_specimens
from shapemodel.errors import InputError, create_unknown_name_error, emit_warning
from shapemodel.evaluation.completion import CompletionTask
from shapemodel.evaluation.fold_evaluation import Fold, FoldEvaluator
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.model.shape_model import ShapeModel
from shapemodel.parallel import create_specimen_generators

MIN_SPECIMEN_COUNT = 4  # two for training and two held out

# These caps bound the run time on any input to minutes.
_MAX_SPECIMEN_COUNTS = {"points": 2000, "curve": 300, "surface": 48}
_MAX_COMPLETION_COUNTS = {"landmarks": 100, "other landmarks": 200, "fragment": 40}
_MAX_SURFACE_COMPLETION_COUNT = 8


def prepare_cross_validation(
    shapes: SpecimensLike,
    landmarks: LandmarkSets | None,
    closed: bool | None,
    fragments: bool,
    limit: int | None,
    options: dict[str, Any],
) -> tuple[FoldEvaluator, int]:
    """Check the arguments of `validate`. Return the evaluator of the selected specimens, and the input count."""
    if isinstance(shapes, AlignedSet | Correspondence | ShapeModel):
        raise InputError(
            f"shapes must be the unaligned input specimens; got {type(shapes).__name__}, whose joint correspondence "
            "would leak held-out specimens into training"
        )
    if limit is not None:
        validate_integer("limit", limit, minimum=MIN_SPECIMEN_COUNT)
    input_specimens = convert_specimens(shapes, closed)
    if len(input_specimens) < MIN_SPECIMEN_COUNT:
        raise InputError(f"cross-validation needs at least {MIN_SPECIMEN_COUNT} specimens; got {len(input_specimens)}")
    options = _normalise_options(options, input_specimens)
    landmarks_by_id = match_landmarks_to_ids(landmarks, input_specimens)
    kind = _get_kind(input_specimens)
    specimens = _subsample_specimens(input_specimens, limit or _MAX_SPECIMEN_COUNTS[kind], options.get("reference"))
    landmarks_by_id = {key: landmarks_by_id[key] for key in specimens if key in landmarks_by_id}
    if options.get("check_data", True):  # once, so that all folds train and test on the same repaired specimens
        specimens, landmarks_by_id = _repair_specimens(specimens, landmarks_by_id, options)
    options = options | {"check_data": False}

    task: CompletionTask = "other landmarks"
    if kind != "points":
        landmarked_count = sum(_can_determine_pose(landmarks_by_id.get(specimen_id)) for specimen_id in specimens)
        task = "landmarks" if landmarked_count > len(specimens) / 2 and not fragments else "fragment"
    elif not is_landmark_collection(specimens) and options.get("corresponded"):  # point sets are unnamed landmarks
        specimens, landmarks_by_id = {key: as_landmarks(shape.points) for key, shape in specimens.items()}, {}
    return FoldEvaluator(specimens, landmarks_by_id, task, options), len(input_specimens)


def create_folds(evaluator: FoldEvaluator, fold_count: int, rng: np.random.Generator) -> list[Fold]:
    """Split the specimens into at most `fold_count` folds, keeping each individual in one."""
    ids, individuals = list(evaluator.specimens), evaluator.options["individuals"]
    splits = split_by_label([str(individuals[key]) for key in ids] if individuals else ids, fold_count)
    if (training_count := min(len(training_indices) for training_indices, _ in splits)) < 2:
        raise InputError(
            f"every fold needs at least 2 training specimens; got {training_count}, because one individual has the rest"
        )
    eligible_ids = [
        key for key in ids if evaluator.task != "landmarks" or _can_determine_pose(evaluator.landmarks.get(key))
    ]
    target_indices = select_even_indices(len(eligible_ids), get_max_completion_count(evaluator))
    generators = create_specimen_generators(rng, [eligible_ids[index] for index in target_indices])
    return [
        Fold(
            [ids[index] for index in training_indices],
            [ids[index] for index in held_out_indices],
            {ids[index]: generators[ids[index]] for index in held_out_indices if ids[index] in generators},
            seed=int(rng.integers(2**63)),
            emits_warnings=fold_index == 0,
        )
        for fold_index, (training_indices, held_out_indices) in enumerate(splits)
    ]


def get_max_completion_count(evaluator: FoldEvaluator) -> int:
    is_surface = _get_kind(evaluator.specimens) == "surface"
    return _MAX_SURFACE_COMPLETION_COUNT if is_surface else _MAX_COMPLETION_COUNTS[evaluator.task]


def _get_kind(specimens: Specimens) -> str:
    first_specimen = next(iter(specimens.values()))
    return first_specimen.kind if isinstance(first_specimen, Shape) else "points"


def _normalise_options(options: dict[str, Any], specimens: Specimens) -> dict[str, Any]:
    """Check the options that refer to specimens, and key `individuals` by id so that it applies to any subset."""
    validate_build_arguments(specimens, options.get("rank"), options.get("individuals"))
    if (reference := options.get("reference")) and reference not in specimens:
        raise create_unknown_name_error("specimen", str(reference), specimens)
    if options.get("individuals") is None:
        return options
    individuals = index_by_id(options["individuals"], specimens, "individual")
    if len({str(individuals[specimen_id]) for specimen_id in specimens}) < 2:
        raise InputError("individuals must name at least 2 individuals for cross-validation; got one individual")
    return options | {"individuals": individuals}


def _subsample_specimens(specimens: Specimens, max_count: int, reference_id: str | None) -> Specimens:
    """Return up to `max_count` specimens, evenly spaced in id order, and the reference."""
    ids = sorted(specimens)
    selected_ids = {ids[index] for index in select_even_indices(len(ids), max_count)} | {reference_id}
    subsample: Specimens = {key: specimens[key] for key in ids if key in selected_ids}
    if len(subsample) < len(specimens):
        emit_warning(
            f"validating on {len(subsample):,} of the {len(specimens):,} specimens, evenly spaced by id; "
            "--limit raises this cap"
        )
    return subsample


def _repair_specimens(
    specimens: Any, landmarks: dict[str, Landmarks], options: dict[str, Any]
) -> tuple[Specimens, dict[str, Landmarks]]:
    keep_size = options.get("keep_size", False)
    if isinstance(next(iter(specimens.values())), Landmarks):
        return repair_specimens({}, specimens, keep_size=keep_size)[1], landmarks
    return repair_specimens(specimens, landmarks, corresponded=options.get("corresponded", False), keep_size=keep_size)


def _can_determine_pose(landmarks: Landmarks | None) -> bool:
    return landmarks is not None and len(landmarks.drop_missing()) >= landmarks.points.shape[1]
