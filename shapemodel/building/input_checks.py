"""The checks of `build_model` on a set of specimens, without building the model."""

from collections.abc import Callable

from shapemodel.checks.landmark_matching import match_landmarks_to_shapes
from shapemodel.correspondence.precomputed import validate_same_connectivity
from shapemodel.data_quality.inspection import Inspection, inspect_specimens
from shapemodel.errors import InputError, emit_warning
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape


def check_model_inputs(
    shapes: dict[str, Shape], landmarks: dict[str, Landmarks], corresponded: bool
) -> tuple[Inspection, list[str]]:
    """Return the data-quality inspection of the specimens, and the other errors that `build_model` would raise.

    Other units count as a problem, because the caller may go on to analyse size.
    """
    errors: list[str] = []

    def collect_error[Result](check: Callable[..., Result], *arguments: object) -> Result | None:
        try:
            return check(*arguments)
        except InputError as error:
            errors.append(str(error))
            return None

    if len(shapes or landmarks) == 1:
        emit_warning("one specimen is enough for `prior` and `fit`, but `build` needs at least two")
    if not corresponded and any(shape.kind == "points" for shape in shapes.values()):
        emit_warning("`build` accepts point sets only with --corresponded; correspondence requires curves or surfaces")
    inspection = inspect_specimens(shapes, landmarks, corresponded=corresponded, keep_size=True)
    if shapes:
        if corresponded:
            collect_error(validate_same_connectivity, shapes)
        matched = collect_error(match_landmarks_to_shapes, inspection.landmarks, shapes)
        return inspection._replace(landmarks=matched or inspection.landmarks), errors
    if any(specimen.missing.any() for specimen in inspection.landmarks.values()) or _differ_in_names(landmarks):
        from shapemodel.data_quality.imputation import validate_imputable

        collect_error(validate_imputable, inspection.landmarks)
    return inspection, errors


def _differ_in_names(landmarks: dict[str, Landmarks]) -> bool:
    return len({specimen.names for specimen in landmarks.values()}) > 1
