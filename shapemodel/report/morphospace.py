"""The data of the interactive morphospace. `scripts/morphospace.js` draws it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shapemodel.analysis.mode_selection import DisplayModes
from shapemodel.analysis.scores import Scores
from shapemodel.geometry.arrays import Array
from shapemodel.plot.groups import group_ids
from shapemodel.report.layers import Card

type Groups = Mapping[str, str] | Mapping[str, Mapping[str, str]]
"""The group of each id, or several such mappings by name."""

type Groupings = dict[str, dict[str, list[str]]]
"""By grouping name and then group name, the ids of the group."""

_COEFFICIENT_DECIMALS = 3  # of a standard deviation; below one pixel


def create_groupings(scores: Scores, groups: Groups | None) -> Groupings:
    """Return the groupings in `groups`, and one by handedness if some specimens were reflected."""
    named_groups: dict[str, Any] = {} if groups is None else {"Group": groups}
    if isinstance(groups, Mapping) and groups and all(isinstance(value, Mapping) for value in groups.values()):
        named_groups = dict(groups)
    if scores.aligned.mirrored.any():
        named_groups["Handedness"] = np.where(scores.aligned.mirrored, "reflected", "not reflected")
    return {name: group_ids(scores.ids, labels) for name, labels in named_groups.items()}


def create_morphospace_data(
    modes: DisplayModes, scores: Scores, groupings: Groupings, cards: Sequence[Card]
) -> dict[str, Any]:
    """Return each specimen's coefficients on `modes` in standard deviations, its groups and its layer."""
    coefficients, deviations = _compute_coefficients(modes, scores)
    layer_indices = {card.specimen_id: card.layer_indices[-1] for card in cards}
    group_indices = [
        {specimen_id: index for index, ids in enumerate(grouping.values()) for specimen_id in ids}
        for grouping in groupings.values()
    ]
    return {
        "deviations": deviations.tolist(),
        "groupings": [list(grouping) for grouping in groupings.values()],
        "specimens": [
            {
                "id": specimen_id,
                "coefficients": row,
                "groups": [indices[specimen_id] for indices in group_indices],
                "layer": layer_indices.get(specimen_id),
            }
            for specimen_id, row in zip(scores.ids, coefficients.round(_COEFFICIENT_DECIMALS).tolist(), strict=True)
        ],
    }


def _compute_coefficients(modes: DisplayModes, scores: Scores) -> tuple[Array, Array]:
    """Return the coefficients `(specimen_count, mode_count)`, and the length of one standard deviation of each mode."""
    mode_count = len(modes.displacements)
    if modes.label_prefix == "PC":
        deviations = np.sqrt(scores.pca.variances[:mode_count])
        return scores.coefficients[:, :mode_count] / deviations, deviations
    basis = modes.displacements.reshape(mode_count, -1)
    offsets = (scores.aligned.points - modes.mean.points).reshape(len(scores), -1)
    return offsets @ np.linalg.pinv(basis), np.linalg.norm(basis, axis=1)
