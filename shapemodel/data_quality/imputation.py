"""Imputation of missing landmarks by their conditional mean under the model, given the rest of the specimen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import scipy

from shapemodel.alignment.aligned_set import AlignedSet, align_specimens
from shapemodel.alignment.procrustes import compute_pose_jacobian, estimate_pose
from shapemodel.alignment.reflection import is_mirror_image
from shapemodel.calibration.hyperparameters import select_hyperparameters, select_representative_indices
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.formatting import format_count
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks, collect_landmark_names, stack_landmarks
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape
from shapemodel.model.empirical_covariance import Hyperparameters
from shapemodel.model.missing_landmarks import impute_landmarks_by_offset

_ITERATION_COUNT = 10  # each iteration uses the other specimens' latest estimates; more change the result little


def impute_landmarks(examples: AlignedSet) -> AlignedSet:
    """Impute the missing landmarks of aligned curves or surfaces."""
    initial = impute_landmarks_by_offset(examples)
    if initial is examples:
        return examples
    is_missing: Array = np.isnan(examples.landmarks.sum(axis=2))
    _warn_about_missing_landmarks(examples.ids, examples.names, is_missing)
    is_missing = is_missing[:, ~is_missing.all(axis=0)]
    if not is_missing.any():
        return initial
    mean_points, mean_landmarks = initial.mean.points, initial.landmarks.mean(axis=0)
    nearest_indices = [int(((mean_points - landmark) ** 2).sum(axis=1).argmin()) for landmark in mean_landmarks]
    predictor_indices = np.union1d(select_representative_indices(mean_points), nearest_indices).astype(np.intp)
    predictors, landmarks = initial.points[:, predictor_indices], initial.landmarks.copy()
    hyperparameters = select_hyperparameters(initial)
    patterns, pattern_indices = np.unique(is_missing, axis=1, return_inverse=True)
    for pattern_index, is_unobserved in enumerate(patterns.T):
        if 0 < is_unobserved.mean() < 0.5:  # with fewer observations, the offset from the nearest point is as accurate
            is_selected = pattern_indices == pattern_index
            estimates = _regress_landmarks(predictors, landmarks[:, is_selected], is_unobserved, hyperparameters)
            landmarks[np.ix_(is_unobserved, is_selected)] = estimates
    return replace(initial, landmarks=landmarks)


def impute_landmark_specimens(specimens: Mapping[str, Landmarks]) -> dict[str, Landmarks]:
    """Impute the missing landmarks of landmark-only `specimens`; all results have the same names in the same order."""
    ids, (names, points, is_missing) = list(specimens), _stack_specimens(specimens)
    if is_missing.any() and len(ids) > 1:
        is_observed = np.asarray(~is_missing.all(axis=0))
        points = points[:, is_observed]
        if is_missing[:, is_observed].any():
            points = impute_points(ids, points, is_missing[:, is_observed])
        _warn_about_missing_landmarks(ids, names, is_missing)
        names = tuple(compress(names, is_observed))
    return {
        specimen_id: Landmarks(names, specimen_points, unit_scale=specimens[specimen_id].unit_scale)
        for specimen_id, specimen_points in zip(ids, points, strict=True)
    }


def validate_imputable(specimens: Mapping[str, Landmarks]) -> None:
    """Raise the errors of `impute_landmark_specimens`, without running its iterations."""
    _, points, is_missing = _stack_specimens(specimens)
    is_observed = ~is_missing.all(axis=0)
    if is_missing[:, is_observed].any():
        _impute_from_mean(list(specimens), points[:, is_observed], is_missing[:, is_observed])


def _stack_specimens(specimens: Mapping[str, Landmarks]) -> tuple[tuple[str, ...], Array, Array]:
    """Return the union of k names, the points `(s, k, d)`, and the mask of missing landmarks `(s, k)`."""
    names = collect_landmark_names(specimens.values())
    id_by_dimension = {landmarks.points.shape[1]: specimen_id for specimen_id, landmarks in specimens.items()}
    if len(id_by_dimension) > 1:
        raise InputError(f"2D and 3D landmarks are mixed: {id_by_dimension[2]} is 2D and {id_by_dimension[3]} is 3D")
    points = stack_landmarks(specimens.values(), names)
    is_missing = np.isnan(points).any(axis=2)
    if is_missing.all():
        raise InputError("every landmark of every specimen is missing")
    return names, points, is_missing


def impute_points(ids: list[str], points: Array, is_missing: Array) -> Array:
    """Impute `points`, `(s, k, d)`, in their input frames, alternating between alignment and estimation."""
    imputed, mirrored_ids = _impute_from_mean(ids, points, is_missing)
    hyperparameters = None
    # The estimates of a landmark that most specimens lack mainly train each other, and would diverge without damping.
    step_sizes = np.minimum(2 * (~is_missing).mean(axis=0), 1)
    for iteration in range(_ITERATION_COUNT):
        aligned = align_specimens(ids, imputed, Shape(imputed[0]).cells, mirrored_ids=mirrored_ids)
        if hyperparameters is None or iteration == _ITERATION_COUNT // 2:
            hyperparameters = select_hyperparameters(aligned)
        means = _compute_conditional_means(aligned.points, is_missing, hyperparameters)
        means = aligned.points + step_sizes[:, None] * (means - aligned.points)
        for index in np.flatnonzero(is_missing.any(axis=1)):
            imputed[index, is_missing[index]] = aligned.poses[index](means[index, is_missing[index]])
    return imputed


def _impute_from_mean(ids: list[str], points: Array, is_missing: Array) -> tuple[Array, list[str]]:
    """Return `points` with the posed mean at the missing landmarks, and the ids of the mirror images.

    The mean is accumulated one specimen at a time, starting with the most complete.
    """
    unaligned = np.argsort(is_missing.sum(axis=1), kind="stable").tolist()
    counts = (~is_missing[unaligned[0]]).astype(float)[:, None]
    sums, poses = np.nan_to_num(points[unaligned[0]]) * counts, dict[int, Pose]()
    while unaligned:
        for index in unaligned:
            is_shared = ~is_missing[index] & (counts[:, 0] > 0)
            if _is_pose_determined(points[index, is_shared]):
                poses[index] = _estimate_pose_or_reflection(
                    sums[is_shared] / counts[is_shared], points[index, is_shared]
                )
                sums[~is_missing[index]] += poses[index].inverse()(points[index, ~is_missing[index]])
                counts[~is_missing[index]] += 1
        if not poses.keys() & unaligned:
            raise InputError(
                f"too many landmarks are missing to estimate them in {format_list(ids[index] for index in unaligned)}: "
                f"a specimen needs {points.shape[2]} that other specimens have too, and that determine its pose"
            )
        unaligned = [index for index in unaligned if index not in poses]
    estimates = np.array([poses[index](sums / counts) for index in range(len(ids))])
    mirrored_ids = [ids[index] for index, pose in poses.items() if pose.handedness < 0]
    return np.where(is_missing[..., None], estimates, points), mirrored_ids


def _is_pose_determined(points: Array) -> bool:
    return len(points) > 1 and bool(np.linalg.matrix_rank(points - points[0]) >= points.shape[1] - 1)


def _estimate_pose_or_reflection(mean: Array, points: Array) -> Pose:
    """Return the pose from `mean` to `points`, which includes a reflection if `points` is a mirror image of it."""
    if len(points) > mean.shape[1] + 1 and is_mirror_image(mean, points):
        reflection = Pose.reflection(mean.shape[1])
        return estimate_pose(reflection(mean), points) @ reflection
    return estimate_pose(mean, points)


def _compute_conditional_means(sites: Array, is_missing: Array, hyperparameters: Hyperparameters) -> Array:
    """Return `sites`, `(s, m, d)`, with those in `is_missing`, `(s, m)`, at their leave-one-out conditional mean.

    The Sherman–Morrison formula removes each specimen from the precision matrix, so that its previous estimate does
    not bias the next. Its pose is free to first order, because that also depends on the previous estimate.
    """
    count, _, dimension = sites.shape
    mean = sites.mean(axis=0)
    deviations, pose_jacobian = (sites - mean).reshape(count, -1), compute_pose_jacobian(mean, rigid=False)
    weight, leave_one_out_factor = hyperparameters.inflation / max(count - 2, 1), count / (count - 1)
    scatter_root = np.linalg.qr(deviations, mode="r") if count > mean.size else deviations
    inverse, correction = _invert_covariance(
        hyperparameters.compute_added_covariance(mean), np.vstack([np.sqrt(weight) * scatter_root, pose_jacobian])
    )
    indices, means = np.flatnonzero(is_missing.any(axis=1)), sites.reshape(count, -1).copy()
    gradients = _multiply_along_axes(inverse, deviations[indices]) - deviations[indices] @ correction.T @ correction
    for index, gradient in zip(indices, gradients, strict=True):
        is_unobserved = is_missing[index].repeat(dimension)
        precision = np.kron(inverse[np.ix_(is_missing[index], is_missing[index])], np.eye(dimension))
        precision -= correction[:, is_unobserved].T @ correction[:, is_unobserved]
        gain = leave_one_out_factor / (1 - weight * leave_one_out_factor * gradient @ deviations[index])
        precision += weight * gain * np.outer(gradient[is_unobserved], gradient[is_unobserved])
        means[index, is_unobserved] -= np.linalg.solve(precision, gain * gradient[is_unobserved])
    return means.reshape(sites.shape)


def _regress_landmarks(
    points: Array, landmarks: Array, is_unobserved: Array, hyperparameters: Hyperparameters
) -> Array:
    """Return the conditional mean of `landmarks`, `(s, k, d)`, given `points`, `(s, n, d)`, where `is_unobserved`.

    Only the other specimens train it: estimates that train one another diverge when many are missing.
    """
    sites = np.hstack([points, landmarks])
    mean = sites[~is_unobserved].mean(axis=0)
    deviations = (sites - mean).reshape(len(sites), -1)
    training, observed_size = deviations[~is_unobserved], points[0].size
    scatter_root = np.sqrt(hyperparameters.inflation / max(len(training) - 1, 1)) * np.linalg.qr(training, mode="r")
    inverse, correction = _invert_covariance(
        hyperparameters.compute_added_covariance(mean),
        np.vstack([scatter_root, compute_pose_jacobian(mean, rigid=False)]),
    )
    precision = (
        np.kron(inverse[points.shape[1] :], np.eye(mean.shape[1])) - correction[:, observed_size:].T @ correction
    )
    gains = np.linalg.solve(precision[:, observed_size:], precision[:, :observed_size])
    offsets = deviations[is_unobserved, :observed_size] @ gains.T
    return np.asarray(mean[points.shape[1] :] - offsets.reshape(-1, *landmarks.shape[1:]))


def _invert_covariance(scalar_covariance: Array, rows: Array) -> tuple[Array, Array]:
    """Return P and Q such that `(scalar_covariance ⊗ I + rowsᵀ rows)⁻¹ = P ⊗ I − QᵀQ`, by the Woodbury identity."""
    inverse = scipy.linalg.inv(scalar_covariance)
    solved = _multiply_along_axes(inverse, rows)
    capacitance_root = np.linalg.cholesky(np.eye(len(rows)) + rows @ solved.T)
    return inverse, scipy.linalg.solve_triangular(capacitance_root, solved, lower=True)


def _multiply_along_axes(matrix: Array, rows: Array) -> Array:
    """Return `rows @ (matrix ⊗ I)`."""
    return np.tensordot(rows.reshape(len(rows), len(matrix), -1), matrix, (1, 0)).mT.reshape(rows.shape)


def _warn_about_missing_landmarks(ids: Sequence[str], names: tuple[str, ...], is_missing: Array) -> None:
    is_unobserved = is_missing.all(axis=0)
    if is_unobserved.any():
        unobserved_names = format_list(compress(names, is_unobserved))
        emit_warning(f"no specimen has these landmarks, so the model omits them: {unobserved_names}")
    is_imputed = is_missing & ~is_unobserved
    if is_imputed.any():
        lacks_all = is_missing.all(axis=1) & (is_imputed.sum(axis=1) > 1)
        specimens = (
            f"{ids[index]} ({'all' if lacks_all[index] else format_list(compress(names, is_imputed[index]))})"
            for index in np.flatnonzero(is_imputed.any(axis=1)).tolist()
        )
        count = format_count(int(is_imputed.sum()), "missing landmark")
        emit_warning(f"the model estimated {count}: {format_list(specimens)}")
