"""The globally optimal warp of one curve onto another, by dynamic programming."""

import numpy as np

from shapemodel.correspondence.curves.curve_table import CurveTable, sample_curves
from shapemodel.correspondence.curves.dynamic_programming import MOVE_COUNT, OVERSAMPLING, find_minimum_cost_paths
from shapemodel.geometry.arrays import Array, Indices

_BAND = 0.2  # of the length: the largest deviation of a warp from its initial shift
_POSITION_WEIGHT = 0.1  # relative to that of the tangents


def match_elastically(
    first: CurveTable,
    seconds: list[CurveTable],
    pairs: Indices,
    shifts: Array,
    rotations: Array,
    *,
    stiffness: float,
    step_count: int,
) -> tuple[Array, Array]:
    """Match curve a of `first` with curve b of the concatenated `seconds`, for each row `(a, b)` of `pairs`.

    Each warp is searched near its entry of `shifts`, with b rotated by its entry of `rotations`; `stiffness` weights
    the penalty on stretching. Returns the costs `(pair_count,)`, and the warps `(pair_count, step_count + 1)`: the
    parameters of b that match uniform parameters of a.
    """
    is_periodic, sample_count = seconds[0].is_periodic, step_count * OVERSAMPLING
    band = round(_BAND * sample_count)
    margin = step_count // 4 * is_periodic  # 1.5 periods are matched, so that the ends of the middle period are free
    first_parameters = np.arange(-margin, step_count + margin + 1) / step_count
    padding = margin * OVERSAMPLING + band
    second_parameters = np.arange(-padding, (1 + is_periodic) * sample_count + padding + 1) / sample_count
    first_features = _sample_features(first, first_parameters).mT.reshape(len(first), -1, first.dimension)
    first_features = first_features[pairs[:, 0]] @ rotations.astype(np.float32)
    starts = np.rint(shifts * sample_count).astype(np.intp)
    root_slopes = np.sqrt(np.arange(1, MOVE_COUNT + 1) / OVERSAMPLING).astype(np.float32)
    costs, paths = find_minimum_cost_paths(
        first_features.reshape(len(pairs), len(first_parameters), -1),
        np.concatenate([_sample_features(table, second_parameters) for table in seconds]),
        np.column_stack([pairs[:, 1], starts]),
        root_slopes,
        stiffness * (1 - root_slopes) ** 2,
        band,
        margin,
    )
    warps = first_parameters + (starts[:, None] + paths) / sample_count
    return costs / step_count, warps[:, margin : margin + step_count + 1]


def _sample_features(table: CurveTable, parameters: Array) -> Array:
    """Weighted positions and tangents `(s, 2d, q)` at `parameters` `(q,)`, in single precision."""
    features = sample_curves(table, parameters)[:, :-1].astype(np.float32)
    features[:, : table.dimension] *= _POSITION_WEIGHT**0.5
    return features
