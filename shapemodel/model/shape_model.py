"""The shape model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.checks.arguments import validate_integer
from shapemodel.checks.landmarks import LandmarksLike
from shapemodel.checks.shapes import ShapeLike
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.geometry.arrays import Array, Indices, as_float_array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.kernel import Kernel
from shapemodel.model import resampling
from shapemodel.model.conditioning import ObservedPositions, as_observations, condition_process
from shapemodel.model.empirical_covariance import PLAIN_PCA, Hyperparameters, estimate_process, expand_smooth_covariance
from shapemodel.model.kernel_process import add_covariance, create_kernel_process
from shapemodel.model.missing_landmarks import impute_landmarks_by_offset
from shapemodel.model.pca import compute_principal_variances, compute_variance_ratios
from shapemodel.model.process import GaussianProcess, diagonalise_factor
from shapemodel.model.summary import format_model_summary
from shapemodel.parallel import Rng, create_generator


@dataclass(frozen=True, eq=False, repr=False)
class ShapeModel:
    """A Gaussian process of deformations of a reference shape.

    Its methods take and return shapes in the model's coordinate frame. Use `fit` for an observation of unknown pose.

    Attributes
    ----------
    reference : Shape
        Has n points.
    process : GaussianProcess
        Its sites are the n points of the reference, followed by the k landmarks.
    names : k strings
        The landmark names.
    examples : AlignedSet, optional
        The training specimens, in the model's frame.
    rigid : bool
        Whether size is part of shape, so that fitting estimates no scale.
    hyperparameters : Hyperparameters, optional
        With the examples, these determine the process. None after an operation that changes the covariance.
    """

    reference: Shape
    process: GaussianProcess
    names: tuple[str, ...] = ()
    examples: AlignedSet | None = None
    rigid: bool = False
    hyperparameters: Hyperparameters | None = None

    @staticmethod
    def from_aligned(
        examples: AlignedSet, hyperparameters: Hyperparameters = PLAIN_PCA, rank: int | None = None
    ) -> ShapeModel:
        """Return the model of `examples` under fixed `hyperparameters`, with at most `rank` modes."""
        examples = impute_landmarks_by_offset(examples)
        reference = examples.mean
        smooth = expand_smooth_covariance(reference, examples.landmarks.mean(axis=0), hyperparameters)
        process = estimate_process(examples.sites, reference.weights, hyperparameters.inflation, smooth, rank)
        return ShapeModel(reference, process, examples.names, examples, examples.keep_size, hyperparameters)

    @property
    def mean(self) -> Shape:
        return self.reference.with_points(self.process.mean[: len(self.reference)])

    @property
    def basis(self) -> Array:
        """The eigenfunctions `(n, d, r)`, orthonormal under the length or area weights of the reference."""
        return self.process.basis[: len(self.reference)]

    @property
    def variances(self) -> Array:
        """The descending eigenvalues `(r,)`: the mean squared displacement along each mode."""
        return self.process.variances

    @property
    def landmarks(self) -> Landmarks:
        """The mean positions of the landmarks."""
        return Landmarks(self.names, self.process.mean[len(self.reference) :])

    @property
    def rank(self) -> int:
        return self.process.rank

    @property
    def dimension(self) -> int:
        return self.reference.dimension

    @property
    def share_kept(self) -> float:
        """The fraction of the variance that the modes retain. The remainder is treated as observation noise."""
        residual = self.dimension * float(self.reference.weights @ self._point_process.residual)
        return 1 - residual / (residual + float(self.variances.sum())) if residual else 1.0

    @property
    def pointwise_covariance(self) -> Array:
        """The covariance of each point's position, `(n, d, d)`."""
        return self._point_process.covariances

    @property
    def pointwise_variance(self) -> Array:
        """Each point's expected squared distance from its mean position, `(n,)`."""
        return self._point_process.site_variances

    def instance(self, coefficients: ArrayLike) -> Shape:
        """Return the shape with these `coefficients`, in standard deviations; omitted trailing ones are zero."""
        values = np.atleast_1d(as_float_array("coefficients", coefficients))
        if values.ndim != 1 or not np.isfinite(values).all():
            raise InputError(f"coefficients must be a vector of finite numbers; got {values}")
        self._validate_mode_count(len(values))
        return self.reference.with_points(self._point_process(np.pad(values, (0, self.rank - len(values)))))

    def sample(self, count: int = 1, rng: Rng = None) -> list[Shape]:
        """Draw `count` random shapes, with the seed or generator `rng`."""
        validate_integer("count", count, minimum=0)
        validate_limit("shapes", count)
        validate_limit("numbers in one array", count * max(self.reference.points.size, self.rank))
        coefficients = create_generator(rng).standard_normal((count, self.rank))
        return list(map(self.reference.with_points, self._point_process(coefficients)))

    def coefficients(self, shape: ShapeLike) -> Array:
        """Return the coefficients `(r,)` of the instance closest to `shape`, whose points correspond to the model's."""
        points = as_float_array("shape", shape)
        if points.shape != self.reference.points.shape or not np.isfinite(points).all():
            raise InputError(
                f"shape must have finite points of shape {self.reference.points.shape}; got {points.shape}"
            )
        weighted_displacements = (points - self.mean.points) * self.reference.weights[:, None]
        return np.asarray(np.tensordot(weighted_displacements, self.basis) / np.sqrt(self.variances))

    def project(self, shape: ShapeLike) -> Shape:
        """Return the instance closest to `shape`, whose points correspond to the model's."""
        return self.instance(self.coefficients(shape))

    def log_density(self, shape: ShapeLike) -> float:
        """Return the standard normal log-density of the `coefficients` of `shape`; its residual is ignored."""
        return -float((self.coefficients(shape) ** 2).sum() + self.rank * np.log(2 * np.pi)) / 2

    def posterior(
        self, observed: ObservedPositions, noise: ArrayLike | None = None, *, covariance: ArrayLike | None = None
    ) -> ShapeModel:
        """Return the model conditioned on observed positions, by Gaussian process regression.

        Parameters
        ----------
        observed : mapping
            k positions in the model's frame, each by landmark name or point index.
        noise : float or (k,) array, optional
            The standard deviation along each axis. The default is `observed.covariances`, or 1% of the radius.
        covariance : (d, d) or (k, d, d) array, optional
            The noise covariance, instead of `noise`.
        """
        positions, covariances = as_observations(observed, noise, covariance, self.reference.radius, self.dimension)
        is_observed = ~np.isnan(positions).any(axis=1)
        site_indices = self._get_site_indices(observed)[is_observed]
        process = condition_process(self.process, site_indices, positions[is_observed], covariances[is_observed])
        return replace(self, process=process, hyperparameters=None)

    def truncate(self, rank: int) -> ShapeModel:
        """Return the model with its first `rank` modes. The variance of the others becomes observation noise."""
        validate_integer("rank", rank, minimum=1)
        self._validate_mode_count(rank)
        return replace(self, process=self.process.truncate(rank))

    def with_kernel(self, kernel: Kernel, *, rank: int | None = None, share: float | None = None) -> ShapeModel:
        """Return the model with `kernel` added to its covariance; `rank` and `share` truncate it as in `expand`."""
        landmarks = resampling.locate_reference_landmarks(self.reference, self.process)
        other = create_kernel_process(kernel, self.reference, landmarks, rank, share)
        return replace(self, process=add_covariance(self.process, other, self.reference.weights), hyperparameters=None)

    def marginal(self, points: ArrayLike) -> ShapeModel:
        """Return the model of a subset of the `points`, given by indices or a Boolean mask, with all landmarks."""
        return self._replace_reference(*resampling.embed_subset(self.reference, points))

    def with_reference(self, reference: ShapeLike) -> ShapeModel:
        """Return the model on a resampled `reference`. Each new point moves with the closest point on the old one."""
        return self._replace_reference(*resampling.embed_reference(self.reference, reference))

    def with_landmarks(self, landmarks: LandmarksLike) -> ShapeModel:
        """Return the model with additional `landmarks`, given on its reference. An existing name is replaced."""
        added = resampling.as_reference_landmarks(self.reference, landmarks)
        embedding = resampling.embed_landmarks(self.reference, added)
        if replaced_names := [name for name in added.names if name in self.names]:
            emit_warning(
                f"these landmarks replace the model's landmarks of the same name: {format_list(replaced_names)}"
            )
        retained = [index for index, name in enumerate(self.names) if name not in added.names]
        names = (*(self.names[index] for index in retained), *added.names)
        process = resampling.concatenate_sites(
            self._point_process, self._landmark_process[retained], embedding.transfer_process(self.process)
        )
        examples = self.examples
        if examples is not None:
            positions = np.hstack([examples.landmarks[:, retained], embedding.transfer_examples(examples.points)])
            examples = replace(examples, names=names, landmarks=positions)
        return replace(self, process=process, names=names, examples=examples)

    def describe(self) -> dict[str, Any]:
        """Return the values of `info --json`. The variances are those of the examples' PCA, if there are examples."""
        variances = self.variances if self.examples is None else compute_principal_variances(self.examples)
        reference = self.reference
        return {
            "kind": reference.kind,
            "closed": reference.closed,
            "parts": reference.part_count if reference.kind == "curve" or reference.part_names else None,
            "part_names": list(reference.part_names),
            "dimension": self.dimension,
            "points": len(reference),
            "radius": self.mean.radius,
            "rank": self.rank,
            "share_kept": self.share_kept,
            "landmarks": list(self.names),
            "examples": 0 if self.examples is None else len(self.examples),
            "keep_size": self.rigid,
            "tuning": None if self.hyperparameters is None else self.hyperparameters.to_dict(),
            "variances": variances.tolist(),
            "shares": compute_variance_ratios(variances).tolist(),
        }

    def __repr__(self) -> str:
        return f"ShapeModel(rank {self.rank} on {self.reference!r}, {len(self.names)} landmarks)"

    def __str__(self) -> str:
        return format_model_summary(self.describe(), self.reference)

    @property
    def _point_process(self) -> GaussianProcess:
        return self.process[: len(self.reference)]

    @property
    def _landmark_process(self) -> GaussianProcess:
        return self.process[len(self.reference) :]

    def _replace_reference(self, reference: Shape, embedding: resampling.Embedding) -> ShapeModel:
        validate_limit("numbers in one array", reference.points.size * self.rank)
        moved = resampling.concatenate_sites(embedding.transfer_process(self.process), self._landmark_process)
        process = diagonalise_factor(moved.mean, lambda chunk: moved[chunk].factor, reference.weights, moved.residual)
        examples = self.examples
        if examples is not None:
            examples = replace(
                examples,
                points=embedding.transfer_examples(examples.points),
                cells=reference.cells,
                cell_labels=reference.cell_labels,
                part_names=reference.part_names,
            )
        return replace(self, reference=reference, process=process, examples=examples)

    def _validate_mode_count(self, count: int) -> None:
        if count > self.rank:
            raise InputError(f"{count} modes were requested, but the model has {self.rank}")

    def _get_site_indices(self, keys: ObservedPositions) -> Indices:
        """Return the site index of each of `keys`, which are landmark names and point indices."""
        point_count, names = len(self.reference), [key for key in keys if isinstance(key, str)]
        resampling.as_vertex_indices([key for key in keys if not isinstance(key, str)], point_count)
        index_by_name = dict(zip(names, self.landmarks.get_indices(names), strict=True))
        return np.array([point_count + index_by_name[key] if key in index_by_name else key for key in keys], np.intp)
