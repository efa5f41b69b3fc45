"""`shapemodel fit`."""

from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import shapemodel as sm
from shapemodel.cli import options
from shapemodel.cli.console import EXIT_UNRELIABLE_RESULT, print_error
from shapemodel.cli.observations import (
    Likelihoods,
    create_likelihoods,
    group_by_target,
    read_silhouette_likelihoods,
    read_single_landmark_set,
)
from shapemodel.errors import InputError, format_list, prefix_errors


def fit(
    model_path: options.ModelFile,
    output: options.OutputDirectory,
    landmarks: Annotated[Path | None, Option(metavar="FILE", help="Landmarks of the targets.")] = None,
    points: Annotated[
        Path | None, Option(metavar="INPUT", help="Fragments, unordered points, point clouds or partial meshes.")
    ] = None,
    image: Annotated[
        Path | None,
        Option(metavar="INPUT", help="An image or volume, or a directory of them; needs a model built with --images."),
    ] = None,
    silhouettes: Annotated[
        Path | None,
        Option(metavar="VIEWS.csv", help="Calibrated masks: a table with the columns shape, image and p00 to p23."),
    ] = None,
    complete: Annotated[bool, Option("--complete", help="The points cover the whole shape.")] = False,
    aligned: Annotated[bool, Option("--aligned", help="The targets are already in the model's frame.")] = False,
    noise: Annotated[
        float | None, Option(help="The standard deviation of the observation noise; by default it is inferred.")
    ] = None,
    robust: Annotated[bool, Option("--robust", help="Tolerate an outlier among the landmarks.")] = False,
    mirror: Annotated[
        bool,
        Option("--mirror/--no-mirror", help="Also try the model's mirror image, and use it if it fits clearly better."),
    ] = True,
    model_landmarks: Annotated[
        Path | None, Option(metavar="FILE", help="Landmarks on the reference, for a model that has none.")
    ] = None,
    budget: Annotated[int | None, Option(min=8, help="The maximum number of steps of each Markov chain.")] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Fit a model to new specimens by Metropolis-Hastings, with credible bands.

    Observations are landmarks, points, images, volumes, silhouettes, or several of these.
    """
    from shapemodel.export.fit_directory import FitDirectory
    from shapemodel.export.posteriors import summarise_posterior

    if not (landmarks or points or image or silhouettes):
        raise InputError("there is no observation to fit: give --landmarks, --points, --image or --silhouettes")
    if (complete and not points) or (robust and not (landmarks or silhouettes)):
        raise InputError("--complete requires --points, and --robust requires --landmarks")
    model = _load_model(model_path, model_landmarks)
    if image and not image.exists():
        raise InputError(f"{image}: no such file or directory; --image expects an image, or a directory of images")
    images = sm.read_images(image) if image else None
    sources: list[Likelihoods] = []
    if landmarks:
        landmark_sets = sm.read_landmarks(landmarks, images=images)
        sources.append(create_likelihoods(landmark_sets, partial(sm.LandmarkLikelihood, noise=noise, robust=robust)))
    if points:
        shapes = sm.read_each(points, closed=complete and model.reference.closed, images=images)
        sources.append(create_likelihoods(shapes, partial(sm.PointLikelihood, complete=complete, noise=noise)))
    if images:
        if aligned:
            raise InputError("--aligned cannot be combined with --image, because the pose in an image is searched")
        loaders = {target_id: partial(images.__getitem__, target_id) for target_id in images}
        sources.append(create_likelihoods(loaders, partial(sm.ImageLikelihood, profiles=sm.load_profiles(model_path))))
    if silhouettes:
        sources.append(read_silhouette_likelihoods(silhouettes, noise=noise, robust=robust))
    targets = group_by_target(sources, quiet)
    directory = FitDirectory(output, targets)

    read_errors = {key: part for key, parts in targets.items() for part in parts if isinstance(part, InputError)}
    results = sm.fit_each(
        model,
        {target_id: parts for target_id, parts in targets.items() if target_id not in read_errors},
        then=summarise_posterior,
        pose=sm.Pose.identity(model.dimension) if aligned else None,
        mirror=mirror,
        budget=budget,
        rng=seed,
        jobs=jobs,
        progress=not quiet,
    )
    report_results = {}
    try:
        with sm.on_cluster(scheduler):
            for target_id, result in chain(read_errors.items(), results):
                directory.add_result(target_id, result)
                if report:
                    report_results[target_id] = sm.report.slimmed(result)
                if not isinstance(result, InputError):
                    print(_format_diagnostics(target_id, result.summary), flush=True)
    finally:
        directory.write_summary()

    if errors := {target_id: row["error"] for target_id, row in directory.rows.items() if row["error"]}:
        message = f"{format_list(filter(None, (landmarks, points, image, silhouettes)))}: {_format_errors(errors)}"
        if not directory.has_results:
            raise InputError(message)
        print_error(message)
    if report:
        sm.report.fit_page(report_results, report, images, links=model.examples.links if model.examples else None)
    if any(row["poor"] or not row["converged"] for row in directory.rows.values()):
        raise Exit(EXIT_UNRELIABLE_RESULT)


def _load_model(model_path: Path, landmarks_path: Path | None) -> sm.ShapeModel:
    model = sm.load_model(model_path)
    if landmarks_path is None:
        return model
    landmarks = read_single_landmark_set(landmarks_path)
    with prefix_errors(landmarks_path):
        return model.with_landmarks(landmarks)


def _format_diagnostics(target_id: str, summary: dict[str, Any]) -> str:
    status = "converged" if summary["converged"] else "NOT CONVERGED"
    flags = (
        ", poor fit" * summary["poor"]
        + ", ambiguous placement" * summary["ambiguous"]
        + ", mirrored" * summary["mirrored"]
    )
    return f"{target_id}: {status}, R-hat {summary['r_hat']:.4f}, ESS {summary['ess']:.0f}{flags}"


def _format_errors(errors: dict[str, str]) -> str:
    """Return a line for each distinct message in `errors`, after the ids of the targets that have it."""
    return "\n".join(
        f"{format_list(target_id for target_id in errors if errors[target_id] == message)}: {message}"
        for message in dict.fromkeys(errors.values())
    )
