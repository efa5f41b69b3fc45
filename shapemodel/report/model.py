"""The report of a model."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from shapemodel.analysis.mode_selection import select_display_modes
from shapemodel.analysis.scores import Scores, scores
from shapemodel.checks.arguments import validate_type
from shapemodel.checks.shapes import describe_shape
from shapemodel.correspondence.result import Correspondence
from shapemodel.correspondence.surfaces.recorded_state import is_clipped
from shapemodel.io.paths import PathLike
from shapemodel.kernels.spectrum import count_modes_for_variance
from shapemodel.model.pca import REPORTED_VARIANCE_RATIO
from shapemodel.model.shape_model import ShapeModel
from shapemodel.plot.models import draw_variance_chart
from shapemodel.plot.wireframe import Wireframe, create_wireframe
from shapemodel.report.charts import render_chart
from shapemodel.report.layers import MAX_CARD_COUNT, Card, LayerEncoder
from shapemodel.report.morphospace import Groups, create_groupings, create_morphospace_data
from shapemodel.report.page import write_page

_SLIDER_COUNT = 10


def model_page(
    model: ShapeModel,
    path: PathLike,
    correspondence: Correspondence | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    groups: Groups | None = None,
    title: str | None = None,
) -> None:
    """Write an interactive morphospace with mode sliders, the variances, a methods paragraph and the specimens.

    Parameters
    ----------
    model : ShapeModel
    path : path
    correspondence : Correspondence, optional
        What `model` was built from. Without it, the methods paragraph omits how correspondence was found.
    settings : dict, optional
        The options to list, by name. The methods paragraph describes the value of "method".
    groups : dict, optional
        The group of each id, or several such dicts by name, to colour the morphospace by.
    title : str, optional
        The name of the model. By default, the title gives its first and last ids.
    """
    validate_type("model", model, ShapeModel)
    validate_type("correspondence", correspondence, Correspondence | None)
    validate_type("settings", settings, Mapping | None)
    validate_type("title", title, str | None)
    modes = select_display_modes(model, _SLIDER_COUNT)
    wireframe = create_wireframe(modes.mean, model.examples)
    example_scores = scores(model) if model.examples is not None and len(modes.displacements) else None
    encoder = LayerEncoder(len(example_scores or ()))
    explorer_layers = encoder.add_modes(modes.mean, modes.displacements, wireframe)
    cards, groupings, morphospace = [], {}, None
    if example_scores:
        cards = _create_cards(example_scores, correspondence, wireframe, encoder)
        groupings = create_groupings(example_scores, groups)
        if len(modes.displacements) > 1:
            morphospace = create_morphospace_data(modes, example_scores, groupings, cards)
    write_page(
        path,
        "model.html",
        title=title,
        model=model,
        shape_description=describe_shape(model.reference),
        modes=modes,
        reported_ratio=REPORTED_VARIANCE_RATIO,
        reported_mode_count=count_modes_for_variance(modes.variance_ratios, REPORTED_VARIANCE_RATIO),
        explorer_layers=explorer_layers,
        grouping_names=list(groupings),
        variance_chart=render_chart(partial(draw_variance_chart, modes), 4.4, 3) if len(modes.displacements) else None,
        scores=example_scores,
        has_outlier_test=example_scores is not None and not np.isnan(example_scores.p_values).all(),
        cards=cards,
        correspondence=correspondence,
        is_clipped=model.examples is not None and is_clipped(model.examples),
        reflected_count=int(model.examples.mirrored.sum()) if model.examples else 0,
        settings={name: value for name, value in (settings or {}).items() if value is not None},
        page_data=encoder.to_page_data() | {"morphospace": morphospace},
    )


def _create_cards(
    example_scores: Scores, correspondence: Correspondence | None, wireframe: Wireframe, encoder: LayerEncoder
) -> list[Card]:
    """Return the cards of the flagged specimens first, then by decreasing outlyingness."""
    aligned, ids = example_scores.aligned, example_scores.ids
    is_mirrored = aligned.mirrored
    ids_by_flag = {"outlier": set(example_scores.outliers)}
    if correspondence is not None:
        ids_by_flag["ambiguous pose"] = set(correspondence.ambiguous)
        ids_by_flag["mirror image"] = set(correspondence.mirror_images).difference(np.array(ids)[is_mirrored])
    flags = [[flag for flag, flagged_ids in ids_by_flag.items() if key in flagged_ids] for key in ids]
    order = np.lexsort([-example_scores.outlyingness, np.array([not names for names in flags])])[:MAX_CARD_COUNT]
    mean = aligned.mean
    background = [] if mean.kind == "surface" else encoder.add_shape(mean, "background", wireframe._replace(labels=()))
    layer_indices = encoder.add_examples(mean, (aligned.points[index] for index in order), wireframe)
    return [
        Card(
            ids[index],
            [*background, layer_index],
            f"outlyingness {example_scores.outlyingness[index]:.2f}" + ", reflected" * int(is_mirrored[index]),
            flags[index],
        )
        for index, layer_index in zip(order, layer_indices, strict=True)
    ]
