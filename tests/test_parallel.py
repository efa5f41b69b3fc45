import os
import socket
import subprocess
import sys
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shapemodel as sm
from shapemodel import parallel
from shapemodel.datasets.hands import hands
from shapemodel.parallel import create_specimen_generators, map_specimens, on_cluster, processes

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")  # the fixture forces a fork

ITEMS = {f"item{number}": number for number in range(12)}


def create_local_cluster(worker_count):
    distributed = pytest.importorskip("distributed")
    return distributed.LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 0},
        silence_logs=60,
    )


@pytest.fixture(scope="module")
def address():
    with create_local_cluster(2) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(params=["fork", "spawn", "cluster"])
def jobs(request, monkeypatch):
    """Two workers of each backend. A cluster is used even though `jobs` is 1."""
    if request.param == "fork" and sys.platform != "linux":
        pytest.skip("workers are forked only on Linux")
    monkeypatch.setattr(processes, "is_fork_safe", lambda: request.param == "fork")
    with on_cluster(request.getfixturevalue("address") if request.param == "cluster" else None):
        yield 1 if request.param == "cluster" else 2


def test_generator_depends_only_on_seed_and_id():
    first, second = create_specimen_generators(3, ["a", "b"]), create_specimen_generators(3, ["c", "b"])
    assert first["b"].random() == second["b"].random() != first["a"].random()


def test_progress_counts_every_item():
    steps = []
    list(map_specimens(abs, ITEMS, progress=lambda *step: steps.append(step), label="Work"))
    assert steps == [("Work", step, 12) for step in range(1, 13)]


def test_workers_return_results_in_order_from_other_processes(jobs):
    results = list(map_specimens(lambda base, item: (base + item, os.getpid()), ITEMS, 100, jobs=jobs))
    assert [(name, value) for name, (value, _) in results] == [(name, 100 + item) for name, item in ITEMS.items()]
    assert os.getpid() not in {process for _, (_, process) in results}
    assert not list(map_specimens(abs, {}, jobs=jobs))


def test_shared_arguments_are_transferred_at_most_once_per_worker(jobs):
    serialisations = []

    class Model:
        def __init__(self, basis):
            self.basis, self.copy = basis, os.urandom(8)

        def __reduce__(self):
            notify(1)
            return type(self), (self.basis,)

    def compute(model, _):
        return os.getpid(), model.copy, model.basis.flags.writeable

    notify = serialisations.append
    results = set(dict(map_specimens(compute, ITEMS, Model(np.ones(300_000)), jobs=jobs)).values())
    assert len(serialisations) <= 1
    assert set(Counter(process for process, *_ in results).values()) == {1}
    assert all(writeable for *_, writeable in results)


def test_later_map_does_not_reuse_earlier_arguments(jobs):
    for base in (100, 200):
        assert set(dict(map_specimens(max, ITEMS, base, jobs=jobs)).values()) == {base}


def test_tuple_item_is_not_interpreted_as_a_task(jobs):
    items = {"a": (abs, -1), "b": (abs, -2)}
    assert dict(map_specimens(lambda item: item, items, jobs=jobs)) == items


def test_result_may_contain_a_lambda(jobs):
    assert dict(map_specimens(lambda item: lambda: item, ITEMS, jobs=jobs))["item3"]() == 3


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_forked_workers_exit_when_the_parent_is_killed():
    code = """
import os, signal, time
from shapemodel.parallel import map_specimens, processes
assert processes.is_fork_safe()
for _ in map_specimens(time.sleep, {"a": 0, "b": 100, "c": 100}, jobs=2):
    os.kill(os.getpid(), signal.SIGKILL)
"""
    # The pipe stays open, and `run` blocks, while any worker is alive.
    assert (
        subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, timeout=60, check=False).returncode == -9
    )


def test_process_with_a_low_level_thread_does_not_fork():
    code = """
import _thread, time
from shapemodel.parallel import processes
started = _thread.allocate_lock()
started.acquire()
_thread.start_new_thread(lambda: (started.release(), time.sleep(60)), ())
started.acquire()
assert not processes.is_fork_safe()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_process_with_another_thread_does_not_fork():
    with ThreadPoolExecutor(1) as executor:
        assert not executor.submit(processes.is_fork_safe).result()


@pytest.mark.parametrize("arguments", [{"jobs": 0}, {"jobs": 1.5}, {"progress": "yes"}])
def test_invalid_arguments_raise_input_error(arguments):
    with pytest.raises(sm.InputError, match=f"{next(iter(arguments))} must be"):
        list(map_specimens(abs, ITEMS, **arguments))


def test_result_is_yielded_before_the_next_is_finished(jobs, tmp_path):
    def compute(flag, should_wait):
        for _ in range(3000):
            if not should_wait or flag.exists():
                return True
            time.sleep(0.01)
        return False

    results = map_specimens(compute, {"first": False, "second": True}, tmp_path / "flag", jobs=jobs)
    assert next(results) == ("first", True)
    (tmp_path / "flag").touch()
    assert list(results) == [("second", True)]


@pytest.mark.filterwarnings("ignore:.*unusual")
def test_warnings_and_errors_propagate_from_workers(jobs):
    def compute(item):
        warnings.warn("unusual", sm.ShapeWarning, 1)
        if item:
            raise sm.InputError("wrong")

    with pytest.warns(sm.ShapeWarning, match="a: unusual"):
        list(map_specimens(compute, {"a": 0, "b": 0}, jobs=jobs))
    with pytest.raises(sm.InputError, match="wrong"):
        list(map_specimens(compute, {"a": 0, "b": 1}, jobs=jobs))


def test_cluster_fits_and_folds_equal_serial_results(address):
    specimens = {name: sm.Landmarks(tuple("abcdefgh"), hand.points[::30]) for name, hand in hands(12).items()}
    model = sm.build_model(specimens)
    targets = {name: sm.LandmarkLikelihood(specimens[name].select(list("aceg"))) for name in list(specimens)[:4]}

    def compute():
        draws = [posterior.draws() for _, posterior in sm.fit_each(model, targets, rng=1)]
        result = sm.validate(specimens)
        return [*draws, result.reconstruction, [completion.error for completion in result.completions.values()]]

    serial = compute()
    with on_cluster(address):
        np.testing.assert_equal(compute(), serial)


def test_cluster_command_output_equals_serial_output(address, run, tmp_path):
    shapes = list(hands(12, per_segment=1).items())
    sm.save_model(tmp_path / "model.npz", sm.build_model(dict(shapes[:8])))
    sm.write_shapes(tmp_path / "new", dict(shapes[8:]))
    scores = "scores", tmp_path / "model.npz", tmp_path / "new", "-o"
    assert run(*scores, tmp_path / "serial.csv").status == 0
    assert run(*scores, tmp_path / "cluster.csv", "--scheduler", address).status == 0
    assert (tmp_path / "serial.csv").read_bytes() == (tmp_path / "cluster.csv").read_bytes()


def test_single_cluster_worker_runs_tasks_and_its_failure_is_an_error():
    with create_local_cluster(1) as cluster, on_cluster(cluster.scheduler_address):
        assert dict(map_specimens(lambda _: os.getpid(), {"a": 0}))["a"] != os.getpid()
        with pytest.raises(ConnectionError, match="lost"):
            list(map_specimens(os._exit, {"a": 1}))


def test_scheduler_without_workers_is_an_error(monkeypatch):
    monkeypatch.setattr(parallel.cluster, "_WORKER_SECONDS", 0.2)
    with create_local_cluster(0) as cluster, pytest.raises(ConnectionError, match="no workers"):
        on_cluster(cluster.scheduler_address).__enter__()


def test_unreachable_scheduler_is_an_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(parallel.cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
    with pytest.raises(ConnectionError, match=f"cannot reach a Dask scheduler at '{closed}'"):
        on_cluster(closed).__enter__()


def test_missing_extra_error_gives_the_install_command(monkeypatch, address):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ConnectionError, match=r"pip install \"\.\[cluster\]"):
        on_cluster(address).__enter__()
