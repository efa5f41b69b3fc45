"""Part labels: the selection that `labels=` and `--labels` specify, and labels stored as cell values."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shapemodel.errors import InputError, format_list
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.shape import Shape

type LabelsLike = str | int | Iterable[str | int]
"""Label values or segment names: "1,3" and [1, 3] select two parts, and "1+2" merges two labels into one."""

type LabelSelection = tuple[str, ...] | None
"""One term per part, such as "3" or "1+2". None selects every label as a part of its own."""


class LabelGroup(NamedTuple):
    """The labels that form one part. The smallest is the label of the part."""

    name: str
    labels: tuple[int, ...]


def parse_label_selection(labels: LabelsLike | None) -> LabelSelection:
    """Validate the `labels` argument and split it into terms."""
    if labels is None:
        return None
    values = labels.split(",") if isinstance(labels, str) else labels if isinstance(labels, Iterable) else [labels]
    terms = tuple(str(value).strip() if isinstance(value, str | int | np.integer) else "" for value in values)
    if not terms or not all(terms):
        raise InputError(f"labels must be label values or segment names, such as '1,3' or '1+2'; got {labels!r}")
    return terms


def group_labels(names: Mapping[int, str], selection: LabelSelection) -> list[LabelGroup]:
    """Resolve `selection` against the `names` of the available labels. Labels with the same name form one part."""
    labels_by_name: dict[str, list[int]] = {}
    for label, name in sorted(names.items()):
        labels_by_name.setdefault(name, []).append(label)
    labels_by_token = {str(label): [label] for label in names} | labels_by_name
    groups = []
    for term in labels_by_name if selection is None else selection:
        tokens = [term] if term in labels_by_token else [token.strip() for token in term.split("+")]
        if unknown := [repr(token) for token in tokens if token not in labels_by_token]:
            raise InputError(f"it has no label {format_list(unknown)}; its labels are {format_list(labels_by_name)}")
        labels = [label for token in tokens for label in labels_by_token[token]]
        groups.append(LabelGroup("+".join(dict.fromkeys(names[label] for label in labels)), tuple(sorted(labels))))
    selected = [label for group in groups for label in group.labels]
    if len(set(selected)) < len(selected):
        raise InputError(f"labels must select each label once; got {','.join(selection or ())!r}")
    return sorted(groups, key=lambda group: group.labels)


def select_parts(shape: Shape, selection: LabelSelection) -> Shape:
    """Select or merge the parts of a labelled surface."""
    parts = dict(zip(shape.part_labels, shape.parts(), strict=True))
    return Shape.join(
        Shape.join(parts[label] for label in group.labels).with_label(group.labels[0], group.name)
        for group in group_labels(get_part_names(shape), selection)
    )


def get_part_names(shape: Shape) -> dict[int, str]:
    """Return the name of each part of `shape` by its label; empty if it is unlabelled."""
    return dict(zip(map(int, shape.part_labels), shape.part_names, strict=True))


def attach_cell_labels(surface: Shape, cell_labels: Array, names: Mapping[int, str]) -> Shape:
    """Label `surface` with a file's `cell_labels` `(m,)`, unless they mark regions that share vertices, not parts."""
    vertex_labels = np.zeros(len(surface), dtype=np.intp)
    vertex_labels[surface.cells] = cell_labels[:, None]
    if (vertex_labels[surface.cells] != cell_labels[:, None]).any() or cell_labels.min() < 0:
        return surface
    part_names = tuple(names.get(label, str(label)) for label in np.unique(cell_labels).astype(np.intp).tolist())
    return replace(surface, cell_labels=cell_labels.astype(np.intp), part_names=part_names)
