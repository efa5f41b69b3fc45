"""Errors of the readers, and the translation of library exceptions into them."""

from collections.abc import Iterator
from contextlib import contextmanager

from shapemodel.errors import InputError

# The messages of these describe a library's code, not the file.
_INTERNAL_ERRORS = (NameError, AttributeError, TypeError, IndexError)


class NoShapeDataError(InputError):
    """A valid file without coordinates, such as a table of groups. In a directory it is skipped."""


@contextmanager
def translate_parser_errors(format_description: str, *, include_cause: bool = True) -> Iterator[None]:
    """Convert any exception that a library raises on a file's content into an `InputError`.

    `format_description` completes the sentence "the file is not ...". With `include_cause`, the library's message is
    appended.
    """
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"there is not enough memory to read it as {format_description}") from error
    except Exception as error:  # parsers raise arbitrary exception types on corrupt input
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).strip().rsplit("\n", 1)[-1]
        details = f" ({cause})" if include_cause and cause and not isinstance(error, _INTERNAL_ERRORS) else ""
        raise InputError(f"the file is truncated, corrupt or not {format_description}{details}") from error


@contextmanager
def require_medical_extra() -> Iterator[None]:
    """Convert an `ImportError` into an `InputError` that gives the install command."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            'this format requires the extra "medical": run pip install ".[medical]" in your clone of shapemodel'
        ) from error
