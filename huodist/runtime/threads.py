"""Tasks on this process's threads, and the choice between those and a cluster."""

import logging
import os
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import Any

from huodist.errors import InputError
from huodist.model.options import check
from huodist.runtime.memory import memory_budget, usable_cores
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner, Shared, Stop, Task, Value

# ----------------------------------------------------------------------------------------------------------------------
# Tasks on Dask's threaded scheduler, sharing the driver's memory.


class Threads(Runner):
    def __init__(self, threads: int, memory: int | None = None, scratch: Any = None, job: Any = None) -> None:
        self._threads, self._memory = threads, memory
        self.scratch, self.job = scratch, job
        self.local = self

    @property
    def cores(self) -> int:
        return self._threads

    @property
    def memory(self) -> int:
        return self._memory or memory_budget(None)

    def map(self, name: str, function: Callable[[Task], Value], tasks: Iterable[Task]) -> list[Value]:
        """A lone task runs on the calling thread. Scheduling would cost a small segment more than its work."""
        if len(tasks := list(tasks)) > 1:
            return super().map(name, function, tasks)
        with phase(name):
            return [function(task) for task in tasks]

    def unfold(
        self,
        name: str,
        function: Callable[[Shared, Task, Stop], Value],
        shared: Shared,
        tasks: Sequence[Task],
        collect: Callable[[Task, Value], Iterable[Task]],
    ) -> None:
        with phase(name) as watcher:

            def run(task: Task) -> list[Task]:
                started = time.perf_counter()
                value = function(shared, task, backlog.stop)
                seconds = time.perf_counter() - started
                with collecting:
                    followers = [] if backlog.stop[0] else list(collect(task, value))
                    watcher.task_done(name, task, seconds, followers)
                return followers

            collecting = threading.Lock()
            backlog = _Backlog(tasks, run)
            try:
                if "dask" in sys.modules:
                    _schedule(name, backlog, max(len(tasks), self._threads), self._threads)
                else:
                    with _HeadStart(backlog) as first:
                        if self._threads > 1 and not first.ends_soon():
                            _schedule(name, backlog, max(len(tasks), self._threads), self._threads - 1)
            finally:
                backlog.close()


def _schedule(name: str, backlog: "_Backlog", turns: int, threads: int) -> None:
    import dask  # the package first, because two threads that import its modules at once can deadlock
    import dask.threaded

    graph = {(name, turn): (partial(copy_context().run, backlog.take_turn),) for turn in range(turns)}
    dask.threaded.get(graph, list(graph), num_workers=threads)


def _renew_dask_pools() -> None:
    """A forked child inherits Dask's thread pools without their threads, so it would wait for them forever."""
    if threaded := sys.modules.get("dask.threaded"):
        vars(threaded).update(default_pool=None, pools=defaultdict(dict), pools_lock=threading.Lock())
    if utils := sys.modules.get("distributed.utils"):
        vars(utils).update(_offload_executor=ThreadPoolExecutor(1, "Dask-Offload"))


os.register_at_fork(after_in_child=_renew_dask_pools)


class _HeadStart:
    """A thread that starts on the tasks before Dask is loaded, which takes longer than a small run.

    The calling thread only waits, so it can be interrupted, or load Dask meanwhile if the work proves long.
    """

    allowance = 0.05  # seconds that this process may still spend on one thread; about what loading Dask costs

    def __init__(self, backlog: "_Backlog") -> None:
        self._backlog = backlog
        self._failure: BaseException | None = None
        self._thread = threading.Thread(target=copy_context().run, args=[self._work], name="huodist-tasks")

    def __enter__(self) -> "_HeadStart":
        self._thread.start()
        return self

    def __exit__(self, failed: object, *_: object) -> None:
        if not failed:
            self._thread.join()
            if self._failure:
                raise self._failure

    def ends_soon(self) -> bool:
        started = time.perf_counter()
        self._thread.join(_HeadStart.allowance)
        _HeadStart.allowance -= time.perf_counter() - started
        return not self._thread.is_alive()

    def _work(self) -> None:
        try:
            while self._backlog.take_turn():
                pass
        except BaseException as failure:
            self._failure = failure


class _Backlog:
    """The tasks that have not started.

    The threaded scheduler's graph is fixed, with a node for each planned task. So the nodes that
    start last stay on, and run the tasks that are handed back.
    """

    def __init__(self, planned: Sequence[Any], run: Callable[[Any], list[Any]]) -> None:
        self.stop = Stop(1)
        self._run = run
        self._planned = deque(planned)
        self._handed_back: deque[Any] = deque()
        self._running = 0
        self._changed = threading.Condition()

    def take_turn(self) -> bool:
        """Run one planned task, and then the tasks that are handed back. Gives whether planned tasks are left."""
        with self._changed:
            if self._planned and not self.stop[0]:
                self._run_next(self._planned)
            while not self.stop[0]:
                if self._handed_back:
                    self._run_next(self._handed_back)
                elif self._planned or not self._running:
                    return bool(self._planned)
                else:
                    self._changed.wait()
            return False

    def close(self) -> None:
        """Stop the kernels, and wait for their tasks, so that none writes after the run has ended."""
        with self._changed:
            self.stop[0] = 1
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running)
            del self._run  # it refers back to the backlog, which would keep the shared arrays alive

    def _run_next(self, queue: deque[Any]) -> None:
        task = queue.popleft()
        followers = []
        self._running += 1
        self._changed.release()
        try:
            followers = self._run(task)
        except BaseException:
            self.stop[0] = 1
            raise
        finally:
            self._changed.acquire()
            self._running -= 1
            self._handed_back.extend(followers)
            self._changed.notify_all()


# ----------------------------------------------------------------------------------------------------------------------
# Which runner a call gets.


@contextmanager
def open_runner(
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    memory: int | str | None = None,
    scratch: Any = None,
    job: Any = None,
) -> Iterator[Runner]:
    """The runner that these options ask for. What it starts or connects to ends with the block."""
    clusters = sum(option is not None for option in (workers, scheduler, client))
    if clusters > 1:
        raise InputError("--workers starts a cluster, and --scheduler or client= uses one. Give only one.")
    budget = None if memory is None else memory_budget(memory)
    local = Threads(check("threads", threads) or usable_cores(), budget, scratch, job)
    if not clusters and threads is None:
        client = _active_client()
    if not clusters and client is None:
        yield local
        return

    with _logging_restored():
        from huodist.runtime.cluster import open_cluster

        with open_cluster(local, check("workers", workers), scheduler, client, budget) as cluster:
            yield cluster


@contextmanager
def _logging_restored() -> Iterator[None]:
    """Undo what Dask does to the program's loggers in the block, when it is imported and when it starts a cluster."""

    def loggers() -> list[logging.Logger]:
        names = list(logging.root.manager.loggerDict)
        return [logging.getLogger(name) for name in names if name.startswith(("distributed", "tornado", "bokeh"))]

    before = {logger: (logger.level, logger.propagate, list(logger.handlers)) for logger in loggers()}
    try:
        yield
    finally:
        for logger in loggers():
            level, logger.propagate, handlers = before.get(logger, (logging.NOTSET, True, []))
            logger.setLevel(level)
            logger.handlers = [handler for handler in logger.handlers if handler in handlers]


def _active_client() -> Any:
    """The default client, unless waiting for its tasks could block the very thread that they need."""
    if "distributed" not in sys.modules:  # then there is no client, and its slow import is saved
        return None
    from distributed import default_client, get_worker

    from huodist.runtime.cluster import is_usable

    with suppress(ValueError):  # which says that this is no task's thread
        get_worker()
        return None
    try:
        client = default_client()
    except ValueError:
        return None
    return client if is_usable(client) else None
