"""The likelihood term of a compiled kernel, through which every sampler evaluates that kernel."""

from typing import Any

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.likelihoods.curve_kernel import CurveData
from shapemodel.likelihoods.point_kernels import PatchData, evaluate_batch
from shapemodel.likelihoods.protocol import Instances
from shapemodel.likelihoods.term import LikelihoodTerm, NoiseModel


def build_kernel_term(data: CurveData | PatchData, noise_model: NoiseModel, **term_fields: Any) -> LikelihoodTerm:
    """Return the term with the log-density and gradient of the kernel of `data`, and further `term_fields`."""

    def evaluate(instances: Instances) -> tuple[Array, Array, Array, Array]:
        variances = noise_model.compute_variance(instances.scale, instances.noise)
        return *evaluate_batch(data, np.ascontiguousarray(instances.points), variances), variances

    def compute_gradient(instances: Instances) -> Instances:
        _, point_gradients, gradients_wrt_log_variance, variances = evaluate(instances)
        factors = 2 * gradients_wrt_log_variance / variances
        scale_gradients = factors * instances.scale**2 * noise_model.residual_variance
        return Instances(point_gradients, scale_gradients, factors * instances.noise**2)

    return LikelihoodTerm(
        lambda instances: evaluate(instances)[0],
        noise_model=noise_model,
        gradient=compute_gradient,
        kernel_data=data,
        **term_fields,
    )
