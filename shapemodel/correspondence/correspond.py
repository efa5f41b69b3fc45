"""The public entry points of correspondence: input validation and dispatch on the kind of shape."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.checks.arguments import validate_type
from shapemodel.checks.landmark_matching import match_landmarks_to_ids, match_landmarks_to_shapes
from shapemodel.checks.landmarks import LandmarkSets
from shapemodel.checks.model_compatibility import as_compatible_shapes, validate_shape_kind
from shapemodel.checks.shapes import ShapesLike, as_shapes
from shapemodel.correspondence.options import CorrespondenceOptions, InputKind, OptionKeywords
from shapemodel.correspondence.postprocessing import attach_input_data, finalise_new_specimens, finalise_training_set
from shapemodel.correspondence.precomputed import align_corresponded_shapes
from shapemodel.correspondence.result import Correspondence
from shapemodel.data_quality.aligned_variance import warn_about_collapsed_mean
from shapemodel.data_quality.inspection import repair_specimens
from shapemodel.errors import InputError, create_unknown_name_error, emit_warning, format_list
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.model.shape_model import ShapeModel
from shapemodel.parallel import Progress, Rng, create_generator, validate_jobs

_MIN_SYMMETRIC_COUNT = 5  # a set with this many ambiguous specimens,
_MIN_SYMMETRIC_FRACTION = 0.2  # which make up this fraction of it, is reported as nearly symmetric


def correspond(
    shapes: ShapesLike,
    *,
    closed: bool | None = None,
    landmarks: LandmarkSets | None = None,
    rng: Rng = 0,
    jobs: int = 1,
    progress: Progress = False,
    **keywords: Unpack[OptionKeywords],
) -> Correspondence:
    """Find corresponding points on a set of curves or surfaces, and align them.

    Parameters
    ----------
    shapes : dict or list of shapes or (n, d) arrays
        In any pose. Curves may have any start point and direction.
    closed : bool, optional
        Whether plain arrays are closed curves; by default inferred from the distance between their end points.
    landmarks : dict, list or (s, k, d) array, optional
        Named points by id, or in the order of `shapes`; any may be missing. Those on a curve constrain its warp, and
        all constrain the pose.
    corresponded : bool
        Point i of every specimen already corresponds, so the specimens are only aligned.
    n_points : int, optional
        The number of corresponding points per specimen; by default chosen from the shapes' complexity.
    keep_size : bool
        Treat size as part of shape: the poses are rigid.
    keep_start : bool
        The curves were digitised from a common point, which becomes the first corresponding point.
    keep_pose : bool
        The inputs have a common orientation, so no pose is searched. By default a common orientation is detected.
    keep_boundaries : bool
        For surfaces: match open boundaries to each other, instead of clipping cut specimens to their common region.
    align_parts : bool
        For surfaces of several parts: align each part separately, which removes their relative pose.
    mirror : bool
        Reflect the mirror images (the default). If false, they are only listed.
    method : {"bspline", "bernstein", "mdl"}
        "bernstein" is the method of Hladůvka and Bühler for curves. "mdl" refines surfaces by minimum description
        length, which the default already does for curves.
    weights : int, optional
        The number of weights of each warp: by default 32 for "bspline" and 4 for "bernstein".
    optimiser : {"conjugate-gradients", "nelder-mead", "l-bfgs"}, optional
        For "bernstein"; by default the first.
    bracket : bool
        For "bernstein": run differential evolution before the optimiser.
    reference : str, optional
        For surfaces: the id of the specimen whose mesh is deformed onto the others.
    sliders : list of tuples, optional
        Semilandmarks, by name or 1-based number: `(before, slide, after)` on a curve, `(slide,)` on a surface.
    slide : {"bending", "procrustes"}
        Whether `sliders` minimise bending energy or Procrustes distance.
    links : list of pairs, optional
        Landmarks that figures join by a line.
    check_data : bool
        Repair unambiguous digitising errors and reject the others (the default).
    rng, jobs, progress
        The seed, the number of workers, and a progress bar or callback.

    Returns
    -------
    Correspondence
    """
    options = CorrespondenceOptions.from_keywords(keywords)
    validate_jobs(jobs)
    rng = create_generator(rng)
    specimens = as_shapes(shapes, closed)
    if len(specimens) < 2:
        raise InputError(
            f"correspondence needs at least two shapes; got {len(specimens)}. "
            "`shapemodel prior` (`prior_model` in Python) builds a model from a single shape"
        )
    first = next(iter(specimens.values()))
    kind = _classify_input(first, options)
    validate_limit("numbers in one array", len(specimens) * (options.n_points or 0) * first.dimension)
    if options.reference is not None and options.reference not in specimens:
        raise create_unknown_name_error("specimen", options.reference, specimens)
    specimens, landmark_sets = _prepare_specimens(specimens, landmarks, options)

    if kind == "corresponded shapes":
        result = align_corresponded_shapes(specimens, options)
        warn_about_collapsed_mean(result.aligned)
    elif kind == "curves":
        from shapemodel.correspondence.curves.groupwise import correspond_curves

        result = correspond_curves(specimens, landmark_sets, options, rng=rng, jobs=jobs, progress=progress)
    else:
        from shapemodel.correspondence.surfaces.groupwise import correspond_surfaces

        result = correspond_surfaces(specimens, landmark_sets, options, rng=rng, jobs=jobs, progress=progress)
    _warn_about_poses(result, options)
    aligned = attach_input_data(result.aligned, specimens, landmark_sets)
    return replace(result, aligned=finalise_training_set(aligned, options))


def correspond_to(
    template: AlignedSet | ShapeModel,
    shapes: ShapesLike,
    *,
    corresponded: bool = False,
    landmarks: LandmarkSets | None = None,
    mirror: bool = True,
    keep_start: bool = False,
    keep_pose: bool = False,
    check_data: bool = True,
    jobs: int = 1,
    progress: Progress = False,
) -> Correspondence:
    """Put new specimens into correspondence with an aligned set or a model, which is not modified.

    Each specimen's result is independent of the other `shapes`.

    Parameters
    ----------
    template : AlignedSet or ShapeModel
    shapes, corresponded, landmarks, mirror, keep_start, keep_pose, check_data, jobs, progress
        As in `correspond`. Only the landmarks whose names `template` has constrain the result.

    Returns
    -------
    Correspondence
        With the points and cells of `template`, aligned to its mean.
    """
    validate_type("template", template, AlignedSet | ShapeModel)
    validate_jobs(jobs)
    mean = template.mean
    examples = template if isinstance(template, AlignedSet) else template.examples
    options = CorrespondenceOptions(
        corresponded=corresponded,
        keep_size=template.keep_size if isinstance(template, AlignedSet) else template.rigid,
        keep_start=keep_start,
        keep_pose=keep_pose,
        mirror=mirror,
        check_data=check_data and examples is not None,  # the checks compare with the examples
    )
    specimens = as_compatible_shapes(shapes, mean)
    if not specimens:
        raise InputError("shapes is empty; expected at least one shape")
    validate_shape_kind(*next(iter(specimens.items())), mean, corresponded)
    kind = _classify_input(mean, options)
    specimens, landmark_sets = _prepare_specimens(specimens, landmarks, options, examples)

    if kind == "corresponded shapes":
        result = align_corresponded_shapes(specimens, options, mean, examples)
    elif kind == "curves":
        from shapemodel.correspondence.curves.out_of_sample import correspond_curves_to

        result = correspond_curves_to(template, specimens, landmark_sets, options, jobs=jobs, progress=progress)
    else:
        from shapemodel.correspondence.surfaces.out_of_sample import correspond_surfaces_to

        model = ShapeModel.from_aligned(template) if isinstance(template, AlignedSet) else template
        result = correspond_surfaces_to(model, specimens, landmark_sets, options, jobs=jobs, progress=progress)
    _warn_about_poses(result, options)
    aligned = attach_input_data(result.aligned, specimens, landmark_sets)
    return replace(result, aligned=aligned if examples is None else finalise_new_specimens(aligned, examples))


def _classify_input(shape: Shape, options: CorrespondenceOptions) -> InputKind:
    """The kind of input that `shape` represents. Raises `InputError` if `options` do not apply to it."""
    if shape.kind == "points" and not options.corresponded:
        raise InputError(
            "correspondence needs curves or surfaces; got point sets. "
            "If point i of every specimen already corresponds, pass --corresponded"
        )
    kind: InputKind = (
        "corresponded shapes" if options.corresponded else "curves" if shape.kind == "curve" else "surfaces"
    )
    options.validate_applicable(kind)
    return kind


def _prepare_specimens(
    shapes: dict[str, Shape],
    landmarks: LandmarkSets | None,
    options: CorrespondenceOptions,
    examples: AlignedSet | None = None,
) -> tuple[dict[str, Shape], dict[str, Landmarks]]:
    """The repaired `shapes` and their `landmarks` by id; with `keep_size`, converted to physical units."""
    landmark_sets = match_landmarks_to_ids(landmarks, shapes)
    if options.check_data:
        shapes, landmark_sets = repair_specimens(
            shapes, landmark_sets, corresponded=options.corresponded, keep_size=options.keep_size, examples=examples
        )
    landmark_sets = match_landmarks_to_shapes(landmark_sets, shapes)
    if not options.keep_size:
        return shapes, landmark_sets
    if unknown := [name for name, shape in shapes.items() if np.isnan(shape.unit_scale)]:
        raise InputError(f"--keep-size needs every specimen's size, but {format_list(unknown)} lack a scale")
    shapes = dict(shapes)
    for name, shape in shapes.items():
        if (scale := shape.unit_scale) != 1:
            shapes[name] = replace(shape, points=scale * shape.points, unit_scale=1.0)
            if name in landmark_sets:
                landmark_sets[name] = Landmarks(landmark_sets[name].names, scale * landmark_sets[name].points)
    return shapes, landmark_sets


def _warn_about_poses(result: Correspondence, options: CorrespondenceOptions) -> None:
    """List the mirror images and the specimens with an ambiguous start point or pose."""
    if result.mirror_images:
        action = "reflected" if options.mirror else "not reflected (--no-mirror)"
        emit_warning(f"mirror images, {action}: {format_list(result.mirror_images)}")
    if not result.ambiguous:
        return
    is_curve = result.aligned.mean.kind == "curve"
    remedy = f"pass --landmarks{', --keep-start' * is_curve} or --keep-pose to resolve it"
    count, total = len(result.ambiguous), len(result.aligned)
    summary = f"ambiguous start point or pose in {count} of {total} specimens"
    if count >= max(_MIN_SYMMETRIC_COUNT, _MIN_SYMMETRIC_FRACTION * total):
        summary += ", so the set is nearly symmetric and any specimen may be mismatched"
    emit_warning(f"{summary} ({remedy}): {format_list(result.ambiguous)}")
