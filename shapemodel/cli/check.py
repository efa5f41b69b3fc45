"""`shapemodel check`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from typer import Exit

import shapemodel as sm
from shapemodel.cli import options
from shapemodel.cli.console import EXIT_BAD_INPUT, print_error
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.formatting import format_table

if TYPE_CHECKING:
    from shapemodel.io.dataset import Dataset


def check(
    inputs: options.Inputs,
    closed: options.Closed = None,
    corresponded: options.Corresponded = False,
    labels: options.Labels = None,
    landmarks: options.LandmarksFile = None,
    report: options.Report = None,
    quiet: options.Quiet = False,
) -> None:
    """Summarise the input, and list what `build` would repair or reject. Any problem gives exit status 2."""
    from shapemodel.data_quality.inspection import warn_about_repairs
    from shapemodel.report.dataset_inspection import inspect_dataset

    dataset = inspect_dataset(inputs, closed=closed, corresponded=corresponded, labels=labels, landmarks=landmarks)
    for message in dataset.warnings:
        emit_warning(message)
    warn_about_repairs(dataset.findings)
    print(format_table(_summarise_dataset(dataset)))
    if report:
        sm.report.check_page(dataset, report)
    try:
        dataset.require_valid()
    except InputError as error:  # the report is still committed
        print_error(error)
        raise Exit(EXIT_BAD_INPUT) from error


def _summarise_dataset(dataset: Dataset) -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each line of the summary."""
    from shapemodel.checks.shapes import describe_shape
    from shapemodel.geometry.landmarks import collect_landmark_names

    ids = dataset.ids
    yield "Specimens", f"{len(ids)}: {format_list(ids)}" if ids else "0"
    if shapes := list(dataset.shapes.values()):
        kinds = ", ".join(f"{count} × {kind}" for kind, count in Counter(map(describe_shape, shapes)).items())
        yield "Shapes", kinds + (" (detected from the end points)" if dataset.is_closure_inferred else "")
        if part_names := dict.fromkeys(name for shape in shapes for name in shape.part_names):
            yield "Parts", format_list(part_names)
        yield "Points", _format_range([len(shape) for shape in shapes], ",")
        yield "Radius", _format_range([shape.radius for shape in shapes], ".4g")
    if scales := list(dataset.scales.values()):
        yield "Scale", f"{_format_range(scales, '.4g')}, applied to {len(scales)} of {len(ids)}"
    if landmarks := dataset.landmarks:
        names = collect_landmark_names(landmarks.values())
        dimension = next(iter(landmarks.values())).points.shape[1]
        yield "Landmarks", f"{len(names)} in {dimension}D, on {len(landmarks)} of {len(ids)}: {format_list(names)}"
        yield "Missing", _describe_missing_landmarks(dataset, names)
    repaired_ids = dict.fromkeys(finding.specimen_id for finding in dataset.findings if finding.repaired)
    yield "Repaired", f"{len(repaired_ids)}: {format_list(repaired_ids)}" if repaired_ids else "none"
    yield "Problems", str(len(dataset.problems) or "none")


def _describe_missing_landmarks(dataset: Dataset, names: tuple[str, ...]) -> str:
    """Count the missing landmarks, and list the specimens grouped by which of `names` they lack."""
    missing_count, ids_by_missing_names = 0, defaultdict(list)
    for specimen_id, landmarks in dataset.landmarks.items():
        if missing_names := [names[index] for index in landmarks.select(names).missing.nonzero()[0]]:
            missing_count += len(missing_names)
            ids_by_missing_names[format_list(missing_names)].append(specimen_id)
    groups = [f"{_abbreviate_ids(ids)} ({missing})" for missing, ids in ids_by_missing_names.items()]
    return f"{missing_count}: {format_list(groups)}" if groups else "none"


def _abbreviate_ids(ids: list[str]) -> str:
    return " and ".join(ids) if len(ids) <= 2 else f"{ids[0]} and {len(ids) - 1} more"


def _format_range(values: list[float], format_spec: str) -> str:
    minimum, maximum = format(min(values), format_spec), format(max(values), format_spec)
    return minimum if minimum == maximum else f"{minimum} to {maximum}"
