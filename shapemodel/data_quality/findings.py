"""The result of a data-quality check on one specimen."""

from typing import NamedTuple

CHECKS = {
    "placeholder": "Coordinates such as 0, −1 or 999 that stand for a missing landmark",
    "swapped labels": "Two landmarks whose names are exchanged",
    "far point": "One point or landmark far from the rest of its specimen",
    "point order": "Points that are shuffled, or in another order than in the other specimens",
    "self-intersection": "An outline that crosses itself",
    "enclosed shell": "A mesh component inside another, such as the inner wall of a hollow bone",
    "duplicate": "Two specimens with identical coordinates",
    "units": "A specimen whose size suggests other units than those of the rest",
}
"""The description of each check, by name."""


class Finding(NamedTuple):
    """A defect that the check named `check` found in a specimen. Unless it was `repaired`, it is a problem."""

    specimen_id: str
    check: str
    message: str
    repaired: bool = False

    def __str__(self) -> str:
        return f"{self.specimen_id}: {self.message}"
