"""Procrustes fits of two curves at every relative start point, from their Fourier coefficients."""

import numpy as np

from shapemodel.correspondence.curves.curve_table import CELL_COUNT, CurveTable
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.pose import compute_nearest_rotation

BATCH_SIZE = 1024  # pairs whose arrays fit in the processor cache
_HARMONIC_COUNT = 16  # higher harmonics barely affect a rigid fit
_SHIFT_COUNT = 32  # start points at which a distance is evaluated; a parabola interpolates between them


def compute_distances(first: CurveTable, second: CurveTable) -> Array:
    """Squared Procrustes distances `(len(first), len(second))`, minimised over start point and direction."""
    first_spectra, second_spectra = compute_spectra([first])[0], compute_spectra(list_directions(second))
    shift_count = _SHIFT_COUNT if second.is_periodic else 1
    batches = np.array_split(second_spectra, min(len(second), 1 + len(first) * len(second) // BATCH_SIZE), axis=1)
    scores = [
        _interpolate_maximum(compute_fit_scores(correlate_spectra(first_spectra, batch[:, :, None], shift_count, 1)))
        for batch in batches
    ]
    norms = _compute_norms(first_spectra, second) * _compute_norms(second_spectra[0], first).T
    return np.asarray(np.maximum(2 - 2 * np.concatenate(scores).T / norms, 0))


def estimate_rotations(table: CurveTable, target: CurveTable) -> Array:
    """The least-squares rotations `(s, d, d)` from `table` to `target` (one curve, or s), at the present starts."""
    covariances = correlate_spectra(compute_spectra([target])[0], compute_spectra([table])[0], shift_count=1)
    return compute_nearest_rotation(covariances[..., 0].transpose(2, 0, 1).astype(float))


def list_directions(table: CurveTable) -> list[CurveTable]:
    """`table`, followed by its reversal if the direction must be searched for."""
    return [table, table.reparameterise(directions=-1)] if table.is_reversible else [table]


def compute_spectra(tables: list[CurveTable]) -> Array:
    """Fourier coefficients followed by alignment landmarks, `(tables, s, d, f + g)`; inner products are means."""
    spectra = []
    for table in tables:
        midpoints = (table.points[..., :-1] + table.points[..., 1:]) / 2
        harmonics = np.fft.rfft(midpoints)[..., :_HARMONIC_COUNT] / CELL_COUNT
        harmonics[..., 1:] *= np.sqrt(2)
        landmarks = table.alignment_landmarks.mT
        spectra.append(np.concatenate([harmonics, np.nan_to_num(landmarks) / np.sqrt(max(landmarks.shape[2], 1))], 2))
    return np.array(spectra, dtype=np.complex64)


def correlate_spectra(first: Array, second: Array, shift_count: int, shared_axis_count: int = 0) -> Array:
    """The mean of `x(u) y(u + shift)ᵀ` as `(d, d, ..., shift_count)`, from spectra `(..., d, f)` that broadcast.

    One matrix product covers the last `shared_axis_count` axes of `...`. Rounding is independent of the length of the
    other axes, which keeps a specimen's result independent of its batch.
    """
    products = np.multiply(first.conj()[..., None, :], second[..., None, :, :], order="C")
    frequencies = np.arange(products.shape[-1])
    phases = np.outer(frequencies * (frequencies < _HARMONIC_COUNT), 2 * np.pi * np.arange(shift_count) / shift_count)
    basis = np.stack([np.cos(phases), -np.sin(phases)], axis=1).reshape(-1, shift_count).astype(np.float32)
    stacked = products.view(np.float32).reshape(
        *products.shape[: products.ndim - 3 - shared_axis_count], -1, len(basis)
    )
    covariances: Array = (stacked @ basis).reshape(*products.shape[:-1], shift_count)
    return np.moveaxis(covariances, (-3, -2), (0, 1))


def compute_fit_scores(m: Array) -> Array:
    """The maximum of `trace(Rᵀ M)` over rotations R, for matrices `m` `(d, d, ...)`, without a decomposition.

    It is the sum s of the singular values, the smallest negated if det M < 0: `s² = |M|² + 2 √(|adj M|² + 2 s det M)`.
    """
    if len(m) == 2:
        return np.asarray(np.sqrt((m[0, 0] + m[1, 1]) ** 2 + (m[0, 1] - m[1, 0]) ** 2))
    cyclic = ((1, 2), (2, 0), (0, 1))
    adjugate = np.array([[m[i, k] * m[j, n] - m[i, n] * m[j, k] for k, n in cyclic] for i, j in cyclic])
    squared_norm, squared_adjugate_norm = (m**2).sum(axis=(0, 1)), (adjugate**2).sum(axis=(0, 1))
    determinant = (m[0] * adjugate[0]).sum(axis=0)
    score = np.sqrt(squared_norm)
    for _ in range(4):
        score = np.sqrt(squared_norm + 2 * np.sqrt(np.maximum(squared_adjugate_norm + 2 * score * determinant, 0)))
    return np.asarray(score)


def _compute_norms(spectra: Array, others: CurveTable) -> Array:
    """Norms `(s, len(others))` of `spectra`, counting only the alignment landmarks that the other curve has too."""
    power = (abs(spectra) ** 2).sum(axis=1)
    shared_power = power[:, _HARMONIC_COUNT:] @ np.isfinite(others.alignment_landmarks[..., 0]).T
    return np.asarray(np.sqrt(power[:, :_HARMONIC_COUNT].sum(axis=1, keepdims=True) + shared_power))


def _interpolate_maximum(scores: Array) -> Array:
    """The maximum of `scores` `(directions, ..., shifts)` over the first and last axes, by parabolic interpolation."""
    indices = (scores.argmax(axis=-1)[..., None] + np.arange(-1, 2)) % scores.shape[-1]
    before, peak, after = np.moveaxis(np.take_along_axis(scores, indices, axis=-1), -1, 0)
    return np.asarray((peak + (after - before) ** 2 / (8 * (2 * peak - before - after) + 1e-6)).max(axis=0))
