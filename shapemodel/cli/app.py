"""The `shapemodel` command: its subcommands, and how errors and warnings reach the terminal."""

import atexit
import gc
import importlib
import io
import signal
import sys
import warnings

import typer

from shapemodel.cli.console import EXIT_BAD_INPUT, print_error, print_status
from shapemodel.cli.outputs import run_in_transaction
from shapemodel.cli.repeated_options import StrictCommand
from shapemodel.errors import InputError, ShapeWarning

COMMANDS = (
    "demo",
    "check",
    "correspond",
    "build",
    "prior",
    "info",
    "sample",
    "fit",
    "scores",
    "anova",
    "asymmetry",
    "signal",
    "pls",
    "classify",
    "export",
    "validate",
    "convert",
)
"""Each command is the function of that name in the module of that name."""

# Allocations between garbage collections. At the default threshold, scanning the objects of SciPy and numba on import
# and on exit takes a quarter of a short run.
_GC_THRESHOLD = 100_000
# Once glibc has freed a block of this size, it reuses the memory of smaller arrays. Otherwise it returns each to the
# system, and the page faults take up to a sixth of a run.
_REUSED_BLOCK_SIZE = 30_000_000

app = typer.Typer(
    help="Statistical shape models of landmarks, outlines and meshes. Start with: shapemodel demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _name in COMMANDS:
    app.command(cls=StrictCommand)(
        run_in_transaction(getattr(importlib.import_module(f"shapemodel.cli.{_name}"), _name))
    )


def main(arguments: list[str] | None = None) -> None:
    """Run the command line `arguments`, by default that of the process, and exit with the command's status."""
    if arguments is None:  # process-wide settings are changed only when running as the program
        signal.signal(signal.SIGINT, _handle_first_interrupt)
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)
        bytes(_REUSED_BLOCK_SIZE)
    if isinstance(sys.stdout, io.TextIOWrapper):  # an id that the terminal cannot encode must not stop the command
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("default", ShapeWarning)
        warnings.showwarning = lambda message, *_, **__: print_status(f"warning: {message}")
        try:
            app(arguments, prog_name="shapemodel")
        except InputError as error:
            print_error(error)
        except OSError as error:
            print_error(f"{error.filename}: {error.strerror}" if error.filename else error)
        except MemoryError as error:
            print_error(f"not enough memory for this input: {error}".removesuffix(": "))
    sys.exit(EXIT_BAD_INPUT)


def _handle_first_interrupt(*_: object) -> None:
    """Raise `KeyboardInterrupt`, and ignore further interrupts, which would deadlock the shutdown of the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt
