"""Where on the shape an effect lies: a test at every point, with family-wise error control by permutation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapemodel.analysis.anova import Anova
from shapemodel.analysis.formula import find_name
from shapemodel.analysis.permutation import SIGNIFICANCE_LEVEL, compute_p_values
from shapemodel.analysis.residual_randomisation import iterate_partial_r_squared
from shapemodel.analysis.scores import Scores
from shapemodel.checks.arguments import validate_type
from shapemodel.geometry.arrays import Array
from shapemodel.parallel import Rng, create_generator, limit_blas_threads

_MIN_RESIDUAL_FRACTION = 1e-7  # the resolution of a partial R² in single precision; bounds F


@dataclass(frozen=True, eq=False, repr=False)
class EffectMap:
    """The result of `map_effect`, for the m points of `scores.point_names`.

    Attributes
    ----------
    term : str
    scores : Scores
    f : (m,) array
        Goodall's F on the coordinates of each point.
    p_values : (m,) array
        Adjusted for all points by the permutation distribution of the largest F (Westfall and Young).
    displacements : (m,) array
        The root-mean-square displacement that the term explains, in the units of the model's frame.
    """

    term: str
    scores: Scores
    f: Array
    p_values: Array
    displacements: Array

    @property
    def is_significant(self) -> Array:
        """Whether each point's adjusted p-value is at most 0.05, `(m,)`."""
        return np.asarray(self.p_values <= SIGNIFICANCE_LEVEL)

    @property
    def point_values(self) -> dict[str, Array]:
        """Arrays `(m,)` by name, as `write_shape(values=)` takes them for the first n points."""
        return {
            "f": self.f,
            "adjusted_p": self.p_values,
            "significant": self.is_significant.astype(int),
            "displacement": self.displacements,
        }

    def table(self) -> dict[str, list[Any]]:
        """A row for each point, with its position on the mean shape, as columns by name."""
        columns = dict(zip("xyz", self.scores.pca.mean.T, strict=False)) | self.point_values
        return {"point": list(self.scores.point_names), **{name: values.tolist() for name, values in columns.items()}}

    def __repr__(self) -> str:
        return f"EffectMap({self.term!r}, {self.is_significant.sum()} of {len(self.f)} points significant)"

    def __str__(self) -> str:
        return (
            f"Per-point test of {self.term}: {self.is_significant.sum():,} of {len(self.f):,} points are significant "
            f"at a family-wise error rate of {SIGNIFICANCE_LEVEL}; smallest adjusted p = {self.p_values.min():.2g}"
        )


def map_effect(anova: Anova, term: str, *, rng: Rng = 0) -> EffectMap:
    """Test one term of a linear model at every point, with the sums of squares and permutation count of `anova`.

    Parameters
    ----------
    anova : Anova
    term : str
        A key of `anova.effects`.
    rng : seed or Generator

    Returns
    -------
    EffectMap
    """
    validate_type("anova", anova, Anova)
    term, pca = find_name("term", term, list(anova.effects)), anova.scores.pca
    with limit_blas_threads():
        hypothesis = anova.linear_model.create_term_hypotheses(anova.ss_type)[term]
        stratum = hypothesis.stratum
        response = np.ascontiguousarray(stratum.response.reshape(-1, *pca.mean.shape).mT)
        batches = iterate_partial_r_squared([hypothesis], response, anova.permutations, create_generator(rng))
        observed = next(batches)[0, 0].astype(float)
        maxima = np.concatenate([[observed.max()], *(batch[0].max(axis=1) for batch in batches)])
    f = observed / np.maximum(1 - observed, _MIN_RESIDUAL_FRACTION) * stratum.residual_df / hypothesis.df
    point_ss = (np.tensordot(hypothesis.tested.T, response, 1) ** 2).sum(axis=(0, 1))
    displacements = pca.centroid_size * np.sqrt(point_ss / len(response))
    return EffectMap(term, anova.scores, f, compute_p_values(maxima, observed), displacements)
