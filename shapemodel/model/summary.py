"""The text summary of a model."""

from typing import Any

import numpy as np

from shapemodel.errors import format_list
from shapemodel.formatting import format_count, format_table
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape
from shapemodel.kernels.spectrum import count_modes_for_variance
from shapemodel.model.pca import REPORTED_VARIANCE_RATIO

_MAX_LISTED_MODES = 5


def format_model_summary(description: dict[str, Any], reference: Shape) -> str:
    """Format the result of `ShapeModel.describe` for a model with this `reference` as labelled lines."""
    size = f"{description['points']:,} points in {reference.dimension}D, RMS radius {description['radius']:.4g}"
    rank = f"{format_count(description['rank'], 'mode')}, with {description['share_kept']:.1%} of the model's variance"
    rows = [
        ("Shape", f"{_describe_parts(reference)}, {size}"),
        ("Size", "part of the shape (rigid alignment)" if description["keep_size"] else "removed by the alignment"),
        ("Examples", f"{description['examples']:,}" if description["examples"] else "none"),
        *_describe_covariance(description["tuning"]),
        ("Rank", rank + ("; the remainder is treated as noise" if description["share_kept"] < 1 else "")),
        ("Landmarks", format_list(description["landmarks"]) or "none"),
        ("Variance", _describe_variance(np.array(description["shares"]), description["examples"] > 0)),
    ]
    return format_table(rows)


def _describe_parts(reference: Shape) -> str:
    if reference.part_count == 1:
        return reference.kind_description
    parts = (
        "".join(f"{name}: " for name in part.part_names) + f"{part.kind_description} of {len(part):,} points"
        for part in reference.parts()
    )
    return f"{reference.part_count} parts ({format_list(parts)})"


def _describe_covariance(hyperparameters: dict[str, float] | None) -> list[tuple[str, str]]:
    if hyperparameters is None:
        return []
    inflation, deviation, length, noise = (
        hyperparameters[key] for key in ("inflation", "deviation", "length", "noise")
    )
    if deviation == 0:
        return [("Covariance", "the sample covariance of the examples (plain PCA)")]
    return [
        ("Covariance", "three terms, with values selected by cross-validation (lengths in the units of the input):"),
        ("", f"{inflation:.2f} × the sample covariance of the examples"),
        (
            "",
            f"+ smooth deformations (Matérn kernel): standard deviation {deviation:.3g}, length scale {length:.3g}",
        ),
        ("", f"+ independent noise at each point: standard deviation {noise:.3g}"),
    ]


def _describe_variance(variance_ratios: Array, has_examples: bool) -> str:
    source, noun = ("examples", "principal component") if has_examples else ("model", "mode")
    if not variance_ratios.any():
        return f"none in the {source}"
    ratios = [f"{ratio:.1%}" for ratio in variance_ratios[:_MAX_LISTED_MODES]]
    ratios += ["…"] if len(variance_ratios) > _MAX_LISTED_MODES else []
    count = count_modes_for_variance(variance_ratios, REPORTED_VARIANCE_RATIO)
    return f"of the {source}, by {noun}: {', '.join(ratios)} ({REPORTED_VARIANCE_RATIO:.0%} in the first {count})"
