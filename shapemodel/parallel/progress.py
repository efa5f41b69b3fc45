"""Progress reporting, as a progress bar or through a callback."""

import reprlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shapemodel.errors import InputError

type Progress = bool | Callable[[str, int, int], None]
"""True for a progress bar on standard error, or a callback of the stage's label, completed steps and total steps."""


@contextmanager
def track_progress(progress: Progress, label: str, total: int) -> Iterator[Callable[[], None]]:
    """Report the progress of one stage. Yields the function to call after each of its `total` steps."""
    if progress is True:
        import rich.console
        import rich.progress

        console = rich.console.Console(stderr=True)
        with rich.progress.Progress(
            console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        ) as progress_bar:
            task = progress_bar.add_task(label, total=total)
            yield lambda: progress_bar.advance(task)
    elif callable(progress):
        step_numbers = iter(range(1, total + 1))
        yield lambda: progress(label, next(step_numbers, total), total)
    elif progress is False or progress is None:
        yield lambda: None
    else:
        raise InputError(f"progress must be True, False or a function; got {reprlib.repr(progress)}")
