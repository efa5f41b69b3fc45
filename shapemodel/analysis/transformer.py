"""Shapes to principal component scores and back, as a step of a scikit-learn pipeline."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from shapemodel.analysis.out_of_sample import align_to_model, convert_specimens_for_model
from shapemodel.building.from_shapes import build_model
from shapemodel.checks.arguments import validate_integer, validate_number
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, as_float_array
from shapemodel.kernels.spectrum import count_modes_for_variance
from shapemodel.model.pca import principal_components


class ShapeTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer that learns correspondence and principal components in `fit`, so cross-validation has no leakage.

    `X` is a list of shapes, of `(n, d)` arrays or of landmark sets, or an `(s, n, d)` array. Training and test
    specimens are put into correspondence with the fitted model by the same procedure.

    Parameters
    ----------
    n_components : int or float, optional
        The number of scores or, as a float up to 1.0, the fraction of variance that they must explain. By default all.
    whiten : bool
        Return scores in standard deviations instead of the input's units.
    closed, corresponded, n_points, keep_size, keep_start, keep_pose, mirror
        As for `correspond`.
    random_state, n_jobs : int

    Attributes
    ----------
    model_ : ShapeModel
    pca_ : PrincipalComponents
    n_components_ : int
    explained_variance_ratio_ : (n_components_,) array
    """

    def __init__(
        self,
        n_components: float | None = None,
        *,
        whiten: bool = False,
        closed: bool | None = None,
        corresponded: bool = False,
        n_points: int | None = None,
        keep_size: bool = False,
        keep_start: bool = False,
        keep_pose: bool = False,
        mirror: bool = True,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.whiten = n_components, whiten
        self.closed, self.corresponded, self.n_points = closed, corresponded, n_points
        self.keep_size, self.keep_start, self.keep_pose, self.mirror = keep_size, keep_start, keep_pose, mirror
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: object = None) -> ShapeTransformer:
        """Learn the model from the specimens `X`. `y` is ignored."""
        requested = 1.0 if self.n_components is None else self.n_components
        validate_number("n_components", requested, minimum=0, exclusive=True)
        is_count = isinstance(requested, Integral) or requested > 1
        if requested > 1 and requested % 1:
            raise InputError(
                f"n_components must be an integer, or a fraction of the variance up to 1.0; got {requested}"
            )
        options: dict[str, Any] = {
            "closed": self.closed,
            "n_points": self.n_points,
            "keep_size": self.keep_size,
            "rng": self.random_state,
        }
        model = build_model(_index_specimens(X), **self._shared_options | options)
        assert model.examples is not None
        pca = principal_components(model.examples)
        count = len(pca.variances)
        if is_count:
            validate_integer("n_components", int(requested), maximum=max(count, 1))
            count = min(int(requested), count)
        elif requested < 1:
            count = min(count_modes_for_variance(pca.shares, requested), count)
        self.model_, self.pca_, self.explained_variance_ratio_ = model, pca, pca.shares[:count]
        self.n_components_ = self._n_features_out = count
        return self

    def transform(self, X: Any) -> Array:
        """The scores of the specimens `X`, `(s, n_components_)`."""
        check_is_fitted(self)
        specimens = convert_specimens_for_model(self.model_, _index_specimens(X))
        points = align_to_model(self.model_, specimens, **self._shared_options).points
        return np.asarray(self.pca_.compute_scores(points)[:, : self.n_components_] / self._score_scales)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The points `(s, n, d)` that have the scores `X`, in the model's frame."""
        check_is_fitted(self)
        coefficients = as_float_array("X", X)
        if coefficients.shape[-1:] != (self.n_components_,):
            raise InputError(
                f"X must have {self.n_components_} scores a row; got an array of shape {coefficients.shape}"
            )
        return self.pca_.reconstruct_points(coefficients * self._score_scales)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array, tags.input_tags.dict = False, True, True
        return tags

    @property
    def _score_scales(self) -> Array | float:
        return np.sqrt(self.pca_.variances[: self.n_components_]) if self.whiten else 1.0

    @property
    def _shared_options(self) -> dict[str, Any]:
        """The options of both `build_model` and `correspond_to`."""
        return {
            "corresponded": self.corresponded,
            "keep_start": self.keep_start,
            "keep_pose": self.keep_pose,
            "mirror": self.mirror,
            "jobs": self.n_jobs or 1,
        }


def _index_specimens(specimens: Any) -> Any:
    """Key a sequence by position. Anything else is returned unchanged, for `build_model` to validate."""
    if isinstance(specimens, Mapping | str) or not hasattr(specimens, "__iter__"):
        return specimens
    return {str(index): specimen for index, specimen in enumerate(specimens)}
