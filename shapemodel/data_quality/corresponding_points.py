"""Application of the checks in `landmark_defects` to landmark sets, and to shapes whose points correspond."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.data_quality.configurations import estimate_median_shape
from shapemodel.data_quality.findings import Finding
from shapemodel.data_quality.landmark_defects import MIN_SPECIMEN_COUNT, find_outliers, repair_configurations
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks, collect_landmark_names, stack_landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices

_MAX_LANDMARK_COUNT = 300  # more corresponding points were not digitised one by one, and only a subset is compared


def repair_landmarks(
    landmarks: Mapping[str, Landmarks], shapes: Mapping[str, Shape], examples: AlignedSet | None
) -> tuple[dict[str, Landmarks], list[Finding]]:
    """Return `landmarks` with placeholders missing and swaps undone, and the findings. `shapes` may be empty."""
    repaired = dict(landmarks)
    ids = [key for key in landmarks if key in shapes or not shapes]
    names = collect_landmark_names(landmarks[key] for key in ids) if examples is None else examples.names
    dimensions = {specimen.points.shape[1] for specimen in landmarks.values()} | {
        shape.dimension for shape in shapes.values()
    }
    if examples is not None:
        dimensions.add(examples.points.shape[2])
    if not ids or not names or len(dimensions) > 1:  # mixed dimensions are reported by the caller
        return repaired, []
    points = stack_landmarks((landmarks[key] for key in ids), names)
    reference, reference_shapes = (
        (_restore_poses(examples, examples.landmarks), examples.originals()) if examples else (None, {})
    )
    specimen_shapes = [shapes[key] for key in ids if shapes]
    points, findings = repair_configurations(
        ids, names, points, reference, specimen_shapes, list(reference_shapes.values())
    )
    repaired_ids = {finding.specimen_id for finding in findings if finding.repaired}
    for specimen_id, specimen_points in zip(ids, points, strict=True):
        if specimen_id in repaired_ids:
            positions = dict(zip(names, specimen_points, strict=True))
            rows = [positions.get(name, position) for name, position in landmarks[specimen_id].items()]
            repaired[specimen_id] = replace(landmarks[specimen_id], points=np.array(rows))
    return repaired, findings


def repair_corresponding_points(
    shapes: Mapping[str, Shape], examples: AlignedSet | None
) -> tuple[dict[str, Shape], list[Finding]]:
    """Return `shapes` with swaps undone and placeholders imputed, and the findings. Point i is the landmark i + 1."""
    repaired, ids = dict(shapes), list(shapes)
    layouts = {shape.points.shape for shape in shapes.values()}
    if len(layouts) != 1 or (examples is not None and examples.points.shape[1:] not in layouts):
        return repaired, []
    first = shapes[ids[0]]
    indices = select_even_indices(len(first), _MAX_LANDMARK_COUNT)
    names, points = (
        [str(index + 1) for index in indices],
        np.array([shape.points[indices] for shape in shapes.values()]),
    )
    reference = None if examples is None else _restore_poses(examples, examples.points[:, indices])
    if len(indices) < len(first):
        sample = points if reference is None else reference
        has_median = len(sample) >= MIN_SPECIMEN_COUNT
        return repaired, find_outliers(ids, names, points, estimate_median_shape(sample)) if has_median else []
    points, findings = repair_configurations(ids, names, points, reference)
    try:
        points = _impute_placeholders(ids, points, reference)
    except InputError:
        return repaired, [finding._replace(repaired=False, message=f"cannot {finding.message}") for finding in findings]
    repaired_ids = {finding.specimen_id for finding in findings if finding.repaired}
    repaired |= {key: shapes[key].with_points(row) for key, row in zip(ids, points, strict=True) if key in repaired_ids}
    return repaired, findings


def _restore_poses(examples: AlignedSet, points: Array) -> Array:
    """Transform `points`, `(s, k, d)`, from the aligned frame of `examples` to their input frames."""
    return np.array([pose(specimen_points) for pose, specimen_points in zip(examples.poses, points, strict=True)])


def _impute_placeholders(ids: list[str], points: Array, reference: Array | None) -> Array:
    """Impute the NaN in `points`, `(s, k, d)`, from each other, or each specimen separately from `reference`."""
    is_missing = np.isnan(points[..., 0])
    if not is_missing.any():
        return points
    from shapemodel.data_quality.imputation import impute_points

    if reference is None:
        if is_missing.all(axis=0).any() or len(ids) < 2:
            raise InputError("no specimen has this point")
        return impute_points(ids, points, is_missing)
    for index in np.flatnonzero(is_missing.any(axis=1)).tolist():
        joint = np.concatenate([reference, points[index, None]])
        points[index] = impute_points(list(map(str, range(len(joint)))), joint, np.isnan(joint[..., 0]))[-1]
    return points
