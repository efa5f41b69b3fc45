"""Specimens in a model's frame: new ones are put into correspondence with it, and its examples are recognised."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.semilandmarks import get_semilandmark_indices
from shapemodel.checks.landmark_matching import match_landmarks_to_ids
from shapemodel.checks.landmarks import as_landmark_sets, is_landmark_collection
from shapemodel.checks.model_compatibility import as_compatible_shapes
from shapemodel.checks.shapes import ShapesLike, as_shapes
from shapemodel.correspondence.correspond import correspond_to
from shapemodel.correspondence.options import OutOfSampleKeywords
from shapemodel.data_quality.inspection import repair_specimens
from shapemodel.errors import InputError, emit_warning, format_list, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.model.shape_model import ShapeModel
from shapemodel.spatial.distances import compute_distances_to_shape

type SpecimensLike = ShapesLike | Mapping[str, Landmarks]
type Specimens = Mapping[str, Shape | Landmarks]

_IDENTITY_TOLERANCE = 1e-5  # of the radius; above the rounding error of a file in single precision
_CURVE_PROBE_COUNT = 50  # points of an example that are compared with a curve
_MIN_ON_SURFACE_FRACTION = 0.75  # of an example's vertices lie exactly on its mesh, even if that has holes


def convert_specimens(specimens: SpecimensLike, closed: bool | None = None) -> Specimens:
    """Validated shapes by id, or landmark sets by id if the specimens consist of landmarks alone."""
    return as_landmark_sets(specimens) if is_landmark_collection(specimens) else as_shapes(specimens, closed)


def convert_specimens_for_model(model: ShapeModel, specimens: SpecimensLike) -> Specimens:
    """As `convert_specimens`, with curves that are open or closed as the model's are."""
    if is_landmark_collection(specimens):
        return as_landmark_sets(specimens)
    return as_compatible_shapes(specimens, model.mean)


def align_to_model(model: ShapeModel, specimens: Specimens, **options: Unpack[OutOfSampleKeywords]) -> AlignedSet:
    """Give `specimens` the model's points and landmark names, and align them to its mean.

    `options` are those of `correspond_to`. A landmark that a curve or surface lacks is NaN.
    """
    if model.reference.kind == "points":
        options["corresponded"] = True
    specimens, options = _repair_landmark_sets(model, specimens, options)
    shapes = {name: _convert_to_shape(model, name, specimen) for name, specimen in specimens.items()}
    if incomplete_ids := [name for name, specimen in specimens.items() if _has_missing_landmarks(model, specimen)]:
        emit_warning(f"the model estimated the missing landmarks of {format_list(incomplete_ids)}")
    if isinstance(landmarks := options.get("landmarks"), Mapping):
        options["landmarks"] = {name: landmarks[name] for name in shapes if name in landmarks}
    aligned = correspond_to(model, shapes, **options).aligned
    if model.reference.kind == "points" and len(model.names) == len(model.reference):
        return replace(aligned, names=model.names, landmarks=aligned.points)
    selected = [Landmarks(aligned.names, points).select(model.names).points for points in aligned.landmarks]
    return replace(aligned, names=model.names, landmarks=np.array(selected))


def align_with_examples(
    model: ShapeModel, shapes: SpecimensLike, **options: Unpack[OutOfSampleKeywords]
) -> tuple[AlignedSet, dict[str, int]]:
    """As `align_to_model`, but a specimen that is one of the model's examples keeps that example's correspondence.

    Also returns the index among the examples of each such specimen, by id.
    """
    specimens, examples = convert_specimens_for_model(model, shapes), model.examples
    options["landmarks"] = match_landmarks_to_ids(options.get("landmarks"), specimens)
    if examples is None:
        return align_to_model(model, specimens, **options), {}
    example_indices = _find_examples(specimens, examples)
    new_specimens: Specimens = {name: specimen for name, specimen in specimens.items() if name not in example_indices}
    new_specimens, options = _repair_landmark_sets(model, new_specimens, options)
    example_indices |= _find_examples(new_specimens, examples)  # those that `build_model` repaired in the same way
    new_specimens = {name: specimen for name, specimen in new_specimens.items() if name not in example_indices}
    if isinstance(shapes, Mapping) and (changed_ids := [name for name in examples.ids if name in new_specimens]):
        emit_warning(
            f"specimens that differ from the examples with their ids are scored as new: {format_list(changed_ids)}"
        )
    parts = [examples]
    if new_specimens or not specimens:
        parts.append(align_to_model(model, new_specimens, **options))
    merged = AlignedSet.concatenate(parts)
    indices = {name: index for index, name in enumerate(merged.ids)}  # a new specimen supersedes an example
    return merged.select([indices[name] for name in specimens]), example_indices


def _repair_landmark_sets(
    model: ShapeModel, specimens: Specimens, options: OutOfSampleKeywords
) -> tuple[Specimens, OutOfSampleKeywords]:
    """Run the data-quality pass on specimens of landmarks alone, which must precede the estimation of missing ones.

    Returns the specimens, and `options` under which `correspond_to` does not repeat the pass.
    """
    landmark_sets = {name: specimen for name, specimen in specimens.items() if isinstance(specimen, Landmarks)}
    if not landmark_sets or not options.get("check_data", True) or model.examples is None:
        return specimens, options
    repaired = repair_specimens({}, landmark_sets, keep_size=model.rigid, examples=model.examples)[1]
    return repaired, {**options, "check_data": False}


def _find_examples(specimens: Specimens, examples: AlignedSet) -> dict[str, int]:
    """The index among `examples` of each specimen that has an example's id and shape."""
    candidates = ((index, name) for index, name in enumerate(examples.ids) if name in specimens)
    return {name: index for index, name in candidates if _is_example(specimens[name], examples, index)}


def _is_example(specimen: Shape | Landmarks, examples: AlignedSet, index: int) -> bool:
    """Whether the corresponding points of the example at `index` were taken from `specimen`."""
    example_points = examples.poses[index](examples.points[index])
    points = (
        specimen.select(examples.names).points
        if isinstance(specimen, Landmarks) and examples.names
        else specimen.points
    )
    tolerance = _IDENTITY_TOLERANCE * Shape(example_points).radius
    if points.shape == example_points.shape:
        offsets = np.delete(points - example_points, get_semilandmark_indices(examples), axis=0)
        if not (np.abs(offsets) > tolerance).any():
            return bool(np.isfinite(offsets).any())
    if isinstance(specimen, Landmarks) or specimen.kind == "points" or points.shape[1] != example_points.shape[1]:
        return False
    if specimen.kind == "curve":
        probes = example_points[select_even_indices(len(example_points), _CURVE_PROBE_COUNT)]
        return bool(compute_distances_to_shape(specimen, probes).max() <= tolerance)
    return bool((compute_distances_to_shape(specimen, example_points) <= tolerance).mean() >= _MIN_ON_SURFACE_FRACTION)


def _has_missing_landmarks(model: ShapeModel, specimen: Shape | Landmarks) -> bool:
    return isinstance(specimen, Landmarks) and bool(model.names) and bool(specimen.select(model.names).missing.any())


def _convert_to_shape(model: ShapeModel, specimen_id: str, specimen: Shape | Landmarks) -> Shape:
    if isinstance(specimen, Shape):
        return specimen
    with prefix_errors(specimen_id):
        return Shape(_match_model_points(model, specimen), unit_scale=specimen.unit_scale)


def _match_model_points(model: ShapeModel, specimen: Landmarks) -> Array:
    """The landmarks in the order of the model's points, `(n, d)`. Missing ones are their posterior means."""
    if model.reference.kind != "points":
        raise InputError(
            f"expected a {model.reference.kind} like the model's; got landmarks alone, which `fit` can complete"
        )
    if not model.names:
        return specimen.points
    model.landmarks.get_indices(specimen.drop_missing().names)  # raises for a name that the model lacks
    landmarks = specimen.select(model.names)
    if not landmarks.missing.any():
        return landmarks.points
    from shapemodel.fitting.fit import fit
    from shapemodel.likelihoods.landmarks import LandmarkLikelihood

    estimates = fit(model, LandmarkLikelihood(specimen), widen=False, rng=0).landmarks
    return np.where(landmarks.missing[:, None], estimates.points, landmarks.points)
