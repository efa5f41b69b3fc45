"""The two sides of a bilateral structure, reflected to one handedness and put into one frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet, align_specimens
from shapemodel.alignment.point_names import find_point_indices, get_point_names
from shapemodel.alignment.procrustes import align_points
from shapemodel.alignment.reflection import is_mirror_image
from shapemodel.analysis.scores import Scores
from shapemodel.correspondence.correspond import correspond
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.pose import Pose
from shapemodel.spatial.distances import compute_distances_to_shape

type LandmarkPairs = Sequence[Sequence[str | int]]
"""Rows `(left, right)` of landmarks, as names or numbers from 1."""

# Limits on the distance between the mean shape and its mirror image, relative to its radius.
_MAX_PROCRUSTES_ASYMMETRY = 0.3
_MAX_CLOSEST_POINT_ASYMMETRY = 0.15  # smaller, as closest points omit tangential displacement


def align_mirror_images(scores: Scores, pairs: LandmarkPairs | None, rng: np.random.Generator) -> AlignedSet:
    """Object symmetry: the s specimens followed by their s mirror images, in correspondence and aligned together."""
    aligned = scores.aligned
    mean = aligned.mean
    if pairs is None and mean.kind == "points":
        raise InputError("the asymmetry of landmarks needs pairs (object symmetry) or sides (matching symmetry)")
    if pairs is not None and (mean.kind == "points" or not aligned.names):
        projected = scores.create_aligned_set(scores.procrustes_residuals, np.arange(len(scores)))  # as in geomorph
        return _relabel_mirror_images(projected, _create_relabelling(get_point_names(aligned), pairs))
    return _correspond_mirror_images(aligned, None if pairs is None else _create_relabelling(aligned.names, pairs), rng)


def align_sides(aligned: AlignedSet, side_indices: Indices) -> AlignedSet:
    """Matching symmetry: reflect the specimens of side 1 if they are still mirror images of those of side 0."""
    is_first = side_indices == 0
    if is_mirror_image(aligned.points[~is_first].mean(axis=0), aligned.points[is_first].mean(axis=0)):
        return _realign_specimens(aligned, ~is_first)
    is_mismatched = aligned.mirrored ^ is_first
    is_mismatched ^= is_mismatched.mean() > 0.5
    if aligned.mirrored.any() and is_mismatched.any():
        emit_warning(
            "the handedness of these specimens contradicts their side; check their labels, and whether they were "
            f"reflected correctly: {format_list(np.array(aligned.ids)[is_mismatched])}"
        )
    return _realign_specimens(aligned, np.zeros(len(aligned), dtype=bool))


def _create_relabelling(names: Sequence[str], pairs: LandmarkPairs) -> Indices:
    """The permutation of `names` that swaps each pair."""
    is_sequence = isinstance(pairs, Sequence | np.ndarray) and len(pairs) > 0
    if not is_sequence or any(np.shape(pair) != (2,) for pair in pairs):
        raise InputError(f"pairs must be a list of (left, right) landmarks, as from `read_pairs`; got {pairs!r:.200}")
    indices = np.array(find_point_indices(names, pairs))
    if repeated := np.flatnonzero(np.bincount(indices.ravel()) > 1).tolist():
        raise InputError(
            f"pairs must name each landmark once, but repeats {format_list(names[index] for index in repeated)}"
        )
    relabelling = np.arange(len(names))
    relabelling[indices] = indices[:, ::-1]
    return relabelling


def _relabel_mirror_images(aligned: AlignedSet, relabelling: Indices) -> AlignedSet:
    mean, points = aligned.mean.points, aligned.points[:, relabelling]
    mirrored_mean = align_points(Pose.reflection(mean.shape[1])(mean[relabelling]), mean)
    _validate_symmetry(
        float(compute_centroid_radius(mirrored_mean - mean) / compute_centroid_radius(mean)),
        _MAX_PROCRUSTES_ASYMMETRY,
        "check pairs for wrong or missing rows",
    )
    if aligned.names != get_point_names(aligned):
        aligned = replace(aligned, names=(), landmarks=aligned.landmarks[:, :0])
    copies = replace(
        aligned, ids=_name_mirror_images(aligned.ids), points=points, landmarks=points[:, : len(aligned.names)]
    )
    return _realign_specimens(AlignedSet.concatenate([aligned, copies]), np.arange(2).repeat(len(aligned)) == 1)


def _correspond_mirror_images(aligned: AlignedSet, relabelling: Indices | None, rng: np.random.Generator) -> AlignedSet:
    """Find one correspondence for specimens and mirror images alike, so that it favours neither side."""
    reflection, shapes = _estimate_reflection(aligned, relabelling), aligned.get_shapes()
    mirror_ids = _name_mirror_images(aligned.ids)
    for mirror_id, shape in zip(mirror_ids, list(shapes.values()), strict=True):
        cells = shape.cells[:, ::-1] if shape.kind == "surface" else shape.cells
        shapes[mirror_id] = replace(shape, points=reflection(shape.points), cells=cells)
    landmarks = None
    if relabelling is not None:
        positions = np.concatenate([aligned.landmarks, reflection(aligned.landmarks[:, relabelling])])
        landmarks = {name: Landmarks(aligned.names, points) for name, points in zip(shapes, positions, strict=True)}
    result = correspond(
        shapes,
        landmarks=landmarks,
        keep_size=aligned.keep_size,
        keep_pose=True,
        mirror=False,
        check_data=False,
        rng=rng,
    ).aligned
    indices = {specimen_id: index for index, specimen_id in enumerate(result.ids)}
    return result.select([indices[specimen_id] for specimen_id in shapes])


def _estimate_reflection(aligned: AlignedSet, relabelling: Indices | None) -> Pose:
    """The reflection that preserves the mean shape. Its normal joins paired landmarks, or is a principal axis."""
    mean = aligned.mean
    if relabelling is None:
        centred = mean.points - mean.centroid
        normals = np.linalg.eigh(centred.T * mean.weights @ centred)[1].T
    else:
        offsets = np.nanmean(aligned.landmarks - aligned.landmarks[:, relabelling], axis=0)
        normals = np.linalg.svd(offsets)[2][:1]
    reflections = [
        Pose(np.eye(len(normal)) - 2 * np.outer(normal, normal), 2 * (normal @ mean.centroid) * normal)
        for normal in normals
    ]
    errors = [
        mean.weights @ compute_distances_to_shape(mean, reflection(mean.points)) ** 2 for reflection in reflections
    ]
    _validate_symmetry(
        np.sqrt(min(errors)) / mean.radius,
        _MAX_CLOSEST_POINT_ASYMMETRY,
        "use sides if left and right are separate specimens",
    )
    return reflections[np.argmin(errors)]


def _validate_symmetry(distance: float, max_distance: float, advice: str) -> None:
    if distance > max_distance:
        raise InputError(
            f"the mean shape has no object symmetry: its mirror image differs by {distance:.0%} of its radius, "
            f"expected at most {max_distance:.0%}; {advice}"
        )


def _name_mirror_images(ids: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"mirror image of {specimen_id}" for specimen_id in ids)


def _realign_specimens(aligned: AlignedSet, is_reflected: Array) -> AlignedSet:
    """Align the specimens to their own mean, after reflecting those where `is_reflected`. Input poses are dropped."""
    reflected_ids = np.array(aligned.ids)[is_reflected].tolist()
    result = align_specimens(
        aligned.ids, aligned.points, aligned.cells, keep_size=aligned.keep_size, mirrored_ids=reflected_ids
    )
    landmarks = np.array([pose.inverse()(points) for pose, points in zip(result.poses, aligned.landmarks, strict=True)])
    return replace(aligned, points=result.points, landmarks=landmarks, poses=result.poses)
