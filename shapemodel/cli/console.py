"""Messages and exit statuses. Results go to standard output, and everything else to standard error."""

import sys

EXIT_BAD_INPUT = 2
EXIT_UNRELIABLE_RESULT = 3  # results were written, but some target failed, did not converge or is a poor fit


def print_status(message: str, quiet: bool = False) -> None:
    """Print `message` to standard error, unless `quiet`."""
    if not quiet:
        print(message, file=sys.stderr)


def print_error(message: object) -> None:
    """Print an error message to standard error."""
    print_status(f"error: {message}")
