"""Tasks on the worker processes of a Dask cluster."""

import pkgutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any

import cloudpickle
from distributed import Client

from huodist.errors import InputError
from huodist.runtime.answers import VERSION_NAME, lost_scheduler, other_version
from huodist.runtime.clients import connect, start_local
from huodist.runtime.dispatch import Dispatch
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner, Shared, Stop, Task, Value
from huodist.runtime.worker import call_in_thread, size_of_worker
from huodist.version import __version__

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
        elif not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise InputError("client= takes a distributed.Client that is open and not asynchronous.")
        with _scheduler_needed():
            _require_same_version(client)
        yield Cluster(client, local, memory)


def _require_same_version(client: Client) -> None:
    # The function is Python's own, so it runs where huodist is missing.
    for worker, found in client.run(pkgutil.resolve_name, VERSION_NAME, on_error="return").items():
        if found != __version__ and not isinstance(found, OSError):  # a worker that has just died gives that
            raise other_version(f"The worker at {worker}", found)
    try:
        found = client.run_on_scheduler(pkgutil.resolve_name, VERSION_NAME)
    except ImportError:
        found = None
    if found != __version__:
        raise other_version("The scheduler", found)


@contextmanager
def _scheduler_needed() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise lost_scheduler() from None
