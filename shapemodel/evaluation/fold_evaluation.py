"""Evaluation of one fold: a model of the training specimens, tested on the held-out specimens."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.analysis.out_of_sample import Specimens, align_to_model
from shapemodel.building.from_shapes import build_model
from shapemodel.correspondence.surfaces.recorded_state import is_clipped
from shapemodel.errors import InputError, ShapeWarning
from shapemodel.evaluation import completion, model_metrics
from shapemodel.evaluation.completion import Completion, CompletionTask
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.model.pca import principal_components
from shapemodel.model.shape_model import ShapeModel

type _Targets = dict[str, tuple[Shape | Landmarks, Landmarks | None]]

_OUT_OF_SAMPLE_OPTIONS = ("corresponded", "mirror", "keep_start", "keep_pose", "check_data")


class Fold(NamedTuple):
    """One split.

    Attributes
    ----------
    training_ids, held_out_ids : list of str
    completion_generators : dict
        A random generator for each held-out specimen that is to be completed.
    seed : int
        Of the random instances for specificity.
    emits_warnings : bool
        True for one fold, since the warnings about the data would otherwise be repeated by each.
    """

    training_ids: list[str]
    held_out_ids: list[str]
    completion_generators: dict[str, np.random.Generator]
    seed: int
    emits_warnings: bool


class FoldResult(NamedTuple):
    """The metrics of one fold for all its components, and the completion or error message of each target by id."""

    compactness: Array
    reconstruction_errors: Array
    specificity: Array
    completions: dict[str, Completion | str]
    landmark_names: tuple[str, ...]
    links: tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False)
class FoldEvaluator:
    """The data that all folds share. `options` are keyword arguments of `build_model`."""

    specimens: Specimens
    landmarks: Mapping[str, Landmarks]
    task: CompletionTask
    options: dict[str, Any]

    def train_model(self, ids: Sequence[str]) -> ShapeModel:
        """Build the model of the specimens `ids`. The option `reference` is ignored unless it is one of them."""
        options = {key: value for key, value in self.options.items() if key != "reference" or value in ids}
        shapes: Any = {key: self.specimens[key] for key in ids}
        landmarks = {key: self.landmarks[key] for key in ids if key in self.landmarks}
        rank = options.pop("rank", None)  # may exceed the rank of a training set
        model = build_model(shapes, landmarks=landmarks, **options)
        return model.truncate(rank) if rank and rank < model.rank else model

    def evaluate_fold(self, fold: Fold) -> FoldResult:
        """Build the fold's model, then reconstruct and complete its held-out specimens."""
        with warnings.catch_warnings(action="always" if fold.emits_warnings else "ignore", category=ShapeWarning):
            model = self.train_model(fold.training_ids)
            options = {key: self.options[key] for key in _OUT_OF_SAMPLE_OPTIONS if key in self.options}
            specimens = {key: self.specimens[key] for key in fold.held_out_ids}
            held_out = align_to_model(model, specimens, landmarks=self.landmarks, **options)
        assert model.examples is not None
        is_modified = is_clipped(model.examples) or self.options.get("align_parts")
        targets = _get_processed_targets(held_out) if is_modified else self._get_targets(fold)
        handedness = {key: pose.handedness for key, pose in zip(held_out.ids, held_out.poses, strict=True)}
        with warnings.catch_warnings(action="ignore", category=ShapeWarning):  # `validate` reports convergence
            completions = {
                key: self._complete_specimen(model, *targets[key], handedness[key], rng)
                for key, rng in fold.completion_generators.items()
            }
        pca = principal_components(model.examples)
        return FoldResult(
            model_metrics.compute_compactness(pca),
            model_metrics.compute_reconstruction_errors(pca, held_out.points),
            model_metrics.compute_specificity(pca, np.random.default_rng(fold.seed)),
            completions,
            model.examples.names,
            model.examples.links,
        )

    def _get_targets(self, fold: Fold) -> _Targets:
        return {key: (self.specimens[key], self.landmarks.get(key)) for key in fold.held_out_ids}

    def _complete_specimen(
        self,
        model: ShapeModel,
        specimen: Shape | Landmarks,
        landmarks: Landmarks | None,
        handedness: float,
        rng: np.random.Generator,
    ) -> Completion | str:
        """Return the completion of `specimen`, reflected if `handedness` is −1, or the error message."""
        reflection = np.r_[handedness, np.ones(model.dimension - 1)]
        try:
            if isinstance(specimen, Landmarks):
                landmarks = Landmarks(specimen.names, specimen.points * reflection)
                return completion.complete_hidden_landmarks(model, landmarks, rng)
            truth = specimen.with_points(specimen.points * reflection)
            if self.task == "fragment" or landmarks is None:
                return completion.complete_from_fragment(model, truth, rng)
            landmarks = Landmarks(landmarks.names, landmarks.points * reflection)
            return completion.complete_from_landmarks(model, truth, landmarks, rng)
        except (InputError, np.linalg.LinAlgError) as error:
            return str(error)


def _get_processed_targets(held_out: AlignedSet) -> _Targets:
    """Return the specimens after clipping and part alignment, in their input frames."""
    return {
        key: (shape, Landmarks(held_out.names, pose(points)) if held_out.names else None)
        for (key, shape), pose, points in zip(
            held_out.originals().items(), held_out.poses, held_out.landmarks, strict=True
        )
    }
