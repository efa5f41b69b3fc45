"""Input size limits. Each is well above real data sets, and is checked before memory is allocated."""

from typing import Literal

from shapemodel.errors import InputError

type Quantity = Literal["points in a shape", "shapes", "pixels", "modes", "numbers in one array", "bytes of text"]

LIMITS: dict[Quantity, int] = {
    "points in a shape": 10_000_000,
    "shapes": 1_000_000,
    "pixels": 1_000_000_000,
    "modes": 10_000,
    "numbers in one array": 1_000_000_000,  # 8 GB: a basis, an aligned set or a batch of samples
    "bytes of text": 1_000_000_000,  # per file
}


def validate_limit(quantity: Quantity, count: int) -> None:
    """Raise an `InputError` if `count` exceeds `LIMITS[quantity]`."""
    if count > LIMITS[quantity]:
        raise InputError(f"{count:,} {quantity} is past the limit of {LIMITS[quantity]:,}")
