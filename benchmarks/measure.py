"""Timing, peak memory, the release baseline and result tables, shared by all benchmarks."""

import functools
import io
import json
import os
import resource
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

IS_QUICK = "--quick" in sys.argv
"""Whether to use the small inputs of `make bench-quick`."""

BASELINE_COMMIT = "fe055f2"  # release 0.1.0
_REPOSITORY = Path(__file__).resolve().parents[1]
_EXIT_UNRELIABLE_RESULT = 3


class Cost(NamedTuple):
    """The wall time, processor time and peak resident memory of a process."""

    seconds: float
    processor_seconds: float
    megabytes: float


def measure_time(function: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.perf_counter):
    """Return the minimum duration of `repeats` calls of `function`, and its result."""
    durations = []
    for _ in range(repeats):
        start_time = clock()
        result = function()
        durations.append(clock() - start_time)
    return min(durations), result


def measure_process(*arguments: object, environment: dict[str, str] | None = None) -> Cost:
    """Return the cost of a program, start-up included. Exit status 3 counts as success."""
    # A child's peak memory starts at its parent's, so a small interpreter launches the program.
    launcher = [sys.executable, __file__, *map(str, arguments)]
    output = subprocess.run(launcher, stdout=subprocess.PIPE, check=True, env=environment).stdout
    return Cost(*map(float, output.split()))


def measure_command(*arguments: object, baseline: bool = False) -> Cost:
    """Return the cost of `shapemodel ARGUMENTS`, of the release `BASELINE_COMMIT` if `baseline`."""
    program = Path(sys.executable).with_name("shapemodel")
    return measure_process(program, *arguments, environment=_get_baseline_environment() if baseline else None)


def measure_script(code: str) -> Cost:
    """Return the cost of running `code` in a new interpreter."""
    return measure_process(sys.executable, "-c", code)


def run_script(code: str, *arguments: object, baseline: bool = False) -> Any:
    """Run `code` in a new interpreter, and return the JSON value that it prints.

    With `baseline`, `import shapemodel` gives the release `BASELINE_COMMIT`.
    """
    command = [sys.executable, "-P", "-c", code, *map(str, arguments)]
    environment = _get_baseline_environment() if baseline else None
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, env=environment).stdout)


def get_public_data_path(name: str) -> Path | None:
    """Return the directory of a public data set, or None if SHAPEMODEL_TEST_DATA is not set."""
    root = os.environ.get("SHAPEMODEL_TEST_DATA")
    return Path(root, "data", name) if root else None


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_format_cell, row))} |", flush=True)


@functools.cache
def _get_baseline_environment() -> dict[str, str]:
    """Extract the release from git history into `.baseline`, and return an environment that imports it."""
    directory = _REPOSITORY / ".baseline" / BASELINE_COMMIT
    if not directory.exists():
        archive = subprocess.check_output(["git", "-C", _REPOSITORY, "archive", BASELINE_COMMIT, "src"])
        with tarfile.open(fileobj=io.BytesIO(archive)) as file:
            file.extractall(directory)
    return os.environ | {"PYTHONPATH": str(directory / "src")}


def _format_cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _run_and_print_cost(arguments: list[str]) -> None:
    start_time = time.perf_counter()
    process = subprocess.run(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    seconds, usage = time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
    if process.returncode not in (0, _EXIT_UNRELIABLE_RESULT):
        sys.exit(f"exit status {process.returncode}: {process.stderr.decode(errors='replace')}")


if __name__ == "__main__":
    _run_and_print_cost(sys.argv[1:])
