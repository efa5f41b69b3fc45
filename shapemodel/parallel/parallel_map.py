"""The map over specimens: in this process, in local worker processes or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from numbers import Integral
from typing import Any

from shapemodel.errors import InputError
from shapemodel.parallel.cluster import current_client, map_on_cluster
from shapemodel.parallel.progress import Progress, track_progress
from shapemodel.parallel.reproducibility import limit_blas_threads
from shapemodel.parallel.tasks import Outcome, Task, run_task


def map_specimens[Result](
    function: Callable[..., Result],
    items: Mapping[str, Any],
    *shared: Any,
    jobs: int = 1,
    progress: Progress = False,
    label: str = "Working",
) -> Iterator[tuple[str, Result]]:
    """Yield `(id, function(*shared, item))` for each of `items`, in order and as soon as it is available.

    Each worker receives `shared` once. A warning of `function` is emitted again in the caller, prefixed with the id.
    """
    validate_jobs(jobs)
    with (
        _start_backend(partial(function, *shared), list(items.values()), jobs) as outcomes,
        track_progress(progress, label, len(items)) as advance,
    ):
        for specimen_id, (result, messages) in zip(items, outcomes, strict=True):
            for message in messages:
                warnings.warn(f"{specimen_id}: {message}", type(message) if isinstance(message, Warning) else None, 2)
            advance()
            yield specimen_id, result


def validate_jobs(jobs: object) -> None:
    """Require that `jobs` is a number of workers; −1 means one for each processor, −2 one fewer, and so on."""
    if not isinstance(jobs, Integral) or jobs == 0:
        raise InputError(f"jobs must be a positive integer, or -1 for all processors; got {jobs!r}")


def _start_backend(task: Task, items: list[Any], jobs: int) -> AbstractContextManager[Iterator[Outcome]]:
    if items and current_client.get() is not None:
        return map_on_cluster(task, items)
    worker_count = min(jobs if jobs > 0 else (os.process_cpu_count() or 1) + 1 + jobs, len(items))
    if worker_count <= 1:
        return nullcontext(map(partial(run_task, task), items))
    from shapemodel.parallel import processes

    if not processes.is_fork_safe():
        return processes.map_on_spawned_workers(task, items, worker_count)
    with limit_blas_threads():  # loads SciPy's BLAS here, once, instead of in every worker
        return processes.map_on_forked_workers(task, items, worker_count)
