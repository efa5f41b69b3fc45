"""Reading an input and collecting everything that `build` would repair or reject."""

import warnings
from dataclasses import replace

from shapemodel.building.input_checks import check_model_inputs
from shapemodel.errors import ShapeWarning
from shapemodel.io.dataset import Dataset, load_dataset
from shapemodel.io.paths import Paths


def inspect_dataset(
    paths: Paths,
    *,
    closed: bool | None = None,
    corresponded: bool = False,
    labels: str | None = None,
    landmarks: Paths | None = None,
) -> Dataset:
    """Read an input and run the checks of `build_model` on it, as `shapemodel check` does.

    Parameters
    ----------
    paths, closed, labels
        As for `read_shapes`.
    corresponded : bool
        Whether point i of each shape already matches.
    landmarks : path, optional
        A separate input with the specimens' landmarks.

    Returns
    -------
    Dataset
        The argument of `check_page`. It has the repaired `shapes` and `landmarks`, the data-quality `findings`, and
        the messages of the `problems` and `warnings`, which are recorded instead of raised.
    """
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always", ShapeWarning)
        dataset = load_dataset(paths, closed=closed, corresponded=corresponded, labels=labels, landmarks=landmarks)
        inspection, errors = check_model_inputs(dataset.shapes, dataset.landmarks, corresponded)
    return replace(
        dataset,
        shapes=inspection.shapes,
        landmarks=inspection.landmarks,
        findings=inspection.findings,
        conflicts=dataset.conflicts + errors if dataset.shapes else dataset.conflicts or errors,
        warnings=[str(record.message) for record in records],
    )
