"""The report of a cross-validation."""

from functools import partial

from shapemodel.checks.arguments import validate_type
from shapemodel.evaluation.completion import Completion
from shapemodel.evaluation.result import Validation
from shapemodel.io.paths import PathLike
from shapemodel.plot.cross_validation import METRICS, completions, draw_metric
from shapemodel.plot.wireframe import NO_WIREFRAME, Wireframe, resolve_wireframe
from shapemodel.report.charts import render_chart
from shapemodel.report.layers import MAX_CARD_COUNT, Card, LayerEncoder
from shapemodel.report.page import write_page


def validation_page(validation: Validation, path: PathLike) -> None:
    """Write the recommended number of modes, the model metrics, and the completions by decreasing error."""
    validate_type("validation", validation, Validation)
    sorted_completions = sorted(validation.completions.items(), key=lambda item: -item[1].error)[:MAX_CARD_COUNT]
    names, wireframe = validation.landmark_names, NO_WIREFRAME
    if validation.task == "other landmarks":
        wireframe = resolve_wireframe(len(names), names, validation.links)
    encoder = LayerEncoder(2 * len(sorted_completions))  # each card also has the true shape
    cards = [_create_card(key, completion, wireframe, encoder) for key, completion in sorted_completions]
    write_page(
        path,
        "validation.html",
        validation=validation,
        is_surface=any(completion.truth.kind == "surface" for _, completion in sorted_completions),
        metric_charts={metric: render_chart(partial(draw_metric, validation, metric), 3.6, 2.8) for metric in METRICS},
        completion_chart=render_chart(partial(completions, validation), 4.4, 3.2) if cards else None,
        cards=cards,
        page_data=encoder.to_page_data(),
    )


def _create_card(specimen_id: str, completion: Completion, wireframe: Wireframe, encoder: LayerEncoder) -> Card:
    layer_indices = encoder.add_band(completion.band, wireframe)
    if completion.truth.kind != "surface":
        layer_indices += encoder.add_shape(completion.truth, "truth")
    layer_indices += encoder.add_points(completion.observed)
    details = f"error {completion.error:.2g}%, coverage {completion.coverage:.0%}"
    return Card(specimen_id, layer_indices, details, [] if completion.converged else ["not converged"])
