"""Building a model from example shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.calibration.hyperparameters import select_hyperparameters
from shapemodel.checks.arguments import index_by_id, validate_integer
from shapemodel.checks.landmark_matching import match_landmarks_to_ids
from shapemodel.checks.landmarks import LandmarkSets, as_landmark_sets, is_landmark_collection
from shapemodel.checks.shapes import ShapesLike
from shapemodel.correspondence.correspond import correspond
from shapemodel.correspondence.options import CorrespondenceKeywords, CorrespondenceOptions
from shapemodel.correspondence.postprocessing import finalise_training_set
from shapemodel.correspondence.result import Correspondence
from shapemodel.data_quality.aligned_variance import warn_about_dominant_specimen
from shapemodel.data_quality.imputation import impute_landmark_specimens, impute_landmarks
from shapemodel.data_quality.inspection import repair_specimens
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.model.empirical_covariance import PLAIN_PCA
from shapemodel.model.shape_model import ShapeModel
from shapemodel.parallel import limit_blas_threads

type Individuals = Mapping[str, str] | Sequence[object]


def build_model(
    shapes: ShapesLike | AlignedSet | Correspondence | LandmarkSets,
    *,
    pca: bool = False,
    rank: int | None = None,
    individuals: Individuals | None = None,
    landmarks: LandmarkSets | None = None,
    **options: Unpack[CorrespondenceKeywords],
) -> ShapeModel:
    """Learn a shape model from examples, in their units.

    Parameters
    ----------
    shapes
        Curves or surfaces, which are put into correspondence; the result of `correspond`; or landmark sets.
    pca : bool
        Use the sample covariance unchanged. It underestimates the variance of new specimens, so by default smooth
        deformations and noise are added, with variances chosen by cross-validation.
    rank : int, optional
        The number of modes; by default all that have appreciable variance.
    individuals : dict or list, optional
        The individual that each specimen comes from. Cross-validation holds out an individual's specimens together.
    landmarks : dict, list or (s, k, d) array, optional
        Named points by id, in each specimen's input frame. They constrain the correspondence and become named points
        of the model; missing ones are imputed. A list, here or in `individuals`, is in the order of `shapes`.
    **options
        The keywords of `correspond`, such as `closed`, `corresponded`, `keep_size` and `mirror`.

    Returns
    -------
    ShapeModel
    """
    validate_build_arguments(shapes, rank, individuals)
    examples = _get_aligned_examples(shapes, landmarks, options)
    if len(examples) < 2:
        raise InputError(f"build_model needs at least two shapes; got {len(examples)}. `prior_model` needs only one")
    if individuals is not None:
        examples = replace(examples, individuals=_match_individuals(list(examples.ids), individuals))
        if len(set(examples.individuals or ())) == 1:
            emit_warning("all specimens come from one individual, so variation between individuals cannot be estimated")
    warn_about_dominant_specimen(examples)
    with limit_blas_threads():
        examples = impute_landmarks(examples)
        hyperparameters = PLAIN_PCA if pca else select_hyperparameters(examples)
        model = ShapeModel.from_aligned(examples, hyperparameters, rank)
    if model.rank < (rank or 0):
        raise InputError(f"rank={rank} exceeds the number of modes: the model has {model.rank}")
    if model.rank == 0:
        emit_warning("all examples have the same shape, so the model has no modes and every sample equals the mean")
    return model


def validate_build_arguments(shapes: object, rank: int | None, individuals: Individuals | None) -> None:
    """Raise the errors in `rank` and `individuals` that can be detected before correspondence, which is slow."""
    if rank is not None:
        validate_integer("rank", rank, minimum=1)
        validate_limit("modes", rank)
    if individuals is not None and isinstance(shapes, Mapping):
        _match_individuals(list(map(str, shapes)), individuals)
    elif individuals is not None and isinstance(shapes, list | tuple):
        _match_individuals(list(map(str, range(len(shapes)))), individuals)


def correspond_examples(
    shapes: Any, landmarks: LandmarkSets | None, **options: Unpack[CorrespondenceKeywords]
) -> Correspondence:
    """`correspond`, extended to `shapes` that are landmark sets. Their points keep the landmarks' names."""
    if not is_landmark_collection(shapes):
        return correspond(shapes, landmarks=landmarks, **options)
    if landmarks is not None and len(landmarks):
        raise InputError("shapes consists of landmark sets, so the landmarks argument must be empty")
    validated_options = CorrespondenceOptions.from_keywords(options)
    landmark_sets = as_landmark_sets(shapes)
    if validated_options.check_data:
        landmark_sets = repair_specimens({}, landmark_sets, keep_size=validated_options.keep_size)[1]
    with limit_blas_threads():
        imputed = impute_landmark_specimens(landmark_sets)
    point_sets = {name: Shape(imputed[name].points, unit_scale=landmark_sets[name].unit_scale) for name in imputed}
    # Sliders and links refer to landmark names, so they are applied after the names are attached.
    options |= {"corresponded": True, "check_data": False, "sliders": None, "slide": "bending", "links": None}
    result = correspond(point_sets, **options)
    aligned = replace(result.aligned, names=next(iter(imputed.values())).names, landmarks=result.aligned.points)
    return replace(result, aligned=finalise_training_set(aligned, validated_options))


def _get_aligned_examples(shapes: Any, landmarks: LandmarkSets | None, options: CorrespondenceKeywords) -> AlignedSet:
    if not isinstance(shapes, Correspondence | AlignedSet):
        return correspond_examples(shapes, landmarks, **options).aligned
    if unused := options.keys() - {"rng", "jobs", "progress"}:
        raise InputError(f"these shapes are aligned already; pass {format_list(sorted(unused))} to `correspond`")
    examples = shapes if isinstance(shapes, AlignedSet) else shapes.aligned
    landmark_sets = match_landmarks_to_ids(landmarks, dict.fromkeys(examples.ids))
    return examples.with_landmarks(landmark_sets) if landmark_sets else examples


def _match_individuals(ids: list[str], individuals: Individuals) -> tuple[str, ...]:
    """The individual of each of `ids`."""
    by_id = {name: str(individual) for name, individual in index_by_id(individuals, ids, "individual").items()}
    if missing := [name for name in ids if not by_id.get(name)]:
        raise InputError(f"no individual is given for {format_list(missing)}")
    return tuple(by_id[name] for name in ids)
