"""Division of specimens into corresponding parts: by label name, or by matching connected components."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from shapemodel.alignment.pose_prior import COST_FACTOR, MAX_TOLERANCE, compute_rotation_angles
from shapemodel.correspondence.surfaces.oriented_samples import SampledSurface, sample_surface
from shapemodel.correspondence.surfaces.rigid_initialisation import (
    RIGID_SAMPLE_COUNT,
    find_best_rigid_pose,
    find_rigid_candidates,
)
from shapemodel.correspondence.surfaces.specimen import PartMeshes, find_closest_parts
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.mesh.components import split_components
from shapemodel.mesh.repair import clean_mesh, orient_outward
from shapemodel.parallel import Progress, map_specimens

_MIN_PART_AREA_RATIO = 0.04  # to the largest component; a patella has about twice that of its femur
_MIN_RELATIVE_PART_AREA = 0.2  # of a part's expected area; a smaller component cannot be that part
_MIN_EXTENT = 1e-3  # in radii, added to the principal standard deviations so that a flat part has a logarithm
_REFLECTION_PENALTY = 1.5  # keeps the two parts of a bilateral pair from being exchanged


class SplitSpecimen(NamedTuple):
    """The cleaned `meshes` of a specimen's labels, with their `labels` and `names`, or else of its components."""

    meshes: list[Shape]
    labels: tuple[int, ...] = ()
    names: tuple[str, ...] = ()

    @property
    def part_count(self) -> int:
        """The number of labels, or of components that are large enough to be parts."""
        min_area = 0 if self.names else _MIN_PART_AREA_RATIO * self.meshes[0].measure
        return sum(mesh.measure >= min_area for mesh in self.meshes)


def split_specimen(shape: Shape) -> SplitSpecimen:
    """Clean `shape`, and split it by label if it has several, and otherwise into components in descending area."""
    if shape.part_count > 1:
        return SplitSpecimen(list(map(clean_mesh, shape.parts())), tuple(shape.part_labels.tolist()), shape.part_names)
    return SplitSpecimen(split_components(clean_mesh(shape)))


def select_part_layout(specimens: Mapping[str, SplitSpecimen]) -> SplitSpecimen:
    """Return the parts that every specimen must have: all labels, or else the modal number of components.

    The result has names if there are several parts. Components are numbered from 1, in descending area.
    """
    ordered = [specimens[specimen_id] for specimen_id in sorted(specimens)]
    if labelled := [specimen for specimen in ordered if specimen.names]:
        return max(labelled, key=lambda specimen: len(specimen.names))
    frequencies = Counter(specimen.part_count for specimen in ordered)
    count = max(frequencies, key=lambda count: (frequencies[count], count))
    meshes = next(specimen.meshes for specimen in ordered if specimen.part_count == count)
    for specimen_id, specimen in specimens.items():
        if specimen.part_count < count and not _has_unmatched_mesh(meshes[:count], specimen.meshes):
            emit_warning(f"the {count} components of most specimens form one part, as they are joined in {specimen_id}")
            count = 1
    if count == 1:
        return SplitSpecimen([Shape.join(meshes)])
    labels = tuple(range(1, count + 1))
    return SplitSpecimen(meshes[:count], labels, tuple(map(str, labels)))


def match_parts(
    layout: SplitSpecimen, specimens: Mapping[str, SplitSpecimen], *, jobs: int, progress: Progress
) -> PartMeshes:
    """Return each specimen's meshes in the order of the parts of `layout`.

    Raises `InputError`, naming every specimen that lacks a part or has an additional one.
    """
    if len(layout.meshes) == 1 and all(len(specimen.meshes) == 1 for specimen in specimens.values()):
        return {specimen_id: specimen.meshes for specimen_id, specimen in specimens.items()}
    label = "Matching the parts"
    results = dict(map_specimens(_match_specimen, specimens, layout, jobs=jobs, progress=progress, label=label))
    if problems := [f"{specimen_id} {result}" for specimen_id, result in results.items() if isinstance(result, str)]:
        expected = f"the parts {format_list(layout.names)}" if layout.names else "1 part"
        raise InputError(
            f"expected {expected} in every specimen, but {format_list(problems)}; "
            "omit those specimens, or select or merge the labels of volumes with --labels"
        )
    return {specimen_id: result for specimen_id, result in results.items() if not isinstance(result, str)}


def _match_specimen(layout: SplitSpecimen, specimen: SplitSpecimen) -> list[Shape] | str:
    """Return the mesh of each part of `layout`, or a description of the mismatch."""
    count = len(layout.meshes)
    if specimen.names:
        if missing := [name for name in layout.names if name not in specimen.names]:
            return f"lacks part {' and '.join(missing)}"
        if additional := [name for name in specimen.names if name not in layout.names]:
            return f"has part {' and '.join(additional)}"
        return [specimen.meshes[specimen.names.index(name)] for name in layout.names]
    areas = [mesh.measure for mesh in layout.meshes]
    min_area = _MIN_RELATIVE_PART_AREA * min(areas) / max(areas) * specimen.meshes[0].measure
    if len(present := [mesh for mesh in specimen.meshes if mesh.measure >= min_area]) < count:
        remaining = dict(zip(layout.names, layout.meshes, strict=True))
        while len(remaining) > len(present):
            del remaining[list(remaining)[_compute_omission_costs(list(remaining.values()), present).argmin()]]
        missing = [name for name in layout.names if name not in remaining]
        return f"has only {len(present)} and, by its shape, lacks part {' and '.join(missing)}"
    if specimen.part_count > count and _has_unmatched_mesh(specimen.meshes[: specimen.part_count], layout.meshes):
        return f"has {specimen.part_count} separate components"
    if count == 1:
        return [Shape.join(specimen.meshes)]
    indices = _assign_components(layout.meshes, present)
    parts = [specimen.meshes[index] for index in indices]
    fragments = [mesh for index, mesh in enumerate(specimen.meshes) if index not in indices]
    closest = find_closest_parts(parts, np.array([fragment.centroid for fragment in fragments]))
    # The outside of an open part depends on the centroid, which must be the part's own, as for a labelled part.
    return [
        orient_outward(Shape.join([part, *(fragments[row] for row in np.flatnonzero(closest == index))]))
        for index, part in enumerate(parts)
    ]


def _sample_assembly(meshes: Sequence[Shape]) -> SampledSurface:
    return sample_surface(Shape.join(meshes), count=RIGID_SAMPLE_COUNT)


def _compute_omission_costs(meshes: Sequence[Shape], others: Sequence[Shape]) -> Array:
    """Compute the rigid cost between the union of `others` and that of `meshes` without each one in turn."""
    target = _sample_assembly(others)
    subsets = ([*meshes[:index], *meshes[index + 1 :]] for index in range(len(meshes)))
    return np.array([find_best_rigid_pose(_sample_assembly(subset), target).cost for subset in subsets])


def _has_unmatched_mesh(meshes: Sequence[Shape], others: Sequence[Shape]) -> bool:
    """Return whether one of `meshes` is absent from `others`, as opposed to being joined to another there."""
    complete_cost = find_best_rigid_pose(_sample_assembly(meshes), _sample_assembly(others)).cost
    return bool(_compute_omission_costs(meshes, others).min() < complete_cost)


def _assign_components(parts: Sequence[Shape], components: Sequence[Shape]) -> list[int]:
    """Return the index of the component that matches each part in position and extent, under the best rigid pose."""
    source, target = _sample_assembly(parts), _sample_assembly(components)
    source_centres, source_extents = _compute_centres_and_extents(parts, source)
    target_centres, target_extents = _compute_centres_and_extents(components, target)
    recorded = target.frame.rotation.T @ source.frame.rotation
    extent_costs = scipy.spatial.distance.cdist(source_extents, target_extents, "sqeuclidean")
    solutions = []
    for handedness, starts in ((1, recorded[None]), (1, None), (-1, None)):
        for pose, _, rigid_cost, *_ in find_rigid_candidates(source, target, handedness, starts):
            costs = extent_costs + scipy.spatial.distance.cdist(pose(source_centres), target_centres, "sqeuclidean")
            rows, columns = scipy.optimize.linear_sum_assignment(costs)
            cost = (rigid_cost + costs[rows, columns].mean()) * (1 if handedness == 1 else _REFLECTION_PENALTY)
            is_recorded = compute_rotation_angles(pose.rotation, recorded) < MAX_TOLERANCE
            solutions.append((cost / (COST_FACTOR if is_recorded else 1), columns.tolist()))
    return list(min(solutions)[1])


def _compute_centres_and_extents(meshes: Sequence[Shape], assembly: SampledSurface) -> tuple[Array, Array]:
    """Return the centroids and the logarithms of the principal standard deviations, in the frame of `assembly`."""
    covariances = [np.cov(mesh.points.T, aweights=mesh.weights, bias=True) for mesh in meshes]
    extents = np.sqrt(np.linalg.eigvalsh(covariances).clip(0)) / assembly.frame.scale
    return assembly.frame.inverse()(np.array([mesh.centroid for mesh in meshes])), np.log(extents + _MIN_EXTENT)
