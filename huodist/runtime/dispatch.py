"""The driver's side of a run on a cluster: tasks go out a few at a time, and outcomes come back."""

import asyncio
import concurrent.futures
import pkgutil
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
import dask.config
import numpy as np
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker
from distributed.protocol import to_serialize

from huodist.errors import RunError
from huodist.runtime.packing import Frames, pack, unpack
from huodist.runtime.scheduler import RunsPlugin, chunks
from huodist.runtime.worker import Outcome, too_large
from huodist.version import __version__

VERSION_NAME = "huodist.version:__version__"

_TASKS_PER_THREAD = 4  # enough to hide the round trips, and it bounds the outcomes that wait in memory
_LOOK_EVERY = 0.5  # seconds between looks at the cluster's health
_WIND_DOWN = 0.7  # seconds that a run's end waits for the scheduler, and again for its tasks


def timeout(name: str, default: str) -> float:
    """The seconds of Dask's setting `huodist.NAME-timeout`."""
    return parse_timedelta(dask.config.get(f"huodist.{name}-timeout", default))


def other_version(who: str, found: object) -> RunError:
    has = f"huodist {found}" if isinstance(found, str) else "no huodist"
    return RunError(
        f"{who} has {has}, and the driver has huodist {__version__}. "
        "Install the same version on the scheduler and on every worker."
    )


def lost_scheduler() -> RunError:
    return RunError(
        "The scheduler went away or cancelled the tasks. Check its log, and run again. "
        "A job that writes a folder continues with --resume."
    )


class Dispatch:
    """One run's tasks. `close` must follow, however it ends."""

    def __init__(self, client: Client, name: str, tasks: Sequence[Any]) -> None:
        self.waiting = deque(tasks)
        self._client = client
        self._run = f"huodist-{name}-{uuid.uuid4().hex}"  # the dashboard shows it without the last part
        self._sent: dict[int, tuple[Any, Future]] = {}
        self._submitted = 0
        self._arrived: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._threads = 0
        self._had_threads = False
        self._looked = 0.0
        self._staffed = time.monotonic()  # when the cluster last had a thread for the tasks
        self._entry = _entry()

    def share(self, value: object) -> None:
        """Hand the scheduler what every task needs."""
        frames = pack(value)
        sizes = [len(frame) for frame in frames]
        self._client.register_plugin(RunsPlugin())
        if sum(sizes) > (free := self._call("begin", client=self._client.id, sizes=sizes)):
            raise too_large(sum(sizes), free, "the scheduler")
        for frame, part in chunks(sizes):
            self._call("put", chunk=to_serialize(frames[frame][part]))

    def outcomes(self) -> Iterator[tuple[Any, Outcome]]:
        """Each task with its outcome, until none is left. More can join `waiting` on the way."""
        while self.waiting or self._sent:
            self._look()
            while self.waiting and len(self._sent) < _TASKS_PER_THREAD * max(self._threads, 2):
                self._submit(self.waiting.popleft())
            try:
                number, answer = self._arrived.get(timeout=_LOOK_EVERY)
            except Empty:
                continue
            task, future = self._sent.pop(number)
            future.release()
            outcome = _outcome_of(answer)
            if outcome.stopped:
                self.waiting.appendleft(task)
            else:
                yield task, outcome

    def close(self) -> None:
        """Free the shared value and stop the kernels. Wait a moment, so that none writes after the run."""
        with suppress(RunError, Empty):
            self._call("end", patience=_WIND_DOWN)
            deadline = time.monotonic() + _WIND_DOWN
            while self._sent:
                number, _ = self._arrived.get(timeout=max(deadline - time.monotonic(), 0))
                self._sent.pop(number)[1].release()
        if self._sent and self._client.status == "running":
            self._spawn(self._cancel([future for _, future in self._sent.values()]))
        self._sent.clear()

    def _submit(self, task: Any) -> None:
        number = self._submitted = self._submitted + 1
        if self._client.status != "running":
            raise lost_scheduler()
        key = (self._run, number)
        future = self._client.submit(self._entry, self._run, cloudpickle.dumps(task), key=key, fifo_timeout=0)
        self._sent[number] = task, future
        self._spawn(self._receive(number, future))

    async def _receive(self, number: int, future: Future) -> None:
        # On the client's event loop, because this blocks for as long as a lost outcome is computed again.
        try:
            self._arrived.put((number, await self._client.gather(future, asynchronous=True)))
        except (Exception, asyncio.CancelledError) as error:
            self._arrived.put((number, error))

    async def _cancel(self, futures: list[Future]) -> None:
        with suppress(OSError):
            await self._client.cancel(futures, asynchronous=True)

    def _look(self) -> None:
        if (now := time.monotonic()) - self._looked < _LOOK_EVERY:
            return
        if (threads := self._call("threads")) is None:
            raise lost_scheduler()
        self._looked = now
        self._threads, paused = threads
        if self._threads:
            self._had_threads, self._staffed = True, now
        elif now - self._staffed > (patience := timeout("worker", "2m" if self._had_threads else "30s")):
            raise RunError(
                "Every worker has paused for lack of memory. Give them more, or raise --min-support."
                if paused
                else f"The cluster has had no workers for {patience:g} s. Start some with `dask worker`, "
                "or set DASK_HUODIST__WORKER_TIMEOUT=15m to wait longer."
            )

    def _call(self, method: str, patience: float = 120, **arguments: Any) -> Any:
        if self._client.status != "running":
            raise lost_scheduler()
        call = getattr(self._client.scheduler, f"huodist_{method}")
        try:
            return self._spawn(call(run=self._run, **arguments)).result(patience)
        except (OSError, concurrent.futures.CancelledError):  # a timeout is an OSError too
            raise lost_scheduler() from None

    def _spawn(self, coroutine: Any) -> concurrent.futures.Future[Any]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)


def _entry() -> Callable[[str, bytes], Frames | str | None]:
    """A task's function. A nested one travels by value, so that any worker can say which huodist it has."""
    version, version_name = __version__, VERSION_NAME

    def run_task(run, task):  # type: ignore[no-untyped-def]  # annotations would travel with it
        try:
            found = pkgutil.resolve_name(version_name)
        except ImportError:
            return None
        return pkgutil.resolve_name("huodist.runtime.worker:run_task")(run, task) if found == version else found

    return run_task


def _outcome_of(answer: Any) -> Outcome:
    if isinstance(answer, KilledWorker):
        raise RunError(
            f"{answer.allowed_failures + 1} workers died while they ran one task. If they ran out of memory, "
            "give them more. If machines are often taken away, raise the scheduler's "
            "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES."
        )
    if isinstance(answer, OSError | concurrent.futures.CancelledError | asyncio.CancelledError):
        raise lost_scheduler()
    if isinstance(answer, BaseException):
        raise answer
    if answer is None or isinstance(answer, str):
        raise other_version("A worker that joined the cluster", answer)
    outcome = unpack([np.array(frame) for frame in answer])  # copies, which are aligned and writable
    if outcome.error is not None:
        raise outcome.error
    return outcome
