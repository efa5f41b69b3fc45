"""Sliding semilandmarks: points move along their curve or surface to minimise bending energy or Procrustes distance.

As in geomorph, a point slides along its tangent line or plane, and specimens are then rotated but not recentred.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.point_names import find_point_indices, get_point_names, has_named_points
from shapemodel.errors import InputError, format_list
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.pose import Pose, compute_nearest_rotation
from shapemodel.geometry.vectors import normalise_vectors

type SliderRows = Sequence[Sequence[str | int]]
"""Rows `(before, slide, after)` for points on a curve and `(slide,)` on a surface, as names or numbers from 1."""

_SLIDERS_KEY, _BENDING_KEY = "semilandmarks/sliders", "semilandmarks/is_bending"
_NO_NEIGHBOUR = -1  # in the row of a surface semilandmark
_ITERATION_COUNT = 3  # later iterations only move points off their curves, as the tangents are linear approximations
_TANGENT_PLANE_POINT_COUNT = 5  # a surface semilandmark and its nearest neighbours, as in geomorph
_RIDGE_FRACTION = 1e-9  # of the mean bending stiffness; fixes affine displacements, which have no bending energy
_BATCH_ELEMENT_COUNT = 250_000  # in the linear systems that are solved together


def slide_semilandmarks(aligned: AlignedSet, sliders: SliderRows, criterion: str = "bending") -> AlignedSet:
    """Slide the points that `sliders` lists against the mean, and record them for `slide_to_template`.

    Parameters
    ----------
    aligned : AlignedSet
    sliders : SliderRows
    criterion : {"bending", "procrustes"}
    """
    slider_indices, is_bending = _resolve_sliders(aligned, sliders), criterion == "bending"
    state = {_SLIDERS_KEY: slider_indices, _BENDING_KEY: np.array(is_bending)}
    return _slide_specimens(aligned, slider_indices, is_bending, None).with_state(state)


def slide_to_template(aligned: AlignedSet, template: AlignedSet) -> AlignedSet:
    """Slide new specimens against the fixed mean of `template`, if that has semilandmarks."""
    state = template.correspondence_state
    if _SLIDERS_KEY not in state:
        return aligned
    return _slide_specimens(aligned, state[_SLIDERS_KEY], bool(state[_BENDING_KEY]), template.mean.points)


def get_semilandmark_indices(aligned: AlignedSet) -> Indices:
    """The indices of the points that were slid."""
    return np.asarray(aligned.correspondence_state.get(_SLIDERS_KEY, np.empty((0, 3)))[:, 1], dtype=np.intp)


def compute_bending_energy_matrix(points: Array) -> Array:
    """The matrix B, `(n, n)`, with `trace(Xᵀ B X)` proportional to the energy of the thin-plate spline onto X."""
    centred = points - points.mean(axis=0)
    centred /= np.linalg.norm(centred)
    distances = np.linalg.norm(centred[:, None] - centred, axis=2)
    kernel = -distances if points.shape[1] == 3 else distances**2 * np.log(np.where(distances > 0, distances, 1))
    affine = np.column_stack([np.ones(len(points)), centred])
    non_affine = np.linalg.svd(affine)[0][:, np.linalg.matrix_rank(affine) :]
    return np.asarray(
        non_affine @ np.linalg.pinv(non_affine.T @ kernel @ non_affine, 1e-12, hermitian=True) @ non_affine.T
    )


def _resolve_sliders(aligned: AlignedSet, sliders: SliderRows) -> Indices:
    """The indices `(m, 3)` of each semilandmark and its two neighbours."""
    point_names, (point_count, dimension) = get_point_names(aligned), aligned.points.shape[1:]
    rows = [list(map(str, row)) for row in sliders]
    if not rows:
        raise InputError("sliders must have at least one row; got none")
    for row in rows:
        if len(row) not in (1, 3) or len(set(row)) < len(row):
            raise InputError(
                f"a row of sliders must hold three different points (before, slide, after) or one; got {row}"
            )
        if len(row) == 1 and dimension == 2:
            raise InputError(f"the slider {row[0]} has no neighbours, which is for a surface, but the points are 2D")
    padded_rows = [
        row if len(row) == 3 else [_NO_NEIGHBOUR, *row, _NO_NEIGHBOUR] for row in find_point_indices(point_names, rows)
    ]
    indices = np.unique([row if row[0] < row[2] else row[::-1] for row in padded_rows], axis=0)
    if repeated := np.flatnonzero(np.bincount(indices[:, 1]) > 1).tolist():
        names = format_list(point_names[index] for index in repeated)
        raise InputError(f"a point may have one row of sliders, but {names} has several")
    validate_limit("numbers in one array", dimension * (2 * point_count) ** 2)
    return indices


def _slide_specimens(aligned: AlignedSet, sliders: Indices, is_bending: bool, fixed_mean: Array | None) -> AlignedSet:
    mean = aligned.mean.points if fixed_mean is None else fixed_mean
    centroid, points = mean.mean(axis=0), aligned.points
    mean, points = mean - centroid, points - centroid
    size = np.linalg.norm(mean)
    scales = np.ones(len(points)) if aligned.keep_size else size / np.linalg.norm(points, axis=(1, 2))
    points, rotations = points * scales[:, None, None], np.eye(mean.shape[1])
    batch_count = -(-len(points) * len(mean) * len(sliders) // _BATCH_ELEMENT_COUNT)
    for _ in range(_ITERATION_COUNT):
        energy = compute_bending_energy_matrix(mean) if is_bending else None
        batches = np.array_split(points, min(batch_count, len(points)))
        points = np.concatenate([_slide_along_tangents(batch, mean, sliders, energy) for batch in batches])
        corrections = compute_nearest_rotation(mean.T @ points)
        points, rotations = points @ corrections.mT, corrections @ rotations
        if fixed_mean is None:
            mean = points.mean(axis=0)
            mean *= 1 if aligned.keep_size else size / np.linalg.norm(mean - mean.mean(axis=0))

    transforms = [
        Pose(rotation, centroid - scale * rotation @ centroid, scale)
        for rotation, scale in zip(rotations, scales.tolist(), strict=True)
    ]
    points += centroid
    landmarks = [transform(values) for transform, values in zip(transforms, aligned.landmarks, strict=True)]
    poses = tuple(pose @ transform.inverse() for pose, transform in zip(aligned.poses, transforms, strict=True))
    return replace(
        aligned, points=points, poses=poses, landmarks=points if has_named_points(aligned) else np.array(landmarks)
    )


def _slide_along_tangents(points: Array, mean: Array, sliders: Indices, energy: Array | None) -> Array:
    """Minimise `trace(Rᵀ energy R)` for `R = points − mean`, `(s, n, d)`. Without `energy`, minimise `|R|²`."""
    indices, tangents = _compute_tangents(points, sliders)
    if energy is None:
        steps = np.vecdot(tangents, (points - mean)[:, indices])
    else:
        stiffness = energy[np.ix_(indices, indices)]
        systems = tangents @ np.ascontiguousarray(tangents.mT) * stiffness
        diagonal = np.arange(len(indices))
        systems[:, diagonal, diagonal] += _RIDGE_FRACTION * (stiffness.diagonal().mean() or 1)
        steps = np.linalg.solve(systems, np.vecdot(tangents, energy[indices] @ (points - mean))[..., None])[..., 0]
    incidence = np.arange(points.shape[1])[:, None] == indices
    return np.asarray(points - incidence.astype(float) @ (steps[..., None] * tangents))


def _compute_tangents(points: Array, sliders: Indices) -> tuple[Indices, Array]:
    """The index `(t,)` of the point that each unit tangent `(s, t, d)` belongs to; two for a point on a surface."""
    is_on_surface = sliders[:, 0] == _NO_NEIGHBOUR
    (before, on_curve, after), on_surface = sliders[~is_on_surface].T, sliders[is_on_surface, 1]
    curve_tangents = normalise_vectors(points[:, after] - points[:, before])
    if len(on_surface) == 0:
        return on_curve, curve_tangents
    # Squared distances, less a constant in each row.
    distances = np.vecdot(points, points)[:, None] - 2 * points[:, on_surface] @ points.mT
    count = min(_TANGENT_PLANE_POINT_COUNT, points.shape[1])
    neighbours = points[np.arange(len(points))[:, None, None], np.argpartition(distances, count - 1)[..., :count]]
    neighbours -= neighbours.mean(axis=2, keepdims=True)
    axes = np.linalg.eigh(neighbours.mT @ neighbours)[1]
    return np.concatenate([on_curve, on_surface, on_surface]), np.hstack([curve_tangents, axes[..., 2], axes[..., 1]])
