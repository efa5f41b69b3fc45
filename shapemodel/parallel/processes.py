"""Worker processes on the local machine."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from shapemodel.parallel.tasks import Outcome, Task, collect_results, run_serialised_task, run_task, serialise_task

_inherited: list[Any] = []  # in a forked worker: the task and the items of the map


def is_fork_safe() -> bool:
    """Return whether this process can fork: it runs on Linux, and no other thread can hold a lock."""
    thread_count = len(sys._current_frames())  # `threading` counts only the threads that it started
    return sys.platform == "linux" and thread_count == 1 and not multiprocessing.current_process().daemon


@contextmanager
def map_on_forked_workers(task: Task, items: list[Any], worker_count: int) -> Iterator[Iterator[Outcome]]:
    """Yield an iterator over the outcomes of `task` for `items`, in order.

    The workers inherit the imported modules, the compiled functions, `task` and `items`, so they start in milliseconds
    and share that memory. Only results are serialised.
    """
    import cloudpickle  # noqa: F401  imported once, before the fork

    if "numba" in sys.modules:
        _initialise_numba()
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(worker_count, context, _initialise_forked_worker, (task, items)) as executor:
        try:
            executor.submit(int)  # forks now, before the caller starts the thread of a progress bar
            futures = (executor.submit(_run_inherited_task, index) for index in range(len(items)))
            yield map(pickle.loads, collect_results(futures, worker_count))
        except BaseException:
            executor.kill_workers()
            raise


@contextmanager
def map_on_spawned_workers(task: Task, items: list[Any], worker_count: int) -> Iterator[Iterator[Outcome]]:
    """Yield an iterator over the outcomes of `task` for `items`, in order, from joblib's reusable workers."""
    import joblib

    key, payload = serialise_task(task)
    calls: Iterator[Any] = ((partial(run_serialised_task, key, item), (payload,), {}) for item in items)
    yield joblib.Parallel(worker_count, return_as="generator")(calls)


@cache
def _initialise_numba() -> None:
    """Load numba's compiler before a fork; otherwise the workers of every map would each spend half a second on it."""
    sys.modules["numba"].njit(lambda: None)()


def _initialise_forked_worker(task: Task, items: list[Any]) -> None:
    _inherited[:] = task, items
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and kills its workers
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Terminate this worker when its parent is killed; it would otherwise wait for tasks indefinitely."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_inherited_task(index: int) -> bytes:
    import cloudpickle  # a result may refer to a user's lambda or local class, which `pickle` rejects

    task, items = _inherited
    return bytes(cloudpickle.dumps(run_task(task, items[index])))
