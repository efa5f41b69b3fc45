"""Detection of landmarks that are valid in each specimen but inconsistent between specimens."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

from shapemodel.errors import format_list
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.io.record_loading import RecordSet

_DIGITS = re.compile(r"\d+")
_MAX_MISSPELT_FRACTION = 0.25  # of the specimens; similar names that are both frequent are different landmarks


def find_landmark_conflicts(landmark_sets: dict[str, Landmarks], record_set: RecordSet) -> list[str]:
    """Describe mixed dimensions, unnamed landmarks in unequal counts or beside named ones, and misspelt names."""
    ids_by_dimension, ids_by_count = {}, {}
    for specimen_id, landmarks in landmark_sets.items():
        ids_by_dimension[f"{landmarks.points.shape[1]}D landmarks"] = specimen_id
        if record_set.records[specimen_id].has_unnamed_landmarks:
            ids_by_count[f"{len(landmarks)} unnamed landmarks"] = specimen_id
    named_ids = (key for key, landmarks in landmark_sets.items() if not "".join(landmarks.names).isdecimal())
    if ids_by_count and (named_id := next(named_ids, None)):
        ids_by_count["named ones"] = named_id
    conflicts = [
        ", but ".join(f"{record_set.format_location(specimen_id)} has {kind}" for kind, specimen_id in ids.items())
        for ids in (ids_by_dimension, ids_by_count)
        if len(ids) > 1
    ]
    return conflicts + [
        f"{format_list(map(record_set.format_location, ids))}: other specimens have no landmark {name!r}; "
        f"the nearest is {nearest!r}"
        for ids, name, nearest in _find_misspelt_names(landmark_sets)
    ]


def _find_misspelt_names(landmark_sets: dict[str, Landmarks]) -> Iterator[tuple[list[str], str, str]]:
    """Yield the ids of specimens that have a rare name instead of a similar, more frequent one, and both names."""
    ids_by_names = defaultdict(list)
    for specimen_id, landmarks in landmark_sets.items():
        ids_by_names[landmarks.names].append(specimen_id)
    if len(ids_by_names) < 2:
        return
    ids_by_name: dict[str, list[str]] = defaultdict(list)
    for landmark_names, ids in ids_by_names.items():
        for name in landmark_names:
            ids_by_name[name] += ids
    specimen_count = len(landmark_sets)
    names = sorted(
        (n for n, ids in ids_by_name.items() if len(ids) < specimen_count), key=lambda n: len(ids_by_name[n])
    )
    frequent_names = [name for name in names if len(ids_by_name[name]) > specimen_count / 2]
    spellings = {_normalise_name(name): name for name in names}  # the most frequent one of each name
    for name in names:
        ids, normalised = ids_by_name[name], _normalise_name(name)
        candidates = [spellings[normalised]]
        if len(ids) <= max(_MAX_MISSPELT_FRACTION * specimen_count, 1):
            candidates += [other for other in frequent_names if len(ids) + len(ids_by_name[other]) == specimen_count]
        substitutes = {
            _normalise_name(other): other
            for other in candidates
            if _DIGITS.findall(other) == _DIGITS.findall(name) and set(ids).isdisjoint(ids_by_name[other])
        }
        for nearest in difflib.get_close_matches(normalised, substitutes, n=1):
            yield sorted(ids), name, substitutes[nearest]


def _normalise_name(name: str) -> str:
    """Remove differences of case, character width, and separators."""
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", name)).casefold()
