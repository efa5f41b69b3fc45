"""Assignment of specimens to the groups that figures and reports colour them by."""

from collections.abc import Mapping, Sequence

from shapemodel.analysis.specimen_data import is_missing_value
from shapemodel.checks.arguments import index_by_id
from shapemodel.errors import InputError, format_list

UNGROUPED = "no group"


def group_ids(ids: Sequence[str], groups: Mapping[str, str] | None) -> dict[str, list[str]]:
    """Return the ids of each group, sorted by group name. Specimens without a group form the last one."""
    values = index_by_id(groups, ids, "groups")
    labels = {key: str(group) for key, group in values.items() if not is_missing_value(group)}
    if groups is not None and labels.keys().isdisjoint(ids):
        raise InputError(f"groups must contain some of the ids {format_list(ids)}; got the ids {format_list(labels)}")
    ids_by_group: dict[str, list[str]] = {}
    for specimen_id in sorted(ids, key=lambda key: (key not in labels, labels.get(key))):
        ids_by_group.setdefault(labels.get(specimen_id, UNGROUPED), []).append(specimen_id)
    return ids_by_group
