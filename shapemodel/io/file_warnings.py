"""Warnings about files, grouped so that a set of files emits each message once."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from shapemodel.errors import emit_warning, format_list

_paths_by_message: ContextVar[dict[str, list[Path]] | None] = ContextVar("paths_by_message", default=None)


def warn_about_file(path: Path, message: str) -> None:
    """Emit a warning about `path`, or defer it to the end of an enclosing `group_file_warnings` block."""
    if (paths_by_message := _paths_by_message.get()) is None:
        emit_warning(f"{path}: {message}")
    else:
        paths_by_message.setdefault(message, []).append(path)


@contextmanager
def group_file_warnings() -> Iterator[None]:
    """Emit one warning per distinct message of the block, naming all the files that it applies to."""
    paths_by_message: dict[str, list[Path]] = {}
    with _paths_by_message.set(paths_by_message):
        yield
    for message, paths in paths_by_message.items():
        first, *others = dict.fromkeys(paths)
        emit_warning(f"{format_list([first, *(path.name for path in others)])}: {message}")
