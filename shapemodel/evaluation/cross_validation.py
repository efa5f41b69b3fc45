"""Cross-validation of correspondence, model building and fitting: every fold repeats all three."""

import warnings
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from shapemodel.analysis.out_of_sample import SpecimensLike
from shapemodel.building.from_shapes import Individuals
from shapemodel.checks.arguments import validate_integer
from shapemodel.checks.landmarks import LandmarkSets
from shapemodel.correspondence.options import CorrespondenceOptions, OptionKeywords
from shapemodel.errors import ConvergenceWarning, emit_warning, format_list
from shapemodel.evaluation.completion import Completion
from shapemodel.evaluation.data_splits import create_folds, get_max_completion_count, prepare_cross_validation
from shapemodel.evaluation.fold_evaluation import FoldEvaluator, FoldResult
from shapemodel.evaluation.model_metrics import compute_explained_ratios
from shapemodel.evaluation.result import Validation, select_mode_count
from shapemodel.parallel import Progress, Rng, create_generator, map_specimens

_REPORTED_MODE_COUNT = 30  # the metrics are usually flat by then; extended to include the recommended count


def validate(
    shapes: SpecimensLike,
    *,
    landmarks: LandmarkSets | None = None,
    closed: bool | None = None,
    folds: int = 4,
    fragments: bool = False,
    limit: int | None = None,
    pca: bool = False,
    rank: int | None = None,
    individuals: Individuals | None = None,
    rng: Rng = 0,
    jobs: int = 1,
    progress: Progress = False,
    **options: Unpack[OptionKeywords],
) -> Validation:
    """Estimate by cross-validation how well a model of `shapes` reconstructs and completes new specimens.

    Parameters
    ----------
    shapes, landmarks, closed
        As in `build_model`, but not yet aligned: a held-out specimen does not affect its fold's correspondence.
    folds : int
        The number of folds. Each is a contiguous range of the sorted ids or, with `individuals`, of the individuals.
    fragments : bool
        Complete from fragments even if there are landmarks.
    limit : int, optional
        The maximum number of specimens: by default 300 curves, 48 surfaces or 2,000 landmark configurations.
    pca, rank, individuals
        As in `build_model`.
    rng : seed or Generator
    jobs : int
        The number of folds to evaluate in parallel.
    progress : bool or callable
    **options
        Those of `correspond`, such as `corresponded` and `keep_size`.

    Returns
    -------
    Validation
    """
    validate_integer("folds", folds, minimum=2)
    CorrespondenceOptions.from_keywords(options)  # raises before any fold starts
    generator = create_generator(rng)
    seed = rng if isinstance(rng, int) else int(generator.integers(2**63))
    build_options = {**options, "pca": pca, "rank": rank, "individuals": individuals, "rng": seed}
    evaluator, input_count = prepare_cross_validation(shapes, landmarks, closed, fragments, limit, build_options)
    splits = create_folds(evaluator, folds, generator)
    named_splits = {f"fold {number}": fold for number, fold in enumerate(splits, 1)}
    named_results = map_specimens(
        FoldEvaluator.evaluate_fold, named_splits, evaluator, jobs=jobs, progress=progress, label="Evaluating folds"
    )
    results = [result for _, result in named_results]
    completions, failures = _collect_completions(results)

    component_count = min(len(result.compactness) for result in results)
    errors = np.concatenate([result.reconstruction_errors[:, : 1 + component_count] for result in results])
    held_out_variance_ratios = compute_explained_ratios(errors)
    mode_count = min(max(_REPORTED_MODE_COUNT, select_mode_count(held_out_variance_ratios)), component_count)
    return Validation(
        task=evaluator.task,
        completions=completions,
        failures=failures,
        max_completion_count=get_max_completion_count(evaluator),
        compactness=np.mean([result.compactness[:mode_count] for result in results], axis=0),
        reconstruction=errors[:, 1 : 1 + mode_count],
        specificity=np.mean([result.specificity[:mode_count] for result in results], axis=0),
        held_out_variance_ratios=held_out_variance_ratios,
        folds={specimen_id: number for number, fold in enumerate(splits, 1) for specimen_id in fold.held_out_ids},
        landmark_names=results[0].landmark_names,
        links=results[0].links,
        input_count=input_count,
    )


def _collect_completions(results: Sequence[FoldResult]) -> tuple[dict[str, Completion], dict[str, str]]:
    """Return the completions and the error messages by id, and warn of failed and unconverged fits."""
    outcomes = {key: outcome for result in results for key, outcome in result.completions.items()}
    failures = {key: outcome for key, outcome in outcomes.items() if isinstance(outcome, str)}
    for message in dict.fromkeys(failures.values()):
        emit_warning(
            f"could not complete {format_list(key for key in failures if failures[key] == message)}: {message}"
        )
    completions = {key: outcome for key, outcome in outcomes.items() if isinstance(outcome, Completion)}
    if unconverged_ids := [key for key, completion in completions.items() if not completion.converged]:
        warnings.warn(
            f"{len(unconverged_ids)} of the {len(completions)} completions did not converge, so error and coverage are "
            f"less reliable: {format_list(unconverged_ids)}",
            ConvergenceWarning,
            stacklevel=3,
        )
    return completions, failures
