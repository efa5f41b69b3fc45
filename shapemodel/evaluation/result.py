"""The result of a cross-validation."""

from dataclasses import dataclass

import numpy as np

from shapemodel.calibration.band_scaling import CALIBRATION_LEVEL
from shapemodel.evaluation.completion import Completion, CompletionTask
from shapemodel.formatting import format_table
from shapemodel.geometry.arrays import Array
from shapemodel.model.pca import REPORTED_VARIANCE_RATIO

_PRINTED_MODE_COUNTS = (1, 2, 3, 5, 10, 20, 30)
_TASK_DESCRIPTIONS = {
    "landmarks": "the whole shape from its landmarks",
    "fragment": "a third of the shape from the rest",
    "other landmarks": "a third of the landmarks from the rest",
}


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """The result of `validate`. Lengths are in % of the radius.

    Attributes
    ----------
    task : {"landmarks", "fragment", "other landmarks"}
        What was observed of the held-out specimens.
    completions : dict of Completion
        By id.
    failures : dict of str
        The error message of each specimen whose completion failed.
    max_completion_count : int
        The cap on the number of completions.
    compactness : (m,) array
        The variance ratio of the first 1 to m principal components, averaged over the folds.
    reconstruction : (s, m) array
        The distance of each specimen of `folds` from its reconstruction by the first 1 to m components of its fold.
    specificity : (m,) array
        The mean distance from a random instance of the first 1 to m components to its nearest example, likewise.
    held_out_variance_ratios : (r,) array
        The fraction of the held-out specimens' variance that 1 to all r ≥ m components reconstruct.
    folds : dict of int
        The 1-based fold in which each specimen was held out.
    landmark_names, links
        Those of the folds' models, for figures.
    input_count : int
        The number of input specimens, before a large set is subsampled.
    level : float
        The probability level of the bands.
    """

    task: CompletionTask
    completions: dict[str, Completion]
    failures: dict[str, str]
    max_completion_count: int
    compactness: Array
    reconstruction: Array
    specificity: Array
    held_out_variance_ratios: Array
    folds: dict[str, int]
    landmark_names: tuple[str, ...]
    links: tuple[tuple[str, str], ...]
    input_count: int
    level: float = CALIBRATION_LEVEL

    @property
    def task_description(self) -> str:
        return _TASK_DESCRIPTIONS[self.task]

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.folds)

    @property
    def modes(self) -> Array:
        """The mode counts 1 to m."""
        return np.arange(1, len(self.compactness) + 1)

    @property
    def generalisation(self) -> Array:
        """The mean `reconstruction` error for each mode count, `(m,)`."""
        return np.asarray(self.reconstruction.mean(axis=0))

    @property
    def recommended_mode_count(self) -> int:
        """The smallest number of components that reconstructs 95% of the held-out variance that all of them do."""
        return select_mode_count(self.held_out_variance_ratios)

    @property
    def mode_count_rule(self) -> str:
        """The rule for `recommended_mode_count`, with its values."""
        if self.recommended_mode_count == 0:
            return "the training specimens do not vary"
        ratios = self.held_out_variance_ratios
        return (
            f"the smallest number that reconstructs at least {REPORTED_VARIANCE_RATIO:.0%} as much held-out "
            f"variance ({ratios[self.recommended_mode_count - 1]:.1%}) as all {len(ratios)} modes ({ratios[-1]:.1%})"
        )

    @property
    def is_completion_capped(self) -> bool:
        """Whether `max_completion_count` prevented the completion of some specimens."""
        return len(self.completions) + len(self.failures) == self.max_completion_count < len(self.folds)

    @property
    def error(self) -> float:
        """The mean of `Completion.error`. This and the following means are NaN if there are no completions."""
        return self._compute_mean("error")

    @property
    def coverage(self) -> float:
        return self._compute_mean("coverage")

    @property
    def truth_coverage(self) -> float:
        return self._compute_mean("truth_coverage")

    @property
    def half_width(self) -> float:
        return self._compute_mean("half_width")

    @property
    def converged(self) -> float:
        """The fraction of the fits that converged."""
        return self._compute_mean("converged")

    def __repr__(self) -> str:
        return f"Validation({len(self.folds)} specimens: error {self.error:.3g}%, coverage {self.coverage:.2f})"

    def __str__(self) -> str:
        subsample = f" of {self.input_count:,}" * (self.input_count > len(self.folds))
        summary = {
            "Specimens": f"{len(self.folds):,}{subsample}, in {max(self.folds.values())} folds",
            "Completed": f"{len(self.completions)}{' (the cap)' * self.is_completion_capped}, {self.task_description}",
        }
        if self.completions:
            summary |= {
                "Error": f"{self.error:.3g}% of the radius",
                "Band": f"±{self.half_width:.3g}% of the radius, at the {100 * self.level:g}% level",
                "Coverage": f"{self.coverage:.0%} from mean to truth, {self.truth_coverage:.0%} from truth to mean",
                "Converged": f"{self.converged:.0%} of the fits",
            }
        summary["Modes to keep"] = f"{self.recommended_mode_count}: {self.mode_count_rule}"
        printed_counts = (*_PRINTED_MODE_COUNTS, self.recommended_mode_count, len(self.modes))
        metrics = zip(self.modes, self.compactness, self.generalisation, self.specificity, strict=True)
        rows = [
            (mode_count, f"{compactness:.1%}", f"{generalisation:.3g}%", f"{specificity:.3g}%")
            for mode_count, compactness, generalisation, specificity in metrics
            if mode_count in printed_counts
        ]
        headings = ("Modes", "Compactness", "Generalisation", "Specificity")
        return f"{format_table(summary.items())}\n\n{format_table([headings, *rows])}"

    def _compute_mean(self, attribute: str) -> float:
        values = [getattr(completion, attribute) for completion in self.completions.values()]
        return float(np.mean(values)) if values else np.nan


def select_mode_count(held_out_variance_ratios: Array) -> int:
    """Return the first mode count whose ratio reaches 95% of the last ratio, or 0 if there are no modes."""
    if len(held_out_variance_ratios) == 0:
        return 0
    return 1 + int(np.argmax(held_out_variance_ratios >= REPORTED_VARIANCE_RATIO * held_out_variance_ratios[-1]))
