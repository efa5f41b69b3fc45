"""The features and penalties of one part as functions of its warps, with reverse-mode gradients."""

from collections.abc import Callable

import numpy as np

from shapemodel.correspondence.curves.curve_table import CurveTable, wrap_parameters
from shapemodel.correspondence.curves.features import (
    DEFAULT_WEIGHT_COUNT,
    NOISE_SD,
    STRETCH_EXPONENTS,
    compute_features,
    compute_mean_anchors,
    create_nodes,
    repeat_by_channel,
)
from shapemodel.correspondence.curves.warps import backpropagate_softmax, create_clamped_warps, create_periodic_warps
from shapemodel.geometry.arrays import Array, Indices

_ROUGHNESS_WEIGHT = 1.0  # of the mean squared log-slope
_ANCHOR_WEIGHT = 1e6  # of a landmark's squared offset along the curve, as a fraction of the length

# The approximate Hessian only preconditions the optimiser. These values minimised the iteration count.
_SLIDING_FACTOR = 0.1  # the modes explain most of the change that sliding along the curve causes
_RIDGE = 2.0  # bounds the step where a curve is straight

type Pullback = Callable[[Array], Array]


class WarpedPart:
    """A function of variables `(s, w + 1)`: each warp's log-weights and, if the curve is periodic, its shift.

    `fixed_anchors` `(k,)` are a training set's mean anchors. If they are given, each row is computed independently of
    the others, rounding included; otherwise the curves are described jointly, relative to their mean warp.
    """

    def __init__(self, table: CurveTable, weight_count: int | None, fixed_anchors: Array | None) -> None:
        self.table, self.is_joint = table, fixed_anchors is None
        create_warps = create_periodic_warps if table.is_periodic else create_clamped_warps
        self.family, self.nodes = create_warps(weight_count or DEFAULT_WEIGHT_COUNT), create_nodes(weight_count)
        self.exponents = repeat_by_channel(STRETCH_EXPONENTS, table.dimension)
        targets = compute_mean_anchors(table.anchors, table.closed) if fixed_anchors is None else fixed_anchors
        self.is_anchored = np.isfinite(table.anchors - targets)
        self.value_basis, self.slope_basis = self.family.basis(self.nodes), self.family.basis(self.nodes, 1)
        self.anchor_basis = self.family.basis(np.nan_to_num(targets))

    def evaluate_warps(self, variables: Array, parameters: Array) -> Array:
        """The warps `(s, q)` at `parameters` `(q,)`."""
        return np.asarray(self.family(variables[:, :-1], parameters) + variables[:, -1:] * self.table.is_periodic)

    def fit_variables(self, warps: Array) -> Array:
        """Variables that approximate increasing `warps` `(s, q)`, which are sampled at uniform parameters."""
        grid = np.linspace(0, 1, warps.shape[1])
        slopes = np.diff(warps).take((self.nodes * (len(grid) - 1)).astype(np.intp), axis=1) * (len(grid) - 1)
        log_weights = np.log(np.vecmat(slopes, self.slope_basis / self.slope_basis.sum(axis=0)))
        return np.column_stack([log_weights, np.trapezoid(warps - self.family(log_weights, grid), grid)])

    def __call__(self, variables: Array, indices: Indices) -> tuple[Array, Array, Pullback]:
        """The unrotated features `(s, c, q)` and the penalties `(s,)` of the curves at `indices`, and their pullback.

        The pullback maps a cost's gradient with respect to the features to that of the cost plus the penalties with
        respect to `variables`.
        """
        table, weights = self.table, self.family.compute_weights(variables[:, :-1])
        shifts, slopes = variables[:, -1:] * table.is_periodic, np.matvec(self.slope_basis, weights)
        mean_slopes = slopes.mean(axis=0) if self.is_joint else np.ones(len(self.nodes))
        warps = np.matvec(self.value_basis, weights) + shifts
        features, derivatives = compute_features(table, indices, warps, slopes, mean_slopes)

        is_anchored = self.is_anchored[indices]
        offsets = np.where(is_anchored, np.matvec(self.anchor_basis, weights) + shifts - table.anchors[indices], 0)
        offsets = wrap_parameters(offsets) if table.closed else offsets
        if self.is_joint:  # the mean warp is fixed, so only the offsets' spread is penalised
            offsets -= is_anchored * offsets.sum(axis=0) / np.maximum(is_anchored.sum(axis=0), 1)
        log_slopes, roughness_weight = np.log(slopes), _ROUGHNESS_WEIGHT * table.length_fraction / len(self.nodes)
        penalties = roughness_weight * np.vecdot(log_slopes, log_slopes) + _ANCHOR_WEIGHT * np.vecdot(offsets, offsets)

        def pull_back(gradient: Array) -> Array:
            wrt_warps, wrt_log_scales = np.einsum("scq,scq->sq", gradient, derivatives), gradient * features
            wrt_slopes = (self.exponents @ wrt_log_scales + 2 * roughness_weight * log_slopes) / slopes
            if self.is_joint:
                wrt_slopes += (0.5 - self.exponents) @ wrt_log_scales.mean(axis=0) / mean_slopes
            wrt_offsets = 2 * _ANCHOR_WEIGHT * offsets
            wrt_weights = np.vecmat(wrt_warps, self.value_basis) + np.vecmat(wrt_slopes, self.slope_basis)
            wrt_weights += np.vecmat(wrt_offsets, self.anchor_basis)
            wrt_shifts = (wrt_warps.sum(axis=1) + wrt_offsets.sum(axis=1)) * table.is_periodic
            return np.column_stack([backpropagate_softmax(weights, wrt_weights), wrt_shifts])

        return features, penalties, pull_back

    def approximate_hessians(self, variables: Array) -> Array:
        """`Jᵀ J` `(s, w + 1, w + 1)`, where J is the Jacobian of a specimen's features at unit slope."""
        table, identity_weights, ones = self.table, self.family.identity_weights, np.ones(len(self.nodes))
        softmax_jacobian = np.diag(identity_weights) - np.outer(identity_weights, identity_weights)

        def compute_gram(basis: Array, includes_shift: bool, weights: Array) -> Array:
            shift_column = np.full(len(basis), includes_shift and table.is_periodic)
            jacobian = np.column_stack([basis @ softmax_jacobian, shift_column])
            return np.asarray(jacobian.T * weights[:, None] @ jacobian)

        warps = self.evaluate_warps(variables, self.nodes)
        features, derivatives = compute_features(table, np.arange(len(table)), warps, ones[None], ones)
        sliding = compute_gram(self.value_basis, True, _SLIDING_FACTOR * (derivatives**2).sum(axis=1))
        stretching = compute_gram(self.slope_basis, False, self.exponents**2 @ features**2)
        anchoring = compute_gram(self.anchor_basis, True, self.is_anchored * _ANCHOR_WEIGHT * NOISE_SD**2)
        ridge = _RIDGE * table.length_fraction / len(identity_weights) * np.eye(len(identity_weights) + 1)
        return np.asarray(sliding + stretching + anchoring + ridge)
