import asyncio
import os
import pickle
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import dask.config
import numpy as np
import psutil
import pytest
from dask.utils import key_split
from distributed import Client, LocalCluster, Security, get_client, get_worker, rpc
from processes import HUODIST, Processes, free_port, until

from huodist import InputError, RunError
from huodist.runtime import worker
from huodist.runtime.memory import FIXED_MEMORY
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.threads import open_runner
from huodist.runtime.worker import CHUNK, PhasesPlugin


@pytest.fixture
def runner(cluster_client):
    with open_runner(client=cluster_client) as runner:
        yield runner


@pytest.fixture
def in_process():
    """Makes clusters whose workers live in this process, where they are quick to start and to change."""
    with ExitStack() as stack:

        def start(**options):
            place = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
            cluster = stack.enter_context(LocalCluster(processes=False, **place, **options))
            return stack.enter_context(Client(cluster, set_as_default=False))

        yield start


def values_of(runner, function, shared, tasks):
    values = []
    runner.unfold("test", function, shared, tasks, lambda task, value: values.append(value) or [])
    return values


def is_idle(client):
    kept = client.run_on_scheduler(
        lambda dask_scheduler: len(dask_scheduler.plugins[PhasesPlugin.name].phases) + len(dask_scheduler.tasks)
    )
    busy = client.run(lambda dask_worker: len(worker._phases) + len(dask_worker.active_threads))
    return not kept and not any(busy.values())


def test_tasks_and_their_followers_run_once_and_are_reported(runner):
    heard, values = [], []

    class Listener(Watcher):
        def task_done(self, phase, task, seconds, followers):
            heard.append((phase, task, followers))

    def collect(task, value):
        values.append(value)
        return [2 * task, 2 * task + 1] if task < 8 else []

    with watching(Listener()):
        runner.unfold("tree", lambda shared, task, stop: shared * task, 10, [1], collect)
    assert sorted(values) == list(range(10, 160, 10))
    assert len(heard) == 15 and ("tree", 3, [6, 7]) in heard
    until(lambda: is_idle(runner.client))


def test_arrays_arrive_whole_and_aligned_and_so_do_values(runner):
    shared = np.ones(3, np.int8), np.arange(CHUNK // 8 + 5), np.arange(7.0)

    def check(shared, task, stop):
        return all(array.flags.aligned for array in shared), shared[1][-(2**18) :], shared[2]

    [(aligned, tail, small)] = values_of(runner, check, shared, [0])
    assert aligned and tail.flags.aligned and tail.flags.writeable
    assert np.array_equal(tail, shared[1][-(2**18) :]) and np.array_equal(small, shared[2])


def test_the_threads_of_a_worker_share_one_copy(in_process):
    def where(shared, task, stop):
        time.sleep(0.02)
        return shared.ctypes.data, threading.get_ident()

    with open_runner(client=in_process(n_workers=1, threads_per_worker=3)) as runner:
        addresses, threads = zip(*values_of(runner, where, np.zeros(2**18), range(9)), strict=True)
    assert len(set(addresses)) == 1 and len(set(threads)) > 1


def test_tasks_have_readable_names(runner):
    [key] = runner.map("search", lambda task: get_worker().get_current_task(), [0])
    assert key_split(key) == "huodist-search"


def test_two_runs_share_a_cluster(runner):
    def run(factor):
        return sorted(values_of(runner, lambda shared, task, stop: shared * task, factor, range(30)))

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, [1, 7])) == [list(range(30)), list(range(0, 210, 7))]


def test_an_error_stops_the_other_kernels_and_frees_everything(runner, tmp_path):
    def fail_or_spin(folder, task, stop):
        if task == "fail":
            while not (folder / "spinning").exists():
                time.sleep(0.01)
            raise InputError("bad piece")
        (folder / "spinning").touch()
        while not stop[0]:
            time.sleep(0.01)

    with pytest.raises(InputError, match="bad piece"):
        values_of(runner, fail_or_spin, tmp_path, ["fail", "spin"])
    until(lambda: is_idle(runner.client))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_kernels_stop_when_the_driver_is_interrupted_or_killed(cluster_client, tmp_path, ending):
    script = """if True:
        import pathlib, signal, sys, time
        from huodist.runtime.threads import open_runner
        def spin(file, task, stop):
            file.touch()
            while not stop[0]:
                time.sleep(0.01)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with open_runner(scheduler=sys.argv[1]) as runner:
            runner.unfold("spin", spin, pathlib.Path(sys.argv[2]), range(20), lambda task, value: [])
    """
    with Processes(tmp_path) as processes:
        driver = processes.start(sys.executable, "-c", script, cluster_client.scheduler.address, tmp_path / "on")
        until((tmp_path / "on").exists)
        driver.send_signal(ending)
        driver.wait(60)
    until(lambda: is_idle(cluster_client))


def test_a_local_cluster_has_only_ports_on_loopback_that_need_its_key(cluster_client):
    cluster, stranger = cluster_client.cluster, Security.temporary()
    addresses = {cluster.scheduler_address}
    addresses |= {address for nanny in cluster.workers.values() for address in (nanny.address, nanny.worker_address)}
    workers = [psutil.Process(pid) for pid in cluster_client.run(os.getpid).values()]
    sockets = [socket for process in (psutil.Process(), *workers) for socket in process.net_connections()]
    assert {"tls://{}:{}".format(*each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN} == addresses
    assert all(address.startswith("tls://127.0.0.1:") for address in addresses)
    stranger.tls_ca_file = cluster.security.tls_ca_file  # it trusts the cluster, which must not trust it
    for address in addresses:
        assert asyncio.run(answers(address, cluster.security))
        assert not asyncio.run(answers(address, stranger))


async def answers(address, security):
    with suppress(OSError):
        async with rpc(address, connection_args=security.get_connection_args("client"), timeout=2) as server:
            return await server.identity()
    return None


def test_a_local_cluster_imports_from_no_shared_folder(cluster_client):
    for folder in cluster_client.run(lambda dask_worker: dask_worker.local_directory).values():
        assert Path(folder).parents[1].stat().st_mode & 0o777 == 0o700


def test_a_call_inside_a_task_runs_on_local_threads(in_process):
    def is_local():
        get_client()
        with open_runner() as runner:
            return runner.client is None

    client = in_process(n_workers=1, threads_per_worker=1)
    with client.as_current():
        assert client.submit(is_local).result(30)


def test_the_default_client_is_used_unless_it_is_asynchronous(in_process):
    async def is_local(address):
        async with Client(address, asynchronous=True):
            with open_runner() as runner:
                return runner.client is None

    address = in_process(n_workers=0).scheduler.address
    assert asyncio.run(is_local(address))
    with Client(address) as client, open_runner() as runner:
        assert runner.client is client


def test_a_worker_whose_client_was_closed_still_takes_tasks(in_process):
    client = in_process(n_workers=1, threads_per_worker=1)
    with Client(client.scheduler.address), open_runner() as runner:  # the worker adopts this default client
        assert runner.map("abs", abs, [-1]) == [1]
    with open_runner(client=client) as runner:
        assert runner.map("abs", abs, [-2]) == [2]
    client.submit(lambda: get_client().close()).result(30)


def test_a_script_starts_workers_without_a_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "from huodist.runtime.threads import open_runner\n"
        "print('once')\n"
        "with open_runner(workers=1) as runner:\n"
        "    print(runner.map('abs', abs, [-3]))\n"
    )
    with Processes(tmp_path) as processes:
        script = processes.start(sys.executable, tmp_path / "script.py")
        assert script.wait(60) == 0
    assert script.log.read_text() == "once\n[3]\n"


def test_an_unreachable_scheduler_is_an_error():
    with (
        dask.config.set({"huodist.scheduler-timeout": "200ms"}),
        pytest.raises(RunError, match="Can't reach a scheduler"),
        open_runner(scheduler=f"tcp://127.0.0.1:{free_port()}"),
    ):
        pass


def test_a_port_that_is_open_and_no_scheduler_is_an_error():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        dask.config.set({"huodist.scheduler-timeout": "200ms"}),
        pytest.raises(RunError, match="Can't reach a scheduler"),
        open_runner(scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}"),
    ):
        pass


@pytest.mark.parametrize("options", [{"scheduler": "ftp://127.0.0.1:1"}, {"client": "127.0.0.1:1"}])
def test_a_wrong_scheduler_or_client_is_refused(options):
    with pytest.raises(InputError, match=r"--scheduler|client="), open_runner(**options):
        pass


def test_a_wrong_address_ends_the_command_with_one_line(tmp_path):
    (tmp_path / "sales.txt").write_text("1 2\n")
    with Processes(tmp_path) as processes:
        mine = ("mine", tmp_path / "sales.txt", "--min-support", 1, "--scheduler", "127.0.0.1:port")
        assert len(processes.run(*HUODIST, *mine, code=2).splitlines()) == 1


def test_a_cluster_without_workers_is_an_error(in_process):
    with (
        dask.config.set({"huodist.worker-timeout": "100ms"}),
        open_runner(client=in_process(n_workers=0)) as runner,
        pytest.raises(RunError, match="no workers"),
    ):
        runner.map("abs", abs, [1])


def test_lists_are_refused_only_if_they_are_too_large_for_an_idle_worker(in_process):
    client = in_process(n_workers=1)
    client.cluster.workers[0].periodic_callbacks["memory_monitor"].stop()  # the scheduler's copy is here too
    client.cluster.workers[0].memory_manager.memory_limit = (FIXED_MEMORY + 2**24) / 0.8
    passing = np.ones(FIXED_MEMORY + 2**24, np.uint8)  # as if other tasks had filled the worker for a moment
    with open_runner(client=client) as runner:
        assert values_of(runner, lambda shared, task, stop: len(shared), passing[: 2**21], [0]) == [2**21]
        with pytest.raises(RunError, match=r"lists take 32\.00 MiB, and the worker at .* has room for 16\.00 MiB"):
            values_of(runner, lambda shared, task, stop: None, passing[: 2**25], [0])


def test_a_scheduler_that_dies_is_an_error(tmp_path):
    with Processes(tmp_path) as processes:
        scheduler = processes.scheduler()
        with open_runner(scheduler=processes.address) as runner, pytest.raises(RunError, match="went away"):
            threading.Timer(0.3, scheduler.kill).start()
            runner.map("abs", abs, [1])


@pytest.mark.parametrize(
    ("source", "message"), [("__version__ = '0.0.0'", r"has huodist 0\.0\.0"), ("raise ImportError", "no huodist")]
)
def test_a_worker_with_another_huodist_is_refused_early_or_late(in_process, tmp_path, source, message):
    (tmp_path / "huodist").mkdir()
    (tmp_path / "huodist" / "__init__.py").write_text(source)
    (tmp_path / "huodist" / "version.py").write_text(source)
    # An editable install's finder would come before the path.
    (tmp_path / "sitecustomize.py").write_text(
        "import sys, importlib.machinery as m\nsys.meta_path.sort(key=lambda one: one is not m.PathFinder)"
    )
    client = in_process(n_workers=0)
    with Processes(tmp_path) as processes, open_runner(client=client) as runner:
        processes.address = client.scheduler.address
        processes.worker(cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})
        with pytest.raises(RunError, match=message):
            runner.map("abs", abs, [1])
        with pytest.raises(RunError, match=message), open_runner(client=client):
            pass


@pytest.mark.parametrize("other", ["scheduler", "worker"])
def test_another_python_is_refused_before_any_code_is_sent(in_process, monkeypatch, other):
    client = in_process(n_workers=1)
    nodes = {"scheduler": client.cluster.scheduler, "worker": client.cluster.workers[0]}
    nodes[other].handlers["versions"] = lambda packages: {"host": {"python": "3.99.1.final.0"}, "packages": {}}
    for sends_code in ("run", "run_on_scheduler", "register_plugin", "submit"):
        monkeypatch.setattr(client, sends_code, None)
    with pytest.raises(RunError, match=rf"The {other} .*has Python 3\.99, and"), open_runner(client=client):
        pass


def test_a_batch_holds_no_bytecode_and_tells_of_another_python(monkeypatch):
    call = pickle.loads(pickle.dumps(worker.batch_call("phase", [], b"")))  # plain pickle refuses bytecode
    monkeypatch.setattr(sys, "version_info", (3, 99, 1))
    answer = call()
    monkeypatch.undo()
    with pytest.raises(RunError, match=r"joined the cluster has Python 3\.99, and"):
        worker.outcome_of(answer)


def test_the_smallest_worker_sets_the_memory(in_process):
    client = in_process(n_workers=2, threads_per_worker=3, memory_limit="4GB")
    client.cluster.workers[1].memory_manager.memory_limit = 2 * 10**9
    with open_runner(client=client) as runner, open_runner(client=client, memory="1GB") as limited:
        assert (runner.memory, runner.threads, limited.memory) == (pytest.approx(1.4e9), 3, 10**9)


def test_an_adaptive_cluster_grows_for_a_search_that_shows_few_tasks(in_process):
    def collect(task, value):
        assert time.monotonic() < deadline
        return [] if len(client.cluster.scheduler.workers) > 1 else [task]

    client, deadline = in_process(n_workers=0, threads_per_worker=1), time.monotonic() + 30
    client.cluster.adapt(maximum=3, interval="50ms", target_duration="300ms")
    with open_runner(client=client) as runner:
        assert runner.threads == 1  # which waits for the first worker
        runner.unfold("grow", lambda shared, task, stop: time.sleep(0.02), None, [0], collect)


def test_many_short_tasks_go_in_few_batches_and_their_function_travels_once(runner):
    def where(bound, task):
        return task, get_worker().get_current_task(), os.getpid(), bound.ctypes.data

    tasks, keys, *places = zip(*runner.map("short", partial(where, np.zeros(9)), range(2000)), strict=True)
    assert tasks == tuple(range(2000)) and len(set(keys)) < 200 and len(set(zip(*places, strict=True))) <= 2
