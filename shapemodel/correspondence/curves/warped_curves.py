"""The deviation matrix of warped and rotated curves, with its reverse-mode gradient."""

import numpy as np

from shapemodel.correspondence.curves.curve_table import CurveTable, expand_to_channels
from shapemodel.correspondence.curves.features import NOISE_SD, FeatureModel
from shapemodel.correspondence.curves.warp_gradient import Pullback, WarpedPart
from shapemodel.correspondence.options import CorrespondenceOptions
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.pose import ROTATION_GENERATORS, compute_cayley_rotations


class WarpedCurves:
    """The deviations V and the penalties of a set of curves, from their own mean or from that of a fixed `model`.

    The variables have shape `(s, m)`: those of each part's warp, then the rotation vector. Zeros are the identity.
    """

    def __init__(
        self, parts: list[CurveTable], options: CorrespondenceOptions, model: FeatureModel | None = None
    ) -> None:
        anchors = model.anchors if model else [None] * len(parts)
        self.parts = [WarpedPart(table, options.weights, fixed) for table, fixed in zip(parts, anchors, strict=True)]
        self.model, self.generators = model, ROTATION_GENERATORS[parts[0].dimension]
        if options.keep_pose:  # a zero gradient leaves the rotation vectors at zero
            self.generators = np.zeros_like(self.generators)
        self.specimen_count = model.specimen_count if model else len(parts[0])
        ends = np.cumsum([0, *(len(part.family) + 1 for part in self.parts)]).tolist()
        self.part_slices, self.rotation_slice = (
            list(map(slice, ends[:-1], ends[1:], strict=True)),
            slice(ends[-1], None),
        )

    def __call__(self, variables: Array, indices: Indices) -> tuple[Array, Array, Pullback]:
        """V `(s, f)` and the penalties `(s,)` of the curves at `indices`, and their pullback.

        The pullback maps a cost's gradient with respect to V to that of the cost plus the penalties with respect to
        `variables`.
        """
        outputs = (
            part(variables[:, columns], indices) for part, columns in zip(self.parts, self.part_slices, strict=True)
        )
        part_features, penalties, pullbacks = zip(*outputs, strict=True)
        features = np.concatenate(part_features, axis=-1) if len(self.parts) > 1 else part_features[0]
        rotations, root_count = compute_cayley_rotations(variables[:, self.rotation_slice]), self.specimen_count**0.5
        deviations = (expand_to_channels(rotations) / root_count @ features).reshape(len(variables), -1)
        deviations -= self.model.mean / root_count if self.model else deviations.mean(axis=0)

        def pull_back(gradient: Array) -> Array:
            wrt_features = expand_to_channels(rotations.mT) * root_count @ gradient.reshape(features.shape)
            # The Cayley transform has the differential dR = R Aᵀ dG A, with A = (I − G/2)⁻¹ = (I + R)/2.
            moments, d = wrt_features @ features.mT, rotations.shape[1]
            a = (rotations + np.eye(d)) / 2
            wrt_skew = a @ (moments[:, :d, :d] + moments[:, d:-1, d:-1]) @ a.mT
            wrt_rotation = (wrt_skew[:, None] * self.generators).sum(axis=(2, 3))
            part_gradients = np.split(wrt_features, len(self.parts), axis=-1)
            wrt_warps = (pullback(values) for pullback, values in zip(pullbacks, part_gradients, strict=True))
            return np.asarray(np.column_stack([*wrt_warps, wrt_rotation]) / self.specimen_count)

        return deviations, np.sum(penalties, axis=0) / self.specimen_count, pull_back

    def evaluate_warps(self, variables: Array, part_index: int, parameters: Array) -> Array:
        """The warps `(s, q)` of one part at `parameters` `(q,)`."""
        return self.parts[part_index].evaluate_warps(variables[:, self.part_slices[part_index]], parameters)

    def fit_variables(self, warps: list[Array]) -> Array:
        """Variables with no rotation that approximate each part's `warps`, `(s, q)` at uniform parameters."""
        blocks = [part.fit_variables(part_warps) for part, part_warps in zip(self.parts, warps, strict=True)]
        return np.column_stack([*blocks, np.zeros((len(blocks[0]), len(self.generators)))])

    def approximate_hessians(self, variables: Array) -> Array:
        """Block-diagonal Gauss-Newton approximations `(s, m, m)` to the Hessian of each specimen's cost."""
        hessians = np.tile(np.eye(variables.shape[1]), (len(variables), 1, 1))
        for part, columns in zip(self.parts, self.part_slices, strict=True):
            hessians[:, columns, columns] = part.approximate_hessians(variables[:, columns])
        return np.asarray(hessians * (2 / (NOISE_SD**2 * self.specimen_count)))
