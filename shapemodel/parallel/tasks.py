"""The execution of one task, and the ordered collection of results, for every backend."""

import pickle
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from shapemodel.parallel.reproducibility import limit_blas_threads

type Task = Callable[[Any], Any]
"""The mapped function with its shared arguments bound; it takes one item."""

type Outcome = tuple[Any, list[Warning | str]]
"""The result of a task, and the warnings that it emitted."""

_PENDING_TASKS_PER_WORKER = 16  # one slow item does not leave the other workers idle, and few results are buffered

_task_cache: dict[str, Task] = {}  # in a worker: the deserialised task of the latest map, by its key
_task_lock = threading.RLock()  # warning filters and BLAS limits are per process, so its threads run one task at a time


def run_task(task: Task, item: Any) -> Outcome:
    """Call `task(item)` with single-threaded BLAS, and record its warnings."""
    with warnings.catch_warnings(record=True) as records, limit_blas_threads():
        warnings.simplefilter("always", UserWarning)
        return task(item), [record.message for record in records]


def serialise_task(task: Task) -> tuple[str, Any]:
    """Return a unique key, and a payload for `run_serialised_task`.

    The payload is a byte array, which Dask scatters and joblib memory-maps, so each worker receives it once.
    """
    import cloudpickle

    key = uuid.uuid4().hex
    return key, np.frombuffer(cloudpickle.dumps((key, task)), np.uint8)


def run_serialised_task(key: str, item: Any, payload: Any) -> Outcome:
    """Apply `run_task` in a worker, which deserialises `payload` only for the first item with this `key`."""
    with _task_lock:
        if key not in _task_cache:
            _task_cache.clear()
            _task_cache[key] = pickle.loads(payload)[1]
        return run_task(_task_cache[key], item)


def collect_results(futures: Iterable[Any], worker_count: int) -> Iterator[Any]:
    """Yield the results of `futures` in order. `futures` is lazy, so this bounds the number of pending tasks."""
    unsubmitted = iter(futures)
    pending = deque(islice(unsubmitted, _PENDING_TASKS_PER_WORKER * worker_count))
    while pending:
        result = pending.popleft().result()
        pending.extend(islice(unsubmitted, 1))
        yield result
