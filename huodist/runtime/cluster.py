"""The driver's side of a Dask cluster: starting or joining one, and running tasks on it."""

import asyncio
import concurrent.futures
import logging
import multiprocessing
import os
import pkgutil
import signal
import sys
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property, partial
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import dask.config
from dask.utils import parse_timedelta
from distributed import Client, Future, LocalCluster, Security

from huodist.errors import InputError, RunError
from huodist.runtime.allocator import reuse_freed_memory
from huodist.runtime.memory import memory_budget
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner, Shared, Stop, Task, Value
from huodist.runtime.worker import (
    PYTHON,
    VERSION_NAME,
    PhasesPlugin,
    ask_scheduler,
    batch_call,
    call_in_thread,
    chunks,
    lost_scheduler,
    other_version,
    outcome_of,
    pack,
    size_of_worker,
    too_large,
)
from huodist.version import __version__

# ----------------------------------------------------------------------------------------------------------------------
# The driver's side of a phase on a cluster: tasks go out a few at a time, and outcomes come back.

_BATCHES_PER_THREAD = 4  # enough to hide the round trips, and it bounds the outcomes that wait in memory
_BATCH_SECONDS, _BATCH_BYTES, _BATCH_TASKS = 0.5, 2**22, 32  # a batch's limits, which one task can exceed
_CHECK_EVERY = 0.5  # seconds between checks of the cluster's health
_WIND_DOWN = 0.7  # seconds that a phase's end waits for the scheduler, and again for its tasks


def timeout(name: str, default: str) -> float:
    """The seconds of Dask's setting `huodist.NAME-timeout`."""
    return parse_timedelta(dask.config.get(f"huodist.{name}-timeout", default))


class Dispatch:
    """The tasks of one phase. `close` must be called however the phase ends."""

    def __init__(self, client: Client, name: str, tasks: Sequence[Any]) -> None:
        self.waiting = deque(tasks)
        self._client = client
        self._phase_id = f"huodist-{name}-{uuid.uuid4().hex}"  # the dashboard shows it without the last part
        self._sent: dict[int, tuple[list[Any], Future]] = {}
        self._sizes: list[int] = []  # of the shared value's frames
        self._submitted = 0
        self._arrived: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._done, self._seconds, self._bytes = 0, 0.0, 0  # totals over the finished tasks
        self._threads = 0
        self._had_threads = False
        self._checked_at = 0.0
        self._had_threads_at = time.monotonic()  # when the cluster last had a thread for the tasks

    def share(self, value: object) -> None:
        """Hand the scheduler what every task needs."""
        frames = pack(value)
        self._sizes = sizes = [len(frame) for frame in frames]
        self._client.register_plugin(PhasesPlugin())
        if sum(sizes) > (free := self._ask("begin", self._client.id, sum(sizes))):
            raise too_large(sum(sizes), free, "the scheduler")
        for frame, part in chunks(sizes):
            self._ask("put_chunk", frames[frame][part])

    def outcomes(self) -> Iterator[tuple[Any, Any, float]]:
        """Each task with its value and its seconds, until none is left. More can join `waiting` on the way."""
        while self.waiting or self._sent:
            self._check_cluster()
            window = _BATCHES_PER_THREAD * max(self._threads, 2)
            while self.waiting and len(self._sent) < window:
                self._submit([self.waiting.popleft() for _ in range(self._batch_size(window))])
            try:
                number, answer = self._arrived.get(timeout=_CHECK_EVERY)
            except Empty:
                continue
            batch, future = self._sent.pop(number)
            future.release()
            if (outcome := outcome_of(answer)).stopped:
                self.waiting.extendleft(reversed(batch))
                continue
            self._bytes += sum(map(len, answer))
            for task, (value, seconds) in zip(batch, outcome.values, strict=True):
                self._done, self._seconds = self._done + 1, self._seconds + seconds
                yield task, value, seconds

    def close(self) -> None:
        """Free the shared value and stop the kernels. Wait a moment, so that none writes afterwards."""
        with suppress(RunError, Empty):
            self._ask("end", seconds=_WIND_DOWN)
            deadline = time.monotonic() + _WIND_DOWN
            while self._sent:
                number, _ = self._arrived.get(timeout=max(deadline - time.monotonic(), 0))
                self._sent.pop(number)[1].release()
        if self._sent and self._client.status == "running":
            self._spawn(self._cancel([future for _, future in self._sent.values()]))
        self._sent.clear()

    def _batch_size(self, window: int) -> int:
        """How many tasks to send as one batch. Dask spends milliseconds on each batch, so short tasks go together.

        Batches shrink as fewer tasks wait, so that no thread is left with a long one at the end.
        """
        by_time = self._done * _BATCH_SECONDS / max(self._seconds, 1e-9)
        by_size = self._done * _BATCH_BYTES / max(self._bytes, 1)
        return max(int(min(by_time, by_size, _BATCH_TASKS, len(self.waiting) / window)), 1)

    def _demand(self) -> tuple[int, float]:
        """The threads that the phase could keep busy, and the seconds of work that it expects to have left.

        A search splits its tasks only for the threads that there are, so a few tasks can hide much work. We assume
        that at least as much work is left as is done, and that each task could be split in two.
        """
        tasks = len(self.waiting) + sum(len(batch) for batch, _ in self._sent.values())
        return 2 * tasks, max(tasks * self._seconds / max(self._done, 1), self._seconds)

    def _submit(self, batch: list[Any]) -> None:
        number = self._submitted = self._submitted + 1
        if self._client.status != "running":
            raise lost_scheduler()
        key, pickled = (self._phase_id, number), cloudpickle.dumps(batch)
        future = self._client.submit(batch_call(self._phase_id, self._sizes, pickled), key=key, fifo_timeout=0)
        self._sent[number] = batch, future
        self._spawn(self._receive(number, future))

    async def _receive(self, number: int, future: Future) -> None:
        # This runs on the client's event loop, because gathering a lost outcome blocks until it is computed again.
        try:
            self._arrived.put((number, await self._client.gather(future, asynchronous=True)))
        except (Exception, asyncio.CancelledError) as error:
            self._arrived.put((number, error))

    async def _cancel(self, futures: list[Future]) -> None:
        with suppress(OSError):
            await self._client.cancel(futures, asynchronous=True)

    def _check_cluster(self) -> None:
        if (now := time.monotonic()) - self._checked_at < _CHECK_EVERY:
            return
        if (threads := self._ask("threads", self._demand())) is None:
            raise lost_scheduler()
        self._checked_at = now
        self._threads, paused = threads
        if self._threads:
            self._had_threads, self._had_threads_at = True, now
        elif now - self._had_threads_at > (patience := timeout("worker", "2m" if self._had_threads else "30s")):
            raise RunError(
                "Every worker has paused for lack of memory. Give them more, or raise --min-support."
                if paused
                else f"The cluster has had no workers for {patience:g} s. Start some with `dask worker`, "
                "or set DASK_HUODIST__WORKER_TIMEOUT=15m to wait longer."
            )

    def _ask(self, method: str, *arguments: Any, seconds: float = 120) -> Any:
        try:
            return ask_scheduler(self._client, method, self._phase_id, *arguments, timeout=seconds)
        except (OSError, concurrent.futures.CancelledError, asyncio.CancelledError):  # a timeout is an OSError too
            raise lost_scheduler() from None

    def _spawn(self, coroutine: Any) -> concurrent.futures.Future[Any]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)


# ----------------------------------------------------------------------------------------------------------------------
# Starting a local cluster, and connecting to a running one.

_LOOPBACK = "127.0.0.1"
# Dask watches itself a hundred times a second, on the cores that the kernels need.
_QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "3s",
}
# Our tasks are sized to keep within a worker's limit. Dask would pause or kill the worker well below that limit.
_UNMANAGED: dict[str, Any] = {
    f"distributed.worker.memory.{step}": False for step in ("target", "spill", "pause", "terminate")
}
# Dask has the allocator return freed memory at once, so that each large array would fault in all its pages anew.
_UNMANAGED["distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"] = None
# Dask opens an HTTP port in each process even with no dashboard. These settings leave it no pages, until we close it.
_NO_PAGES: dict[str, Any] = {f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")}


class _Client(Client):
    """A client that only its `with` block closes. Dask's own closes again at exit, and can stall with a traceback."""

    def start(self, **options: Any) -> None:
        # Dask's timeout covers only connecting, so it would wait forever if another kind of server had the port.
        patience = options.get("timeout")
        super().start(**options, callback_timeout=2 * patience + 1 if isinstance(patience, int | float) else None)

    def __exit__(self, *error: object) -> None:
        with suppress(OSError):  # a scheduler that is gone has been reported already
            self.close(timeout=2)

    def __del__(self) -> None:
        pass


@contextmanager
def start_local(workers: int, threads: int, memory: int | None = None) -> Iterator[Client]:
    """A client of new worker processes. Whoever reaches a cluster can run code on it, so this one
    listens on loopback, admits only holders of a key that is made for it, and serves no web page."""
    if multiprocessing.current_process().daemon:
        raise InputError(
            "--workers starts processes, which a process of a multiprocessing.Pool may not do. "
            "Use --threads there, or concurrent.futures.ProcessPoolExecutor in place of the pool."
        )
    memory = memory or memory_budget(None, workers)
    with _main_script_hidden(), _environment_restored(), ExitStack() as stack:
        # Without any handler, Python itself would print the cluster's warnings.
        logging.getLogger("distributed").addHandler(silence := logging.NullHandler())
        stack.callback(logging.getLogger("distributed").removeHandler, silence)
        # Dask imports from its working folder, which by default is one that any user can have made.
        private = stack.enter_context(TemporaryDirectory(prefix="huodist-workers-", ignore_cleanup_errors=True))
        start = partial(_local_cluster, workers, threads, memory, private)
        with ThreadPoolExecutor(1) as starter:  # Ctrl-C waits for it, since half a cluster can't be closed
            cluster = starter.submit(lambda: stack.enter_context(start())).result()
        client = stack.enter_context(_Client(cluster, set_as_default=False))
        client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.http_server.stop())
        client.run(lambda dask_worker: dask_worker.http_server.stop())
        client.run(reuse_freed_memory)
        yield client


def _local_cluster(workers: int, threads: int, memory: int, folder: str) -> LocalCluster:
    # A terminal sends Ctrl-C to the workers too, but it is the driver that ends the run. So this thread blocks
    # the signal, and the workers inherit that. The resource tracker starts first, because its start unblocks it.
    resource_tracker.ensure_running()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    with dask.config.set(_QUIET | _UNMANAGED | _NO_PAGES | {"temporary-directory": folder}):
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit=memory,
            host=_LOOPBACK,
            protocol="tls://",
            security=Security.temporary(),
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
        )


def connect(address: str) -> Client:
    """A client of the scheduler at this address, with Dask's own TLS settings."""
    patience, started = timeout("scheduler", "10s"), time.monotonic()
    try:
        return _Client(address, timeout=patience, set_as_default=False)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Can't use --scheduler {address}: {str(error).rstrip('.')}. Give an address such as "
            "tcp://host:8786, or tls://host:8786 with Dask's TLS settings."
        ) from None
    except OSError as error:
        cause = str(error.__cause__ or "").rpartition(": ")[2] or "no answer"
        raise RunError(
            f"Can't reach a scheduler at {address} in {time.monotonic() - started:.0f} s ({cause}). Check "
            "the address (not the dashboard's), that `dask scheduler` runs there, "
            "and that both sides have the same TLS settings."
        ) from None


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep new processes from running the user's script again, which `multiprocessing` does to find its
    functions. Workers need none of them, so a script needs no `if __name__ == "__main__"`."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask passes `OMP_NUM_THREADS=1` and the like to new workers by setting them in this process. Undo that."""
    own = "PYTHONHASHSEED", "__DASK_PARENT_PID", "DASK_PARENT"  # the last is an older name of the second
    names = *own, *dask.config.get("distributed.nanny.pre-spawn-environ")
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


# ----------------------------------------------------------------------------------------------------------------------
# Tasks on the worker processes of a Dask cluster.

_COUNT_EVERY = 1.0  # seconds


class Cluster(Runner):
    def __init__(self, client: Client, local: Runner, memory: int | None = None) -> None:
        self.client = client
        self.local = local
        self.scratch, self.job = local.scratch, local.job
        self._most_memory = memory
        self._cores, self._counted = 0, 0.0

    @property
    def cores(self) -> int:
        """The threads of all workers. They are counted again once a second, since asking each time would be slow."""
        if not self._cores or time.monotonic() > self._counted + _COUNT_EVERY:
            with _scheduler_needed():
                self._cores, self._counted = sum(self.client.nthreads().values()), time.monotonic()
        return max(self._cores, 1)

    @property
    def memory(self) -> int:
        smallest = min(memory for memory, _ in self._sizes)
        return min(smallest, self._most_memory or smallest)

    @property
    def threads(self) -> int:
        return max(threads for _, threads in self._sizes)

    @cached_property
    def _sizes(self) -> list[tuple[int, int]]:
        return list(self._ask(size_of_worker).values())

    def on_each_worker(self, function: Callable[[], Value]) -> dict[str, Value]:
        return self._ask(call_in_thread, cloudpickle.dumps(function))

    def _ask(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        while True:
            with _scheduler_needed():
                answers = self.client.run(function, *arguments, on_error="return")
            # A worker that has just died gives an OSError.
            answers = {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}
            for answer in answers.values():
                if isinstance(answer, Exception):
                    raise answer
            if answers:
                return answers
            self.map("wait", abs, [0])  # there is no worker, and a task makes an adaptive cluster start one

    def unfold(
        self,
        name: str,
        function: Callable[[Shared, Task, Stop], Value],
        shared: Shared,
        tasks: Sequence[Task],
        collect: Callable[[Task, Value], Iterable[Task]],
    ) -> None:
        with phase(name) as watcher, closing(Dispatch(self.client, name, tasks)) as dispatch:
            if tasks:
                with _scheduler_needed():
                    dispatch.share((function, shared))
            for task, value, seconds in dispatch.outcomes():
                followers = list(collect(task, value))
                watcher.task_done(name, task, seconds, followers)
                dispatch.waiting.extend(followers)


@contextmanager
def open_cluster(
    local: Runner, workers: int | None, scheduler: str | None, client: Any, memory: int | None
) -> Iterator[Runner]:
    """A runner on a new local cluster, on the scheduler's, or on the client's, which is left open."""
    with ExitStack() as stack:
        if workers is not None:
            client = stack.enter_context(start_local(workers, max(local.cores // workers, 1), memory))
        elif scheduler is not None:
            client = stack.enter_context(connect(scheduler))
        elif not isinstance(client, Client) or not is_usable(client):
            raise InputError("client= takes a distributed.Client of this process that is open and not asynchronous.")
        with _scheduler_needed():
            _require_same_python(client)
            _require_same_huodist(client)
        yield Cluster(client, local, memory)


def is_usable(client: Client) -> bool:
    """Whether this process can wait for the client's tasks. A forked child lacks the thread of its parent's client."""
    made_by = uuid.UUID(client.id[-36:]).clock_seq  # Dask keeps the low 14 bits of the process's id there
    return made_by == os.getpid() % 2**14 and not client.asynchronous and client.status == "running"


def _require_same_python(client: Client) -> None:
    """Functions travel as bytecode, which crashes another version of Python. This question sends none."""
    versions = client.get_versions()
    workers = {f"The worker at {address}": found for address, found in versions["workers"].items()}
    for who, found in ({"The scheduler": versions["scheduler"]} | workers).items():
        if (python := ".".join(found["host"]["python"].split(".")[:2])) != PYTHON:
            raise other_version(who, f"Python {python}")


def _require_same_huodist(client: Client) -> None:
    # The function is Python's own, so it runs where huodist is missing.
    answers = client.run(pkgutil.resolve_name, VERSION_NAME, on_error="return")
    versions = {f"The worker at {address}": found for address, found in answers.items()}
    try:
        versions["The scheduler"] = client.run_on_scheduler(pkgutil.resolve_name, VERSION_NAME)
    except ImportError:
        versions["The scheduler"] = None
    for who, found in versions.items():
        if found != __version__ and not isinstance(found, OSError):  # a worker that has just died gives that
            raise other_version(who, f"huodist {found}" if isinstance(found, str) else "no huodist")


@contextmanager
def _scheduler_needed() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise lost_scheduler() from None
