"""Public exception and warning classes, and the functions that construct their messages."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_MAX_LISTED_ITEMS = 20  # a longer list would obscure the message that contains it
_MAX_LIST_LENGTH = 200  # characters


class InputError(ValueError):
    """Invalid input. The message names the file, specimen or parameter, and the cause."""


class ShapeWarning(UserWarning):
    """A repair of the input, or a limitation of the result, that does not prevent the computation."""


class ConvergenceWarning(ShapeWarning):
    """The Markov chains did not converge, so the posterior's draws and bands may be wrong."""


def emit_warning(message: str) -> None:
    """Emit `message` as a `ShapeWarning`."""
    warnings.warn(message, ShapeWarning, stacklevel=3)


def format_list(items: Iterable[object]) -> str:
    """Join `items` with commas; a long list is truncated and ends with the number of omitted items."""
    texts = [str(item) for item in items]
    listed = texts[:_MAX_LISTED_ITEMS]
    while len(", ".join(listed[:-1])) > _MAX_LIST_LENGTH:
        listed.pop()
    omitted_count = len(texts) - len(listed)
    return ", ".join(listed) + (f" and {omitted_count} more" if omitted_count else "")


def create_unknown_name_error(kind: str, name: str, valid_names: Iterable[str]) -> InputError:
    """Return the error for a `name` that is not in `valid_names`, with the most similar valid name."""
    choices = list(valid_names)
    nearest = difflib.get_close_matches(name, choices, n=1, cutoff=0)
    hint = f"the nearest is {nearest[0]!r}, among {format_list(choices)}" if nearest else "there are none"
    return InputError(f"no {kind} is named {name!r}; {hint}")


@contextmanager
def prefix_errors(prefix: object) -> Iterator[None]:
    """Prepend `prefix`, such as a path or a specimen id, to the message of an `InputError` raised in the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{prefix}: {error}") from error.__cause__
