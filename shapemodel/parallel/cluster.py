"""The Dask backend."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from shapemodel.errors import InputError
from shapemodel.parallel.tasks import Outcome, Task, collect_results, run_serialised_task, serialise_task

_CONNECT_SECONDS = 10  # timeout for the connection to the scheduler
_WORKER_SECONDS = 120  # timeout for the first worker, which a batch queue may be slow to start

current_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Run all per-specimen tasks of this block on a Dask cluster, regardless of `jobs`.

    This requires the extra `cluster`, and this package on every worker.

    Parameters
    ----------
    address : str or None
        The scheduler's address, such as "tcp://127.0.0.1:8786". With None, tasks run locally.

    Raises
    ------
    ConnectionError
        If the cluster cannot be used.
    """
    if address is None:
        yield
        return
    if not isinstance(address, str):
        raise InputError(f"address must be a scheduler's address, as a string, or None; got {address!r}")
    with _connect_client(address) as client:
        token = current_client.set(client)
        try:
            yield
        finally:
            current_client.reset(token)


@contextmanager
def map_on_cluster(task: Task, items: list[Any]) -> Iterator[Iterator[Outcome]]:
    """Yield an iterator over the outcomes of `task` for `items`, in order, from the cluster of `on_cluster`."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    client, (key, payload) = current_client.get(), serialise_task(task)
    remote_payload = client.scatter(payload, broadcast=True, hash=False)
    # Inside a `partial`, Dask does not interpret an item that is a tuple as a nested task.
    futures = (client.submit(partial(run_serialised_task, key, item), remote_payload, pure=False) for item in items)
    try:
        yield collect_results(futures, max(sum(client.nthreads().values()), 1))
    except (KilledWorker, CancelledError) as error:
        raise ConnectionError(f"the Dask cluster lost a task; a worker may be out of memory: {error}") from error


@contextmanager
def _connect_client(address: str) -> Iterator[Any]:
    """Yield a Dask client whose scheduler has at least one worker, and this package on all of them."""
    try:
        import distributed
    except ImportError as error:
        raise ConnectionError('a cluster needs the cluster extra: pip install ".[cluster]" in your clone') from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"cannot reach a Dask scheduler at {address!r}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise ConnectionError(f"the Dask scheduler at {address} has no workers") from error
        is_installed_by_worker = client.run(lambda: importlib.util.find_spec("shapemodel") is not None)
        if workers := [worker for worker, is_installed in is_installed_by_worker.items() if not is_installed]:
            raise ConnectionError(f"shapemodel is not installed on these Dask workers: {', '.join(workers)}")
        yield client
