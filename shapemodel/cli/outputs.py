"""Output safety for all commands: each runs in one transaction, whose permissions follow from its arguments."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any

from typer import Exit

from shapemodel.cli.console import print_status
from shapemodel.cli.options import parse_column_argument
from shapemodel.errors import InputError
from shapemodel.io.atomic import open_transaction

_OUTPUT_PARAMETERS = ("output", "report")


def run_in_transaction(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that its files are committed together when it returns or raises `Exit`, and otherwise not.

    Its parameters `output` and `report` are the named outputs. Every other argument that names a file is an input.
    """

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        named_paths = [arguments[name] for name in _OUTPUT_PARAMETERS if arguments.get(name)]
        input_paths = list(_find_paths(value for name, value in arguments.items() if name not in _OUTPUT_PARAMETERS))
        exit_status = 0
        with open_transaction(command.__name__, named_paths, input_paths) as transaction:
            for path in named_paths:
                _validate_separate_from_inputs(path, input_paths)
            transaction.validate_replaceable(path for path in named_paths if not path.is_dir())
            try:
                command(**arguments)
            except Exit as error:
                exit_status = error.exit_code
        for path in named_paths:
            print_status(f"Wrote {path}", arguments.get("quiet", False))
        raise Exit(exit_status)

    return run_command


def _find_paths(values: Iterable[object]) -> Iterator[Path]:
    """Yield the paths among argument values, including the FILE of each `FILE[:COLUMN]`."""
    for value in values:
        if isinstance(value, list | tuple):
            yield from _find_paths(value)
        elif isinstance(value, Path):
            yield value
        elif isinstance(value, str) and (path := parse_column_argument(value)[0]).is_file():
            yield path


def _validate_separate_from_inputs(output_path: Path, input_paths: list[Path]) -> None:
    """Raise an `InputError` if `output_path` is an input directory, or would be read as a specimen of one."""
    destination = output_path.resolve()
    for input_path in filter(Path.is_dir, input_paths):
        from shapemodel.io.format_registry import READABLE_FORMATS, get_suffix

        source = input_path.resolve()
        if destination == source or (destination.parent == source and get_suffix(destination) in READABLE_FORMATS):
            raise InputError(f"{output_path}: writing this would modify the input {input_path}; choose another output")
