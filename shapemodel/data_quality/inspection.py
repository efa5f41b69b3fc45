"""The data-quality pass of `check`, `build` and `scores`: it repairs what is unambiguous, and reports the rest."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.data_quality.corresponding_points import repair_corresponding_points, repair_landmarks
from shapemodel.data_quality.duplicates import find_duplicates
from shapemodel.data_quality.findings import Finding
from shapemodel.data_quality.shape_defects import find_crossing_outlines, find_shuffled_curves, find_spikes
from shapemodel.data_quality.units import detect_other_units
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.formatting import format_count
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.subsampling import select_even_indices

_MAX_EXAMPLE_COUNT = 100  # a sample of a model's examples that is sufficient for medians
_MAX_LISTED_PROBLEMS = 50
_OUTLINE_SAMPLE_SIZE = 3  # specimens that decide whether corresponding points are an outline; some may be defective
_MIN_OUTLINE_POINT_COUNT = 24  # fewer corresponding points may be landmarks in an arbitrary order
_MAX_OUTLINE_SEGMENT_RATIO = 5  # longest over median segment: a longer one connects separate groups of landmarks


class Inspection(NamedTuple):
    """The repaired `shapes` and `landmarks`, by id, and all `findings`."""

    shapes: dict[str, Shape]
    landmarks: dict[str, Landmarks]
    findings: list[Finding]


def inspect_specimens(
    shapes: Mapping[str, Shape],
    landmarks: Mapping[str, Landmarks],
    *,
    corresponded: bool = False,
    keep_size: bool = False,
    examples: AlignedSet | None = None,
) -> Inspection:
    """Run every check of `findings.CHECKS`. This neither raises nor warns.

    Parameters
    ----------
    shapes : dict of Shape
        Empty if the specimens consist of landmarks alone.
    landmarks : dict of Landmarks
    corresponded : bool
        Whether point i of each shape already matches.
    keep_size : bool
        Whether size is part of shape. Other units are then a problem; otherwise the specimen's size becomes unknown.
    examples : AlignedSet, optional
        A model's examples. Each specimen is then compared with these alone, so its findings do not depend on its batch.
    """
    shapes, findings, reference_sizes = dict(shapes), list[Finding](), examples.sizes if examples else None
    if examples is None:
        findings += find_duplicates({key: specimen.points for key, specimen in (shapes or landmarks).items()})
    else:
        examples = examples.select(select_even_indices(len(examples), _MAX_EXAMPLE_COUNT))
    if corresponded:
        shapes, point_findings = repair_corresponding_points(shapes, examples)
        findings += point_findings
    else:
        findings += _remove_enclosed_shells(shapes)
    findings += _find_shape_defects(_drop_problems(shapes, findings), corresponded, examples)
    landmarks, landmark_findings = repair_landmarks(landmarks, shapes, examples)
    findings += landmark_findings
    if examples is None or keep_size:
        if shapes:
            findings += _check_units(shapes, findings, keep_size, reference_sizes)
        else:
            findings += _check_units(landmarks, findings, keep_size, reference_sizes)
    return Inspection(shapes, landmarks, findings)


def repair_specimens(
    shapes: Mapping[str, Shape],
    landmarks: Mapping[str, Landmarks],
    *,
    corresponded: bool = False,
    keep_size: bool = False,
    examples: AlignedSet | None = None,
) -> tuple[dict[str, Shape], dict[str, Landmarks]]:
    """Return the repaired specimens of `inspect_specimens`, with warnings for repairs and an error for problems."""
    inspection = inspect_specimens(shapes, landmarks, corresponded=corresponded, keep_size=keep_size, examples=examples)
    if problems := [str(finding) for finding in inspection.findings if not finding.repaired]:
        omitted = [f"and {len(problems) - _MAX_LISTED_PROBLEMS} more"] * (len(problems) > _MAX_LISTED_PROBLEMS)
        heading = (
            f"the data-quality check found {format_count(len(problems), 'problem')}; correct or remove each specimen, "
            "or skip the check with --no-check-data (check_data=False)"
        )
        raise InputError("\n  ".join([heading, *problems[:_MAX_LISTED_PROBLEMS], *omitted]))
    warn_about_repairs(inspection.findings)
    return inspection.shapes, inspection.landmarks


def warn_about_repairs(findings: list[Finding]) -> None:
    """Emit one warning for each check, which lists its repairs among `findings`."""
    ids_by_message: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for finding in findings:
        if finding.repaired:
            ids_by_message[finding.check][finding.message].append(finding.specimen_id)
    for check, groups in ids_by_message.items():
        repairs = "; ".join(f"{format_list(ids)}: {message}" for message, ids in groups.items())
        emit_warning(f"repaired ({check}): {repairs}")


def _drop_problems[Specimen](specimens: Mapping[str, Specimen], findings: list[Finding]) -> dict[str, Specimen]:
    """Return the `specimens` that have no problem, so that one error is not reported by several checks."""
    problem_ids = {finding.specimen_id for finding in findings if not finding.repaired}
    return {specimen_id: specimen for specimen_id, specimen in specimens.items() if specimen_id not in problem_ids}


def _remove_enclosed_shells(shapes: dict[str, Shape]) -> list[Finding]:
    """Remove the enclosed components of the surfaces in `shapes`, in place."""
    findings = []
    for specimen_id, shape in shapes.items():
        if shape.kind == "surface" and shape.dimension == 3:
            from shapemodel.mesh.components import remove_enclosed_components

            shapes[specimen_id], count = remove_enclosed_components(shape)
            message = f"removed {format_count(count, 'enclosed component')}"
            findings += [Finding(specimen_id, "enclosed shell", message, repaired=True)] if count else []
    return findings


def _find_shape_defects(shapes: dict[str, Shape], corresponded: bool, examples: AlignedSet | None) -> list[Finding]:
    shapes = {key: shape for key, shape in shapes.items() if shape.kind != "points"}
    sample = {} if examples is None else examples.get_shapes()
    if corresponded and not any(map(_is_densely_sampled, islice((sample or shapes).values(), _OUTLINE_SAMPLE_SIZE))):
        return []

    def find_uncommon(find: Callable[[dict[str, Shape]], list[Finding]], candidates: dict[str, Shape]) -> list[Finding]:
        defects = find(candidates)
        reference_defects = find(sample) if defects and sample else defects
        return [] if _is_common(len(reference_defects), len(sample or candidates)) else defects

    findings = find_shuffled_curves(shapes, sample or None)
    findings += find_uncommon(find_spikes, _drop_problems(shapes, findings))
    return findings + find_uncommon(find_crossing_outlines, _drop_problems(shapes, findings))


def _is_common(defect_count: int, specimen_count: int) -> bool:
    """Return whether so many specimens have a defect that it is a feature of the shape."""
    return defect_count >= max(min(specimen_count, 3), specimen_count / 4, 2)


def _is_densely_sampled(shape: Shape) -> bool:
    """Return whether corresponding points trace a curve or surface, and are not landmarks that were read as a curve."""
    if shape.kind != "curve":
        return shape.kind == "surface"
    is_even = shape.cell_measures.max() < _MAX_OUTLINE_SEGMENT_RATIO * np.median(shape.cell_measures)
    is_smooth = np.vdot((edges := np.diff(shape.points, axis=0))[1:], edges[:-1]) > np.vdot(edges, edges) / 2
    return bool(len(shape) >= _MIN_OUTLINE_POINT_COUNT and is_even and is_smooth)


def _check_units[Specimen: (Shape, Landmarks)](
    specimens: dict[str, Specimen], findings: list[Finding], keep_size: bool, reference_sizes: Array | None
) -> list[Finding]:
    """Find the `specimens` in other units. Unless `keep_size`, their size becomes unknown, in place."""
    candidates = _drop_problems(specimens, findings)
    sizes = np.array([_compute_size(specimen) * specimen.unit_scale for specimen in candidates.values()])
    ratios = detect_other_units(sizes, reference_sizes)
    unit_findings = []
    for specimen_id, ratio in zip(candidates, ratios.tolist(), strict=True):
        if not np.isnan(ratio):
            message = f"it is {ratio:.4g} times the typical size, which suggests other units"
            if not keep_size:
                specimens[specimen_id] = replace(specimens[specimen_id], unit_scale=np.nan)
                message += ", so its size is recorded as unknown"
            unit_findings.append(Finding(specimen_id, "units", message, repaired=not keep_size))
    return unit_findings


def _compute_size(specimen: Shape | Landmarks) -> float:
    if isinstance(specimen, Shape):
        return specimen.radius
    points = specimen.points[~specimen.missing]
    return float(compute_centroid_radius(points)) if len(points) > 2 else np.nan
