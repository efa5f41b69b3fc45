"""Validation of the arguments of public functions. Each function raises an `InputError` that names the parameter."""

import math
import os
import reprlib
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from types import NoneType
from typing import Any, get_args

from shapemodel.errors import InputError, format_list


def validate_type(parameter: str, value: object, expected_type: Any) -> None:
    """Require that `value` is an instance of `expected_type`, a class or a union of classes."""
    if not isinstance(value, expected_type):
        classes = get_args(expected_type) or (expected_type,)
        names = " or ".join("None" if class_ is NoneType else class_.__name__ for class_ in classes)
        raise InputError(f"{parameter} must be of type {names}; got {_describe_type(value)}")


def validate_integer(parameter: str, value: Any, minimum: int | None = None, maximum: int | None = None) -> None:
    """Require that `value` is an integer, not a bool, from `minimum` to `maximum` inclusive."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_integer or not _is_in_range(value, minimum, maximum, exclusive=False):
        expected_range = _describe_range(minimum, maximum, exclusive=False)
        raise InputError(f"{parameter} must be an integer{expected_range}; got {_describe_value(value)}")


def validate_number(
    parameter: str, value: Any, minimum: float | None = None, maximum: float | None = None, exclusive: bool = False
) -> None:
    """Require that `value` is a finite real number from `minimum` to `maximum`, or strictly between if `exclusive`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not abs(value) < math.inf or not _is_in_range(value, minimum, maximum, exclusive):
        expected_range = _describe_range(minimum, maximum, exclusive)
        raise InputError(f"{parameter} must be a finite number{expected_range}; got {_describe_value(value)}")


def validate_choice(parameter: str, value: object, choices: Iterable[object]) -> None:
    """Require that `value` is one of `choices`."""
    valid_values = list(choices)
    if not any(isinstance(value, type(choice)) and value == choice for choice in valid_values):
        expected = format_list(map(repr, valid_values))
        raise InputError(f"{parameter} must be one of {expected}; got {_describe_value(value)}")


def validate_callable(parameter: str, value: object) -> None:
    """Require that `value` is callable."""
    if not callable(value):
        raise InputError(f"{parameter} must be a function; got {_describe_type(value)}")


def validate_not_path(value: object, expected: str, reader: str) -> None:
    """Reject a path where the file's contents are `expected`, and name the function `reader` that reads them."""
    if isinstance(value, str | os.PathLike):
        raise InputError(f"expected {expected}, not {str(value)!r}; `{reader}` reads files")


def get_single_value(specimens: Any, description: str) -> Any:
    """Return the only value of the mapping `specimens`; `description` names such a value in the error."""
    if len(specimens) != 1:
        hint = f"; pick one by its id, as in `specimens[{next(iter(specimens))!r}]`" if specimens else ""
        raise InputError(f"expected one {description}, not a dict of {len(specimens)} specimens{hint}")
    return next(iter(specimens.values()))


def index_by_id(values: Any, ids: Collection[str], description: str, reader: str = "read_groups") -> dict[str, Any]:
    """Convert per-specimen `values`, a mapping by id or a sequence in the order of `ids`, to a dict by id."""
    validate_not_path(values, f"each specimen's {description}, by id or in order", reader)
    if values is None or hasattr(values, "items"):
        return {} if values is None else {str(specimen_id): value for specimen_id, value in values.items()}
    sequence = list(values) if isinstance(values, Iterable) else [values]
    if len(sequence) != len(ids):
        raise InputError(f"there are {len(ids)} specimens, but {len(sequence)} values of {description}")
    return dict(zip(ids, sequence, strict=True))


def raise_problems(problems: list[str]) -> None:
    """Raise one `InputError` that lists all `problems`, unless there are none."""
    if problems:
        heading = [f"{len(problems)} problems"] if len(problems) > 1 else []
        raise InputError("\n  ".join(heading + problems))


def _is_in_range(value: Any, minimum: float | None, maximum: float | None, exclusive: bool) -> bool:
    lower, upper = -math.inf if minimum is None else minimum, math.inf if maximum is None else maximum
    return bool(lower < value < upper if exclusive else lower <= value <= upper)


def _describe_range(minimum: float | None, maximum: float | None, exclusive: bool) -> str:
    if minimum is not None and maximum is not None:
        return f" above {minimum} and below {maximum}" if exclusive else f" from {minimum} to {maximum}"
    if minimum is not None:
        return f" above {minimum}" if exclusive else f" of at least {minimum}"
    if maximum is not None:
        return f" below {maximum}" if exclusive else f" of at most {maximum}"
    return ""


def _describe_type(value: object) -> str:
    """Return the name of the type of `value`, followed by `value` if it is a string or a number."""
    return type(value).__name__ + (f" {_describe_value(value)}" if isinstance(value, str | Real) else "")


def _describe_value(value: object) -> str:
    return str(value) if isinstance(value, Real) else reprlib.repr(value)
