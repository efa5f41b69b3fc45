"""Construction of a model from one shape and a kernel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import validate_type
from shapemodel.checks.landmarks import LandmarksLike
from shapemodel.checks.shapes import ShapeLike, as_shape
from shapemodel.errors import InputError, create_unknown_name_error, emit_warning
from shapemodel.geometry.arrays import Array, as_float_array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.expansion import DEFAULT_VARIANCE_RATIO
from shapemodel.kernels.interpolation import Interpolant
from shapemodel.kernels.kernel import Kernel
from shapemodel.kernels.smooth import Gaussian, Matern, multiscale
from shapemodel.kernels.structured import mirror_symmetric
from shapemodel.model.empirical_covariance import MAX_BASIS_SIZE
from shapemodel.model.kernel_process import create_kernel_process
from shapemodel.model.resampling import as_reference_landmarks
from shapemodel.model.shape_model import ShapeModel

_DEFAULT_LENGTH = 1.0  # × the radius: the coarsest level deforms the shape globally
_DEFAULT_DEVIATION = 0.1  # × the radius: typical of the variation within a species
_MAX_DEFAULT_RANK = 300  # the cost of fitting grows with the rank
_KERNEL_FAMILIES: dict[str, Callable[[float, float], Kernel]] = {
    "multiscale": lambda length, deviation: multiscale(Gaussian(length, deviation)),
    "gaussian": Gaussian,
    "matern": Matern,
}


def create_standard_kernel(
    shape: Shape,
    family: str = "multiscale",
    *,
    length: float | None = None,
    deviation: float | None = None,
    symmetric: str | None = None,
) -> Kernel:
    """Return a kernel of the named `family`; `length` and `deviation` default to multiples of the radius of `shape`.

    `symmetric` is "x", "y" or "z": the normal of a plane of symmetry through the centroid.
    """
    if family.lower() not in _KERNEL_FAMILIES:
        raise create_unknown_name_error("kernel", family, _KERNEL_FAMILIES)
    kernel = _KERNEL_FAMILIES[family.lower()](
        _DEFAULT_LENGTH * shape.radius if length is None else length,
        _DEFAULT_DEVIATION * shape.radius if deviation is None else deviation,
    )
    if symmetric is None:
        return kernel
    axis_names = list("xyz"[: shape.dimension])
    if symmetric.lower() not in axis_names:
        raise create_unknown_name_error("axis", symmetric, axis_names)
    return mirror_symmetric(kernel, np.eye(shape.dimension)[axis_names.index(symmetric.lower())], shape.centroid)


def prior_model(
    shape: ShapeLike,
    kernel: Kernel | None = None,
    *,
    rank: int | None = None,
    share: float | None = None,
    mean: ArrayLike | Callable[[Array], Array] | None = None,
    landmarks: LandmarksLike | None = None,
    closed: bool | None = None,
    keep_size: bool = False,
) -> ShapeModel:
    """Build a model of the deformations of one shape.

    Parameters
    ----------
    shape : Shape or (n, d) array
        The reference.
    kernel : Kernel, optional
        The default is a multiscale Gaussian kernel whose standard deviation is a tenth of the shape's radius.
    rank, share : optional
        Truncate at `rank` modes or at the fraction `share` of the kernel's variance, whichever comes first. With
        neither, retain 99% in at most 300 modes (fewer on the largest meshes). The remainder is observation noise.
    mean : array or function, optional
        The mean displacement: `(d,)`, `(n, d)`, or a function of points `(m, d)`. The default is zero.
    landmarks : mapping, optional
        Named points, in the frame of the reference.
    closed : bool, optional
        Whether an array is a closed curve. By default this is detected from the distance between its end points.
    keep_size : bool
        Treat size as part of shape, so that fitting estimates no scale.

    Returns
    -------
    ShapeModel
    """
    validate_type("kernel", kernel, Kernel | None)
    validate_type("keep_size", keep_size, bool | np.bool)
    reference = as_shape(shape, closed)
    empty_landmarks = Landmarks((), reference.points[:0])
    named_points = as_reference_landmarks(reference, empty_landmarks if landmarks is None else landmarks)
    max_rank = rank
    if rank is None and share is None:
        coordinate_count, dimension = reference.points.size, reference.dimension
        max_rank = min(_MAX_DEFAULT_RANK, coordinate_count, MAX_BASIS_SIZE // coordinate_count)
        max_rank, share = max(max_rank // dimension, 1) * dimension, DEFAULT_VARIANCE_RATIO
    kernel = kernel or create_standard_kernel(reference)
    process = create_kernel_process(kernel, reference, named_points.points, max_rank, share)
    if rank is not None and share is None and process.rank < rank:
        emit_warning(f"rank={rank} was requested, but the kernel's numerical rank on this shape is {process.rank}")
    if mean is not None:
        process = replace(process, mean=process.mean + _evaluate_mean_displacement(mean, reference, process.mean))
    return ShapeModel(reference, process, named_points.names, rigid=bool(keep_size))


def _evaluate_mean_displacement(mean: ArrayLike | Callable[[Array], Array], reference: Shape, sites: Array) -> Array:
    """Return the `mean` argument of `prior_model` at `sites`, `(m, d)`, as an array that broadcasts to that shape."""
    displacements = as_float_array("mean", mean(sites) if callable(mean) else mean)
    expected = sites.shape if callable(mean) else reference.points.shape
    if displacements.shape not in (expected, expected[1:]) or not np.isfinite(displacements).all():
        raise InputError(f"mean must be finite and have shape {expected} or {expected[1:]}; got {displacements.shape}")
    if displacements.ndim == 2 and len(displacements) < len(sites):
        return np.concatenate([displacements, Interpolant(reference, displacements)(sites[len(displacements) :])])
    return displacements
