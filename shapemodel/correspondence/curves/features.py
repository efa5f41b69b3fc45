"""The feature vector of a curve under a warp γ.

At uniform nodes t, the features are the position x, tangent T and curvature κ at γ(t). With γ̄ the mean warp and
r = γ′/γ̄′ the relative stretch, the vector is `√γ̄′ [x, √r T, r κ]`. The factor √γ̄′ makes sums over the nodes integrals
over arc length, so the warps cannot lower the cost by jointly undersampling a variable region.
"""

from dataclasses import dataclass

import numpy as np

from shapemodel.correspondence.curves.curve_table import CurveTable, interpolate_tables
from shapemodel.correspondence.description_length import FixedCovariance
from shapemodel.geometry.arrays import Array, Indices

DEFAULT_WEIGHT_COUNT = 32
NOISE_SD = 0.04  # σ of the description length; with less, the warps fit digitising noise
STRETCH_EXPONENTS = (0, 0.5, 1)  # for position, tangent and curvature
_CHANNEL_WEIGHTS = (0.7, 1, 1.7)  # the landmark error changes little within a factor of two
_MIN_NODE_COUNT = 128


@dataclass(frozen=True, eq=False)
class FeatureModel:
    """The fixed Gaussian model of a training set's features, against which new curves are optimised.

    Attributes
    ----------
    specimen_count : int
    mean : (m,) array
    covariance : FixedCovariance
    mean_curves : list of tables of one curve
    anchors : list of (k,) arrays
        The mean parameter of each landmark on each part; NaN if it is not on that part.
    """

    specimen_count: int
    mean: Array
    covariance: FixedCovariance
    mean_curves: list[CurveTable]
    anchors: list[Array]


def create_nodes(weight_count: int | None) -> Array:
    """Nodes of the midpoint rule on the unit interval, enough for warps with `weight_count` weights."""
    node_count = max(_MIN_NODE_COUNT, 4 * (weight_count or DEFAULT_WEIGHT_COUNT))
    return (np.arange(node_count) + 0.5) / node_count


def repeat_by_channel(values: tuple[float, float, float], dimension: int) -> Array:
    """Expand `values` for position, tangent and curvature to one per channel, `(2d + 1,)`."""
    return np.repeat(values, [dimension, dimension, 1])


def compute_features(
    table: CurveTable, indices: Indices, warps: Array, slopes: Array, mean_slopes: Array
) -> tuple[Array, Array]:
    """The features `(s, c, q)` of `table[indices]`, and their derivatives with respect to the `warps` `(s, q)`.

    `slopes` `(s, q)` are the warps' derivatives, and `mean_slopes` `(q,)` that of the mean warp.
    """
    features, derivatives = interpolate_tables(np.ascontiguousarray(table.values), indices, warps, table.closed)
    d, stretch = table.dimension, slopes / mean_slopes
    quadrature_roots = np.sqrt(mean_slopes * table.length_fraction / warps.shape[1])
    channel_groups = slice(d), slice(d, -1), slice(-1, None)
    for channels, weight, exponent in zip(channel_groups, _CHANNEL_WEIGHTS, STRETCH_EXPONENTS, strict=True):
        scales = (stretch**exponent * (weight * quadrature_roots))[:, None]
        features[:, channels] *= scales
        derivatives[:, channels] *= scales
    return features, derivatives


def compute_mean_anchors(anchors: Array, closed: bool) -> Array:
    """The mean `(k,)` of the parameters `anchors` `(s, k)`, circular if `closed`; NaN where all are missing."""
    is_present = np.isfinite(anchors)
    if closed:
        means = np.angle(np.nansum(np.exp(2j * np.pi * anchors), axis=0)) / (2 * np.pi) % 1
    else:
        means = np.nansum(anchors, axis=0) / np.maximum(is_present.sum(axis=0), 1)
    return np.where(is_present.any(axis=0), means, np.nan)
